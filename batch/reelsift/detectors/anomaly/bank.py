"""One channel's bank of normal cells: learning it, calibrating it and scoring against it."""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from reelsift.detectors import calibration
from reelsift.detectors.anomaly.channels import Channel
from reelsift.detectors.cells import Cells, Grid, draw, grid_of, keep, stored
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.peaks import smooth
from reelsift.features.clips import Clip
from reelsift_kernels import lsh
from reelsift_kernels.arrays import Array, to_host
from reelsift_kernels.motion import blur
from reelsift_kernels.neighbours import nearest

POOL = 24_000  # cells drawn from the sample to build filters from
FILTERS = 2048  # more follow normal closer, and cost search time in proportion
BITS = 32
_FLOOR_QUANTILE = 0.9  # of normal cells' distances: below it a cell is ordinary

_ALIKE = 0.4  # octaves of enlargement, within which pictures are about as sharp
_USUAL_SHARE = 0.2  # of the sample, for a picture size to count as learnt

_SIGMA_S = 0.13  # longer steadies the score and blurs an event's ends
_SOFTENING = 0.3  # floors added before taking logarithms, so that 0 has one
_THRESHOLD_QUANTILE = 0.995
_LEAST_THRESHOLD = 0.6  # floors
_PLAINLY_STRANGE = 6.0  # floors: in unlabelled footage an outlier, however common such peaks are
_CLEAR = 1.8  # lower takes a motorway's lorries for events, and higher learns weak events as normal


def sample(channel: Channel, clip: Clip) -> Arrays:
    return keep(channel.sample(clip), clip) | {"softness": np.array(_softness(clip))}


def fit(channel: Channel, lesson: Lesson) -> Arrays:
    grid, rng = grid_of(lesson.shape), np.random.default_rng(0)
    if (normal := draw(lesson, channel.adapt, channel.embed, POOL, rng)) is None:
        return prior(channel, grid)
    planes = lsh.random_planes(normal.points, BITS, rng)
    build = partial(lsh.build_filters, planes=planes, limit=FILTERS)
    without, distances = normal.hold_out(build, lambda p, f: nearest(p, f.centres)[0])
    floor = max(float(np.quantile(distances, _FLOOR_QUANTILE)), channel.least_floor)
    scores = normal.held_out_scores(without, partial(_maps, grid, floor), smoothed)
    return {
        **normal.embedding,
        **filter_arrays(build(normal.points)),
        **stored(floor=floor, threshold=threshold(scores, lesson)),
        "softness": _usual_softness(lesson.samples),
    }


def measure(channel: Channel, clip: Clip, learnt: Arrays) -> np.ndarray:
    """The (core frames, rows, columns) map, in units of the threshold."""
    grid = grid_of(clip.host_grey.shape)
    if not learnt:
        return np.zeros((len(clip.core_frames), *grid), np.float32)
    cells, serving = channel.observe(clip)
    cells, filters = cells.embedded(channel.embed, learnt), filters_of(learnt, clip.device.xp)
    maps = _maps(grid, float(learnt["floor"]), cells, filters)
    is_unlike = "softness" in learnt and abs(learnt["softness"] - _softness(clip)).min() >= _ALIKE
    doubt = channel.doubt_at_other_size if is_unlike else 1.0
    return to_host(maps / (float(learnt["threshold"]) * doubt))[serving]


def frame_scores(peaks: np.ndarray, time_s: np.ndarray, learnt: Arrays) -> np.ndarray:
    level = float(learnt["threshold"]) if learnt else 1.0
    return smoothed(peaks.astype(np.float64) * level, time_s) / level


def smoothed(peaks: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """A geometric mean, so that a strong event does not leak into the frames around it."""
    return np.expm1(smooth(np.log1p(peaks / _SOFTENING), time_s, _SIGMA_S)) * _SOFTENING


def threshold(scores: np.ndarray, lesson: Lesson) -> float:
    if not lesson.known_normal:
        scores = calibration.without_events(
            scores, lesson.footage_s, _SOFTENING, _PLAINLY_STRANGE, _CLEAR
        )
    level = calibration.kde_quantile(np.log1p(scores / _SOFTENING), _THRESHOLD_QUANTILE)
    return max(float(np.expm1(level)) * _SOFTENING, _LEAST_THRESHOLD)


def prior(channel: Channel, grid: Grid) -> dict[str, np.ndarray]:
    """The bank of a view in which too little moved to learn from."""
    if channel.prior is None:
        return {}
    places = np.indices(grid).reshape(2, -1).T
    features = np.tile(channel.prior, (len(places), 1))
    embedding = channel.adapt(places, features, grid)
    points = channel.embed(places, features, embedding)
    planes = lsh.random_planes(points, BITS, np.random.default_rng(0))
    filters = filter_arrays(lsh.build_filters(points, planes, FILTERS))
    return {**embedding, **filters, **stored(floor=2 * channel.least_floor, threshold=1)}


def filter_arrays(filters: lsh.Filters) -> dict[str, np.ndarray]:
    return {field.name: to_host(getattr(filters, field.name)) for field in fields(filters)}


def filters_of(learnt: Arrays, xp: Any) -> lsh.Filters:
    return lsh.Filters(*(xp.asarray(learnt[field.name]) for field in fields(lsh.Filters)))


def _maps(grid: Grid, floor: float, cells: Cells, filters: lsh.Filters) -> Array:
    """Blurred distances beyond the floor, in floors."""
    return blur(cells.mapped(lsh.excess_distance(cells.features, filters, floor) / floor, grid))


def _softness(clip: Clip) -> float:
    """Octaves of enlargement. A picture shrunk by half or more is as sharp as it can be."""
    return max(round(math.log2(clip.enlargement), 1), -1.0)


def _usual_softness(kept: Sequence[Arrays]) -> np.ndarray:
    levels, which = np.unique([part["softness"] for part in kept], return_inverse=True)
    cells = np.bincount(which, [len(part["at"]) for part in kept])
    return levels[cells >= min(_USUAL_SHARE * cells.sum(), cells.max())]
