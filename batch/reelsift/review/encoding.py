"""Write pictures as H.264 in MP4, which every browser and player shows."""

from collections.abc import Iterable
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from reelsift.video.excerpts import Excerpt
from reelsift.video.index import Index

_TICK_S = Fraction(1, 1000)
_SMPTE_170M = 6  # FFmpeg's number for the BT.601 matrix. Untagged, players guess from the size


def fitted(index: Index, longest: int, least: int = 0) -> tuple[int, int]:
    """Even height and width, with the longer side between `least` and `longest`."""
    side = max(index.height, index.width)
    scale = min(max(side, least), longest) / side
    return max(round(index.height * scale / 2), 1) * 2, max(round(index.width * scale / 2), 1) * 2


def clip_times_ms(excerpt: Excerpt) -> list[int]:
    """When each frame is shown: at its own time, unless it shares that with the one before."""
    steps = np.arange(len(excerpt.time_s))
    ticks = np.rint((excerpt.time_s - excerpt.time_s[0]) / float(_TICK_S)).astype(np.int64)
    times_ms: list[int] = (np.maximum.accumulate(ticks - steps) + steps).tolist()
    return times_ms


def encode(
    file: BinaryIO, pictures: Iterable[np.ndarray], excerpt: Excerpt, rate_hz: float, crf: int
) -> None:
    """One RGB picture for each of the excerpt's frames. A lower `crf` is finer."""
    # With no B-frames there is no edit list, so every browser starts the clip's clock at zero.
    options = {"preset": "superfast", "crf": str(crf), "bf": "0", "g": "50", "threads": "1"}
    converter, step = VideoReformatter(), max(round(1 / rate_hz / _TICK_S), 1)
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=max(round(rate_hz), 1), options=options)
        stream.time_base = stream.codec_context.time_base = _TICK_S
        stream.codec_context.colorspace = _SMPTE_170M

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = step
                container.mux(packet)

        for picture, time_ms in zip(pictures, clip_times_ms(excerpt), strict=True):
            if not time_ms:
                stream.height, stream.width = picture.shape[:2]
            frame = converter.reformat(
                av.VideoFrame.from_numpy_buffer(picture, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts, frame.time_base = time_ms, _TICK_S
            write(frame)
        write(None)
