"""What the frozen network makes of each labelled clip, as it is and augmented."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from reelsift.archive.cameras import working_shape
from reelsift.detectors.violence import moments, network, pictures
from reelsift.engine.progress import say, stage
from reelsift.errors import UsageError
from reelsift.features import clips
from reelsift.features.device import Device
from reelsift.training.labelled import Labelled
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index, build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan

# The most that augmentation does either way: more suits odd cameras, and blurs what is learnt.
_ROTATION, _SHEAR, _SHIFT = 0.2, 0.1, 0.1  # radians, a slope, and half pictures
_LOG_ZOOM, _LOG_BRIGHTNESS = 0.35, 0.4


@dataclass(frozen=True)
class Example:
    """One clip's moments with movement in them, then each of those again, augmented."""

    clip: Labelled
    pooled: Tensor  # (2 n, streams, FEATURES)
    started: Tensor | None  # what the network's tail takes, if it is to be fine-tuned
    moving: float  # the share of the clip's frames that those moments serve


def make_examples(
    labelled: Sequence[Labelled], device: Device, weights: Path | None, keep_started: bool = False
) -> list[Example]:
    indexed = _indexed(labelled)
    net, examples = network.load(weights, device.kind), []
    with stage("Reading", sum(index.duration_s for _, index in indexed)) as advance:
        for clip, index in indexed:
            started, moving = _started(clip.path, index, net, device, weights)
            pooled = torch.cat([net.end(part).mean((3, 4)) for part in started.split(16)]).cpu()
            examples.append(Example(clip, pooled, started.cpu() if keep_started else None, moving))
            advance(index.duration_s, index.packet_count)
    return examples


def _indexed(labelled: Sequence[Labelled]) -> list[tuple[Labelled, Index]]:
    """The footage among the files. A copy counts once, or it could be on both sides of a split."""
    found: dict[str, tuple[Labelled, Index]] = {}
    for clip in labelled:
        try:
            index = build_index(clip.path)
        except (NotVideo, Unreadable) as cause:
            if clip.named or isinstance(cause, Unreadable):
                raise UsageError(f"cannot learn from {clip.path} ({cause}): remove it") from None
            continue
        first, _ = found.setdefault(index.sha256, (clip, index))
        if first.violent != clip.violent:
            raise UsageError(f"{first.path} and {clip.path} are one video with both labels")
        if first is not clip:
            say(f"Left out {clip.path}: a copy of {first.path}")
    return list(found.values())


def _started(
    path: Path, index: Index, net: network.Network, device: Device, weights: Path | None
) -> tuple[Tensor, float]:
    rng = np.random.default_rng(int(index.sha256, 16))
    (shard,) = plan(index, index.duration_s, 0, 0)
    shape, leads = working_shape(index.width, index.height), (moments.LEAD_IN_S, moments.LEAD_OUT_S)
    plain, augmented, served = [], [], []
    for clip in clips.cut(read(path, shard), shape, *leads, device, weights):
        found, serving = moments.find(clip)
        served.append(serving >= 0)
        for batch in found.batches(network.BATCH[device.kind]):
            plain.append(net.start(pictures.draw(clip, batch)))
            augmented.append(net.start(pictures.draw(clip, *augment(batch, rng))))
    nothing = torch.zeros((0, *network.STARTED_SHAPE), device=device.kind)
    return torch.cat([nothing, *plain, *augmented]), float(
        np.concatenate(served or [np.zeros(1, bool)]).mean()
    )


def augment(
    batch: moments.Moments, rng: np.random.Generator
) -> tuple[moments.Moments, pictures.Distortion]:
    """Rotate, shift, shear, zoom, brighten, and flip from side to side and in time."""
    turn, shear, x, y, zoom, brightness, mirror, backwards = rng.uniform(-1, 1, (8, len(batch)))
    cos, sin = np.exp(zoom * _LOG_ZOOM) * [np.cos(turn * _ROTATION), np.sin(turn * _ROTATION)]
    mirror, zero = np.sign(mirror), np.zeros(len(batch))
    warp = [
        [cos * mirror, shear * _SHEAR - sin, x * _SHIFT],
        [sin * mirror, cos, y * _SHIFT],
        [zero, zero, zero + 1],
    ]
    frames = np.where(backwards[:, None] > 0, batch.frames[:, ::-1], batch.frames)
    distortion = pictures.Distortion(
        np.transpose(warp, (2, 0, 1)), np.exp(brightness * _LOG_BRIGHTNESS)
    )
    return replace(batch, frames=frames), distortion
