"""Search by example, from the stored descriptors alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.errors import UsageError
from reelsift.review.reasons import MOVING
from reelsift_kernels.neighbours import k_nearest

if TYPE_CHECKING:
    from reelsift.results.tables import Results

BY_LOOKS, BY_OUTLINE = "looks and motion", "reason, box and length"
_FRAME_BITS = 32
_OCTAVES = 8  # of length that count as much as the picture's width


@dataclass(frozen=True)
class Neighbours:
    rows: np.ndarray  # of the events searched, nearest first
    distances: np.ndarray
    matched_by: str


def similar(
    results: "Results", event_id: str, limit: int = 10, *, elsewhere: bool = False
) -> pa.Table:
    """The events most like this one, nearest first, with their `distance` and `matched_by`.

    `elsewhere` leaves out the event's own recording.
    """
    if limit < 1:
        raise UsageError("--limit must be at least 1")
    events = results.table("events").combine_chunks()
    row = pc.index(events["event_id"], event_id.strip().lower()).as_py()
    if row < 0:
        raise UsageError(f"there is no event {event_id!r}: 'reelsift events' lists them")
    if elsewhere:
        others = pc.not_equal(events["recording_id"], events["recording_id"][row])
        events, row = pa.concat_tables([events.slice(row, 1), events.filter(others)]), 0
    found = neighbours(results, events, np.array([row]), limit)[row]
    matched_by = pa.repeat(found.matched_by, len(found.rows))
    ranked = events.take(found.rows).append_column("distance", pa.array(found.distances))
    return ranked.append_column("matched_by", matched_by)


def neighbours(
    results: "Results", events: pa.Table, rows: np.ndarray, count: int
) -> dict[int, Neighbours]:
    """For each of these rows, the nearest of the other events.

    An event with no descriptor is compared by its outline, with those of its detector and reason.
    """
    described, values = _descriptors(results, events)
    found = _search(values, described, np.intersect1d(rows, described), count, BY_LOOKS)
    if len(rest := np.setdiff1d(rows, described)):
        kinds = pc.binary_join_element_wise(events["detector"], events["reason"], " ")
        kind, outlines = pc.index_in(kinds, kinds.unique()).to_numpy(), _outlines(events)
        for number in np.unique(kind[rest]):
            among, asking = np.flatnonzero(kind == number), rest[kind[rest] == number]
            found |= _search(outlines[among], among, asking, count, BY_OUTLINE)
    return found


def _search(
    bank: np.ndarray, among: np.ndarray, asking: np.ndarray, count: int, matched_by: str
) -> dict[int, Neighbours]:
    """`bank` describes the sorted rows `among`, which include those `asking`."""
    if not len(asking):
        return {}
    distances, nearest = k_nearest(bank[np.searchsorted(among, asking)], bank, count + 1)
    return {
        row: Neighbours(rows[rows != row][:count], apart[rows != row][:count], matched_by)
        for row, rows, apart in zip(asking.tolist(), among[nearest], distances, strict=True)
    }


def _descriptors(results: "Results", events: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the events that have descriptors, and the mean of each one's."""
    recordings = events["recording_id"].unique()
    stored = results.table("descriptors", ["recording_id", "frame", "values"])
    if not len(stored):
        return np.zeros(0, np.intp), np.zeros((0, 1), np.float32)

    def keys(table: pa.Table, frame: str) -> np.ndarray:
        number = pc.index_in(table["recording_id"], recordings).fill_null(-1).to_numpy()
        return (number.astype(np.int64) << _FRAME_BITS) + table[frame].to_numpy()

    values = pc.list_flatten(stored["values"]).to_numpy().reshape(len(stored), -1)
    order = np.argsort(places := keys(stored, "frame"), kind="stable")
    places, firsts, lasts = places[order], keys(events, "first_frame"), keys(events, "last_frame")
    first, stop = np.searchsorted(places, firsts), np.searchsorted(places, lasts, side="right")
    is_moving = pc.is_in(events["reason"], pa.array(list(MOVING))).to_numpy()
    rows = np.flatnonzero(is_moving & (stop > first))
    first, counts = first[rows], (stop - first)[rows]
    starts = np.cumsum(counts) - counts
    members = order[np.arange(counts.sum()) + np.repeat(first - starts, counts)]
    if not len(rows):
        return rows, np.zeros((0, 1), np.float32)
    return rows, np.add.reduceat(values[members], starts) / counts[:, None].astype(np.float32)


def _outlines(events: pa.Table) -> np.ndarray:
    x, y, w, h, start_s, end_s = (events[n].to_numpy() for n in (*"xywh", "start_s", "end_s"))
    length = np.log2(1 + np.maximum(end_s - start_s, 0)) / _OCTAVES
    return np.stack([x + w / 2, y + h / 2, w, h, length], axis=1).astype(np.float32)
