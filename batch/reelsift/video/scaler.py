"""Turn decoded pictures into arrays of a given size, the way up that a player shows them."""

from functools import cache
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# Formats whose first plane is 8-bit luma and nothing else.
_PLANAR = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"})
_BLACK, _WHITE = 16, 235
# Keeps a sum of rows well inside 16 bits.
_MAX_ROWS = 16


class Scaler:
    """Keeps one reformatter for each output: setting one up costs more than using it."""

    def __init__(self, quarter_turns: int) -> None:
        self._quarter_turns = quarter_turns
        self._reformatters: dict[tuple[str, int, int], VideoReformatter] = {}

    def grey(self, picture: av.VideoFrame, height: int, width: int) -> Pixels:
        height, width = self._stored(height, width)
        rows = _rows_to_add(picture.height, height)
        if rows == 1 or picture.format.name not in _PLANAR:
            # Told of any other matrix, swscale makes grey by way of RGB, at twice the cost.
            luma = self._scale(picture, "gray", height, width, src_colorspace=Colorspace.ITU601)
            return self._shown(luma[..., 0])
        # swscale's time goes on filtering every source row, so NumPy adds rows up for it first.
        luma = _first_plane(picture, np.uint8, 1).reshape(-1, rows, picture.width)
        sums = av.VideoFrame.from_numpy_buffer(luma.sum(axis=1, dtype=np.uint16), "gray16le")
        sums.color_range = ColorRange.JPEG
        small = self._scale(sums, "gray16le", height, width)[..., 0]
        levels = _levels(rows, picture.color_range == ColorRange.JPEG)
        return self._shown(levels.take(small, mode="clip"))

    def rgb(self, picture: av.VideoFrame, height: int, width: int) -> Pixels:
        return self._shown(self._scale(picture, "rgb24", *self._stored(height, width)))

    def _stored(self, height: int, width: int) -> tuple[int, int]:
        return (width, height) if self._quarter_turns % 2 else (height, width)

    def _shown(self, pixels: Pixels) -> Pixels:
        """Always a copy: the decoder may still lean on the picture, and callers may write."""
        return (np.rot90(pixels, self._quarter_turns) if self._quarter_turns else pixels).copy()

    def _scale(
        self, picture: av.VideoFrame, form: str, height: int, width: int, **matrices: Any
    ) -> NDArray[Any]:
        key = (form, height, width)
        if key not in self._reformatters:
            self._reformatters[key] = VideoReformatter()
        scaled = self._reformatters[key].reformat(
            picture,
            width,
            height,
            form,
            interpolation=Interpolation.AREA,  # bilinear along an axis that grows
            src_color_range=picture.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
            **matrices,
        )
        kind = np.uint16 if form == "gray16le" else np.uint8
        return _first_plane(scaled, kind, 3 if form == "rgb24" else 1)


def _first_plane(picture: av.VideoFrame, kind: type[np.generic], channels: int) -> NDArray[Any]:
    """A view, (H, W, channels)."""
    plane, step = picture.planes[0], np.dtype(kind).itemsize
    shape = (picture.height, picture.width, channels)
    strides = (plane.line_size, channels * step, step)
    return np.ndarray(shape, kind, cast(Any, plane), strides=strides)


@cache
def _rows_to_add(source_height: int, height: int) -> int:
    """The most that divide the source evenly and leave at least `height`."""
    most = min(source_height // height, _MAX_ROWS)
    return max((rows for rows in range(1, most + 1) if source_height % rows == 0), default=1)


@cache
def _levels(rows: int, is_full_range: bool) -> Pixels:
    """The full-range grey level for each sum of `rows` luma values."""
    mean = np.arange(255 * rows + 1) / rows
    level = mean if is_full_range else (mean - _BLACK) * 255 / (_WHITE - _BLACK)
    return np.asarray(level.round().clip(0, 255), np.uint8)
