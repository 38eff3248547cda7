"""The control chart: a double exponentially weighted moving average, and its limit."""

import numpy as np

from reelsift.detectors import calibration
from reelsift.detectors.contract import Lesson

_SMOOTHING, _FRAME_S = 0.25, 1 / 30  # the paper's constant, and the step that it is taken to fit
_ALPHA = 0.002  # the share of normal frames that may be flagged
_LEAST_LIMIT = 0.2  # floors, however uniform the footage
_PLAINLY_STRANGE = 1.6  # medians of unlabelled footage: lower finds more events, and false ones


def dewma(values: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """Starts at the first value, and forgets by time rather than by frames."""
    pulls = 1 - (1 - _SMOOTHING) ** (np.diff(time_s, prepend=-np.inf) / _FRAME_S)
    once = twice = 0.0
    smoothed = []
    for value, pull in zip(values.tolist(), pulls.tolist(), strict=True):
        once += pull * (value - once)
        twice += pull * (once - twice)
        smoothed.append(twice)
    return np.array(smoothed)


def limit(statistic: np.ndarray, lesson: Lesson) -> float:
    if not lesson.known_normal:
        most = _PLAINLY_STRANGE * max(float(np.median(statistic)), _LEAST_LIMIT)
        statistic = calibration.without_events(statistic, lesson.footage_s, _LEAST_LIMIT, most)
    return max(calibration.kde_quantile(statistic, 1 - _ALPHA), _LEAST_LIMIT)
