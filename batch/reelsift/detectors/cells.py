"""Moving cells: keeping a sample of them, and learning from it with blocks of time held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from reelsift.detectors import calibration
from reelsift.detectors.contract import Arrays, Lesson
from reelsift.features.clips import Clip
from reelsift_kernels.arrays import Array, array_module, to_host
from reelsift_kernels.flow import CELL
from reelsift_kernels.neighbours import k_nearest

Model = TypeVar("Model")
Grid = tuple[int, int]
# From (n, 2) rows and columns and their features: how to embed them, on the host.
Adapt = Callable[[np.ndarray, np.ndarray, Grid], Arrays]
Embed = Callable[[Array, Array, Arrays], Array]

_FEWEST_CELLS = 400  # with fewer there is too little movement to learn from
# Unlabelled footage holds its own events, which are its sparsest cells.
_SPARSE_SHARE = 0.2
_SPARSE_NEIGHBOURS, _SPARSE_AMONG = 32, 4096
_COMPANY, _FRAMES_TOGETHER = 2.0, 10  # a cell is suspect too if those of its moment are sparse
_FRAMES_AT_A_TIME = 256


@dataclass(frozen=True)
class Cells:
    """The moving cells of some frames of a clip."""

    frames: np.ndarray  # (m,) on the host
    at: Array  # (n, 3) a position in `frames`, a row and a column
    features: Array  # (n, d)

    def embedded(self, embed: Embed, embedding: Arrays) -> "Cells":
        return Cells(self.frames, self.at, embed(self.at[:, 1:], self.features, embedding))

    def mapped(self, values: Array, grid: Grid) -> Array:
        """(m, rows, columns): each cell's value if it is positive, and 0 elsewhere."""
        xp = array_module(values)
        maps = xp.zeros((len(self.frames), *grid), xp.float32)
        maps[self.at[:, 0], self.at[:, 1], self.at[:, 2]] = xp.maximum(values, 0)
        return maps


@dataclass(frozen=True)
class Sample:
    """A camera's sampled frames end to end, with their moving cells in the order of frames."""

    time_s: np.ndarray  # (frames,) with a long pause between clips
    at: np.ndarray  # (n, 3) frame, row, column
    features: np.ndarray  # (n, d) float16


@dataclass(frozen=True)
class Draw:
    """Normal cells drawn from a sample in random order, embedded and on the device."""

    sample: Sample
    embed: Embed
    embedding: Arrays
    points: Array
    fold: np.ndarray  # of each point
    frame_fold: np.ndarray

    def hold_out(
        self, build: Callable[[Array], Model], distance: Callable[[Array, Model], Array]
    ) -> tuple[dict[int, Model], np.ndarray]:
        """For each fold a model built without it, and every point's distance from its model."""
        xp, models, distances = array_module(self.points), {}, []
        for number in np.unique(self.frame_fold).tolist():
            is_inside = xp.asarray(self.fold == number)
            models[number] = build(self.points[~is_inside])
            distances.append(to_host(distance(self.points[is_inside], models[number])))
        return models, np.concatenate(distances)

    def held_out_scores(
        self,
        models: Mapping[int, Model],
        maps: Callable[[Cells, Model], Array],
        smooth: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """The smoothed peak of each frame in which something moves, by the model that lacks it."""
        xp, sample, fold = array_module(self.points), self.sample, self.frame_fold
        peaks, numbers = np.zeros(len(fold)), np.arange(len(fold))
        starts = (np.diff(fold, prepend=fold[0]) != 0) | (numbers % _FRAMES_AT_A_TIME == 0)
        for frames in np.split(numbers, np.flatnonzero(starts)[1:]):
            first, stop = np.searchsorted(sample.at[:, 0], [frames[0], frames[-1] + 1])
            at = xp.asarray(sample.at[first:stop] - [frames[0], 0, 0])
            cells = Cells(frames, at, xp.asarray(sample.features[first:stop], xp.float32))
            found = maps(cells.embedded(self.embed, self.embedding), models[fold[frames[0]]])
            peaks[frames] = to_host(found.max(axis=(1, 2)))
        return smooth(peaks, sample.time_s)[np.unique(sample.at[:, 0])]


def grid_of(shape: Sequence[int]) -> Grid:
    """The rows and columns of cells in pictures whose shape ends in height and width."""
    return shape[-2] // CELL, shape[-1] // CELL


def keep(cells: Cells, clip: Clip) -> dict[str, np.ndarray]:
    """Sampled cells, small enough to hold for minutes of footage."""
    return {
        "time_s": clip.time_s[cells.frames],
        "at": to_host(cells.at).astype(np.int16),
        "features": to_host(cells.features).astype(np.float16),
    }


def end_to_end(kept: Sequence[Arrays]) -> Sample:
    times, cells, frames, end_s = [], [], 0, 0.0
    for part in (part for part in kept if len(part["time_s"])):
        times.append(part["time_s"] - part["time_s"][0] + end_s + 60)
        cells.append(part["at"].astype(np.int32) + np.array([frames, 0, 0], np.int32))
        frames, end_s = frames + len(times[-1]), times[-1][-1]
    features = np.concatenate([part["features"] for part in kept])
    return Sample(np.concatenate(times), np.concatenate(cells), features)


def draw(
    lesson: Lesson,
    adapt: Adapt,
    embed: Embed,
    count: int,
    rng: np.random.Generator,
    stray_share: float = 0.0,
) -> Draw | None:
    """Up to `count` of the cells that the lesson kept, or None if too little moves.

    `stray_share` is of known-normal cells: so many of the sparsest are left out all the same.
    """
    if sum(len(part["at"]) for part in lesson.samples) < _FEWEST_CELLS:
        return None
    xp, sample = lesson.device.xp, end_to_end(lesson.samples)
    frame_fold = calibration.folds(np.bincount(sample.at[:, 0], minlength=len(sample.time_s)))
    drawn = rng.choice(len(sample.at), min(len(sample.at), count), replace=False)
    places, features = sample.at[drawn, 1:], sample.features[drawn].astype(np.float32)
    embedding = adapt(places, features, grid_of(lesson.shape))
    points = embed(xp.asarray(places), xp.asarray(features), embedding)
    fold = frame_fold[sample.at[drawn, 0]]
    if sparse_share := (stray_share if lesson.known_normal else _SPARSE_SHARE):
        dense = _dense(points, fold, sample.at[drawn, 0] // _FRAMES_TOGETHER, sparse_share)
        points, fold = points[xp.asarray(dense)], fold[dense]
    if len(np.unique(fold)) < 2:
        return None
    return Draw(sample, embed, embedding, points, fold, frame_fold)


def stored(**values: object) -> dict[str, np.ndarray]:
    return {name: np.asarray(value, np.float32) for name, value in values.items()}


def _dense(points: Array, fold: np.ndarray, moment: np.ndarray, sparse_share: float) -> np.ndarray:
    """Indices of all but the sparsest points. A long event must not vouch for itself."""
    xp, apart = array_module(points), np.zeros(len(points))
    for number in np.unique(fold):
        own, others = np.flatnonzero(fold == number), np.flatnonzero(fold != number)[:_SPARSE_AMONG]
        if len(others):
            among = points[xp.asarray(others)]
            found, _ = k_nearest(points[xp.asarray(own)], among, _SPARSE_NEIGHBOURS)
            apart[own] = to_host(found.mean(axis=1))
    apart += _COMPANY * (np.bincount(moment, apart) / (np.bincount(moment) + 1))[moment]
    return np.flatnonzero(apart <= np.quantile(apart, 1 - sparse_share))
