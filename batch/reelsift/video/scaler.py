"""Turn decoded pictures into arrays of a given size, the way up that a player shows them."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from numpy.typing import NDArray

_CHANNELS = {"gray": 1, "rgb24": 3}


class Scaler:
    """Keeps one reformatter for each output: setting one up costs more than using it."""

    def __init__(self, quarter_turns: int) -> None:
        self._quarter_turns = quarter_turns
        self._reformatters: dict[tuple[str, int, int], VideoReformatter] = {}

    def scale(
        self, picture: av.VideoFrame, pixel_format: str, height: int, width: int
    ) -> NDArray[np.uint8]:
        """A new contiguous array: (H, W) for "gray" and (H, W, 3) for "rgb24"."""
        if self._quarter_turns % 2:
            height, width = width, height
        key = (pixel_format, height, width)
        if key not in self._reformatters:
            self._reformatters[key] = VideoReformatter()
        plane = (
            self._reformatters[key]
            .reformat(
                picture,
                width,
                height,
                pixel_format,
                interpolation=Interpolation.AREA,  # bilinear along an axis that grows
                src_color_range=picture.color_range,
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
            .planes[0]
        )
        channels = _CHANNELS[pixel_format]
        strides = (plane.line_size, channels, 1)
        pixels = np.ndarray((height, width, channels), np.uint8, plane, strides=strides)
        if self._quarter_turns:
            pixels = np.rot90(pixels, self._quarter_turns)
        return (pixels[..., 0] if channels == 1 else pixels).copy()
