"""Fights, told by a frozen MobileNetV2 and a small head from colour and from motion."""

import numpy as np
from scipy.special import expit

from reelsift.detectors.contract import Arrays, Detector, Measured, Scored
from reelsift.detectors.peaks import peaks_and_boxes, smooth
from reelsift.detectors.violence import model, moments
from reelsift.features import weights
from reelsift.features.clips import Clip
from reelsift_kernels.flow import CELL

_WINDOW_S = 0.6  # a Gaussian's sigma, as wide as a two-second mean: shorter alarms on one lunge
_MAPPED_SCORE = 0.5  # below this, where the network looked is noise


def measure(clip: Clip, learnt: Arrays) -> Measured:
    found, serving = moments.find(clip)
    _, height, width = clip.grey.shape
    # One row more than there are moments: stillness, which `serving` knows as -1.
    logit = np.full(len(found) + 1, model.STILL_LOGIT, np.float32)
    maps = np.zeros((len(logit), height // CELL, width // CELL), np.float32)
    if len(found):
        _judge(clip, found, learnt, logit[:-1], maps[:-1])
    boxes = peaks_and_boxes(maps)[1]
    return Measured({"logit": logit[serving], "box": boxes[serving]}, maps[serving])


def _judge(
    clip: Clip, found: moments.Moments, learnt: Arrays, logit: np.ndarray, maps: np.ndarray
) -> None:
    """Fill in each moment's logit, and its map, which peaks at the moment's own score."""
    import torch
    from torch.nn.functional import interpolate

    from reelsift.detectors.violence import network, pictures

    kind = clip.device.kind
    head = network.tensors_of(learnt, kind)
    net = network.load(clip.weights, kind).with_tail(head)
    batches = found.batches(network.BATCH[kind])
    features = torch.cat([net.end(net.start(pictures.draw(clip, batch))) for batch in batches])
    verdicts, places = (tensor.cpu() for tensor in network.judge(head, features))
    logit[:] = verdicts.numpy()
    for at, (left, top, right, bottom) in enumerate(found.cells.tolist()):
        grown = interpolate(places[at, None, None], (bottom - top, right - left), mode="bilinear")
        heat = grown[0, 0].relu().numpy()
        maps[at, top:bottom, left:right] = heat * _score(logit[at]) / max(heat.max(), 1e-3)


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    score = _score(smooth(columns["logit"], time_s, _WINDOW_S))
    return Scored(score, np.zeros(len(score), np.intp), columns["box"], score >= _MAPPED_SCORE)


def _score(logit: np.ndarray) -> np.ndarray:
    """Twice the probability, so that even odds are the threshold."""
    return 2 * expit(logit)


DETECTOR = Detector(
    name="violence",
    reasons=("violence",),
    lead_in_s=moments.LEAD_IN_S,
    lead_out_s=moments.LEAD_OUT_S,
    measure=measure,
    finish=finish,
    preset=lambda settings: model.read(settings.model or model.SHIPPED),
    weights=(weights.MOBILENET,),
)
