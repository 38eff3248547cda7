"""Each camera's wall-clock time, tiled as scanned, damaged, pending or missing."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

_PRECEDENCE = ("scanned", "damaged", "pending")
# Names are rounded to seconds, so files that follow on can seem this far apart.
_SEAM = timedelta(seconds=2)
# A lost gap always gets a length, because no length at all means "until the next file".
_SHORTEST_LOSS_S = 0.001

Gap = tuple[float, float, bool]  # start_s, end_s, lost


@dataclass(frozen=True)
class Stretch:
    """One camera's time from `start_time` up to `end_time`, all in one state."""

    camera: str
    start_time: datetime
    end_time: datetime
    state: str


def stretches_of(
    camera: str, start_time: datetime, span_s: float, status: str, gaps: Sequence[Gap]
) -> list[Stretch]:
    """One recording's stretches. Lost gaps are damaged, pauses are holes; `gaps` in file order."""

    def stretch(start_s: float, end_s: float, state: str) -> Stretch:
        start, end = (start_time + timedelta(seconds=at_s) for at_s in (start_s, end_s))
        return Stretch(camera, start, end, state)

    state = {"unreadable": "damaged", "pending": "pending"}.get(status, "scanned")
    if status == "unreadable" or (status == "pending" and span_s <= 0):
        return [stretch(0, max(span_s, 0), state)]
    stretches = []
    for cursor_s, stop_s, breaks in _runs(span_s, gaps):
        for start_s, end_s, lost in [*sorted(breaks), (stop_s, stop_s, False)]:
            if min(start_s, stop_s) > cursor_s:
                stretches.append(stretch(cursor_s, min(start_s, stop_s), state))
            if lost:
                end_s = max(end_s, start_s + _SHORTEST_LOSS_S)
                stretches.append(stretch(start_s, end_s, "damaged"))
            cursor_s = max(cursor_s, end_s)
    return stretches


def coverage(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Merged intervals that tile each camera's span, in order of camera and time.

    A damaged or pending stretch of no length is a file of unknown length. It runs until the
    camera's next stretch begins, or stays a row of no length if it is the last.
    """
    by_camera = defaultdict(list)
    for stretch in stretches:
        if stretch.end_time > stretch.start_time or stretch.state != "scanned":
            by_camera[stretch.camera].append(stretch)
    return [tile for camera in sorted(by_camera) for tile in _tile(camera, by_camera[camera])]


def _runs(span_s: float, gaps: Sequence[Gap]) -> Iterator[tuple[float, float, list[Gap]]]:
    """Split a recording where its clock steps back, so that time rises within each run."""
    begin_s, breaks = 0.0, list[Gap]()
    for start_s, end_s, lost in gaps:
        if lost or end_s > start_s:
            breaks.append((start_s, end_s, lost))
        elif end_s < start_s:
            yield begin_s, start_s, breaks
            begin_s, breaks = end_s, []
    yield begin_s, span_s, breaks


def _tile(camera: str, stretches: list[Stretch]) -> list[Stretch]:
    starts = sorted(stretch.start_time for stretch in stretches)
    changes: defaultdict[datetime, Counter[str]] = defaultdict(Counter)
    endless = set()
    for stretch in stretches:
        start, end = stretch.start_time, stretch.end_time
        if end <= start:
            following = bisect_right(starts, start)
            end = starts[following] if following < len(starts) else start
        if end == start:
            endless.add(stretch.state)
        changes[start][stretch.state] += 1
        changes[end][stretch.state] -= 1

    tiles: list[Stretch] = []
    depth: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        depth.update(changes[start])
        state = next((state for state in _PRECEDENCE if depth[state]), "missing")
        if tiles and (state == tiles[-1].state or (state == "missing" and end - start <= _SEAM)):
            tiles[-1] = replace(tiles[-1], end_time=end)
        else:
            tiles.append(Stretch(camera, start, end, state))

    last = max(changes)
    if endless and last - starts[-1] <= _SEAM:
        state = min(endless, key=_PRECEDENCE.index)
        if not tiles or tiles[-1].state != state:
            tiles.append(Stretch(camera, last, last, state))
    return tiles
