"""The ways of describing a moving cell: by its speeds, and by its looks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reelsift.detectors.cells import Adapt, Cells, Embed, Grid
from reelsift.detectors.contract import Arrays
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.motion import CHANNELS as HISTOGRAM_CHANNELS
from reelsift_kernels.motion import MOVING, SPEED_BINS, shift_speeds

_SAMPLE_STEP_S = 0.2  # frames closer than this pool the same flow, and teach nothing new
_SPEED_EMPHASIS = 1 + 0.5 * np.arange(SPEED_BINS, dtype=np.float32)  # slow crowds are no news
_PLACE_EMPHASIS = np.array([0.7, 0.35], np.float32)  # a picture height down, and across
_PLANE_RIDGE = 1e-3  # keeps perspective level along a direction in which nothing was seen
_WHITENING_RIDGE = 0.1  # of the mean variance, so that faint directions are not blown up


@dataclass(frozen=True)
class Channel:
    name: str
    sample: Callable[[Clip], Cells]
    # The cells to score, and for each core frame the position in their `frames` that serves it.
    observe: Callable[[Clip], tuple[Cells, np.ndarray]]
    adapt: Adapt
    embed: Embed
    least_floor: float  # distances below this are ordinary, however uniform the footage
    # Whether it counts for little until it nears its threshold, so that its noise does not bury
    # the weak events of a better channel.
    second_opinion: bool
    # Its scores are divided by this where the picture is softer or sharper than the baseline's.
    doubt_at_other_size: float = 1.0
    # Features that stand in for normal where too little moves. Without them the channel is off.
    prior: np.ndarray | None = None


def _speeds(clip: Clip, frames: np.ndarray) -> Cells:
    cells = motion(clip).moving_cells(frames)
    return Cells(frames, cells, motion(clip).describe(frames, cells))


def _perspective(places: np.ndarray, histograms: np.ndarray, grid: Grid) -> Arrays:
    """Fit a plane to the logarithm of typical speed: far things cross fewer pixels."""
    cell = np.ravel_multi_index(tuple(places.T), grid)
    moving = histograms[:, MOVING]
    mass = np.bincount(cell, moving**2, grid[0] * grid[1])
    total = np.bincount(cell, moving * (histograms[:, :SPEED_BINS] @ range(SPEED_BINS)), len(mass))
    speed = total / np.maximum(mass, 1e-9)
    weight = np.sqrt(mass) / max(np.sqrt(mass).sum(), 1e-9)
    position = np.indices(grid).reshape(2, -1).T / grid[0]
    position -= weight @ position
    weighted = position.T * weight
    slope = np.linalg.solve(weighted @ position + _PLANE_RIDGE * np.eye(2), weighted @ speed)
    return {"perspective": (position @ slope).reshape(grid).astype(np.float32)}


def _embed_speeds(places: Array, histograms: Array, learnt: Arrays) -> Array:
    xp = array_module(histograms)
    perspective = xp.asarray(learnt["perspective"])
    speeds = shift_speeds(histograms, -perspective[places[:, 0], places[:, 1]])
    position = places.astype(xp.float32) * xp.asarray(_PLACE_EMPHASIS / len(perspective))
    return xp.concatenate([speeds * xp.asarray(_SPEED_EMPHASIS), position], axis=1)


def _looks(clip: Clip, pictures: np.ndarray) -> Cells:
    return Cells(clip.colour_frames[pictures], *appearance.describe(clip, pictures))


def _observe_looks(clip: Clip) -> tuple[Cells, np.ndarray]:
    pictures, serving = np.unique(appearance.nearest_colour(clip), return_inverse=True)
    return _looks(clip, pictures), serving


def _whitening(places: np.ndarray, features: np.ndarray, grid: Grid) -> Arrays:
    variances, axes = np.linalg.eigh(np.cov(features.T))
    scales = np.sqrt((variances + _WHITENING_RIDGE * variances.mean() + 1e-6) * len(variances))
    return {"mean": features.mean(axis=0), "whitening": (axes / scales).astype(np.float32)}


def _embed_looks(places: Array, features: Array, learnt: Arrays) -> Array:
    xp = array_module(features)
    return (features - xp.asarray(learnt["mean"])) @ xp.asarray(learnt["whitening"])


MOTION = Channel(
    name="motion",
    sample=lambda clip: _speeds(clip, clip.spaced(_SAMPLE_STEP_S)),
    observe=lambda clip: (_speeds(clip, clip.core_frames), clip.core_frames - clip.core.start),
    adapt=_perspective,
    embed=_embed_speeds,
    least_floor=0.1,
    second_opinion=False,
    prior=np.zeros(HISTOGRAM_CHANNELS, np.float32),  # stillness
)
APPEARANCE = Channel(
    name="appearance",
    sample=lambda clip: _looks(clip, np.flatnonzero(np.isin(clip.colour_frames, clip.core_frames))),
    observe=_observe_looks,
    adapt=_whitening,
    embed=_embed_looks,
    least_floor=0.3,
    second_opinion=True,
    doubt_at_other_size=3.0,
)
CHANNELS = (MOTION, APPEARANCE)
