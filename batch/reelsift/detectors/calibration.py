"""Thresholds from a kernel density estimate of a statistic on held-out normal footage."""

import numpy as np
from scipy.special import ndtr

FOLDS = 4
_BLOCKS = 8  # of time, dealt to the folds in turn: neighbouring frames are near copies
_GRID = 512
_OUTLIER_FACTOR = 3.0  # times the upper quartile
_EVENTFUL_S = 15.0  # events may fill half of a minute, a sixth of ten minutes, 1% of two days
_LONG_S, _LONG_POWER, _MOST_FOR_LENGTH = 120.0, 0.07, 1.4


def folds(weights: np.ndarray) -> np.ndarray:
    """A fold for each frame, in blocks of consecutive frames of about equal total weight."""
    before = np.cumsum(weights) - weights
    fold: np.ndarray = (before * _BLOCKS // max(weights.sum(), 1)).astype(np.int64) % FOLDS
    return fold


def eventful_share(footage_s: float) -> float:
    """How much of so much unlabelled footage may be events."""
    return min((_EVENTFUL_S / max(footage_s, 1e-6)) ** 0.5, 0.5)


def for_length(footage_s: float) -> float:
    """A threshold's margin. One frame in 200 is an alarm every few minutes, and hours hold many."""
    return min(max(footage_s / _LONG_S, 1) ** _LONG_POWER, _MOST_FOR_LENGTH)


def without_events(
    scores: np.ndarray, footage_s: float, least: float, most: float, clear: float = 1.0
) -> np.ndarray:
    """Scores of unlabelled footage, less the outliers that are taken to be its events.

    `least` is an upper quartile to assume at least, and past `most` any score is an outlier. A few
    clips may be mostly events, but what recurs all day is that camera's normal, however strange.
    In long footage a run of outliers must peak `clear` times higher still, or it is only the tail
    of what is normal.
    """
    outlier = min(_OUTLIER_FACTOR * max(float(np.quantile(scores, 0.75)), least), most)
    share = eventful_share(footage_s)
    level = max(outlier, float(np.quantile(scores, 1 - share)))
    peak = max(level, outlier * clear ** (1 - 2 * share))
    runs = np.cumsum(scores <= level)
    return scores[(scores <= level) | ~np.isin(runs, runs[scores > peak])]


def kde_quantile(values: np.ndarray, quantile: float) -> float:
    """The quantile of a Gaussian kernel density estimate, with Scott's bandwidth.

    scipy.stats.gaussian_kde gives the same, but takes half a second to import on each worker.
    """
    bandwidth = max(float(values.std()) * len(values) ** -0.2, 1e-6)
    grid = np.linspace(values.min() - 4 * bandwidth, values.max() + 4 * bandwidth, _GRID)
    cumulative = ndtr((grid[:, None] - values) / bandwidth).mean(axis=1)
    return float(np.interp(quantile, cumulative, grid))
