"""A camera's filters: searching for their hash functions, calibrating them, and their response."""

from dataclasses import fields
from typing import Any

import numpy as np

from reelsift.detectors import calibration
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import MOTION
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.features.clips import Clip
from reelsift_kernels import lsh, swarm
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.flow import CELL
from reelsift_kernels.motion import blur

POOL = 24_000  # cells drawn from a sample, to build or update filters from
FILTERS = 2048  # more follow normal closer, and cost search time in proportion
_BITS = 32
SWARM_CELLS = 2048  # on which hash functions are judged: more are slower, and judge finer
_FEWEST_CELLS = 400  # with fewer there is too little movement to learn from
_RADIUS_QUANTILE = 0.9  # the least radius, among those of normal cells' filters
_ORDINARY_QUANTILE = 0.9  # of normal cells' responses: below it a cell scores nothing
_PRIOR_ORDINARY = 1.3  # radii, where nothing was learnt: about what fitting finds


def fit(lesson: Lesson) -> Arrays:
    grid = (lesson.shape[0] // CELL, lesson.shape[1] // CELL)
    if sum(len(part["at"]) for part in lesson.samples) < _FEWEST_CELLS:
        return _prior(grid)
    xp, rng, sample = lesson.device.xp, np.random.default_rng(0), bank._end_to_end(lesson.samples)
    cells_by_frame = np.bincount(sample.at[:, 0], minlength=len(sample.time_s))
    frame_fold = calibration.folds(cells_by_frame)

    drawn = rng.choice(len(sample.at), min(len(sample.at), POOL), replace=False)
    places, features = sample.at[drawn, 1:], sample.features[drawn].astype(np.float32)
    embedding = MOTION.adapt(places, features, grid)
    points = MOTION.embed(xp.asarray(places), xp.asarray(features), embedding)
    fold = frame_fold[sample.at[drawn, 0]]
    if not lesson.known_normal:
        dense = bank._dense(points, fold)
        points, fold = points[xp.asarray(dense)], fold[dense]
    if len(np.unique(fold)) < 2:
        return _prior(grid)

    planes = swarm.search_planes(points[:SWARM_CELLS], _BITS, rng)
    filters = lsh.build_filters(points, planes, FILTERS)
    radii = to_host(filters.radii[lsh.own_filter(points, filters)])
    least_radius = max(float(np.quantile(radii, _RADIUS_QUANTILE)), MOTION.least_floor)
    without, held_out = {}, []
    for number in np.unique(frame_fold):
        inside, outside = (xp.asarray(np.flatnonzero(f)) for f in (fold == number, fold != number))
        without[number] = lsh.build_filters(points[outside], planes, FILTERS)
        held_out.append(to_host(lsh.responses(points[inside], without[number], least_radius)[0]))
    ordinary = max(float(np.quantile(np.concatenate(held_out), _ORDINARY_QUANTILE)), 1.0)
    learnt = {**embedding, **_levels(least_radius=least_radius, ordinary=ordinary)}

    peaks = np.zeros(len(frame_fold))
    for frames in bank._batches(frame_fold):
        first, stop = np.searchsorted(sample.at[:, 0], [frames[0], frames[-1] + 1])
        at = xp.asarray(sample.at[first:stop] - [frames[0], 0, 0])
        features = xp.asarray(sample.features[first:stop], xp.float32)
        maps = _maps(at, features, len(frames), without[frame_fold[frames[0]]], learnt)
        peaks[frames] = to_host(maps.max(axis=(1, 2)))
    threshold = bank._threshold(bank._smoothed(peaks, sample.time_s)[cells_by_frame > 0], lesson)
    return {**learnt, **_stored(filters), **_levels(threshold=threshold)}


def measure(clip: Clip, learnt: Arrays) -> np.ndarray:
    """The (core frames, rows, columns) map, in units of the threshold."""
    cells, _ = MOTION.observe(clip)
    maps = _maps(cells.at, cells.features, len(cells.frames), load(learnt, clip.device.xp), learnt)
    return to_host(maps / float(learnt["threshold"]))


def load(learnt: Arrays, xp: Any) -> lsh.Filters:
    return lsh.Filters(*(xp.asarray(learnt[field.name]) for field in fields(lsh.Filters)))


def _maps(at: Array, features: Array, frames: int, filters: lsh.Filters, learnt: Arrays) -> Array:
    """Blurred responses beyond the ordinary, in units of it."""
    xp, points = array_module(features), MOTION.embed(at[:, 1:], features, learnt)
    response, _ = lsh.responses(points, filters, float(learnt["least_radius"]))
    maps = xp.zeros((frames, *learnt["perspective"].shape), xp.float32)
    maps[at[:, 0], at[:, 1], at[:, 2]] = xp.maximum(response / float(learnt["ordinary"]) - 1, 0)
    return blur(maps)


def _prior(grid: tuple[int, int]) -> Arrays:
    """The default detector's filters of stillness, under which any brisk movement is strange."""
    still = dict(bank._prior(MOTION, grid))
    least_radius = float(still.pop("floor")) / _PRIOR_ORDINARY
    return {**still, **_levels(least_radius=least_radius, ordinary=_PRIOR_ORDINARY)}


def _stored(filters: lsh.Filters) -> Arrays:
    return {field.name: to_host(getattr(filters, field.name)) for field in fields(filters)}


def _levels(**levels: float) -> Arrays:
    return {name: np.array(level, np.float32) for name, level in levels.items()}
