"""What moves in a clip and how fast, in pixels a second whatever the frame rate."""

from dataclasses import dataclass

import numpy as np

from reelsift.features.clips import Clip, shared
from reelsift_kernels import motion as kernels
from reelsift_kernels.arrays import Array, array_module, to_host

_POOL_S = 0.11  # either side of a frame: longer steadies gait and blurs an event's ends
_REPEAT_S = 0.25  # a picture is taken to have been repeated for at most this long
_REPEAT_SHARE = 0.2  # of the cells that changed lately: an encoder touches up a repeat in a few
_SHORTEST_STEP_S = 1 / 240  # frames may share a timestamp
_CHANGED = 9.0  # mean squared grey levels: below this a cell's change is noise, and costs no flow
_MOVING_SHARE = 0.1  # of a cell's neighbourhood, for the cell to be described at all

LEAD_IN_S = _POOL_S + 2 * _REPEAT_S
LEAD_OUT_S = _POOL_S


@dataclass(frozen=True)
class Motion:
    """Arrays on the clip's device."""

    histograms: Array  # (frames - 1, rows, columns, CHANNELS), of each frame but the first
    weights: Array  # (frames - 1,) 0 for a repeated frame, else 1
    spans: Array  # (frames, 2) the histograms pooled for each frame
    share: Array  # (frames, rows, columns) pooled share moving

    def moving_cells(self, frames: np.ndarray) -> Array:
        """(n, 3): a position in `frames`, a row and a column."""
        xp = array_module(self.share)
        return xp.argwhere(self.share[xp.asarray(frames)] > _MOVING_SHARE)

    def describe(self, frames: np.ndarray, cells: Array) -> Array:
        """(n, CHANNELS) pooled histograms of cells as `moving_cells` gives them."""
        xp = array_module(self.share)
        spans = self.spans[xp.asarray(frames)]
        cells = xp.ascontiguousarray(cells)
        return kernels.pooled_histograms(self.histograms, spans, self.weights, cells)


@shared
def motion(clip: Clip) -> Motion:
    xp, time_s = clip.device.xp, clip.time_s
    changed = kernels.change(clip.grey) > _CHANGED
    fresh = _fresh(to_host(changed.sum(axis=(1, 2))), time_s[1:])
    changed &= xp.asarray(fresh)[:, None, None]
    # A recorder that repeats frames moves things by several frames' worth at the next fresh one.
    last_fresh_s = np.maximum.accumulate(np.where(np.r_[True, fresh], time_s, -np.inf))[:-1]
    step_s = np.maximum(np.minimum(time_s[1:] - last_fresh_s, _REPEAT_S), np.diff(time_s))
    step_s = np.maximum(step_s, _SHORTEST_STEP_S)
    histograms = kernels.speed_histograms(clip.grey, changed, xp.asarray(step_s, xp.float32))

    first = np.searchsorted(time_s[1:], time_s - _POOL_S)
    stop = np.searchsorted(time_s[1:], time_s + _POOL_S, side="right")
    spans, weights = xp.asarray(np.stack([first, stop], axis=1)), xp.asarray(fresh, xp.float32)
    return Motion(histograms, weights, spans, kernels.pooled_share(histograms, spans, weights))


def _fresh(changed: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Which frames are new pictures, going by how many of their cells changed."""
    lately = np.searchsorted(time_s, time_s - _REPEAT_S)
    most = [changed[first : last + 1].max() for last, first in enumerate(lately.tolist())]
    return changed > _REPEAT_SHARE * np.array(most)


def activity(clip: Clip) -> np.ndarray:
    """The share of the picture moving, for each core frame."""
    return to_host(motion(clip).share[clip.core].mean(axis=(1, 2)))
