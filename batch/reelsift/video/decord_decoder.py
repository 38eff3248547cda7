"""Decode a shard with decord, which is right on a narrower range of files than PyAV."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import av
import numpy as np

from reelsift.errors import UsageError
from reelsift.video import pyav_decoder
from reelsift.video.bitstream import Entry
from reelsift.video.index import Index
from reelsift.video.pyav_decoder import Decoded
from reelsift.video.shards import Shard
from reelsift.video.source import Tick

# decord holds the whole file in memory, in every worker, and reads it again for every shard.
MAX_FILE_BYTES = 256 << 20

_SAFE = frozenset(
    {("mov", "h264"), ("matroska", "h264"), ("avi", "mjpeg"), ("avi", "mpeg4")}
    | {("asf", "wmv2"), ("flv", "flv1")}
)
_PIXEL_FORMATS = frozenset({"yuv420p", "yuvj420p", "yuvj422p"})


def require() -> ModuleType:
    try:
        return importlib.import_module("decord")
    except ImportError as error:
        raise UsageError("decord is not installed: install reelsift's 'decord' extra") from error


def can_read(index: Index) -> bool:
    """Whether decord's frame numbers are the index's slots, and seeking to them is exact."""
    packets = index.packets
    entries = packets["entry"][packets["entry"] > 0]
    is_closed = (entries == Entry.CLOSED).all() if index.codec == "h264" else True
    return bool(
        (index.container, index.codec) in _SAFE
        and index.pixel_format in _PIXEL_FORMATS
        and index.size_bytes <= MAX_FILE_BYTES
        and index.is_whole
        and not packets["hidden"].any()
        and is_closed
        and packets["entry"][0]
        and not (index.quarter_turns or index.other_videos)
        # It finds frames by their times, which must be distinct, in order and count from zero.
        and index.times_reordered == (index.reorder_depth > 0)
        and packets["stamp"].min() == 0
        and (np.diff(packets["stretch"][np.argsort(packets["stamp"])]) >= 0).all()
        and len(np.unique(packets["stamp"])) == len(packets)
    )


def decode(path: Path, shard: Shard, tick: Tick) -> Iterator[Decoded]:
    """The pictures from `shard.decode_from` on. Where decord gives up, PyAV reads the rest."""
    decord = require()
    slot = shard.decode_from
    in_order_shown = np.argsort(shard.packets["stamp"][slot - shard.offset :]) + slot
    try:
        # Given a name instead of a file, it would follow URLs and trip over odd names.
        with path.open("rb") as file:
            video = decord.VideoReader(file, num_threads=1)
        video.seek_accurate(slot)
        for packet in in_order_shown.tolist():
            tick()
            pixels = video.next().asnumpy()
            yield Decoded(av.VideoFrame.from_numpy_buffer(pixels, format="rgb24"), packet, slot)
            slot += 1
    except (decord.DECORDError, RuntimeError, StopIteration, OSError):
        yield from (rest for rest in pyav_decoder.decode(path, shard, tick) if rest.slot >= slot)
