"""MobileNetV2, straight from timm's weights, with batch norm folded in.

Importing timm would add seconds to every worker's start. A test holds this to timm's output.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

TO_STRIDE_8, WHOLE = 6, 18
"""Depths, in blocks. They end in 32 channels at stride 8, and 1280 at stride 32."""

_STAGES = ((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1))  # blocks, and the first one's stride
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class _Convolution:
    weight: Tensor
    bias: Tensor
    stride: int
    activated: bool

    def __call__(self, x: Tensor) -> Tensor:
        groups = x.shape[1] // self.weight.shape[1]
        padding = self.weight.shape[2] // 2
        x = functional.conv2d(x, self.weight, self.bias, self.stride, padding, groups=groups)
        return x.clamp_(0, 6) if self.activated else x


Block = tuple[_Convolution, ...]


@dataclass(frozen=True)
class MobileNet:
    mean: Tensor
    std: Tensor
    blocks: tuple[Block, ...]

    def __call__(self, rgb: Tensor) -> Tensor:
        """(n, height, width, 3) from 0 to 255, to (n, channels, rows, columns) float32."""
        return through(self.blocks, ((rgb - self.mean) / self.std).permute(0, 3, 1, 2))


def through(blocks: Iterable[Block], x: Tensor) -> Tensor:
    for block in blocks:
        skipped = x
        for convolution in block:
            x = convolution(x)
        if x.shape == skipped.shape:
            x += skipped
    return x


@cache
def load(path: Path, device: str, depth: int = TO_STRIDE_8) -> MobileNet:
    state = load_file(path, device)
    blocks: list[Block] = [
        (
            _fold(state, "conv_stem", "bn1", stride=2),
            _fold(state, "blocks.0.0.conv_dw", "blocks.0.0.bn1"),
            _fold(state, "blocks.0.0.conv_pw", "blocks.0.0.bn2", activated=False),
        )
    ]
    strides = {
        f"{stage}.{number}": 1 if number else stride
        for stage, (count, stride) in enumerate(_STAGES, 1)
        for number in range(count)
    }
    blocks += [
        (
            _fold(state, f"blocks.{name}.conv_pw", f"blocks.{name}.bn1"),
            _fold(state, f"blocks.{name}.conv_dw", f"blocks.{name}.bn2", stride),
            _fold(state, f"blocks.{name}.conv_pwl", f"blocks.{name}.bn3", activated=False),
        )
        for name, stride in strides.items()
    ]
    blocks.append((_fold(state, "conv_head", "bn2"),))
    mean, std = (255 * torch.tensor(v, device=device) for v in (_IMAGENET_MEAN, _IMAGENET_STD))
    return MobileNet(mean, std, tuple(blocks[:depth]))


def _fold(
    state: Mapping[str, Tensor], conv: str, norm: str, stride: int = 1, activated: bool = True
) -> _Convolution:
    gain = state[f"{norm}.weight"] / torch.sqrt(state[f"{norm}.running_var"] + 1e-5)
    weight = state[f"{conv}.weight"] * gain[:, None, None, None]
    bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
    return _Convolution(weight.to(memory_format=torch.channels_last), bias, stride, activated)
