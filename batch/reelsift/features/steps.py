"""Which frames movement is measured between: about ten a second, and never a repeat."""

import numpy as np

from reelsift.features.clips import Clip
from reelsift_kernels.arrays import to_host
from reelsift_kernels.motion import change

STEP_S = 0.1  # shorter lets noise and sway pass for movement; longer loses track of limbs
REPEAT_S = 0.27  # a picture is taken to have been repeated for less than this
_REPEAT_SHARE = 0.2  # of the cells that change around it: an encoder touches up a repeat in a few
_CHANGED = 9.0  # mean squared grey levels: below this a cell's change is noise
_MOST_REPEATS = 32


def marks(clip: Clip) -> np.ndarray:
    """The first new picture in each interval of STEP_S, and the frames on both sides of a lull."""
    time_s = clip.time_s
    changed = np.r_[0, to_host((change(clip.grey) > _CHANGED).sum(axis=(1, 2)))]
    fresh = np.flatnonzero(~_repeats(changed, time_s))
    slots = np.floor(time_s[fresh] / STEP_S + 1e-6)
    lulls = np.flatnonzero(np.diff(time_s) > REPEAT_S)
    chosen = np.union1d(fresh[np.diff(slots, prepend=-np.inf) > 0], lulls)
    chosen = chosen[np.diff(time_s[chosen], prepend=-np.inf) > 0]
    # Footage may begin late in an interval, and so short a step would measure differently.
    return chosen[int(len(chosen) > 2 and np.ptp(time_s[chosen[:2]]) < STEP_S / 2) :]


def _repeats(changed: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Frames that hardly change, between two close ones that do. One flash makes no repeats."""
    since_s, until_s = np.full((2, len(time_s)), np.inf)
    for apart in range(1, min(len(time_s), _MOST_REPEATS)):
        apart_s = time_s[apart:] - time_s[:-apart]
        if apart_s.min() > REPEAT_S:
            break
        early, late = changed[:-apart], changed[apart:]
        np.minimum(
            since_s[apart:], apart_s, out=since_s[apart:], where=late < _REPEAT_SHARE * early
        )
        np.minimum(
            until_s[:-apart], apart_s, out=until_s[:-apart], where=early < _REPEAT_SHARE * late
        )
    return since_s + until_s < REPEAT_S
