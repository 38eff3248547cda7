"""Cut a recording into ranges of packets that can be read on their own."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reelsift.video.bitstream import Entry
from reelsift.video.clock import MAX_REORDER
from reelsift.video.index import Index

# Two pictures of context, even where each takes two packets, and one to tell if they follow.
_CONTEXT_PACKETS = 4
# A picture may be stored this far from where it is shown.
_LOOKAHEAD_PACKETS = 2 * MAX_REORDER
_ROUNDING_S = 1e-6
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Shard:
    """A range of packets, with all that a worker needs from the index to read it."""

    first_packet: int
    stop_packet: int
    duration_s: float
    context: range  # the slots that the reader yields, the owned ones included
    decode_from: int
    offset: int  # the number of the packet in `packets[0]`, which is where the reader seeks to
    packets: NDArray[Any] = field(repr=False, compare=False)
    quarter_turns: int
    times_reordered: bool
    reorder_depth: int


def plan(
    index: Index,
    seconds: float,
    lead_in_s: float,
    lead_out_s: float,
    first_packet: int = 0,
    stop_packet: int | None = None,
) -> list[Shard]:
    """Tile a range of packets with even shards of about `seconds`, cut at keyframes."""
    stop_packet = index.packet_count if stop_packet is None else stop_packet
    if first_packet >= stop_packet:
        return []
    cutter = _Cutter(index)
    length_s = cutter.edges_s[stop_packet] - cutter.edges_s[first_packet]
    count = round(min(length_s / max(seconds, _ROUNDING_S), stop_packet - first_packet))
    return [
        cutter.shard(first, stop, cutter.context(first, stop, lead_in_s, lead_out_s))
        for first, stop in cutter.tiles(first_packet, stop_packet, count)
    ]


def excerpts(index: Index, count: int, seconds: float) -> list[Shard]:
    """Up to `count` evenly spread stretches of up to `seconds`, each from a keyframe.

    If together they could hold the recording they tile it, even where that makes one longer.
    """
    if count < 1:
        return []
    cutter = _Cutter(index)
    if count * seconds >= index.duration_s - _ROUNDING_S:
        count = min(count, int(np.ceil(index.duration_s / seconds - _ROUNDING_S)))
        tiles = cutter.tiles(0, index.packet_count, count)
        return [cutter.shard(first, stop, range(first, stop)) for first, stop in tiles]
    keys = cutter.keys if len(cutter.keys) else np.zeros(1, np.intp)
    # At even steps they would always meet one phase of anything periodic, like traffic lights.
    places = np.arange(count) + (0.5 + np.arange(count) * _GOLDEN) % 1
    targets_s = places * (index.duration_s / count - seconds) + np.arange(count) * seconds
    firsts = cutter.nearest(keys, targets_s)
    shards = []
    for first, limit in pairwise([*firsts, index.packet_count]):
        shown = first + int(np.argmin(index.packets["hidden"][first:limit]))
        end_s = cutter.edges_s[shown] + seconds + _ROUNDING_S
        stop = int(np.searchsorted(cutter.edges_s, end_s, side="right")) - 1
        stop = min(max(stop, shown + 1), limit)
        shards.append(cutter.shard(first, stop, range(first, stop), exact_start=False))
    return shards


def covering(index: Index, slots: range) -> Shard:
    """A shard that yields just these slots, wherever the keyframes are."""
    return _Cutter(index).shard(slots.start, slots.stop, slots)


def without_context(shard: Shard) -> Shard:
    """A last resort: it decodes nothing before its own packets, and yields only them."""
    own = range(shard.first_packet, shard.stop_packet)
    return replace(shard, context=own, decode_from=shard.first_packet)


class _Cutter:
    """The lookups into one index that all its shards share."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.keys = np.flatnonzero(index.packets["entry"])
        self.located = np.flatnonzero(index.packets["position"] >= 0)
        self.edges_s = np.append(index.packets["elapsed_s"], index.duration_s)

    def nearest(self, packets: NDArray[np.intp], targets_s: NDArray[Any]) -> list[int]:
        """Those of `packets` that are nearest to some target."""
        if not len(packets):
            return []
        times_s = self.edges_s[packets]
        choices = np.searchsorted((times_s[:-1] + times_s[1:]) / 2, targets_s)
        return [int(packet) for packet in np.unique(packets[choices])]

    def tiles(self, first: int, stop: int, count: int) -> list[tuple[int, int]]:
        # Never at the first keyframe: whatever precedes it is less than a GOP.
        keys = self.keys[1:]
        targets_s = np.linspace(self.edges_s[first], self.edges_s[stop], max(count, 1) + 1)
        cuts = self.nearest(keys[(first < keys) & (keys < stop)], targets_s[1:-1])
        return list(pairwise([first, *cuts, stop]))

    def context(self, first: int, stop: int, lead_in_s: float, lead_out_s: float) -> range:
        start = np.searchsorted(self.edges_s, self.edges_s[first] - lead_in_s, side="right") - 1
        end = np.searchsorted(self.edges_s, self.edges_s[stop - 1] + lead_out_s) + 1
        return range(
            max(min(int(start), first) - _CONTEXT_PACKETS, 0),
            min(max(int(end), stop) + _CONTEXT_PACKETS, self.index.packet_count),
        )

    def shard(self, first: int, stop: int, context: range, exact_start: bool = True) -> Shard:
        """Without `exact_start`, pictures that lean on the GOP before may be left out."""
        index = self.index
        start = _last(self.keys, context.start)
        entry = index.packets["entry"][start]
        if entry == Entry.GRADUAL or (entry == Entry.OPEN and exact_start and index.reorder_depth):
            start = _last(self.keys, start - 1)
        # Seeks are approximate and a parser garbles its first packet, so arrive early enough
        # to recognise a packet by its position.
        offset = _last(self.located, _last(self.located, _last(self.keys, start - 1)) - 1)
        return Shard(
            first_packet=first,
            stop_packet=stop,
            duration_s=float(self.edges_s[stop] - self.edges_s[first]),
            context=context,
            decode_from=start,
            offset=offset,
            packets=index.packets[offset : context.stop + _LOOKAHEAD_PACKETS],
            quarter_turns=index.quarter_turns,
            times_reordered=index.times_reordered,
            reorder_depth=index.reorder_depth,
        )


def _last(packets: NDArray[np.intp], limit: int) -> int:
    """The last of the sorted `packets` that is at most `limit`, or 0."""
    at = np.searchsorted(packets, limit, side="right")
    return int(packets[at - 1]) if at else 0
