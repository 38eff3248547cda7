"""A view: the fixed structure of a camera's picture, whatever the lighting."""

from collections.abc import Sequence

import numpy as np

SHAPE = (48, 64)  # coarse enough to forgive a camera that sways
_LEAST_CONTRAST = 0.5  # grey levels; a picture with less is dark or covered
_STEPS = 60  # of an int8, for each unit of local contrast


def view_of(pictures: Sequence[np.ndarray]) -> tuple[bytes, bool]:
    """The view in a few grey pictures of SHAPE, and whether they are too blank to show one."""
    from scipy.ndimage import gaussian_filter as blur

    still = np.median(np.array(pictures or [np.zeros(SHAPE)], np.float32), axis=0)
    edges = blur(still, 0.7) - blur(still, 2)
    even = edges / np.sqrt(blur(edges**2, 6) + 1)
    # A burnt-in clock stays sharp on a covered lens, so most of the picture must have contrast.
    is_blank = np.quantile(np.abs(edges), 0.8) < _LEAST_CONTRAST
    return (even.clip(-2, 2) * _STEPS).round().astype(np.int8).tobytes(), bool(is_blank)


def unit(view: bytes) -> np.ndarray:
    """A vector whose dot product with another is the views' correlation."""
    vector = np.frombuffer(view, np.int8).astype(np.float32)
    vector -= vector.mean()
    return vector / max(float(np.linalg.norm(vector)), 1e-6)
