"""Turn decoded pictures into arrays of a given size, the way up that a player shows them."""

import sys
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from reelsift_kernels.arrays import Array, array_module

# Formats of 8-bit Y, U and V in planes of their own. Any other is left to swscale.
_PLANAR = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"})
_LIMITED_RANGE = (16, 235)
# The shares of red and blue in luma, by FFmpeg's number for a matrix.
_BT601, _MATRICES = (0.299, 0.114), {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}


class Scaler:
    """`grey` and `colour` leave a picture that was decoded on a card there."""

    def __init__(self, quarter_turns: int) -> None:
        self._quarter_turns = quarter_turns
        # One for each output: setting one up costs more than using it.
        self._reformatters: dict[tuple[str, int, int], VideoReformatter] = {}

    def grey(self, picture: av.VideoFrame, height: int, width: int) -> Array:
        shape = self._stored(height, width)
        if _is_planar(picture):
            return self._shown(_scaled(picture, 0, shape))
        # Told of any other matrix, swscale makes grey by way of RGB, at twice the cost.
        grey = self._by_swscale(picture, "gray", *shape, src_colorspace=Colorspace.ITU601)
        return self._shown(grey[..., 0])

    def colour(self, picture: av.VideoFrame, height: int, width: int) -> Array:
        from reelsift_kernels import scaling

        if not _is_planar(picture):
            return self.rgb(picture, height, width)
        y, u, v = (_scaled(picture, number, self._stored(height, width)) for number in range(3))
        matrix = _MATRICES.get(picture.colorspace, _BT601)
        return self._shown(scaling.rgb(y, u, v, *matrix, picture.color_range == ColorRange.JPEG))

    def rgb(self, picture: av.VideoFrame, height: int, width: int) -> NDArray[np.uint8]:
        """As `colour`, but on the host, and quicker at the sizes that people look at."""
        return self._shown(self._by_swscale(picture, "rgb24", *self._stored(height, width)))

    def _stored(self, height: int, width: int) -> tuple[int, int]:
        return (width, height) if self._quarter_turns % 2 else (height, width)

    def _shown(self, pixels: Array) -> Array:
        turns = self._quarter_turns
        return array_module(pixels).rot90(pixels, turns).copy() if turns else pixels

    def _by_swscale(
        self, picture: av.VideoFrame, form: str, height: int, width: int, **matrices: Any
    ) -> NDArray[np.uint8]:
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
        # A copy: the decoder may still lean on the picture, and callers may write.
        return np.array(scaled.to_ndarray(), np.uint8).reshape(height, width, -1)


def _is_planar(picture: av.VideoFrame) -> bool:
    if on_card := picture.sw_format:
        return on_card.name == "nv12"
    return picture.format.name in _PLANAR


def _scaled(picture: av.VideoFrame, number: int, shape: tuple[int, int]) -> Array:
    """Y at full range, U or V."""
    from reelsift_kernels import scaling  # Numba takes longer to import than a query to answer

    if picture.sw_format:  # NV12, in which U and V take turns in one plane
        # CuPy would name a stream when it asks for the capsule, which PyAV refuses.
        plane = picture.planes[min(number, 1)]
        lines = sys.modules["cupy"].from_dlpack(cast(Any, plane).__dlpack__())
        lines = lines.reshape(len(lines), -1)
        columns = range(number - 1, lines.shape[1], 2) if number else range(plane.width)
    else:
        plane = picture.planes[number]
        lines = np.frombuffer(cast(Any, plane), np.uint8).reshape(plane.height, -1)
        columns = range(plane.width)
    is_full_range = number or picture.color_range == ColorRange.JPEG
    return scaling.scaled(lines, columns, shape, *(() if is_full_range else _LIMITED_RANGE))
