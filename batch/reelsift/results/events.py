"""Choose events, or group them afresh from the stored scores."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.archive.clock import Clock
from reelsift.detectors.events import find_events
from reelsift.errors import UsageError
from reelsift.store.derived import as_table, event_row
from reelsift.store.schemas import BOX

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Time = str | float | datetime | None
_GROUPED = ["frame", "time_s", "score", "reason", *BOX, "stretch"]


def select(
    results: "Results",
    camera: str | Sequence[str],
    detector: str | Sequence[str],
    from_time: Time,
    to_time: Time,
    min_score: float | None,
    threshold: float | None,
) -> pa.Table:
    chosen = _among(results, "recordings", "camera", camera)
    chosen &= _among(results, "scans", "detector", detector)
    if threshold is None:
        events = results.table("events", filter=chosen)
    elif threshold > 0:
        events = as_table("events", _regrouped(results, chosen, threshold))
    else:
        raise UsageError("--threshold must be above 0: the usual one is 1")
    if min_score is not None:
        events = events.filter(pc.field("peak_score") >= min_score)
    if from_time is not None:
        events = events.filter(_seconds_after(results, events, from_time, "end_s") >= 0)
    if to_time is not None:
        events = events.filter(_seconds_after(results, events, to_time, "start_s") <= 0)
    return events.sort_by([("peak_score", "descending"), ("event_id", "ascending")])


def _among(results: "Results", table: str, column: str, names: str | Sequence[str]) -> Any:
    """A misspelt name is an error, because no rows would look like a quiet camera."""
    names = [names] if isinstance(names, str) else list(names)
    if not names:
        return pc.scalar(True)
    known = sorted(results.table(table, [column])[column].drop_null().unique().to_pylist())
    for name in names:
        if name not in known:
            raise UsageError(f"there is no {column} {name!r}: the results hold {', '.join(known)}")
    return pc.field(column).isin(names)


def _seconds_after(results: "Results", events: pa.Table, time: Time, edge: str) -> np.ndarray:
    """How long after `time` each event's edge lies: NaN where its wall-clock time is unknown."""
    edge_s: np.ndarray = events[edge].to_numpy()
    text = str(time)
    if text.replace(".", "", 1).isdecimal() and len(text.partition(".")[0]) < len("20240131"):
        return edge_s - float(text)
    recordings = results.table("recordings", ["time_zone"], pc.field("start_time").is_valid())
    if not len(recordings):
        raise UsageError(f"no recording has a wall-clock time: give seconds instead of {text!r}")
    zones = recordings["time_zone"].unique().to_pylist()
    moment = np.datetime64(Clock(zones[0] if len(zones) == 1 else "UTC").parse(text))
    since_s = (events["start_time"].to_numpy() - moment) / np.timedelta64(1, "s")
    after_s: np.ndarray = since_s + edge_s - events["start_s"].to_numpy()
    return after_s


def _regrouped(results: "Results", chosen: Any, threshold: float) -> Iterator[dict[str, Any]]:
    keys = ["recording_id", "detector"]
    hot = results.table("frames", keys + _GROUPED, chosen & (pc.field("score") >= threshold))
    if not len(hot):
        return
    hot = hot.sort_by([(name, "ascending") for name in (*keys, "frame")]).combine_chunks()
    recordings = {row["recording_id"]: row for row in results.table("recordings").to_pylist()}
    columns = {name: hot[name].to_numpy() for name in _GROUPED}
    changes = [pc.not_equal(hot[key][1:], hot[key][:-1]).to_numpy() for key in keys]
    for first, stop in pairwise([0, *np.flatnonzero(changes[0] | changes[1]) + 1, len(hot)]):
        key, detector = (hot[name][first].as_py() for name in keys)
        rows = {name: column[first:stop] for name, column in columns.items()}
        if key in recordings:
            # They have all passed the threshold, at the precision in which they are stored.
            yield from (event_row(e, detector, recordings[key]) for e in find_events(rows, 0))
