"""What the strangest thing in a frame looks like and how it moves, for search by example."""

import numpy as np

from reelsift.detectors.contract import Arrays
from reelsift.features.clips import Clip


def describe(clip: Clip, maps: np.ndarray) -> Arrays:
    """From the core's maps: `frame` (n,), places in the core, and `values` (n, d) float32."""
    return {"frame": np.zeros(0, np.int64), "values": np.zeros((0, 1), np.float32)}
