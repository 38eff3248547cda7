"""Decode a shard with PyAV, noting which pictures are lost and which may be spoilt."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType

from reelsift.video.bitstream import Entry
from reelsift.video.clock import MAX_REORDER
from reelsift.video.container import open_source
from reelsift.video.seek import Numbered, open_at
from reelsift.video.shards import Shard
from reelsift.video.source import Source, Tick

# One packet without a picture is normal: a second field, or a reference that is never shown.
_SILENT_PACKETS = 1


@dataclass(frozen=True, slots=True)
class Decoded:
    picture: av.VideoFrame
    packet: int
    slot: int
    suspect: bool = False
    after_loss: bool = False


def decode(
    path: Path, shard: Shard, tick: Tick, accelerator: HWAccel | None = None
) -> Iterator[Decoded]:
    """The pictures from `shard.decode_from` on, in the order shown."""
    rows, offset = shard.packets, shard.offset
    entries, hidden, holes = (rows[name].tolist() for name in ("entry", "hidden", "after_hole"))
    # Packets that were wrong. A hole lies between two packets, at a half.
    faults: list[float] = []
    exact_from: float = shard.decode_from - 1
    last_key = last_slot = shard.decode_from - 1
    # Starting anywhere but at a closed GOP, the decoder drops pictures that are not damaged.
    warming_up = entries[shard.decode_from - offset] in (Entry.OPEN, Entry.GRADUAL)
    with (
        open_source(path, Source, tick) as source,
        open_at(path, source, shard, accelerator) as (video, packets),
    ):
        decoder = video.decoder(shard.reorder_depth)
        for picture, packet, slot in _in_slots(decoder, packets, shard, faults, tick):
            skipped = hidden[last_slot + 1 - offset : slot - offset].count(False)
            after_loss = any(holes[last_slot + 1 - offset : slot + 1 - offset])
            if skipped and any(last_slot < fault < slot for fault in faults):
                after_loss = True
            elif skipped > _SILENT_PACKETS and not warming_up:
                after_loss = True
                faults.append(slot - 0.5)
            if entries[packet - offset]:
                exact_from = packet if picture.pict_type == PictureType.I else last_key
                last_key = packet
                faults[:] = [fault for fault in faults if fault >= exact_from]
            suspect = bool(faults) and min(faults) <= packet
            warming_up &= slot == shard.decode_from
            last_slot = slot
            yield Decoded(picture, packet, slot, suspect, after_loss)


def _in_slots(
    decoder: VideoCodecContext, packets: Numbered, shard: Shard, faults: list[float], tick: Tick
) -> Iterator[tuple[av.VideoFrame, int, int]]:
    """(picture, packet, slot), each held back until all packets stored before it are decoded.

    A B-frame is shown before the picture that it leans on, and only that one tells if it is spoilt.
    """
    hidden, spoilt, holes = (shard.packets[n].tolist() for n in ("hidden", "spoilt", "after_hole"))
    awaited: set[int] = set()
    held: deque[tuple[av.VideoFrame, int]] = deque()
    slots: list[int] = []

    def feed(packet: "av.Packet[Any] | None", number: int) -> None:
        try:
            pictures = decoder.decode(packet)
        except av.FFmpegError:
            faults.append(number)
            return
        for picture in pictures:
            source = picture.pts
            if source is None or source not in awaited:
                continue
            awaited.remove(source)
            if picture.is_corrupt:
                faults.append(source)
            held.append((picture, source))
            heappush(slots, source)

    def release() -> tuple[av.VideoFrame, int, int]:
        picture, packet = held.popleft()
        slot = heappop(slots)
        awaited.difference_update([number for number in awaited if number < slot])
        return picture, packet, slot

    expected = shard.decode_from
    for number, packet in packets:
        tick()
        row = number - shard.offset
        faults.extend(range(expected, number))
        expected = number + 1
        if holes[row]:
            faults.append(number - 0.5)
        if spoilt[row]:
            faults.append(number)
        if not hidden[row]:
            awaited.add(number)
        # The decoder hands a packet's timestamp on to its picture, so it can carry the number.
        packet.pts = packet.dts = number
        feed(packet, number)
        while held and (
            len(held) > MAX_REORDER or min(awaited, default=number) >= max(held[0][1], slots[0])
        ):
            yield release()
    feed(None, expected)
    while held:
        yield release()
