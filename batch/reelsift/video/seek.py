"""Fetch a shard's packets from the file, under the numbers that the index gave them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel

from reelsift.video.container import STREAM_FORMATS, Video, open_video
from reelsift.video.demux import NO_STAMP, stamp
from reelsift.video.shards import Shard
from reelsift.video.source import Source

Numbered = Iterator[tuple[int, "av.Packet[Any]"]]
_Identity = tuple[int, int, int]


@contextmanager
def open_at(
    path: Path, source: Source, shard: Shard, accelerator: HWAccel | None = None
) -> Iterator[tuple[Video, Numbered]]:
    """The open file, and its packets from `shard.decode_from` to the end of the shard's rows."""
    if shard.offset:
        with open_video(path, source, accelerator) as video:
            if (packets := _after_seeking(video, shard)) is not None:
                yield video, packets
                return
    # Counting from the start is slow, but it is how the index was made, so it cannot miss.
    with open_video(path, source, accelerator) as video:
        yield video, _numbered(video, shard, _own_packets(video), 0)


def _after_seeking(video: Video, shard: Shard) -> Numbered | None:
    position, target = (int(shard.packets[0][name]) for name in ("position", "stamp"))
    try:
        if video.format in STREAM_FORMATS:
            video.container.seek(position, unsupported_byte_offset=True)
        elif target != NO_STAMP:
            video.container.seek(target, stream=video.stream)
    except av.FFmpegError:
        return None
    numbers = _numbers(video, shard)
    last_chance = shard.packets["position"][: shard.decode_from - shard.offset + 1].max()
    packets = _own_packets(video)
    for packet in packets:
        number = numbers.get(_identity(video, packet))
        if number is not None and number <= shard.decode_from:
            return _numbered(video, shard, chain([packet], packets), number)
        if (packet.pos or 0) > last_chance:
            break
    return None


def _numbered(
    video: Video, shard: Shard, packets: Iterator["av.Packet[Any]"], number: int
) -> Numbered:
    sizes = shard.packets["size"].tolist()
    numbers = _numbers(video, shard)
    last_position = shard.packets["position"].max()
    for packet in packets:
        if number >= shard.offset and packet.size != sizes[number - shard.offset]:
            # Around damage, what a demuxer finds depends on where it began.
            found = numbers.get(_identity(video, packet), -1)
            if found < number:
                if (packet.pos or 0) > last_position:
                    return
                continue
            number = found
        if number >= shard.decode_from:
            yield number, packet
        number += 1
        if number == shard.offset + len(sizes):
            return


def _own_packets(video: Video) -> Iterator["av.Packet[Any]"]:
    scanned = video.stream.index
    return (p for p in video.packets() if p is not None and p.stream_index == scanned)


def _numbers(video: Video, shard: Shard) -> dict[_Identity, int]:
    """Streams lose their timestamps in a seek; ASF keeps several packets at one position."""
    by_bytes = video.format in STREAM_FORMATS
    rows = shard.packets[["position", "size", "stamp"]].tolist()
    return {
        (position, size, 0 if by_bytes else ticks): number
        for number, (position, size, ticks) in enumerate(rows, shard.offset)
        if position >= 0
    }


def _identity(video: Video, packet: "av.Packet[Any]") -> _Identity:
    ticks = 0 if video.format in STREAM_FORMATS else stamp(packet, video.format)
    return -1 if packet.pos is None else packet.pos, packet.size, ticks
