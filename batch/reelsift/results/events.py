"""Choose events, or group them afresh from the stored scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.detectors.events import find_events
from reelsift.errors import UsageError
from reelsift.results.scope import around, checked_names, moment_of, narrowed
from reelsift.store.catalog import Event
from reelsift.store.derived import as_table, event_rows
from reelsift.store.incidents import Link, carried_in, incident_id
from reelsift.store.parts import GROUPED, by_scan

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Time = str | float | datetime | None
_LEAD = timedelta(days=1)  # before a window, regrouped too: an incident's id comes from its start


def select(
    results: "Results",
    camera: str | Sequence[str],
    detector: str | Sequence[str],
    from_time: Time,
    to_time: Time,
    min_score: float | None,
    threshold: float | None,
    limit: int | None,
) -> pa.Table:
    if threshold is not None and not threshold > 0:
        raise UsageError("--threshold must be above 0: the usual one is 1")
    chosen = pc.scalar(True)
    for column, given in (("camera", camera), ("detector", detector)):
        if names := checked_names(results, column, given):
            chosen &= pc.field(column).isin(names)
    begin, end = (_edge(results, time) for time in (from_time, to_time))
    wanted = chosen if min_score is None else chosen & (pc.field("peak_score") >= min_score)
    for edge, column, passes in ((begin, "end", pc.greater_equal), (end, "start", pc.less_equal)):
        if edge is not None:
            unit = "time" if isinstance(edge, datetime) else "s"
            wanted &= passes(pc.field(f"{column}_{unit}"), edge)

    first, last = (edge if isinstance(edge, datetime) else None for edge in (begin, end))
    if threshold is not None:
        if camera or first or last:
            results = replace(
                results, scope=narrowed(results, camera, first and first - _LEAD, last)
            )
        events = as_table("events", _regrouped(results, chosen, threshold)).filter(wanted)
    elif results.format == 1:
        events = _completed(results.table("events")).filter(wanted)
    else:
        is_whole = not (camera or detector) and begin is None and end is None
        results = around(results, first, last, limit if is_whole else None)
        if limit:  # the scores alone are quick to read, and let whole files be skipped
            scores = results.table("events", ["peak_score"], wanted)["peak_score"].to_numpy()
            if len(scores) > limit:
                wanted &= pc.field("peak_score") >= np.partition(scores, -limit)[-limit]
        events = results.table("events", filter=wanted)
    return events.sort_by([("peak_score", "descending"), ("event_id", "ascending")])[:limit]


def _edge(results: "Results", time: Time) -> float | datetime | None:
    """Seconds into each recording, or a wall-clock time as the tables store it."""
    text = str(time)
    if text.replace(".", "", 1).isdecimal() and len(text.partition(".")[0]) < len("20240131"):
        return float(text)
    return None if time is None else moment_of(results, text)


def _completed(events: pa.Table) -> pa.Table:
    """With the columns that format 1 lacks."""
    rows = events.to_pylist()
    for row in rows:
        row["incident_id"] = incident_id(row["event_id"])
        length = timedelta(seconds=row["end_s"] - row["start_s"])
        row["end_time"] = row["start_time"] and row["start_time"] + length
    return as_table("events", rows)


def _regrouped(results: "Results", chosen: Any, threshold: float) -> Iterator[dict[str, Any]]:
    level = pa.scalar(threshold, pa.float32())  # the precision in which scores are stored
    hot = results.table("frames", GROUPED, chosen & (pc.field("score") >= level))
    found = {key: find_events(rows, 0) for key, rows in by_scan(hot)}
    found |= _outliving(results, chosen & (pc.field("peak_score") >= level))
    keys = pa.array({key for key, _ in found}, pa.string())
    held = results.table("recordings", filter=pc.field("recording_id").isin(keys))
    recordings = {row["recording_id"]: row for row in held.to_pylist()}
    links: dict[str, dict[str, Link]] = defaultdict(dict)
    for (key, detector), events in found.items():
        if row := recordings.get(key):
            links[detector][key] = Link(events, row["camera"], row["span_s"], row["follows"])
    for detector, own in links.items():
        for key, incident in carried_in(detector, own).items():
            yield from event_rows(own[key].events, detector, recordings[key], incident)


def _outliving(results: "Results", wanted: Any) -> dict[tuple[str, str], list[Event]]:
    """Where frames have expired, the stored events stand in."""
    events: dict[tuple[str, str], list[Event]] = defaultdict(list)
    expired = without_frames(results)
    if len(expired):
        scans = set(zip(*expired.to_pydict().values(), strict=True))
        own = pc.field("recording_id").isin(expired["recording_id"])
        for row in results.table("events", filter=wanted & own).sort_by("first_frame").to_pylist():
            if (key := (row["recording_id"], row["detector"])) in scans:
                events[key].append(Event(*(row[name] for name in Event.__struct_fields__)))
    return events


def without_frames(results: "Results") -> pa.Table:
    return without(results, "frames")


def without(results: "Results", table: str) -> pa.Table:
    """The scans whose rows of this table have expired."""
    has_expired = pc.match_substring(pc.field("expired"), table)
    return results.table("scans", ["recording_id", "detector"], has_expired)
