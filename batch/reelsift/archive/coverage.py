"""Each camera's wall-clock time, tiled as scanned, damaged, pending or missing."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.store.schemas import SCHEMAS

_STATES = ("scanned", "damaged", "pending", "missing")  # where they overlap, the first wins
_MISSING = _STATES.index("missing")
# Names are rounded to seconds, so files that follow on can seem this far apart.
_SEAM = np.timedelta64(2, "s")
# A lost gap always gets a length, because no length at all means "until the next file".
_SHORTEST_LOSS_S = 0.001

Gap = tuple[float, float, bool]  # start_s, end_s, lost
Columns = tuple[np.ndarray, np.ndarray, np.ndarray]  # one camera's starts, ends and states


class Stretch(NamedTuple):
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


def coverage(stretches: pa.Table) -> pa.Table:
    """Merged intervals that tile each camera's span, in order of camera and time.

    A damaged or pending stretch of no length is a file of unknown length. It runs until the
    camera's next stretch begins, or stays a row of no length if it is the last.
    """
    return _by_camera(stretches, _tile)


def condensed(stretches: pa.Table) -> pa.Table:
    """Fewer stretches, which can stand for these when they are tiled along with others."""

    def condense(start: np.ndarray, end: np.ndarray, state: np.ndarray) -> Columns:
        return (start, end, state) if (end <= start).any() else _tile(start, end, state)

    return _by_camera(stretches, condense).filter(pc.field("state") != "missing")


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


def _by_camera(
    stretches: pa.Table, change: Callable[[np.ndarray, np.ndarray, np.ndarray], Columns]
) -> pa.Table:
    is_long = pc.field("end_time") > pc.field("start_time")
    rows = stretches.filter(is_long | (pc.field("state") != "scanned"))
    names = rows["camera"].unique().sort()
    camera = pc.index_in(rows["camera"], names).to_numpy()
    state = pc.index_in(rows["state"], pa.array(_STATES)).to_numpy()
    start, end = rows["start_time"].to_numpy(), rows["end_time"].to_numpy()
    order, tables = np.argsort(camera, kind="stable"), [SCHEMAS["coverage"].empty_table()]
    bounds = np.searchsorted(camera[order], np.arange(len(names) + 1))
    for name, (first, stop) in zip(names, pairwise(bounds), strict=True):
        *times, codes = change(*(column[order[first:stop]] for column in (start, end, state)))
        columns = [pa.repeat(name, len(codes)), *times, pa.array(_STATES).take(codes)]
        tables.append(pa.table(columns, schema=SCHEMAS["coverage"]))
    return pa.concat_tables(tables).combine_chunks()


def _tile(start: np.ndarray, end: np.ndarray, state: np.ndarray) -> Columns:
    starts = np.sort(start)
    following = np.minimum(np.searchsorted(starts, start, "right"), len(starts) - 1)
    end = np.where(end > start, end, starts[following])
    edges = np.unique(np.concatenate([start, end]))
    begin, best = edges[:-1], np.full(len(edges) - 1, _MISSING)
    for code in reversed(range(_MISSING)):
        begun, ended = (
            np.sort(t[state == code]).searchsorted(begin, "right") for t in (start, end)
        )
        best[begun > ended] = code
    shows = (best != _MISSING) | (np.diff(edges) > _SEAM)
    begin, best = begin[shows], best[shows]
    if (endless := end == start).any() and edges[-1] - starts[-1] <= _SEAM:
        begin, best = np.append(begin, edges[-1]), np.append(best, state[endless].min())
    changes = np.diff(best, prepend=-1) != 0
    return begin[changes], np.append(begin[changes][1:], edges[-1]), best[changes]
