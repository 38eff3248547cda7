"""Which cells of a picture are watched."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from reelsift.store.context import Regions
from reelsift_kernels.flow import CELL


@lru_cache(maxsize=64)
def watched_cells(regions: Regions | None, height: int, width: int) -> np.ndarray:
    """(rows, columns) bool: the cells of which at least half is watched. Not to be written to."""
    regions = regions or Regions()
    picture = Image.new("L", (width, height), 0 if regions.include else 255)
    for polygons, level in ((regions.include, 255), (regions.exclude, 0)):
        for polygon in polygons:
            corners = [(x * width - 0.5, y * height - 0.5) for x, y in polygon]
            ImageDraw.Draw(picture).polygon(corners, fill=level)
    return np.asarray(picture.reduce(CELL)) > 127
