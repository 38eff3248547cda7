"""One channel's bank of normal cells: learning it, calibrating it and scoring against it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from reelsift.detectors import calibration
from reelsift.detectors.anomaly.channels import Cells, Channel, Grid
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.detectors.peaks import smooth
from reelsift.features.clips import Clip
from reelsift_kernels import lsh
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.flow import CELL
from reelsift_kernels.motion import blur
from reelsift_kernels.neighbours import k_nearest, nearest

_POOL = 24_000  # cells drawn from the sample to build filters from
_FILTERS = 2048  # more follow normal closer, and cost search time in proportion
_BITS = 32
_FEWEST_CELLS = 400  # with fewer there is too little movement to learn from
_FLOOR_QUANTILE = 0.9  # of normal cells' distances: below it a cell is ordinary

# Unlabelled footage holds its own events. They are its sparsest cells, and its highest peaks.
_SPARSE_SHARE = 0.1
_SPARSE_NEIGHBOURS, _SPARSE_AMONG = 32, 4096
_PLAINLY_STRANGE = 6.0  # floors, however common such peaks are

_SIGMA_S = 0.13  # longer steadies the score and blurs an event's ends
_SOFTENING = 0.3  # floors added before taking logarithms, so that 0 has one
_THRESHOLD_QUANTILE = 0.995
_LEAST_THRESHOLD = 0.6  # floors
_CALIBRATION_FRAMES = 256  # at a time


@dataclass(frozen=True)
class _Sample:
    """A camera's sampled frames end to end, with their moving cells in the order of frames."""

    time_s: np.ndarray  # (frames,) with a long pause between clips
    at: np.ndarray  # (n, 3) frame, row, column
    features: np.ndarray  # (n, d) float16


def keep(cells: Cells, clip: Clip) -> Arrays:
    """Sampled cells, small enough to hold for minutes of footage."""
    return {
        "time_s": clip.time_s[cells.frames],
        "at": to_host(cells.at).astype(np.int16),
        "features": to_host(cells.features).astype(np.float16),
    }


def fit(channel: Channel, kept: Sequence[Arrays], lesson: Lesson) -> Arrays:
    grid = (lesson.shape[0] // CELL, lesson.shape[1] // CELL)
    if sum(len(part["at"]) for part in kept) < _FEWEST_CELLS:
        return _prior(channel, grid)
    xp, rng, sample = lesson.device.xp, np.random.default_rng(0), _end_to_end(kept)
    cells_by_frame = np.bincount(sample.at[:, 0], minlength=len(sample.time_s))
    frame_fold = calibration.folds(cells_by_frame)

    drawn = rng.choice(len(sample.at), min(len(sample.at), _POOL), replace=False)
    places, features = sample.at[drawn, 1:], sample.features[drawn].astype(np.float32)
    embedding = channel.adapt(places, features, grid)
    points = channel.embed(xp.asarray(places), xp.asarray(features), embedding)
    fold = frame_fold[sample.at[drawn, 0]]
    if not lesson.known_normal:
        dense = _dense(points, fold)
        points, fold = points[xp.asarray(dense)], fold[dense]
    if len(np.unique(fold)) < 2:
        return _prior(channel, grid)

    planes = lsh.random_planes(points, _BITS, rng)
    without, held_out = {}, []
    for number in np.unique(frame_fold):
        inside, outside = (xp.asarray(np.flatnonzero(f)) for f in (fold == number, fold != number))
        without[number] = lsh.build_filters(points[outside], planes, _FILTERS)
        held_out.append(to_host(nearest(points[inside], without[number].centres)[0]))
    floor = max(float(np.quantile(np.concatenate(held_out), _FLOOR_QUANTILE)), channel.least_floor)

    peaks = np.zeros(len(frame_fold))
    for frames in _batches(frame_fold):
        first, stop = np.searchsorted(sample.at[:, 0], [frames[0], frames[-1] + 1])
        at = xp.asarray(sample.at[first:stop] - [frames[0], 0, 0])
        features = xp.asarray(sample.features[first:stop], xp.float32)
        found = channel.embed(at[:, 1:], features, embedding)
        maps = _maps(at, found, (len(frames), *grid), without[frame_fold[frames[0]]], floor)
        peaks[frames] = to_host(maps.max(axis=(1, 2)))
    scores = _smoothed(peaks, sample.time_s)[cells_by_frame > 0]
    threshold = _threshold(scores, lesson)
    return _learnt(embedding, lsh.build_filters(points, planes, _FILTERS), floor, threshold)


def measure(channel: Channel, clip: Clip, learnt: Arrays) -> np.ndarray:
    """The (core frames, rows, columns) map, in units of the threshold."""
    grid = tuple(side // CELL for side in clip.host_grey.shape[1:])
    if not learnt:
        return np.zeros((len(clip.core_frames), *grid), np.float32)
    cells, serving = channel.observe(clip)
    filters = lsh.Filters(*(clip.device.xp.asarray(learnt[f.name]) for f in fields(lsh.Filters)))
    points = channel.embed(cells.at[:, 1:], cells.features, learnt)
    maps = _maps(cells.at, points, (len(cells.frames), *grid), filters, float(learnt["floor"]))
    return to_host(maps / float(learnt["threshold"]))[serving]


def frame_scores(peaks: np.ndarray, time_s: np.ndarray, learnt: Arrays) -> np.ndarray:
    threshold = float(learnt["threshold"]) if learnt else 1.0
    return _smoothed(peaks.astype(np.float64) * threshold, time_s) / threshold


def _maps(
    at: Array, points: Array, shape: tuple[int, ...], filters: lsh.Filters, floor: float
) -> Array:
    """Blurred distances beyond the floor, in floors."""
    xp = array_module(points)
    maps = xp.zeros(shape, xp.float32)
    maps[at[:, 0], at[:, 1], at[:, 2]] = lsh.excess_distance(points, filters, floor) / floor
    return blur(maps)


def _smoothed(peaks: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """A geometric mean, so that a strong event does not leak into the frames around it."""
    smoothed: np.ndarray = np.expm1(smooth(np.log1p(peaks / _SOFTENING), time_s, _SIGMA_S))
    return smoothed * _SOFTENING


def _threshold(scores: np.ndarray, lesson: Lesson) -> float:
    if not lesson.known_normal:
        scores = calibration.without_events(scores, lesson.footage_s, _SOFTENING, _PLAINLY_STRANGE)
    level = calibration.kde_quantile(np.log1p(scores / _SOFTENING), _THRESHOLD_QUANTILE)
    return max(float(np.expm1(level)) * _SOFTENING, _LEAST_THRESHOLD)


def _dense(points: Array, fold: np.ndarray) -> np.ndarray:
    """Indices of all but the sparsest points. A long event must not vouch for itself."""
    xp, apart = array_module(points), np.zeros(len(points))
    for number in np.unique(fold):
        own, others = np.flatnonzero(fold == number), np.flatnonzero(fold != number)[:_SPARSE_AMONG]
        if len(others):
            found = k_nearest(
                points[xp.asarray(own)], points[xp.asarray(others)], _SPARSE_NEIGHBOURS
            )
            apart[own] = to_host(found[0].mean(axis=1))
    return np.flatnonzero(apart <= np.quantile(apart, 1 - _SPARSE_SHARE))


def _prior(channel: Channel, grid: Grid) -> Arrays:
    if channel.prior is None:
        return {}
    places = np.indices(grid).reshape(2, -1).T
    features = np.tile(channel.prior, (len(places), 1))
    embedding = channel.adapt(places, features, grid)
    points = channel.embed(places, features, embedding)
    planes = lsh.random_planes(points, _BITS, np.random.default_rng(0))
    filters = lsh.build_filters(points, planes, _FILTERS)
    return _learnt(embedding, filters, 2 * channel.least_floor, 1.0)


def _learnt(embedding: Arrays, filters: lsh.Filters, floor: float, threshold: float) -> Arrays:
    arrays = {f.name: to_host(getattr(filters, f.name)) for f in fields(filters)}
    levels = {"floor": np.array(floor, np.float32), "threshold": np.array(threshold, np.float32)}
    return {**embedding, **arrays, **levels}


def _end_to_end(kept: Sequence[Arrays]) -> _Sample:
    times, cells, frames, end_s = [], [], 0, 0.0
    for part in (part for part in kept if len(part["time_s"])):
        times.append(part["time_s"] - part["time_s"][0] + end_s + 60)
        cells.append(part["at"].astype(np.int32) + np.array([frames, 0, 0], np.int32))
        frames, end_s = frames + len(times[-1]), times[-1][-1]
    features = np.concatenate([part["features"] for part in kept])
    return _Sample(np.concatenate(times), np.concatenate(cells), features)


def _batches(fold: np.ndarray) -> list[np.ndarray]:
    """Short runs of consecutive frames, each within one fold."""
    frames = np.arange(len(fold))
    starts = (np.diff(fold, prepend=fold[0]) != 0) | (frames % _CALIBRATION_FRAMES == 0)
    return np.split(frames, np.flatnonzero(starts)[1:])
