"""Normal conv2 cells, as a bank that finds strange frames and as Gaussians that map them."""

from functools import partial

import numpy as np

from reelsift.detectors.cells import Cells, Grid, draw, grid_of, stored
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.knn_dewma import chart, stacks
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.mahalanobis import fit_gaussians, mahalanobis
from reelsift_kernels.motion import blur
from reelsift_kernels.neighbours import nearest

_POOL = 12_000  # cells drawn from the sample
_BANK = 4096  # more follow normal closer, and cost search time in proportion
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
    if (normal := draw(lesson, _principal_axes, _embed, _POOL, np.random.default_rng(0))) is None:
        return _prior()
    without, distances = normal.hold_out(lambda p: p[:_BANK], lambda p, b: nearest(p, b)[0])
    floor = max(float(np.quantile(distances, _FLOOR_QUANTILE)), _LEAST_FLOOR)
    excess = partial(_excess, grid_of(lesson.shape), floor)
    threshold = chart.limit(normal.held_out_scores(without, excess, chart.dewma), lesson)
    search = stored(bank=to_host(normal.points[:_BANK]), floor=floor, threshold=threshold)
    return {**normal.embedding, **search, **_gaussians(normal.points)}


def measure(cells: Cells, grid: Grid, learnt: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """For each of the cells' frames, its kNN distance in floors and its Mahalanobis map."""
    xp, cells = array_module(cells.features), cells.embedded(_embed, learnt)
    excess = _excess(grid, float(learnt["floor"]), cells, xp.asarray(learnt["bank"]))
    apart = mahalanobis(cells.features, *(xp.asarray(learnt[n]) for n in ("means", "whitenings")))
    sigmas = (apart - float(learnt["usual"])) / float(learnt["deviation"])
    return to_host(excess.max(axis=(1, 2))), to_host(blur(cells.mapped(sigmas / _SIGMAS, grid)))


def _excess(grid: Grid, floor: float, cells: Cells, bank: Array) -> Array:
    maps = cells.mapped(nearest(cells.features, bank)[0] / floor - 1, grid)
    for _ in range(_BLURS):
        maps = blur(maps)
    return maps


def _principal_axes(places: np.ndarray, features: np.ndarray, grid: Grid) -> Arrays:
    """A partly whitening projection, under which normal cells have a total variance of 1."""
    variances, axes = np.linalg.eigh(np.cov(features.T))
    variances = variances[-_DIMENSIONS:] + 1e-6
    scales = variances**-_WHITENING
    projection = axes[:, -_DIMENSIONS:] * scales / np.sqrt(variances @ scales**2)
    return stored(mean=features.mean(axis=0), projection=projection)


def _embed(places: Array, features: Array, learnt: Arrays) -> Array:
    xp = array_module(features)
    return (features - xp.asarray(learnt["mean"])) @ xp.asarray(learnt["projection"])


def _gaussians(points: Array) -> Arrays:
    """Gaussians of normal cells, and the one Gaussian of those cells' distances from them."""
    means, whitenings = fit_gaussians(points, nearest(points, points[:_GAUSSIANS])[1], _RIDGE)
    apart = to_host(mahalanobis(points, means, whitenings))
    spread = stored(usual=apart.mean(), deviation=max(apart.std(), 0.1))
    return stored(means=to_host(means), whitenings=to_host(whitenings)) | spread


def _prior() -> Arrays:
    """Every moving cell is equally strange, so a patch of movement a person's size is flagged."""
    blind = stored(mean=np.zeros(stacks.CHANNELS), projection=np.zeros((stacks.CHANNELS, 1)))
    gaussian = stored(means=[[2 * _SIGMAS]], whitenings=[[[1]]], usual=0, deviation=1)
    return blind | gaussian | stored(bank=[[2]], floor=1, threshold=_PRIOR_LIMIT)
