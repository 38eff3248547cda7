"""Stacks of three frames, a few times a second, and AlexNet's features of their moving cells."""

import math
from collections.abc import Iterator

import numpy as np

from reelsift.detectors.cells import Cells, keep
from reelsift.detectors.contract import Arrays
from reelsift.features import motion, weights
from reelsift.features.clips import Clip
from reelsift_kernels.arrays import to_host

CHANNELS = 192
_LAG_S = 0.03  # at least, within a stack: one frame up to 30 a second. Longer lags score worse
_STEP_S = 0.1  # between stacks: the network's cost goes with their number
_SAMPLE_STEP_S = 0.2
_SAMPLE_CELLS_PER_S = 650  # 150 MB for ten minutes, however busy the picture
_BATCH = {"cpu": 1, "cuda": 16}  # stacks at a time: a core's cache, or a busy card
_PART = 16  # stacks whose features are held at a time

LEAD_IN_S = _STEP_S + max(2 * _LAG_S, motion.LEAD_IN_S)
LEAD_OUT_S = 2 * _LAG_S + motion.LEAD_OUT_S


def serving(clip: Clip) -> np.ndarray:
    """For each core frame, the newest frame of the stack that stands for it."""
    slots = np.floor(clip.time_s / _STEP_S + 1e-6)
    first_whole = int((_stacks(clip)[:, 2] >= 0).argmax())
    return np.maximum(np.searchsorted(slots, slots[clip.core]), first_whole)


def describe(clip: Clip, frames: np.ndarray) -> Iterator[Cells]:
    """The moving cells of the stacks that end at these frames, a few stacks at a time."""
    xp, stacks = clip.device.xp, _stacks(clip)
    for part in np.split(frames, range(_PART, len(frames), _PART)):
        at = motion.motion(clip).moving_cells(part)
        at = at[xp.asarray(stacks[part, 2] >= 0)[at[:, 0]]]
        busy, place = np.unique(to_host(at[:, 0]), return_inverse=True)
        if not len(busy):
            yield Cells(part, at, xp.zeros((0, CHANNELS), xp.float32))
            continue

        import torch

        from reelsift.features import alexnet

        state = alexnet.load(weights.locate(weights.ALEXNET, clip.weights), clip.device.kind)
        grey = clip.device.to_torch(clip.grey[xp.asarray(stacks[part[busy]])])
        maps = torch.cat([alexnet.describe(state, b) for b in grey.split(_BATCH[clip.device.kind])])
        yield Cells(part, at, clip.device.from_torch(maps)[xp.asarray(place), at[:, 1], at[:, 2]])


def sample(clip: Clip) -> Arrays:
    """Whole frames, as calibration needs their peaks: so a busier clip gives fewer."""
    cells_a_frame = len(motion.motion(clip).moving_cells(clip.core_frames)) / len(clip.core_frames)
    steps = math.ceil(cells_a_frame / _SAMPLE_CELLS_PER_S / _SAMPLE_STEP_S)
    frames = clip.spaced(max(steps, 1) * _SAMPLE_STEP_S)
    frames = frames[_stacks(clip)[frames, 2] >= 0]
    parts = [keep(cells, clip) for cells in describe(clip, frames)]
    for number, part in enumerate(parts):
        part["at"][:, 0] += number * _PART
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _stacks(clip: Clip) -> np.ndarray:
    """(frames, 3): each frame and two before it, negative where the footage has only begun."""
    stack = [np.arange(len(clip.time_s))]
    for lags in (1, 2):
        earlier = np.searchsorted(clip.time_s, clip.time_s - lags * _LAG_S + 1e-6) - 1
        stack.append(np.minimum(earlier, stack[-1] - 1))
    return np.stack(stack, axis=1)
