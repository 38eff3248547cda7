"""What was scanned and what was not, and with which settings and software."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from reelsift.durations import length
from reelsift.errors import UsageError
from reelsift.results.scope import moment_of, narrowed

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
_NOT_SCANNED = {
    "partial": "Partly scanned",
    "unreadable": "Unreadable",
    "pending": "Not scanned yet",
    "growing": "Still being written",
    "deferred": "Left for a later run",
}
MOST_RECORDINGS = 100_000


@dataclass(frozen=True)
class Inventory:
    results: "Results"  # narrowed to the recordings
    window: tuple[datetime | None, datetime | None]
    is_cut: bool  # to the latest MOST_RECORDINGS
    timeless: int  # recordings left out because they cannot be placed in the window
    recordings: list[Row]  # in order of path, each with its `detectors` and `baselines`
    gaps: dict[str, list[Row]]  # by recording
    unscanned: list[Row]  # path, state and why
    skipped: list[Row]  # files that are not video
    scanned_s: float
    thresholds: list[float]
    runs: list[Row]  # the latest first


def inventory_of(whole: "Results", choice: Row) -> Inventory:
    """Of the cameras and time in `choice`. A file that has neither may be among them."""
    window = _moment(whole, choice.get("from_time")), _moment(whole, choice.get("to_time"))
    ids = narrowed(whole, choice.get("camera") or (), *window).recordings
    is_unplaced = pc.field("camera").is_null() | (
        pc.field("start_time").is_null() & (pc.field("status") != "complete")
    )
    wanted = pc.field("recording_id").isin(ids) | is_unplaced
    latest = whole.table("recordings", ["recording_id", "start_time"], wanted)
    latest = latest.sort_by([("start_time", "descending")])
    if is_cut := len(latest) > MOST_RECORDINGS:
        latest = latest[:MOST_RECORDINGS]
        window = latest["start_time"][-1].as_py(), window[1]
    results = whole.within(recordings=latest["recording_id"].to_pylist())
    recordings = results.table("recordings").sort_by("path").to_pylist()
    gaps, scans = defaultdict[str, list[Row]](list), defaultdict[str, list[Row]](list)
    for name, grouped in (("gaps", gaps), ("scans", scans)):
        for row in results.table(name).to_pylist():
            grouped[row["recording_id"]].append(row)
    unscanned, scanned_s = [], 0.0
    for recording in recordings:
        key, status = recording["recording_id"], recording["status"]
        recording["detectors"] = ", ".join(sorted(scan["detector"] for scan in scans[key]))
        recording["has_regions"] = any(scan["regions"] for scan in scans[key])
        recording["baselines"] = ", ".join(filter(None, (s["baseline_id"] for s in scans[key])))
        lost = [gap for gap in gaps[key] if gap["lost"]]
        if status in ("complete", "partial"):
            scanned_s += _scanned_s(recording, lost)
        if status != "complete":
            why = recording["note"] or _losses(lost)
            unscanned.append({"path": recording["path"], "state": _NOT_SCANNED[status], "why": why})
    is_unread = pc.field("state").isin([*_NOT_SCANNED, "skipped"])
    files = whole.table("files", ["path", "state", "note"], is_unread).sort_by("path").to_pylist()
    listed = {row["path"] for row in unscanned}
    unscanned += [
        {"path": file["path"], "state": _NOT_SCANNED[file["state"]], "why": file["note"]}
        for file in files
        if file["state"] in _NOT_SCANNED and file["path"] not in listed
    ]
    runs = results.table("runs").sort_by([("started", "descending")]).to_pylist()
    for run in runs:
        run |= {name: json.loads(run[name]) for name in ("settings", "versions", "weights")}
    skipped = [file for file in files if file["state"] == "skipped"]
    thresholds = sorted({scan["threshold"] or 1.0 for own in scans.values() for scan in own})
    is_timeless = pc.field("start_time").is_null() & (pc.field("status") == "complete")
    return Inventory(
        results=results,
        window=window,
        is_cut=is_cut,
        timeless=len(whole.table("recordings", [], is_timeless)) if any(window) else 0,
        recordings=recordings,
        gaps=gaps,
        unscanned=unscanned,
        skipped=skipped,
        scanned_s=scanned_s,
        thresholds=thresholds,
        runs=runs,
    )


def _moment(results: "Results", time: object) -> datetime | None:
    """`find_events` has accepted the time, so what is not a moment is seconds into each file."""
    with suppress(UsageError):
        return None if time is None else moment_of(results, str(time))
    return None


def _scanned_s(recording: Row, lost: list[Row]) -> float:
    """Its length if it is whole, and otherwise that of the frames that were scored."""
    if not lost:
        return recording["duration_s"]
    frames = recording["frame_count"] - sum(g["last_frame"] + 1 - g["first_frame"] for g in lost)
    return min(frames / recording["rate_hz"], recording["duration_s"])


def _losses(lost: list[Row]) -> str:
    totals_s: dict[str, float] = defaultdict(float)
    for gap in lost:
        totals_s[gap["reason"]] += gap["end_s"] - gap["start_s"]
    return "; ".join(f"{why} ({length(s)})" if s else why for why, s in totals_s.items())
