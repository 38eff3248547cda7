"""Baselines of format 1, whose speeds came from optical flow, in the terms of today's detectors."""

import numpy as np

from reelsift.detectors.anomaly import bank
from reelsift.detectors.anomaly.channels import MOTION, positions
from reelsift.detectors.cells import stored
from reelsift.detectors.contract import Arrays
from reelsift_kernels import lsh
from reelsift_kernels.motion import SPEED_BINS, shift_speeds

_PREFIXES = {"anomaly": "motion.", "lshf": ""}
_SPEED_EMPHASIS, _PLACE_EMPHASIS = 1 + 0.5 * np.arange(SPEED_BINS), np.array([0.7, 0.35])
# Each old filter stands for these: bins faster, across and up the picture, and a share of its size.
_READINGS = ((1.0, 0.5), (1.0, 0.9), (2.0, 0.5))
_SCALES = {"floor": 2.2, "least_radius": 1.7}  # at which as few ordinary frames alarm as before


def upgraded(detector: str, arrays: Arrays) -> Arrays:
    prefix = _PREFIXES.get(detector)
    if prefix is None or f"{prefix}centres" not in arrays or f"{prefix}position" in arrays:
        return arrays
    centres, grid = arrays[f"{prefix}centres"], arrays[f"{prefix}perspective"].shape
    shares = (centres[:, :SPEED_BINS] / _SPEED_EMPHASIS).astype(np.float32)
    places = np.rint(centres[:, SPEED_BINS:] / _PLACE_EMPHASIS * grid[0]).astype(np.intp)
    level = stored(perspective=np.zeros(grid), position=positions(np.ones(grid, bool)))
    readings = [
        MOTION.embed(places, size * shift_speeds(shares, np.full(len(shares), by, "f")), level)
        for by, size in _READINGS
    ]
    rng = np.random.default_rng(0)
    points = rng.permutation(np.concatenate(readings))
    filters = lsh.build_filters(points, lsh.random_planes(points, bank.BITS, rng), 2 * bank.FILTERS)
    new = {"position": level["position"], **bank.filter_arrays(filters)}
    new |= {
        name: arrays[prefix + name] * k for name, k in _SCALES.items() if prefix + name in arrays
    }
    kept = {name: a for name, a in arrays.items() if not name.startswith("candidate.")}
    return kept | {prefix + name: array for name, array in new.items()}
