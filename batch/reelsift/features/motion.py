"""What moves in a clip and how fast, in pixels a second whatever the frame rate."""

from dataclasses import dataclass

import numpy as np

from reelsift.features import steps
from reelsift.features.clips import Clip, shared
from reelsift.features.travel import travel
from reelsift_kernels import matching
from reelsift_kernels import motion as kernels
from reelsift_kernels.arrays import Array, array_module, to_host

_POOL_S, _POOL_STEPS = 0.3, 3  # either side of a step: longer steadies gait, and blurs an event
_SUPPORT = 0.25  # of a cell, moving likewise in the steps on both sides, to be fully believed
_AT_AN_END = 0.6  # of its belief, kept by the first step and the last
_SWEEP_PX, _MOST_SWEPT = 12.0, 2.0
_TWO_STEPS_S = 0.85  # steps that last longer together say nothing about each other
MOVING_SHARE = 0.1  # of a cell's neighbourhood, for its speeds and looks to be worth describing

LEAD_IN_S = LEAD_OUT_S = _TWO_STEPS_S + steps.STEP_S + steps.REPEAT_S


@dataclass(frozen=True)
class Motion:
    """A step leads from one picture to a later one, and stands for the frames after the first."""

    step: np.ndarray  # (frames,) on the host; the rest are on the clip's device
    bins: Array  # (steps, rows, columns, 4) as `kernels.binned` gives them
    weights: Array  # (steps, 2 * _POOL_STEPS + 1) with which steps are pooled
    share: Array  # (steps, rows, columns) pooled share moving, and 0 where not watched
    glare: Array  # (steps, rows, columns) bool: the light is changing here

    def moving_cells(self, frames: np.ndarray, least: float = MOVING_SHARE) -> Array:
        """(n, 3): a position in `frames`, a row and a column."""
        xp = array_module(self.share)
        return xp.argwhere(self.share[xp.asarray(self.step[frames])] > least)

    def describe(self, frames: np.ndarray, cells: Array) -> Array:
        """(n, CHANNELS) pooled histograms of cells as `moving_cells` gives them."""
        xp = array_module(self.share)
        by_step = xp.stack([xp.asarray(self.step[frames])[cells[:, 0]], *cells.T[1:]], axis=1)
        return kernels.pooled_histograms(self.bins, self.weights, by_step)

    def distinct(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One of these frames for each step, and for each frame the position of its step's."""
        _, firsts, serving = np.unique(self.step[frames], return_index=True, return_inverse=True)
        return frames[firsts], serving


@shared
def motion(clip: Clip) -> Motion:
    xp, marks = clip.device.xp, steps.marks(clip)
    marks = np.resize(marks, max(len(marks), 2))  # a lone picture is compared with itself
    ends_s = clip.time_s[marks]
    step_s = np.maximum(np.diff(ends_s), 1e-3).astype(np.float32)
    vectors, glare = travel(clip.grey[xp.asarray(marks)])
    # Only the edges of a plain thing can be matched, and each has swept this many cells. Such
    # a thing changes the picture as glare does.
    swept = (xp.hypot(vectors[..., 0], vectors[..., 1]) / _SWEEP_PX).clip(1, _MOST_SWEPT)
    vectors[..., :2] /= xp.asarray(step_s)[:, None, None, None]
    # A longer step uncovers more of the ground.
    vectors[..., 2] *= xp.asarray(np.sqrt(np.minimum(steps.STEP_S / step_s, 1)))[:, None, None]
    vectors[..., 2] *= _lasting(vectors, step_s, _SUPPORT * swept**3)
    vectors[..., 2] *= xp.where(glare, swept**1.5, 1)

    bins, weights = kernels.binned(vectors), xp.asarray(_pooling(ends_s[1:] - step_s / 2))
    share = kernels.pooled_share(bins, weights) * xp.asarray(clip.watched)
    step = (np.searchsorted(marks, np.arange(len(clip.time_s))) - 1).clip(0, len(step_s) - 1)
    return Motion(step, bins, weights, share, glare)


def activity(clip: Clip) -> np.ndarray:
    """The share of the picture moving, for each core frame."""
    moved = motion(clip)
    return to_host(moved.share.mean(axis=(1, 2)))[moved.step[clip.core]]


def _lasting(vectors: Array, step_s: np.ndarray, needed: Array) -> Array:
    """From 0 to 1. Things keep their course for a moment, and chance matches do not."""
    xp, are_near = array_module(vectors), step_s[1:] + step_s[:-1] < _TWO_STEPS_S
    sides = [
        matching.support(vectors, xp.asarray(step_s), towards) / needed
        + xp.asarray(~has_neighbour)[:, None, None]
        for towards, has_neighbour in ((-1, np.r_[False, are_near]), (1, np.r_[are_near, False]))
    ]
    # With only one side to bear it out more passes, and a long step is too often chance.
    is_at_an_end = xp.asarray(np.r_[False, are_near] != np.r_[are_near, False])[:, None, None]
    return xp.minimum(*sides).clip(0, 1) * xp.where(
        is_at_an_end, _AT_AN_END * (needed <= _SUPPORT), 1
    )


def _pooling(middle_s: np.ndarray) -> np.ndarray:
    padded = np.pad(middle_s, _POOL_STEPS, constant_values=np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * _POOL_STEPS + 1)
    weights = np.maximum(1 - np.abs(around - middle_s[:, None]) / _POOL_S, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
