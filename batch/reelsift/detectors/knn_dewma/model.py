"""Normal conv2 cells, as a bank that finds strange frames and as Gaussians that map them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from reelsift.detectors import calibration
from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import Cells, Grid
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.knn_dewma import chart, stacks
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.flow import CELL
from reelsift_kernels.mahalanobis import fit_gaussians, mahalanobis
from reelsift_kernels.motion import blur
from reelsift_kernels.neighbours import nearest

_POOL = 12_000  # cells drawn from the sample
_BANK = 4096  # more follow normal closer, and cost search time in proportion
_FEWEST_CELLS = 400  # with fewer there is too little movement to learn from
_DIMENSIONS = 64  # principal axes kept: the rest add more time than accuracy
_WHITENING = 0.25  # 0 lets the broadest axes rule, and 0.5 gives the faintest an equal say
_FLOOR_QUANTILE = 0.1  # of normal cells' distances. Low, as an event is many mildly odd cells
_LEAST_FLOOR = 0.1  # of normal cells' spread, however uniform the footage
_BLURS = 4  # of 3x3 cells: more favour large objects
_PRIOR_LIMIT = 0.4  # the share of a blur's reach that must move, where nothing was learnt
_GAUSSIANS = 8  # more fit normal closer, each from fewer cells
_RIDGE = 0.1 / _DIMENSIONS  # a tenth of the mean variance
_SIGMAS = 3.0  # above normal cells' mean Mahalanobis distance, where a map reaches 1


def fit(lesson: Lesson) -> Arrays:
    if sum(len(part["at"]) for part in lesson.samples) < _FEWEST_CELLS:
        return _prior()
    xp, rng, sample = lesson.device.xp, np.random.default_rng(0), bank._end_to_end(lesson.samples)
    cells_by_frame = np.bincount(sample.at[:, 0], minlength=len(sample.time_s))
    frame_fold = calibration.folds(cells_by_frame)

    drawn = rng.choice(len(sample.at), min(len(sample.at), _POOL), replace=False)
    features, fold = sample.features[drawn].astype(np.float32), frame_fold[sample.at[drawn, 0]]
    embedding = _principal_axes(features)
    points = _embed(xp.asarray(features), embedding)
    if not lesson.known_normal:
        dense = bank._dense(points, fold)
        points, fold = points[xp.asarray(dense)], fold[dense]
    if len(np.unique(fold)) < 2:
        return _prior()

    without = {n: points[xp.asarray(fold != n)][:_BANK] for n in np.unique(frame_fold)}
    held_out = [to_host(nearest(points[xp.asarray(fold == n)], without[n])[0]) for n in without]
    floor = max(float(np.quantile(np.concatenate(held_out), _FLOOR_QUANTILE)), _LEAST_FLOOR)

    peaks, grid = np.zeros(len(frame_fold)), (lesson.shape[0] // CELL, lesson.shape[1] // CELL)
    for frames in bank._batches(frame_fold):
        first, stop = np.searchsorted(sample.at[:, 0], [frames[0], frames[-1] + 1])
        at = xp.asarray(sample.at[first:stop] - [frames[0], 0, 0])
        found = _embed(xp.asarray(sample.features[first:stop], xp.float32), embedding)
        peaks[frames] = _peaks(
            Cells(frames, at, found), grid, without[frame_fold[frames[0]]], floor
        )
    threshold = chart.limit(chart.dewma(peaks, sample.time_s)[cells_by_frame > 0], lesson)
    search = _stored({"bank": to_host(points[:_BANK]), "floor": floor, "threshold": threshold})
    return {**embedding, **search, **_gaussians(points)}


def measure(cells: Cells, grid: Grid, learnt: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """For each of the cells' frames, its kNN distance in floors and its Mahalanobis map."""
    xp = array_module(cells.features)
    cells = Cells(cells.frames, cells.at, _embed(cells.features, learnt))
    peaks = _peaks(cells, grid, xp.asarray(learnt["bank"]), float(learnt["floor"]))
    apart = mahalanobis(cells.features, *(xp.asarray(learnt[n]) for n in ("means", "whitenings")))
    sigmas = (apart - float(learnt["usual"])) / float(learnt["deviation"])
    return peaks, to_host(blur(_mapped(cells, grid, sigmas / _SIGMAS)))


def _peaks(cells: Cells, grid: Grid, normal: Array, floor: float) -> np.ndarray:
    maps = _mapped(cells, grid, nearest(cells.features, normal)[0] / floor - 1)
    for _ in range(_BLURS):
        maps = blur(maps)
    return to_host(maps.max(axis=(1, 2)))


def _mapped(cells: Cells, grid: Grid, values: Array) -> Array:
    xp = array_module(values)
    maps = xp.zeros((len(cells.frames), *grid), xp.float32)
    maps[cells.at[:, 0], cells.at[:, 1], cells.at[:, 2]] = xp.maximum(values, 0)
    return maps


def _principal_axes(features: np.ndarray) -> Arrays:
    """A partly whitening projection, under which normal cells have a total variance of 1."""
    variances, axes = np.linalg.eigh(np.cov(features.T))
    variances = variances[-_DIMENSIONS:] + 1e-6
    scales = variances**-_WHITENING
    projection = axes[:, -_DIMENSIONS:] * scales / np.sqrt(variances @ scales**2)
    return _stored({"mean": features.mean(axis=0), "projection": projection})


def _embed(features: Array, learnt: Arrays) -> Array:
    xp = array_module(features)
    return (features - xp.asarray(learnt["mean"])) @ xp.asarray(learnt["projection"])


def _gaussians(points: Array) -> Arrays:
    """Gaussians of normal cells, and the one Gaussian of those cells' distances from them."""
    means, whitenings = fit_gaussians(points, nearest(points, points[:_GAUSSIANS])[1], _RIDGE)
    apart = to_host(mahalanobis(points, means, whitenings))
    spread = {"usual": apart.mean(), "deviation": max(apart.std(), 0.1)}
    return _stored({"means": to_host(means), "whitenings": to_host(whitenings), **spread})


def _prior() -> Arrays:
    """Every moving cell is equally strange, so a patch of movement a person's size is flagged."""
    blind = {"mean": np.zeros(stacks.CHANNELS), "projection": np.zeros((stacks.CHANNELS, 1))}
    gaussian = _stored(
        {"means": [[2 * _SIGMAS]], "whitenings": [[[1]]], "usual": 0, "deviation": 1}
    )
    return _stored({**blind, **gaussian, "bank": [[2]], "floor": 1, "threshold": _PRIOR_LIMIT})


def _stored(values: Mapping[str, ArrayLike]) -> Arrays:
    return {name: np.asarray(value, np.float32) for name, value in values.items()}
