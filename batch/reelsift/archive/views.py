"""A view: the fixed structure of a camera's picture, whatever the lighting."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from reelsift.archive import edges

SHAPE = (48, 64)  # coarse enough to forgive a camera that sways
_LEAST_CONTRAST = 0.5  # grey levels; a picture with less is dark or covered
_STEPS = 60  # of an int8, for each unit of local contrast

# Correlations. Clips of one view give 0.55 or more even from one frame; other views 0.2 or less.
SAME = 0.42
_SHIFTED = 0.48  # the best of all shifts gives other views up to 0.4
_TILE, _FEWEST_TILES = 8, 9  # cameras that share only a line of burnt-in text agree in fewer


def view_of(pictures: Sequence[np.ndarray]) -> tuple[bytes, bool]:
    """The view in a few grey pictures of SHAPE, and whether they are too blank to show one."""
    from scipy.ndimage import gaussian_filter as blur

    still = np.median(np.array(pictures or [np.zeros(SHAPE)], np.float32), axis=0)
    detail = blur(still, 0.7) - blur(still, 2)
    even = detail / np.sqrt(blur(detail**2, 6) + 1)
    # A burnt-in clock stays sharp on a covered lens, so most of the picture must have contrast.
    is_blank = np.quantile(np.abs(detail), 0.8) < _LEAST_CONTRAST
    return (even.clip(-2, 2) * _STEPS).round().astype(np.int8).tobytes(), bool(is_blank)


def likeness(one: bytes, other: bytes) -> float:
    """The correlation of their contrast or, as infrared reverses some of it, of their edges."""
    if not (one and other):
        return 0.0
    return max(float(np.vdot(a, b).real) for a, b in zip(_unit(one), _unit(other), strict=True))


def is_shifted(one: bytes, other: bytes) -> bool:
    """Whether one is the other as a camera sees it after a pan or a tilt."""
    if not (one and other):
        return False
    elsewhere = edges.shifted_agreement(_unit(one)[0], _unit(other)[0])
    return elsewhere > max(_SHIFTED, likeness(one, other) + 0.15)


def is_partly_hidden(one: bytes, other: bytes) -> bool:
    """Whether one is the other behind a cover or a glare: blank in much, and the same elsewhere."""
    ours, theirs = (_tiles(view) for view in (one, other))
    sizes = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    shows = np.minimum(*sizes) > 0.5 * np.maximum(*sizes)
    alike = ((ours * theirs).sum(axis=1) / (sizes[0] * sizes[1] + 1))[shows]
    return bool(
        shows.mean() < 2 / 3 and (alike > 0.4).sum() >= max(0.4 * len(alike), _FEWEST_TILES)
    )


def is_same(one: bytes, other: bytes) -> bool:
    """Long straight edges stay alike under a small turn, so being alike is not enough."""
    alike = likeness(one, other)
    return alike > 0.85 or (alike >= SAME and not is_shifted(one, other))


def _tiles(view: bytes) -> np.ndarray:
    rows, columns = (side // _TILE for side in SHAPE)
    tiles = np.frombuffer(view, np.int8).reshape(rows, _TILE, columns, _TILE).swapaxes(1, 2)
    return tiles.reshape(rows * columns, -1).astype(np.float32)


@lru_cache(maxsize=2048)
def _unit(view: bytes) -> tuple[np.ndarray, np.ndarray]:
    picture = np.frombuffer(view, np.int8).astype(np.float32).reshape(SHAPE)
    return edges.unit(picture - picture.mean()), edges.orientations(picture)
