"""Figures from the ROC curve, each None unless both classes are present."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score, roc_curve


def auc(anomalous: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    if len(np.unique(anomalous)) < 2:
        return None
    return float(roc_auc_score(anomalous, scores, sample_weight=weights))


def equal_error_rate(anomalous: ArrayLike, scores: ArrayLike) -> float | None:
    """The false-alarm rate where it equals the miss rate, interpolated along the curve."""
    if len(np.unique(anomalous)) < 2:
        return None
    false_alarms, detections, _ = roc_curve(anomalous, scores)
    return float(np.interp(1.0, false_alarms + detections, false_alarms))
