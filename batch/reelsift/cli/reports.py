"""What a person reads after a command: events, and what was and was not scanned."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from reelsift.cli.printing import print_columns, printable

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


def print_events(events: "pa.Table") -> None:
    from reelsift.archive.clock import Clock

    rows: list[dict[str, Any]] = events.to_pylist()
    folder = os.path.commonpath([row["path"].rpartition("/")[0] or "/" for row in rows])
    is_timed = any(row["start_time"] for row in rows)
    header = ["score", "file", "from", "to", "camera", "detector", "why", "event"]
    lines = [
        [
            f"{row['peak_score']:.2f}",
            os.path.relpath(row["path"], folder),
            _offset(row["start_s"]),
            _offset(row["end_s"]),
            *(row[name] for name in ("camera", "detector", "reason", "event_id")),
            *([row["start_time"] and Clock(row["time_zone"]).show(row["start_time"])] * is_timed),
        ]
        for row in rows
    ]
    print_columns(header + ["wall clock"] * is_timed, lines)


def print_scan(results: "Results", summary: "Summary") -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    inputs = pa.array(summary.recording_ids, pa.string())
    events = results.find_events().filter(pc.field("recording_id").isin(inputs))
    if len(events):
        print(f"Top {min(len(events), _TOP_EVENTS)} of {_count(len(events), 'event')}:")
        print_events(events[:_TOP_EVENTS])
    else:
        print("No events in the footage that was scanned.")
    print(
        f"\nScanned: {_length(summary.scanned_s)}, {summary.frames:,} frames "
        f"({_inventory(summary)})"
    )
    if summary.problems:
        known = f"at least {_length(summary.unscanned_s)} " if summary.unscanned_s else "footage "
        print(f"Not scanned: {known}in {_count(len(summary.problems), 'file')}")
    elif not summary.left_for_later:
        print("Not scanned: nothing")
    _print_remarks(summary)
    print(f"Results: {printable(str(results.path))}")


def print_fit(summary: "Summary") -> None:
    print(f"Learnt from {_length(summary.scanned_s)} ({_inventory(summary)})")
    if summary.problems:
        print(f"Not used: {_count(len(summary.problems), 'file')}")
    _print_remarks(summary)


def warn_of_unscanned(results: "Results", is_timed: bool) -> None:
    """A list of events says nothing of footage that was not looked at, unless this does."""
    recordings = results.table("recordings", ["status", "start_time"])
    states = results.table("files", ["state"])["state"].to_pylist()
    short = sum(status != "complete" for status in recordings["status"].to_pylist())
    short += sum(state in ("unreadable", "growing", "deferred") for state in states)
    if short:
        print(f"Not wholly scanned: {_count(short, 'file')}.", file=sys.stderr)
    if is_timed and 0 < (unknown := recordings["start_time"].null_count) < len(recordings):
        print(f"No wall-clock time is known for {_count(unknown, 'recording')}.", file=sys.stderr)


def print_verdict(verdict: "Verdict") -> None:
    for problem in verdict.problems:
        print(printable(problem))
    if any(problem.startswith("source missing") for problem in verdict.problems):
        print("If the archive has moved, say where with --archive DIR.")
    checked = [_count(verdict.outputs, "result file"), _count(verdict.sources, "source")]
    checked += [f"{verdict.moved:,} found elsewhere"] * bool(verdict.moved)
    checked += [f"{verdict.rescored:,} scored again"] * bool(verdict.rescored)
    outcome = (
        _count(len(verdict.problems), "problem") if verdict.problems else "Nothing has changed"
    )
    print(f"{outcome} ({', '.join(checked)}).\nSeal: {verdict.seal}")


def _print_remarks(summary: "Summary") -> None:
    _print_files(summary.problems)
    for state, count in summary.other_files.items():
        print(f"Left out: {_count(count, 'file')}, {_OTHER_FILES[state]}")
    if summary.notes:
        print("Note:")
        _print_files(summary.notes)


def _print_files(remarks: Sequence[tuple[str, str]]) -> None:
    for path, remark in remarks[:_FILES_NAMED]:
        print(printable(f"  {path}: {remark}"))
    if len(remarks) > _FILES_NAMED:
        print(f"  and {len(remarks) - _FILES_NAMED:,} more: see the recordings and gaps tables")


def _inventory(summary: "Summary") -> str:
    return f"{_count(len(summary.recording_ids), 'recording')}, {_count(summary.cameras, 'camera')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def _offset(seconds: float) -> str:
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
