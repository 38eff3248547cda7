"""AlexNet features, kNN distances and a control chart, after Harrou et al. (2020)."""

import numpy as np

from reelsift.detectors.cells import grid_of
from reelsift.detectors.contract import Arrays, Detector, Learning, Measured, Scored
from reelsift.detectors.knn_dewma import chart, model, stacks
from reelsift.detectors.peaks import peaks_and_boxes
from reelsift.features import weights
from reelsift.features.clips import Clip


def measure(clip: Clip, learnt: Arrays) -> Measured:
    grid = grid_of(clip.grey.shape)
    frames, serving = np.unique(stacks.serving(clip), return_inverse=True)
    parts = [model.measure(cells, grid, learnt) for cells in stacks.describe(clip, frames)]
    distance, maps = (np.concatenate(part) for part in zip(*parts, strict=True))
    columns = {"distance": distance[serving], "box": peaks_and_boxes(maps)[1][serving]}
    return Measured(columns, maps[serving])


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    score = chart.dewma(columns["distance"], time_s) / float(learnt["threshold"])
    return Scored(score, np.zeros(len(score), np.int64), columns["box"], mapped=score >= 1)


DETECTOR = Detector(
    name="knn-dewma",
    reasons=("appearance and motion",),
    lead_in_s=stacks.LEAD_IN_S,
    lead_out_s=stacks.LEAD_OUT_S,
    measure=measure,
    finish=finish,
    learning=Learning(stacks.sample, model.fit),
    weights=(weights.ALEXNET,),
)
