"""The ways of describing a moving cell: by its speeds, and by its looks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from reelsift.detectors.cells import Adapt, Cells, Embed, Grid, keep, stored
from reelsift.detectors.contract import Arrays
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels.arrays import Array, array_module
from reelsift_kernels.motion import CHANNELS as HISTOGRAM_CHANNELS
from reelsift_kernels.motion import MOVING, SPEED_BINS, shift_speeds

_SAMPLE_STEP_S = 0.2  # frames closer than this pool the same flow, and teach nothing new
_SPEED_EMPHASIS = 1 + np.arange(SPEED_BINS, dtype=np.float32)  # slow crowds are no news
_PLACE_EMPHASIS = np.array([1.5, 0.45], np.float32)  # a picture height down, and across
_SIZE_DISCOUNT = 0.15  # 1 would make a distant runner count as much as a near one, noise and all
_BEATEN = 0.1  # of the movement that a typical busy cell sees
_PLANE_RIDGE = 1e-3  # keeps perspective level along a direction in which nothing was seen
_WHITENING_RIDGE = 0.1  # of the mean variance, so that faint directions are not blown up


@dataclass(frozen=True)
class Channel:
    name: str
    adapt: Adapt
    embed: Embed
    least_floor: float  # distances below this are ordinary, however uniform the footage
    least_threshold: float  # floors
    crowding: float  # what a frame gains when much of what moves is strange, not just one thing
    # Features that stand in for normal where too little moves. Without them the channel is off.
    prior: np.ndarray | None = None


def speeds(clip: Clip, frames: np.ndarray) -> Cells:
    cells = motion(clip).moving_cells(frames)
    return Cells(frames, cells, motion(clip).describe(frames, cells))


def sampled_speeds(clip: Clip) -> Arrays:
    return keep(speeds(clip, clip.spaced(_SAMPLE_STEP_S)), clip)


def _perspective(places: np.ndarray, histograms: np.ndarray, grid: Grid) -> Arrays:
    """Fit a plane to the logarithm of typical speed: far things cross fewer pixels."""
    cell = np.ravel_multi_index(tuple(places.T), grid)
    moving = histograms[:, MOVING]
    mass = np.bincount(cell, moving**2, grid[0] * grid[1])
    total = np.bincount(cell, moving * (histograms[:, :SPEED_BINS] @ range(SPEED_BINS)), len(mass))
    speed = total / np.maximum(mass, 1e-9)
    weight = mass / max(mass.sum(), 1e-9)
    position = np.indices(grid).reshape(2, -1).T / grid[0]
    position -= weight @ position
    weighted = position.T * weight
    slope = np.linalg.solve(weighted @ position + _PLANE_RIDGE * np.eye(2), weighted @ speed)
    is_beaten = (mass >= _BEATEN * (weight @ mass)).reshape(grid)
    return stored(perspective=(position @ slope).reshape(grid), position=positions(is_beaten))


def positions(is_beaten: np.ndarray) -> np.ndarray:
    """(rows, columns, 2). Being off the beaten path is another channel's business, so a cell there
    is judged as if it were on the nearest part."""
    nearest = ndimage.distance_transform_edt(~is_beaten, return_indices=True)[1]
    return nearest.transpose(1, 2, 0) * _PLACE_EMPHASIS / len(is_beaten)


def _embed_speeds(places: Array, histograms: Array, learnt: Arrays) -> Array:
    xp = array_module(histograms)
    perspective = xp.asarray(learnt["perspective"])
    shares = shift_speeds(histograms, -perspective[places[:, 0], places[:, 1]])
    shares /= (shares.sum(axis=1, keepdims=True) + 0.02) ** _SIZE_DISCOUNT
    position = xp.asarray(learnt["position"])[places[:, 0], places[:, 1]]
    return xp.concatenate([shares * xp.asarray(_SPEED_EMPHASIS), position], axis=1)


def looks(clip: Clip, pictures: np.ndarray) -> Cells:
    return Cells(clip.colour_frames[pictures], *appearance.describe(clip, pictures))


def _whitening(places: np.ndarray, features: np.ndarray, grid: Grid) -> Arrays:
    variances, axes = np.linalg.eigh(np.cov(features.T))
    scales = np.sqrt((variances + _WHITENING_RIDGE * variances.mean() + 1e-6) * len(variances))
    return {"mean": features.mean(axis=0), "whitening": (axes / scales).astype(np.float32)}


def _embed_looks(places: Array, features: Array, learnt: Arrays) -> Array:
    xp = array_module(features)
    return (features - xp.asarray(learnt["mean"])) @ xp.asarray(learnt["whitening"])


MOTION = Channel(
    name="motion",
    adapt=_perspective,
    embed=_embed_speeds,
    least_floor=0.05,
    least_threshold=0.6,
    crowding=6.0,
    prior=np.zeros(HISTOGRAM_CHANNELS, np.float32),  # stillness
)
APPEARANCE = Channel(
    "appearance", _whitening, _embed_looks, least_floor=0.3, least_threshold=0.9, crowding=0.0
)
