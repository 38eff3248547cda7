"""AlexNet's first two convolutions, over three grey frames in place of three colours."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from reelsift.features import weights

_SURROUND = 15  # pixels over which contrast is levelled: about a person's width
_FAINTEST = 6.0  # grey levels of contrast: lower blows up noise, higher favours dark clothes
_PICTURE_GAIN, _CHANGE_GAIN = 0.5, 0.3  # stronger change makes every swinging leg strange
_ROOT_OFFSET = 1e-3  # a square root is infinitely steep at 0, and would magnify rounding


@cache
def load(path: Path, device: str) -> Mapping[str, Tensor]:
    arrays = weights.tensors(weights.ALEXNET, path)
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def convolve(state: Mapping[str, Tensor], x: Tensor) -> Tensor:
    """(n, 3, height, width) to (n, 192, height / 8, width / 8), padded to centre on cells."""
    x = x.contiguous(memory_format=torch.channels_last)
    x = functional.conv2d(x, state["features.0.weight"], state["features.0.bias"], 4, 5)
    x = functional.max_pool2d(x.relu_(), 3, 2, 1)
    return functional.conv2d(x, state["features.3.weight"], state["features.3.bias"], 1, 2).relu_()


def describe(state: Mapping[str, Tensor], stacks: Tensor) -> Tensor:
    """(n, 3, height, width) uint8 to (n, rows, columns, 192): roots of means over 3x3 cells."""
    picture = stacks.float().mean(dim=1, keepdim=True)
    detail = picture - _local_mean(picture)
    contrast = (_local_mean(detail * detail) + _FAINTEST**2).sqrt()
    x = convolve(state, (_PICTURE_GAIN * detail + _CHANGE_GAIN * (stacks - picture)) / contrast)
    x = functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False)
    return x.add_(_ROOT_OFFSET).sqrt_().permute(0, 2, 3, 1).contiguous()


def _local_mean(x: Tensor) -> Tensor:
    """A box filter as two matrix products, which a CPU does faster than pooling one channel."""
    down, across = (_window(side, x.device) for side in x.shape[2:])
    return down @ x @ across.T


@cache
def _window(side: int, device: torch.device) -> Tensor:
    at = torch.arange(side, device=device)
    near = (at[:, None] - at).abs() <= _SURROUND // 2
    return near / near.sum(dim=1, keepdim=True)
