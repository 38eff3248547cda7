"""What a person reads after a command: events, and what was and was not scanned."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from reelsift.cli.printing import print_columns, printable
from reelsift.durations import length

if TYPE_CHECKING:
    import pyarrow as pa

    from reelsift.engine.summary import Summary
    from reelsift.results.tables import Results
    from reelsift.results.verify import Verdict

_TOP_EVENTS = _FILES_NAMED = 10
_OTHER_FILES = {
    "skipped": "not video",
    "growing": "still being written",
    "deferred": "outside the time asked for",
}


def print_events(events: "pa.Table", most: int | None = None) -> None:
    """A line for each incident, which shows the first of its events."""
    from reelsift.archive.clock import Clock

    incidents: dict[str, list[dict[str, Any]]] = {}
    for row in events.to_pylist():
        incidents.setdefault(row["incident_id"] or row["event_id"], []).append(row)
    shown = list(incidents.values())[:most]
    rows = [own[0] for own in shown]
    folder = os.path.commonpath([row["path"].rpartition("/")[0] or "/" for row in rows])
    is_timed = any(row["start_time"] for row in rows)
    is_joined = any(len(own) > 1 for own in shown)
    header = ["score", "file", "from", "to", "camera", "detector", "why", "event"]
    lines = [
        [
            f"{row['peak_score']:.2f}",
            os.path.relpath(row["path"], folder),
            _offset(row["start_s"]),
            _offset(row["end_s"]),
            *(row[name] for name in ("camera", "detector", "reason", "event_id")),
            *([row["start_time"] and Clock(row["time_zone"]).show(row["start_time"])] * is_timed),
            *([_incident(own) if len(own) > 1 else ""] * is_joined),
        ]
        for row, own in zip(rows, shown, strict=True)
    ]
    print_columns(header + ["wall clock"] * is_timed + ["incident"] * is_joined, lines)


def _incident(events: list[dict[str, Any]]) -> str:
    seconds = sum(event["end_s"] - event["start_s"] for event in events)
    return f"{events[0]['incident_id']}: {length(seconds)} across {len(events):,} files"


def conclude(results: "Results", report: Path | None = None) -> NoReturn:
    """Print what a scan found, and end with its status."""
    assert results.summary
    _print_scan(results, results.summary)
    if report := report or results.summary.report:
        print(f"Report: {printable(str(report))}")
    raise typer.Exit(results.summary.exit_status)


def _print_scan(results: "Results", summary: "Summary") -> None:
    events = results.within(recordings=summary.recording_ids).find_events()
    if number := len(events["incident_id"].unique()):
        print(f"Top {min(number, _TOP_EVENTS)} of {counted(number, 'event')}:")
        print_events(events, _TOP_EVENTS)
    elif summary.recording_ids:
        print("No events in the footage that was scanned.")
    else:
        print("No footage was scanned.")
    print(
        f"\nScanned: {length(summary.scanned_s)}, {summary.frames:,} frames ({_inventory(summary)})"
    )
    if summary.problems:
        known = f"at least {length(summary.unscanned_s)} " if summary.unscanned_s else "footage "
        print(f"Not scanned: {known}in {counted(len(summary.problems), 'file')}")
    elif not (summary.left_for_later or summary.alarms or summary.backlog):
        print("Not scanned: nothing")
    _print_remarks(summary)
    if summary.backlog:
        print(f"Not scanned for lack of time: {counted(len(summary.backlog), 'file')}")
    for warning in (*summary.alarms, *summary.warnings):
        print(printable(warning))
    print(f"Results: {printable(str(results.path))}")


def print_fit(summary: "Summary") -> None:
    print(f"Learnt from {length(summary.scanned_s)} ({_inventory(summary)})")
    if summary.problems:
        print(f"Not used: {counted(len(summary.problems), 'file')}")
    _print_remarks(summary)


def warn_of_unscanned(results: "Results", is_timed: bool) -> None:
    """A list of events says nothing of footage that was not looked at, unless this does."""
    spines = results.spines()
    if short := sum(spine.unscanned for spine in spines):
        print(f"Not wholly scanned: {counted(short, 'file')}.", file=sys.stderr)
    for run in results.status(1)["runs"]:
        if run["job"] and run["outcome"] != "ok":
            print(f"The latest job's outcome is '{run['outcome']}': see status.", file=sys.stderr)
    unknown = sum(spine.undated for spine in spines)
    if is_timed and 0 < unknown < sum(spine.recordings for spine in spines):
        print(f"No wall-clock time is known for {counted(unknown, 'recording')}.", file=sys.stderr)


def warn_of_expired(results: "Results") -> None:
    from reelsift.results.events import without_frames

    if number := len(without_frames(results)["recording_id"].unique()):
        expired = counted(number, "recording")
        print(
            f"The frames of {expired} have expired: their stored events are shown.", file=sys.stderr
        )


def print_verdict(verdict: "Verdict") -> None:
    for problem in (*verdict.problems, *verdict.notes):
        print(printable(problem))
    if any(problem.startswith("source missing") for problem in verdict.problems):
        print("If the archive has moved, say where with --archive DIR.")
        print("If a recorder deletes old footage, add --skip-gone.")
    checked = [counted(verdict.outputs, "result file"), counted(verdict.sources, "source")]
    checked += [f"{verdict.moved:,} found elsewhere"] * bool(verdict.moved)
    checked += [f"{verdict.rescored:,} scored again"] * bool(verdict.rescored)
    outcome = (
        counted(len(verdict.problems), "problem") if verdict.problems else "Nothing has changed"
    )
    print(f"{outcome} ({', '.join(checked)}).\nSeal: {verdict.seal}")


def _print_remarks(summary: "Summary") -> None:
    _print_files(summary.problems)
    for state, count in summary.other_files.items():
        print(f"Left out: {counted(count, 'file')}, {_OTHER_FILES[state]}")
    if summary.notes:
        print("Note:")
        _print_files(summary.notes)


def _print_files(remarks: Sequence[tuple[str, str]]) -> None:
    for path, remark in remarks[:_FILES_NAMED]:
        print(printable(f"  {path}: {remark}"))
    if len(remarks) > _FILES_NAMED:
        print(f"  and {len(remarks) - _FILES_NAMED:,} more: see the recordings and gaps tables")


def _inventory(summary: "Summary") -> str:
    return (
        f"{counted(len(summary.recording_ids), 'recording')}, {counted(summary.cameras, 'camera')}"
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _offset(seconds: float) -> str:
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
