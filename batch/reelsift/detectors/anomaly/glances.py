"""Glances: what the whole picture is like, twice a second."""

from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from reelsift.archive import edges
from reelsift.archive.edges import halved
from reelsift.detectors.contract import Arrays
from reelsift.features.clips import COLOUR_STEP_S, Clip
from reelsift_kernels.arrays import to_host
from reelsift_kernels.flow import halve

LEAD_IN_S = 2 * COLOUR_STEP_S + 0.05
WASHED_OUT = 238  # grey levels
DEAD = 0.03  # of the cells live: an encoder touches up a few in a picture that stands still

TILES = (6, 8)
_COLOURFUL = 0.015  # of the mean grey, by which red and blue differ from green, beyond any tint
_LIVE, _MOVED = 0.2, 5.0  # a cell's mean change in grey levels
_CLOCK_ROWS = 4  # of cells: a line of burnt-in text ticks on over a frozen picture


@dataclass(frozen=True)
class Glances:
    """One row for each picture."""

    small: np.ndarray  # (n, 2 rows, 2 columns) grey, by pixels of half a cell
    field: np.ndarray  # (n, rows, columns) as `edges.orientations` gives it
    detail: np.ndarray  # (n, tiles) the energy of coarse edges, less that of noise
    sharpness: np.ndarray  # (n,) the energy of fine edges over that of coarse ones
    level: np.ndarray  # (n,) mean grey
    is_colour: np.ndarray  # (n,)
    enlargement: np.ndarray  # (n,)
    # Since the glance before:
    live: np.ndarray  # (n,) the share of cells that changed, if only by noise. NaN if unknown
    moved: np.ndarray  # (n, rows, columns) the cells that changed plainly

    def __getitem__(self, rows: np.ndarray | slice) -> "Glances":
        return Glances(*(getattr(self, f.name)[rows] for f in fields(self)))

    def __len__(self) -> int:
        return len(self.level)

    @property
    def contrast(self) -> np.ndarray:
        """In grey levels. A burnt-in clock stays sharp on a covered lens, and does not count."""
        return np.sqrt(np.sort(self.detail, axis=1)[:, self.detail.shape[1] * 2 // 3])

    @property
    def is_lit_in_places(self) -> np.ndarray:
        """Whether more of the picture has detail than a clock could give it."""
        return np.sort(self.detail, axis=1)[:, self.detail.shape[1] * 4 // 5] > 4

    @staticmethod
    def of(arrays: Arrays) -> "Glances":
        return Glances(*(arrays[f.name] for f in fields(Glances)))


def glance(clip: Clip, frames: np.ndarray) -> Glances:
    before = clip.colour_frames[(np.searchsorted(clip.colour_frames, frames) - 1).clip(0)]
    is_near = clip.time_s[frames] - clip.time_s[before] <= 2 * COLOUR_STEP_S
    before = np.where(is_near, before, (frames - 1).clip(0))
    needed, at = np.unique(np.r_[frames, before], return_inverse=True)
    halves = to_host(halve(clip.grey[clip.device.xp.asarray(needed)]))
    half = halves[at[: len(frames)]]
    change = halved(halved(np.abs(half - halves[at[len(frames) :]])))
    small = halved(half)
    level = small.mean(axis=(1, 2))
    fine, coarse = _edge_energy(half), _edge_energy(halved(small))
    strong = np.argsort(coarse, axis=1)[:, coarse.shape[1] // 2 :]
    colours = np.searchsorted(clip.colour_frames, frames, side="right") - 1
    rgb = to_host(clip.colour[:, 4::8, 4::8])[colours].astype(np.float32)
    tints = np.minimum(*((rgb[..., 1] - rgb[..., c]).std(axis=(1, 2)) for c in (0, 2)))
    return Glances(
        small=small,
        field=edges.orientations(small),
        detail=coarse,
        sharpness=np.median(np.take_along_axis(fine / (coarse + 0.1), strong, axis=1), axis=1),
        level=level,
        is_colour=tints > _COLOURFUL * (level + 10),
        enlargement=np.full(len(frames), max(clip.enlargement, 1), np.float32),
        live=np.where(before != frames, share_beside_clock(change > _LIVE), np.nan),
        moved=change > _MOVED,
    )


def share_beside_clock(cells: np.ndarray) -> np.ndarray:
    """The share of each picture's cells that are true, leaving out the few fullest rows."""
    by_row = np.sort(cells.mean(axis=2, dtype=np.float32), axis=1)
    share: np.ndarray = by_row[:, : max(by_row.shape[1] - _CLOCK_ROWS, 1)].mean(axis=1)
    return share


def by_tile(pictures: np.ndarray) -> np.ndarray:
    """(n, tiles) means."""
    down, across = map(_pooling, pictures.shape[-2:], TILES)
    means: np.ndarray = down @ pictures @ across.T
    return means.reshape(len(pictures), len(down) * len(across))


def box_of(mask: np.ndarray) -> np.ndarray:
    """x, y, w and h around a mask that is not empty, in fractions of it."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    sides = [columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]]
    return np.array(sides) / np.tile(mask.shape[::-1], 2)


def runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and the stop of each run of true values."""
    ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))


def _edge_energy(pictures: np.ndarray) -> np.ndarray:
    """Curvature times that of the next line: an edge runs through both, and noise does not."""
    middle = pictures[:, 1:-1, 1:-1] * 2
    across = middle - pictures[:, 1:-1, :-2] - pictures[:, 1:-1, 2:]
    down = middle - pictures[:, :-2, 1:-1] - pictures[:, 2:, 1:-1]
    energy = by_tile(across[:, 1:] * across[:, :-1]) + by_tile(down[..., 1:] * down[..., :-1])
    return np.maximum(energy, 0)


@lru_cache(maxsize=64)
def _pooling(count: int, tiles: int) -> np.ndarray:
    """A matrix that averages along one axis. With few pixels, tiles share them."""
    starts = np.arange(tiles + 1)[:, None] * count // tiles
    places = np.arange(count)
    inside = (places >= starts[:-1]) & (places < np.maximum(starts[1:], starts[:-1] + 1))
    return np.asarray(inside / inside.sum(axis=1, keepdims=True), np.float32)
