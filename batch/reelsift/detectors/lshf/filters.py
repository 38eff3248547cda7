"""A camera's filters: searching for their hash functions, calibrating them, and their response."""

from functools import partial

import numpy as np

from reelsift.detectors import online
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import MOTION, speeds
from reelsift.detectors.cells import Cells, Grid, draw, grid_of, stored
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels import lsh, swarm
from reelsift_kernels.arrays import Array, to_host
from reelsift_kernels.motion import blur

MOST_FILTERS = 2 * bank.FILTERS  # after updates
SWARM_CELLS = 2048  # on which hash functions are judged: more are slower, and judge finer
_RADIUS_QUANTILE = 0.9  # the least radius, among those of normal cells' filters
_ORDINARY_QUANTILE = 0.9  # of normal cells' responses: below it a cell scores nothing
_LEAST_THRESHOLD = 1.0  # twice the ordinary response, however uniform the footage
_PRIOR_ORDINARY = 1.3  # radii, where nothing was learnt: about what fitting finds


def fit(lesson: Lesson) -> Arrays:
    grid, rng = grid_of(lesson.shape), np.random.default_rng(0)
    if (normal := draw(lesson, MOTION.adapt, MOTION.embed, bank.POOL, rng)) is None:
        return _prior(grid)
    planes = swarm.search_planes(normal.points[:SWARM_CELLS], bank.BITS, rng)
    build = partial(lsh.build_filters, planes=planes, limit=bank.FILTERS)
    filters = build(normal.points)
    radii = to_host(filters.radii[lsh.own_filter(normal.points, filters)])
    least_radius = max(float(np.quantile(radii, _RADIUS_QUANTILE)), MOTION.least_floor)
    without, responses = normal.hold_out(build, lambda p, f: lsh.responses(p, f, least_radius)[0])
    ordinary = max(float(np.quantile(responses, _ORDINARY_QUANTILE)), 1.0)
    learnt = {**normal.embedding, **stored(least_radius=least_radius, ordinary=ordinary)}
    scores = normal.held_out_scores(without, partial(_maps, learnt), bank.smoothed)
    threshold = max(bank.threshold(MOTION, scores, lesson), _LEAST_THRESHOLD)
    return learnt | bank.filter_arrays(filters) | stored(threshold=threshold)


def update(old: Arrays, lesson: Lesson) -> Arrays:
    known = bank.filters_of(old, lesson.device.xp)
    radius, ordinary = float(old["least_radius"]), float(old["ordinary"])

    def match(points: Array) -> tuple[Array, Array]:
        response, which = lsh.responses(points, known, radius)
        return response > ordinary, which

    rules = online.Rules(MOTION.embed, match, ordinary * radius, MOST_FILTERS)
    return online.update(old, lesson, rules)


def measure(clip: Clip, learnt: Arrays) -> np.ndarray:
    """The (core frames, rows, columns) map, in units of the threshold."""
    frames, step = motion(clip).distinct(clip.core_frames)
    cells = speeds(clip, frames).embedded(MOTION.embed, learnt)
    maps = _maps(learnt, cells, bank.filters_of(learnt, clip.device.xp))
    return to_host(maps / float(learnt["threshold"]))[step]


def _maps(learnt: Arrays, cells: Cells, filters: lsh.Filters) -> Array:
    """Blurred responses beyond the ordinary, in units of it."""
    response, _ = lsh.responses(cells.features, filters, float(learnt["least_radius"]))
    rows, columns = learnt["perspective"].shape
    return blur(cells.mapped(response / float(learnt["ordinary"]) - 1, (rows, columns)))


def _prior(grid: Grid) -> Arrays:
    """The default detector's filters of stillness, under which any brisk movement is strange."""
    still = bank.prior(MOTION, grid)
    least_radius = float(still.pop("floor")) / _PRIOR_ORDINARY
    return still | stored(least_radius=least_radius, ordinary=_PRIOR_ORDINARY)
