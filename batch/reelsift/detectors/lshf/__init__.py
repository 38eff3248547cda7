"""Locality sensitive hashing filters over motion descriptors, after Zhang et al. (2016)."""

import numpy as np

from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import sampled_speeds
from reelsift.detectors.contract import Arrays, Detector, Learning, Measured, Scored
from reelsift.detectors.lshf import filters
from reelsift.detectors.peaks import peaks_and_boxes
from reelsift.features import motion
from reelsift.features.clips import Clip


def measure(clip: Clip, learnt: Arrays) -> Measured:
    maps = filters.measure(clip, learnt)
    peak, box = peaks_and_boxes(maps)
    return Measured({"peak": peak, "box": box}, maps)


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    score = bank.frame_scores(columns["peak"], time_s, learnt)
    return Scored(score, np.zeros(len(score), np.int64), columns["box"])


DETECTOR = Detector(
    name="lshf",
    reasons=("motion",),
    lead_in_s=motion.LEAD_IN_S,
    lead_out_s=motion.LEAD_OUT_S,
    measure=measure,
    finish=finish,
    learning=Learning(sampled_speeds, filters.fit, filters.update),
)
