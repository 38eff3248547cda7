"""What was scanned and what was not, and with which settings and software."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
_NOT_SCANNED = {
    "partial": "Partly scanned",
    "unreadable": "Unreadable",
    "pending": "Not scanned yet",
    "growing": "Still being written",
    "deferred": "Outside the time asked for",
}


@dataclass(frozen=True)
class Inventory:
    recordings: list[Row]  # in order of path, each with its `detectors` and `baselines`
    gaps: dict[str, list[Row]]  # by recording
    unscanned: list[Row]  # path, state and why
    skipped: list[Row]  # files that are not video
    scanned_s: float
    runs: list[Row]  # the latest first


def inventory_of(results: "Results", cameras: Sequence[str]) -> Inventory:
    """Of these cameras, or of all. A file that was never read may be any camera's."""
    everything = results.table("recordings").sort_by("path").to_pylist()
    recordings = [r for r in everything if not cameras or r["camera"] in (None, *cameras)]
    gaps, scans = defaultdict[str, list[Row]](list), defaultdict[str, list[Row]](list)
    for name, grouped in (("gaps", gaps), ("scans", scans)):
        for row in results.table(name).to_pylist():
            grouped[row["recording_id"]].append(row)
    unscanned, scanned_s = [], 0.0
    for recording in recordings:
        key, status = recording["recording_id"], recording["status"]
        recording["detectors"] = ", ".join(sorted(scan["detector"] for scan in scans[key]))
        recording["baselines"] = ", ".join(filter(None, (s["baseline_id"] for s in scans[key])))
        lost = [gap for gap in gaps[key] if gap["lost"]]
        if status in ("complete", "partial"):
            scanned_s += _scanned_s(recording, lost)
        if status != "complete":
            why = recording["note"] or _losses(lost)
            unscanned.append({"path": recording["path"], "state": _NOT_SCANNED[status], "why": why})
    files = results.table("files", ["path", "recording_id", "state", "note"]).to_pylist()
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
    return Inventory(recordings, gaps, unscanned, skipped, scanned_s, runs)


def length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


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
