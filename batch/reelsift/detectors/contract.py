"""What a detector is: a few pure functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reelsift.features.clips import Clip
from reelsift.features.device import Device
from reelsift.features.weights import Weights
from reelsift.settings import Settings

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Measured:
    """One clip's core, on the host. A map is in units of the threshold, and 0 where ordinary."""

    columns: Arrays  # each (frames, ...), or as `part_of` says
    maps: np.ndarray  # (frames, rows, columns) float32
    described: Arrays | None = None  # for search by example: `frame` in the core, and `values`


def grouped(groups: Mapping[str, Arrays]) -> dict[str, np.ndarray]:
    """Several sets of arrays as one, under names like `group.array`."""
    return {f"{name}.{key}": a for name, group in groups.items() for key, a in group.items()}


def group_of(arrays: Arrays, name: str) -> Arrays:
    prefix = f"{name}."
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def part_of(columns: Arrays, first: int, stop: int) -> Arrays:
    """The columns of some frames. One named `flag/name` has a row only where `flag` is true."""

    def rows(name: str) -> slice:
        flag, is_sparse, _ = name.partition("/")
        if is_sparse:
            return slice(*(np.count_nonzero(columns[flag][:end]) for end in (first, stop)))
        return slice(first, stop)

    return {name: column[rows(name)] for name, column in columns.items()}


@dataclass(frozen=True)
class Scored:
    """One stretch of frames. A score of 1.0 is the alert threshold."""

    score: np.ndarray  # (frames,)
    reason: np.ndarray  # (frames,) an index into the detector's `reasons`
    box: np.ndarray  # (frames, 4) x, y, w, h in fractions of the picture, or NaN
    mapped: np.ndarray | None = None  # (frames,) whose maps to store, if not all


@dataclass(frozen=True)
class Lesson:
    """What there is to learn one camera's normal from."""

    samples: Sequence[Arrays]  # what `sample` gave for each clip, in the order of the footage
    shape: tuple[int, int]  # of the clips' pictures
    footage_s: float  # that they were drawn from
    known_normal: bool  # if not, the samples may hold the very events that are sought
    device: Device


@dataclass(frozen=True)
class Learning:
    sample: Callable[[Clip], Arrays]
    fit: Callable[[Lesson], Arrays]
    # From what was learnt before and newer footage, for a detector that can follow its scene.
    update: Callable[[Arrays, Lesson], Arrays] | None = None


@dataclass(frozen=True)
class Detector:
    """`measure` sees pixels but has no memory beyond its leads; `finish` has no pixels.

    Both are given what `fit` learnt, or the preset. `finish` is given the columns and times of
    one whole stretch between gaps, which may be a single frame.
    """

    name: str
    reasons: tuple[str, ...]
    lead_in_s: float
    lead_out_s: float
    measure: Callable[[Clip, Arrays], Measured]
    finish: Callable[[Arrays, np.ndarray, Arrays], Scored]
    learning: Learning | None = None
    # For a detector that learns nothing from the camera: its arrays, if the settings give it any.
    preset: Callable[[Settings], Arrays] | None = None
    weights: tuple[Weights, ...] = ()
