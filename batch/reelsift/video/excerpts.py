"""Find frames again by the numbers that a scan gave them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reelsift.video.clock import MAX_REORDER
from reelsift.video.container import Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import Frame, read
from reelsift.video.shards import covering

_ROUNDING_S = 1e-6
_MAX_RATE_HZ = 240  # bounds an excerpt even if its clock stands still


@dataclass(frozen=True)
class Excerpt:
    """Consecutive frames. Each array has a row for each."""

    first_frame: int
    slots: NDArray[np.intp]
    time_s: NDArray[np.float64]

    @property
    def last_frame(self) -> int:
        return self.first_frame + len(self.slots) - 1

    def part(self, first_frame: int, last_frame: int) -> "Excerpt":
        """Those of these frames that the excerpt has."""
        first_frame = max(first_frame, self.first_frame)
        rows = slice(first_frame - self.first_frame, last_frame - self.first_frame + 1)
        return Excerpt(first_frame, self.slots[rows], self.time_s[rows])


class Footage:
    """A scanned file. Its methods raise Unreadable, and may be called from several threads."""

    def __init__(self, path: Path, index: Index, frame_count: int) -> None:
        self.path, self.index = path, index
        packets = index.packets
        self._shown = np.flatnonzero(~packets["hidden"])
        # Packets that gave the scan no picture: lost to damage, or second fields.
        self._silent = len(self._shown) - frame_count
        self.packet_at = np.arange(len(packets))  # by slot, as far as the times tell
        if index.times_reordered:
            self.packet_at = np.lexsort((packets["time_s"], packets["stretch"]))
        self._time_s = packets["time_s"][self.packet_at]
        self._stretch = packets["stretch"][self.packet_at]
        self._origin_s = float(self._time_s[self._shown[0]])
        if self._silent:
            first = next(read(path, covering(index, range(len(packets)))), None)
            self._origin_s = first.time_s if first else 0.0

    def around(self, frame: int, time_s: float, before_s: float, after_s: float) -> Excerpt:
        """The frames near one whose number and time are known, up to a pause or a clock step."""
        slots = self._near(self._slot_of(frame, time_s), before_s, after_s)
        return self.numbered(slots, frame, time_s)

    def numbered(self, slots: range, frame: int, time_s: float) -> Excerpt:
        """The frames in these slots, one of which has this number and time."""
        if not self._silent:
            first, stop = np.searchsorted(self._shown, [slots.start, slots.stop]).tolist()
            found = self._shown[first:stop]
            return Excerpt(first, found, self._time_s[found] - self._origin_s)
        # Only decoding tells which packets give pictures.
        rows = [(f.slot, f.time_s) for f in read(self.path, covering(self.index, slots))]
        found, times_s = np.array(rows).reshape(-1, 2).T
        (matches,) = np.nonzero(np.abs(times_s - self._origin_s - time_s) < _ROUNDING_S)
        if len(matches) != 1:
            raise Unreadable(f"frame {frame} cannot be found again in the damaged file")
        return Excerpt(frame - int(matches[0]), found.astype(np.intp), times_s - self._origin_s)

    def frames(self, excerpt: Excerpt) -> Iterator[tuple[int, Frame]]:
        """Each frame with its number."""
        slots = excerpt.slots.tolist()
        decoded = read(self.path, covering(self.index, range(slots[0], slots[-1] + 1)))
        for number, slot in enumerate(slots, excerpt.first_frame):
            if (frame := next(decoded, None)) is None or frame.slot != slot:
                raise Unreadable(f"frame {number} no longer decodes as it did for the scan")
            yield number, frame

    def _slot_of(self, frame: int, time_s: float) -> int:
        """Exact unless packets were silent, and then near enough to decode from."""
        slack = MAX_REORDER if self._silent else 0
        possible = self._shown[max(frame - slack, 0) : frame + self._silent + slack + 1]
        matches = possible[np.abs(self._time_s[possible] - self._origin_s - time_s) < _ROUNDING_S]
        if len(matches) != 1:
            raise Unreadable(f"frame {frame} cannot be found again at {time_s:.3f} s")
        return int(matches[0])

    def _near(self, slot: int, before_s: float, after_s: float) -> range:
        first, stop = np.searchsorted(self._stretch, self._stretch[slot] + np.arange(2)).tolist()
        first = max(first, slot - round(before_s * _MAX_RATE_HZ) - MAX_REORDER)
        stop = min(stop, slot + round(after_s * _MAX_RATE_HZ) + MAX_REORDER)
        apart_s = self._time_s[first:stop] - self._time_s[slot]
        ends = np.searchsorted(apart_s, [-before_s - _ROUNDING_S, after_s + _ROUNDING_S]).tolist()
        slack = MAX_REORDER if self._silent and self.index.times_reordered else 0
        return range(
            max(min(first + ends[0], slot - slack), first),
            min(max(first + ends[1], slot + slack + 1), stop),
        )
