"""One channel's bank of normal cells: learning it, calibrating it and scoring against it."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from reelsift.detectors import calibration, online
from reelsift.detectors.anomaly.channels import Channel
from reelsift.detectors.cells import Cells, Grid, draw, grid_of, stored
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.peaks import smooth
from reelsift_kernels import lsh
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.motion import blur
from reelsift_kernels.neighbours import nearest

POOL = 24_000  # cells drawn from the sample to build filters from
FILTERS = 1024  # more follow normal closer, and cost search time in proportion
BITS = 32
_STRAY_SHARE = 0.03  # of normal cells: bad matches, which would hide the events that are like them
_PRIOR_FLOOR = 0.2  # from stillness: a small walker lies well beyond it
FLOOR_QUANTILE = 0.8  # of normal cells' distances: below it a cell is ordinary

_FEW_CELLS = 10  # added to those that move, so that one stray cell is not a crowd
_TAIL_LAG = 0.6  # 0 lets the alert distance follow the floor, and 1 holds it still
_RECALL = 0.5  # of a pattern's sightings, at each update: once a night never becomes normal

_SIGMA_S = 0.25  # longer steadies the score and blurs an event's ends
_SOFTENING = 0.15  # floors added before taking logarithms, so that 0 has one
_LEAST_USUAL = 0.3  # floors: an upper quartile of scores to assume, however quiet the footage
_THRESHOLD_QUANTILE = 0.995
_BRIEF_S = 4.0  # a short sample misses the tail of what is normal: this long doubles the threshold
_PLAINLY_STRANGE = 6.0  # floors: in unlabelled footage an outlier, however common such peaks are
_CLEAR = 1.8  # lower takes a motorway's lorries for events, and higher learns weak events as normal


def fit(channel: Channel, lesson: Lesson) -> Arrays:
    grid, rng = grid_of(lesson.shape), np.random.default_rng(0)
    if (normal := draw(lesson, channel.adapt, channel.embed, POOL, rng, _STRAY_SHARE)) is None:
        return prior(channel, grid)
    planes = lsh.random_planes(normal.points, BITS, rng)

    def build(points: Array) -> lsh.Filters:
        return lsh.settled(lsh.build_filters(points, planes, FILTERS), points)

    without, distances = normal.hold_out(build, lambda p, f: nearest(p, f.centres)[0])
    floor = max(float(np.quantile(distances, FLOOR_QUANTILE)), channel.least_floor)
    maps = partial(_maps, channel, grid, floor)
    scores = normal.held_out_scores(without, lambda cells, known: maps(cells, known)[0], smoothed)
    return {
        **normal.embedding,
        **filter_arrays(build(normal.points)),
        **stored(floor=floor, threshold=threshold(channel, scores, lesson)),
    }


def update(channel: Channel, old: Arrays, lesson: Lesson) -> Arrays:
    """Follow the scene, or learn it if there has been nothing to learn from until now."""
    if not old or "is_prior" in old:
        return fit(channel, lesson)
    if online.is_still(lesson):
        return old
    floor, known = float(old["floor"]), filters_of(old, lesson.device.xp)

    def match(points: Array) -> tuple[Array, Array]:
        distances, which = nearest(points, known.centres)
        return distances > floor, which

    rules = online.Rules(channel.embed, match, floor, FILTERS, _RECALL)
    new, points = online.update(old, lesson, rules), online.drawn(old, lesson, channel.embed)[1]
    # Behaviour that has grown more varied lies farther from its filters, and the floor must follow.
    distances = to_host(nearest(points, filters_of(new, lesson.device.xp).centres)[0])
    fitted = float(old.get("fitted_floor", floor))
    risen = max(float(np.quantile(distances, FLOOR_QUANTILE)), fitted)
    # Its tail grows more slowly, and a small event's distance not at all.
    level = float(old["threshold"]) * (floor / risen) ** _TAIL_LAG
    return {**new, **stored(floor=risen, fitted_floor=fitted, threshold=level)}


def measure(
    channel: Channel, cells: Cells, learnt: Arrays, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's map, in units of the threshold, and how many of its cells are ordinary."""
    cells, filters = (
        cells.embedded(channel.embed, learnt),
        filters_of(learnt, array_module(cells.at)),
    )
    maps, ordinary = _maps(channel, grid, float(learnt["floor"]), cells, filters)
    return to_host(maps / float(learnt["threshold"])), ordinary


def frame_scores(peaks: np.ndarray, time_s: np.ndarray, learnt: Arrays) -> np.ndarray:
    level = float(learnt["threshold"]) if learnt else 1.0
    return smoothed(peaks.astype(np.float64) * level, time_s) / level


def smoothed(peaks: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """A geometric mean, so that a strong event does not leak into the frames around it."""
    return np.expm1(smooth(np.log1p(peaks / _SOFTENING), time_s, _SIGMA_S)) * _SOFTENING


def threshold(channel: Channel, scores: np.ndarray, lesson: Lesson) -> float:
    if not lesson.known_normal:
        scores = calibration.without_events(
            scores, lesson.footage_s, _LEAST_USUAL, _PLAINLY_STRANGE, _CLEAR
        )
    level = calibration.kde_quantile(np.log1p(scores / _SOFTENING), _THRESHOLD_QUANTILE)
    margin = 1 + _BRIEF_S / max(lesson.footage_s, _BRIEF_S) * lesson.known_normal
    margin *= calibration.for_length(lesson.footage_s)
    return max(float(np.expm1(level)) * _SOFTENING * margin, channel.least_threshold)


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
    return {**embedding, **filters, **stored(floor=_PRIOR_FLOOR, threshold=1, is_prior=1)}


def filter_arrays(filters: lsh.Filters) -> dict[str, np.ndarray]:
    return {field.name: to_host(getattr(filters, field.name)) for field in fields(filters)}


def filters_of(learnt: Arrays, xp: Any) -> lsh.Filters:
    return lsh.Filters(*(xp.asarray(learnt[field.name]) for field in fields(lsh.Filters)))


def _maps(
    channel: Channel, grid: Grid, floor: float, cells: Cells, filters: lsh.Filters
) -> tuple[Array, np.ndarray]:
    """Blurred distances beyond the floor, in floors, and each frame's cells within it."""
    xp, excess = array_module(cells.at), lsh.excess_distance(cells.features, filters, floor) / floor
    frame, strange = to_host(cells.at[:, 0]), to_host(excess)
    moving, total, ordinary = (
        np.bincount(frame, weights, len(cells.frames)) for weights in (None, strange, strange == 0)
    )
    maps = blur(cells.mapped(excess, grid))
    crowd = xp.asarray(channel.crowding * total / (moving + _FEW_CELLS), xp.float32)
    return maps * (1 + crowd / (maps.max(axis=(1, 2)) + 1e-9))[:, None, None], ordinary
