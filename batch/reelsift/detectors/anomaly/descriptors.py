"""What the strangest thing in a frame looks like and how it moves, for search by example.

Nothing here comes from a baseline, so descriptors compare across cameras. They are stored, so a
change to their meaning must change their length: only equal lengths are compared.
"""

import numpy as np

from reelsift.detectors.contract import Arrays
from reelsift.detectors.peaks import peaks_and_boxes
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift.features.motion import motion
from reelsift_kernels.arrays import to_host
from reelsift_kernels.motion import HEADING_X, HEADING_Y, MOVING, SPEED_BINS

LENGTH = appearance.CHANNELS + 5
_STRONG = 0.5  # of the threshold: an event's map dips between its frames
# What counts as much as a wholly different look: half octaves of speed and of its spread, the
# share that moves one way, and octaves of width and height.
_UNITS = np.array([4, 4, 1, 4, 4])
_STEP = 1 / 64  # so few distinct values that Parquet stores each in a byte


def describe(clip: Clip, maps: np.ndarray) -> Arrays:
    """From the core's maps: `frame` (n,), places in the core, and `values` (n, LENGTH) float32."""
    pictures = np.flatnonzero(np.isin(clip.colour_frames, clip.core_frames))
    places = clip.colour_frames[pictures] - clip.core.start
    is_strong = maps[places].max(axis=(1, 2)) >= _STRONG
    pictures, places = pictures[is_strong], places[is_strong]
    values = np.zeros((0, LENGTH))
    if len(places):
        frames = clip.colour_frames[pictures]
        cells = motion(clip).moving_cells(frames)
        at = to_host(cells)
        weights = _weights(maps[places], at)
        # Where nothing moves, the appearance channel has not run the network either.
        is_moving = weights.any(axis=1)
        pictures, places, weights = pictures[is_moving], places[is_moving], weights[is_moving]
        if len(places):
            speeds = weights @ to_host(motion(clip).describe(frames, cells))
            features = appearance.feature_maps(clip, pictures)
            looks = _looks(to_host(features), weights, at)
            sizes = _sizes(weights, at[:, 1:]) / maps.shape[1]
            values = np.hstack([looks, np.hstack([_gait(speeds), np.log2(sizes)]) / _UNITS])
    return {"frame": places, "values": (np.rint(values / _STEP) * _STEP).astype(np.float32)}


def _weights(maps: np.ndarray, at: np.ndarray) -> np.ndarray:
    """(maps, cells): each moving cell's share in the patch around each map's peak."""
    frame, place = at[:, 0], (at[:, :0:-1] + 0.5) / maps.shape[:0:-1]
    box = peaks_and_boxes(maps)[1][frame]
    is_inside = ((box[:, :2] < place) & (place < box[:, :2] + box[:, 2:])).all(axis=1)
    weights = np.zeros((len(maps), len(at)), np.float32)
    weights[frame, np.arange(len(at))] = is_inside * maps[tuple(at.T)] ** 2
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


def _looks(features: np.ndarray, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The direction in which the patch differs from its own picture, which cancels the camera."""
    patches = [w @ f[at[:, 1], at[:, 2]] for w, f in zip(weights, features, strict=True)]
    looks = np.array(patches) - features.mean(axis=(1, 2))
    return looks / np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-9)


def _gait(histograms: np.ndarray) -> np.ndarray:
    """Mean speed, its spread, and how much of the patch moves one way, whichever way that is."""
    histograms = histograms / np.maximum(histograms[:, MOVING, None], 1e-9)
    shares, bins = histograms[:, :SPEED_BINS], np.arange(SPEED_BINS)
    mean = shares @ bins
    spread = np.sqrt(np.maximum(shares @ bins**2 - mean**2, 0))
    return np.stack([mean, spread, np.hypot(*histograms[:, [HEADING_X, HEADING_Y]].T)], axis=1)


def _sizes(weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The patch's standard deviations down and across, in cells, each cell having a width."""
    return np.sqrt(np.maximum(weights @ places**2 - (weights @ places) ** 2, 0) + 1 / 12)
