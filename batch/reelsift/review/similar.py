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
# Frames are described twice a second, so a briefer event borrows from this far either side.
_BORROW_S = 0.5
_NEAR_S = 1.0  # of the peak, which is what people are shown. Further off it may be another thing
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
    # Format 1 lacks columns that only `find_events` fills in.
    events = (
        results.table("events") if results.format > 1 else results.find_events()
    ).combine_chunks()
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
    is_described = np.isin(rows, described, kind="table")
    found = _search(values, described, rows[is_described], count, BY_LOOKS)
    if len(rest := rows[~is_described]):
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
    """The rows of the events that have descriptors, and the mean of those near each one's peak."""
    recordings = events["recording_id"].unique()

    def keys(table: pa.Table, frames: np.ndarray | int) -> np.ndarray:
        number = pc.index_in(table["recording_id"], recordings).fill_null(-1).to_numpy()
        return (number.astype(np.int64) << _FRAME_BITS) + frames

    stored = results.table("descriptors", ["recording_id", "frame", "values"])
    lengths = pc.list_value_length(stored["values"]).to_numpy()
    length = int(np.bincount(lengths, minlength=1).argmax())
    if (lengths != length).any():  # some are from a release that described frames differently
        stored = stored.filter(lengths == length)
    order = np.argsort(places := keys(stored, stored["frame"].to_numpy()), kind="stable")
    first_frame, peak, last_frame = (
        events[f"{n}_frame"].to_numpy() for n in ("first", "peak", "last")
    )
    rate_hz = last_frame / np.maximum(events["end_s"].to_numpy(), _NEAR_S)
    near, borrowed = (np.ceil(rate_hz * s).astype(np.int64) for s in (_NEAR_S, _BORROW_S))
    borrowed *= last_frame - first_frame < borrowed
    base = keys(events, 0)
    firsts = base + np.maximum(first_frame - borrowed, peak - near)
    lasts = base + np.minimum(last_frame + borrowed, peak + near)
    first, stop = np.searchsorted(places[order], [firsts, lasts + 1])
    is_moving = pc.is_in(events["reason"], pa.array(list(MOVING))).to_numpy()
    rows = np.flatnonzero(is_moving & (stop > first))
    return rows, _means(stored["values"], length, order, first[rows], stop[rows])


def _means(
    values: pa.ChunkedArray, length: int, order: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """Of each `order[first:stop]` of the rows, a chunk at a time, since joining them is slow."""
    counts = stop - first
    owners = np.repeat(np.arange(len(counts)), counts)
    members = order[np.arange(len(owners)) + (stop - np.cumsum(counts))[owners]]
    edges = np.cumsum([0, *map(len, values.chunks)])
    in_chunk = np.searchsorted(edges, members, side="right") - 1
    by_chunk = np.argsort(in_chunk, kind="stable")
    groups = np.split(by_chunk, np.searchsorted(in_chunk[by_chunk], np.arange(1, len(edges) - 1)))
    sums = np.zeros((len(counts), length), np.float32)
    for chunk, edge, own in zip(values.chunks, edges, groups, strict=False):
        if len(own):
            rows = chunk.flatten().to_numpy().reshape(-1, length).take(members[own] - edge, axis=0)
            starts = np.flatnonzero(np.diff(owners[own], prepend=-1))
            sums[owners[own[starts]]] += np.add.reduceat(rows, starts)
    sums /= counts[:, None].astype(np.float32)
    return sums


def _outlines(events: pa.Table) -> np.ndarray:
    x, y, w, h, start_s, end_s = (events[n].to_numpy() for n in (*"xywh", "start_s", "end_s"))
    length = np.log2(1 + np.maximum(end_s - start_s, 0)) / _OCTAVES
    return np.stack([x + w / 2, y + h / 2, w, h, length], axis=1).astype(np.float32)
