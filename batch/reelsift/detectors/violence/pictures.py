"""Each moment as pictures for a network that knows only photographs: one for each stream."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reelsift.detectors.violence.moments import Moments
from reelsift.features.clips import Clip
from reelsift.features.device import Device
from reelsift_kernels.flow import CELL, optical_flow
from reelsift_kernels.motion import change

SIDE = 150
_FINE_SIDE = 304  # whole cells, whose flow comes out at about SIDE
_NOISE = 8.0  # grey levels, added to a moment's typical change so that noise is not stretched
_CHANGED = 9.0  # mean squared grey levels: a cell that changes less is given no flow
_FLOW_GAIN = 20.0  # grey levels for a pixel's travel: higher shows slow limbs, and clips fast ones


@dataclass(frozen=True)
class Distortion:
    """What augmentation does to each of n moments."""

    warp: np.ndarray  # (n, 3, 3) from the picture made to the one given, both from -1 to 1
    brightness: np.ndarray  # (n,)


def draw(clip: Clip, moments: Moments, distortion: Distortion | None = None) -> Tensor:
    """(n, streams, SIDE, SIDE, 3) float32 from 0 to 255, in the order of `model.STREAMS`."""
    device, xp = clip.device, clip.device.xp
    grey = device.to_torch(clip.grey[xp.asarray(moments.frames)] * clip.watched_pixels)
    colour = clip.colour[xp.asarray(moments.colour)] * clip.watched_pixels[..., None]
    colour = device.to_torch(colour).permute(0, 3, 1, 2)
    warp, brightness = _inside_bars(moments.cells, *grey.shape[2:]), np.ones(len(moments))
    if distortion:
        warp, brightness = warp @ distortion.warp, distortion.brightness
    theta, gain = (
        torch.tensor(values, dtype=torch.float32, device=device.kind)
        for values in (warp[:, :2], brightness.reshape(-1, 1, 1, 1))
    )
    grid = functional.affine_grid(theta, [len(grey), 1, _FINE_SIDE, _FINE_SIDE], False)
    grey, colour = (
        (functional.grid_sample(x.float(), grid, align_corners=False) * gain).clamp_(0, 255)
        for x in (grey, colour)
    )
    streams = (colour, _change(grey), _flow(grey[:, 1:3], device))
    small = [functional.interpolate(x, (SIDE, SIDE), mode="bilinear") for x in streams]
    return torch.stack([x.permute(0, 2, 3, 1) for x in small], dim=1).clamp_(0, 255)


def _inside_bars(cells: np.ndarray, height: int, width: int) -> np.ndarray:
    low, high = np.split(cells * CELL / (width, height, width, height), 2, axis=1)
    warp = np.tile(np.eye(3), (len(cells), 1, 1))
    warp[:, [0, 1], [0, 1]], warp[:, :2, 2] = high - low, high + low - 1
    return warp


def _change(grey: Tensor) -> Tensor:
    """Three successive differences as red, green and blue, whatever the scene's contrast."""
    size = grey.diff(dim=1).abs_()
    square = size.square()
    fourth, second = (x.mean((1, 2, 3), keepdim=True) for x in (square.square(), square))
    return (size * (255 / ((fourth / (second + 0.1)).sqrt() + _NOISE))).clamp_(max=255)


def _flow(pairs: Tensor, device: Device) -> Tensor:
    """Travel across, down and in all, less the camera's, as red, green and blue."""
    frames = device.from_torch(pairs.round().byte().flatten(0, 1))
    wanted = change(frames) > _CHANGED
    wanted[1::2] = False  # from one moment to the next
    flow = device.to_torch(optical_flow(frames, wanted))[::2]
    camera = flow[:, ::4, ::4].flatten(1, 2).median(dim=1).values
    across, down = ((flow - camera[:, None, None]) * _FLOW_GAIN).unbind(3)
    return 128 + torch.stack([across, down, across.hypot(down)], dim=1)
