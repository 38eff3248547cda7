"""Moving cells in one view, scored by how far they are from anything normal.

Each channel describes cells in its own way and has its own bank of normal samples and its own
threshold. A frame's score is that of its strangest channel, which is also the reason given.
"""

from dataclasses import replace

import numpy as np

from reelsift.detectors.anomaly import bank, channels
from reelsift.detectors.anomaly.channels import CHANNELS
from reelsift.detectors.contract import Arrays, Lesson, Measured, Scored
from reelsift.detectors.peaks import peaks_and_boxes
from reelsift.features import appearance
from reelsift.features.clips import Clip

REASONS = tuple(channel.name for channel in CHANNELS)
LEAD_IN_S, LEAD_OUT_S = appearance.LEAD_IN_S, appearance.LEAD_OUT_S


def sample(clip: Clip) -> Arrays:
    return _joined({c.name: bank.sample(c, clip) for c in CHANNELS})


def fit(lesson: Lesson) -> Arrays:
    return _joined(
        {
            c.name: bank.fit(c, replace(lesson, samples=[_part(s, c) for s in lesson.samples]))
            for c in CHANNELS
        }
    )


def update(old: Arrays, lesson: Lesson) -> Arrays:
    return old


def measure(clip: Clip, learnt: Arrays) -> Measured:
    maps = [bank.measure(c, clip, _part(learnt, c)) for c in CHANNELS]
    peaks, boxes = zip(*map(peaks_and_boxes, maps), strict=True)
    columns = {"peak": np.stack(peaks, axis=1), "box": np.stack(boxes, axis=1)}
    fused = np.maximum.reduce(list(map(_weighed, CHANNELS, maps)))
    return Measured(columns, fused)


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    scores = np.stack(
        [
            _weighed(channel, bank.frame_scores(peak, time_s, _part(learnt, channel)))
            for channel, peak in zip(CHANNELS, columns["peak"].T, strict=True)
        ]
    )
    winner = scores.argmax(axis=0)
    return Scored(scores.max(axis=0), winner, columns["box"][np.arange(len(winner)), winner])


def _weighed(channel: channels.Channel, scores: np.ndarray) -> np.ndarray:
    return scores * np.minimum(scores, 1) if channel.second_opinion else scores


def _joined(parts: dict[str, Arrays]) -> Arrays:
    return {f"{name}.{key}": array for name, part in parts.items() for key, array in part.items()}


def _part(arrays: Arrays, channel: channels.Channel) -> Arrays:
    prefix = f"{channel.name}."
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
