"""From pictures to a verdict: MobileNetV2's trunk and tail, pooling, and a head for each stream."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from reelsift.detectors.contract import Arrays
from reelsift.detectors.violence.model import STREAMS
from reelsift.features import mobilenet, weights
from reelsift.features.mobilenet import Block, MobileNet

TAIL_BLOCKS = 2  # that may be fine-tuned
STARTED_SHAPE = (len(STREAMS), 160, 5, 5)
BATCH = {"cpu": 2, "cuda": 16}  # moments at a time: a core's cache, or a quarter of a gigabyte


@dataclass(frozen=True)
class Network:
    trunk: MobileNet
    tail: tuple[Block, ...]

    def start(self, pictures: Tensor) -> Tensor:
        """(n, streams, side, side, 3) to what the tail takes."""
        return self.trunk(pictures.flatten(0, 1)).unflatten(0, pictures.shape[:2])

    def end(self, started: Tensor) -> Tensor:
        """(n, streams, FEATURES, rows, columns)."""
        return mobilenet.through(self.tail, started.flatten(0, 1)).unflatten(0, started.shape[:2])

    def with_tail(self, tensors: dict[str, Tensor]) -> "Network":
        """The inverse of `tail_tensors`. With none of those, the network as it was."""
        if "tail.0.weight" not in tensors:
            return self
        names = (f"tail.{number}" for number in range(len(tensors)))
        tail = tuple(
            tuple(
                replace(layer, weight=tensors[f"{name}.weight"], bias=tensors[f"{name}.bias"])
                for layer, name in zip(block, names, strict=False)
            )
            for block in self.tail
        )
        return replace(self, tail=tail)

    def tail_tensors(self) -> dict[str, Tensor]:
        layers = (layer for block in self.tail for layer in block)
        return {
            f"tail.{number}.{part}": getattr(layer, part)
            for number, layer in enumerate(layers)
            for part in ("weight", "bias")
        }


def load(weights_folder: Path | None, device: str) -> Network:
    path = weights.locate(weights.MOBILENET, weights_folder)
    whole = mobilenet.load(path, device, mobilenet.WHOLE)
    return Network(replace(whole, blocks=whole.blocks[:-TAIL_BLOCKS]), whole.blocks[-TAIL_BLOCKS:])


def tensors_of(model: Arrays, device: str) -> dict[str, Tensor]:
    tensors = {name: torch.tensor(array, device=device).float() for name, array in model.items()}
    tensors["hidden"] *= tensors.pop("scale")
    return tensors


def logits(head: dict[str, Tensor], pooled: Tensor, dropout: float = 0) -> Tensor:
    """(n, streams, FEATURES) to each stream's (n, streams) logit."""
    units = torch.baddbmm(head["bias"], pooled.transpose(0, 1), head["hidden"]).relu()
    units = torch.nn.functional.dropout(units, dropout)
    return (units * head["output"][:, None]).sum(dim=2).T + head["offset"]


def judge(head: dict[str, Tensor], features: Tensor) -> tuple[Tensor, Tensor]:
    """(n,) logits, and (n, rows, columns) of what each place adds to them, by Grad-CAM."""
    with torch.enable_grad():
        pooled = features.mean((3, 4)).requires_grad_()
        logit = logits(head, pooled) @ head["votes"]
        (slope,) = torch.autograd.grad(logit.sum(), pooled)
    places = (features * slope[..., None, None]).sum((1, 2))
    return logit.detach(), places - places.mean((1, 2), keepdim=True)
