"""Decode a shard on an NVIDIA card, where its pictures then stay."""

import sys
from collections.abc import Iterator
from pathlib import Path

from av.codec.hwaccel import HWAccel

from reelsift.video import pyav_decoder
from reelsift.video.index import Index
from reelsift.video.pyav_decoder import Decoded
from reelsift.video.shards import Shard
from reelsift.video.source import Tick

# These decode to the same pixels on any decoder, so it does not matter which takes a shard.
CODECS = ("h264", "hevc")


def can_read(index: Index) -> bool:
    """A card does not say which pictures are spoilt, so it gets no file with known damage."""
    is_plain = index.codec in CODECS and index.pixel_format in ("yuv420p", "yuvj420p")
    return is_plain and index.is_whole


def decode(path: Path, shard: Shard, tick: Tick) -> Iterator[Decoded]:
    """FFmpeg decodes on the CPU whatever profile or size the card turns down."""
    return pyav_decoder.decode(path, shard, tick, accelerator())


def accelerator() -> HWAccel:
    """FFmpeg refuses a primary context that torch has started, but will use this thread's."""
    sys.modules["cupy"].cuda.runtime.free(0)  # any call into CUDA makes that context current
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", options=options, is_hw_owned=True)
