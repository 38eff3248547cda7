"""How far the appearance channel can be trusted, going by how the rest of the picture looks.

Rain, darkness, infrared and heavy compression change the look of everything. What moves is then
no stranger for looking different too.
"""

from collections.abc import Sequence

import numpy as np

from reelsift.detectors.cells import stored
from reelsift.detectors.contract import Arrays
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift_kernels.arrays import to_host

_CELLS = 0.7  # the quantile of cells that tells how unlike a picture is: above it lies what moves
_USUAL = 0.9  # the quantile of sampled pictures that sets what is usual
_LEAST_USUAL = 0.12  # of the appearance channel's distances, however steady the sample
_POWER = 2.0
_MEMORY = 0.5  # of the earlier backdrop, in an update


def sample(clip: Clip, pictures: np.ndarray) -> Arrays:
    """From the first and last of these colour pictures."""
    if not len(pictures):
        return {}
    return {"looks": _looks(clip, pictures[[0, -1]]).astype(np.float16)}


def fit(samples: Sequence[Arrays], learnt: Arrays, old: Arrays) -> Arrays:
    """`learnt` is the appearance channel's bank, and `old` an earlier backdrop, or empty."""
    if not learnt or not (kept := [part["looks"] for part in samples if part]):
        return old
    looks = np.concatenate(kept).astype(np.float32)
    typical = np.median(looks, axis=0)
    usual = max(float(np.quantile(_unlikeness(looks, typical, learnt), _USUAL)), _LEAST_USUAL)
    new = stored(typical=typical, usual=usual)
    return {name: a + _MEMORY * (old[name] - a) for name, a in new.items()} if old else new


def doubt(clip: Clip, pictures: np.ndarray, learnt: Arrays, backdrop: Arrays) -> np.ndarray:
    """For each of these colour pictures, what to divide its scores by."""
    if not backdrop or not len(pictures):
        return np.ones(len(pictures))
    unlike = _unlikeness(_looks(clip, pictures), backdrop["typical"], learnt)
    return np.maximum(unlike / backdrop["usual"], 1) ** _POWER


def _looks(clip: Clip, pictures: np.ndarray) -> np.ndarray:
    return to_host(appearance.feature_maps(clip, pictures)[:, 1::3, 1::3])


def _unlikeness(looks: np.ndarray, typical: np.ndarray, learnt: Arrays) -> np.ndarray:
    apart = np.linalg.norm((looks - typical) @ learnt["whitening"], axis=-1)
    return np.quantile(apart.reshape(len(looks), -1), _CELLS, axis=1)
