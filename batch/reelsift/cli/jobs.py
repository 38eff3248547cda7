"""The commands for unattended runs."""

import json
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import reelsift
from reelsift.cli.printing import print_columns, printable
from reelsift.cli.reports import conclude, counted
from reelsift.durations import length


class Form(StrEnum):
    table = "table"
    json = "json"


def run(
    job: Annotated[Path, Argument(help="A job file, in TOML.")],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would be read, and write nothing.")
    ] = False,
    rescan: Annotated[
        bool, Option("--rescan", help="Score everything in the sources afresh, with no budget.")
    ] = False,
) -> None:
    """Scan what is new in a job's sources. Made to be run every night."""
    if dry_run:
        raise typer.Exit(_print_outlook(job, rescan))
    conclude(reelsift.run(job, rescan))


def status(
    results: Annotated[Path, Argument(help="A folder that 'run' or 'scan' wrote.")],
    runs: Annotated[int, Option(min=1, metavar="N", help="How many runs to show.")] = 10,
    format: Annotated[Form, Option("--format", help="How to print it.")] = Form.table,
) -> None:
    """Show the latest runs, and the cameras that need attention."""
    found = reelsift.open(results).status(runs)
    if format is Form.json:
        print(json.dumps(found, indent=1, default=datetime.isoformat))
        return
    header = ["started (UTC)", "outcome", "files", "footage", "events", "failures", "backlog"]
    print_columns([*header, "frames/s", "run"], map(_run_line, found["runs"]))
    for latest in found["runs"][:1]:
        age_s = (datetime.now(UTC).replace(tzinfo=None) - latest["started"]).total_seconds()
        print(f"\nThe latest run began {length(age_s)} ago.")
        problems = latest["problems"] or []
        for problem in problems:
            print(printable(f"  {problem}"))
        if (more := (latest["failures"] or 0) - len(problems)) > 0:
            print(f"  and {more:,} more: see the recordings and files tables")
    cameras = [camera for camera in found["cameras"] if camera["state"]]
    if troubled := [camera for camera in cameras if camera["state"] != "ok"]:
        print()
        header = ["camera", "state", "last delivery (UTC)", "backlog"]
        print_columns(header, map(_camera_line, troubled))
    if states := Counter(camera["state"] for camera in cameras):
        print(f"\nCameras: {', '.join(f'{n:,} {state}' for state, n in states.most_common())}")


COMMANDS: tuple[Callable[..., None], ...] = (run, status)


def _run_line(run: dict[str, Any]) -> list[Any]:
    return [
        f"{run['started']:%Y-%m-%d %H:%M:%S}",
        run["outcome"],
        run["recordings"],
        length(run["footage_s"]),
        *(run[name] for name in ("events", "failures", "backlog_files")),
        f"{run['frames_per_s']:,.0f}" if run["frames_per_s"] else "",
        run["run_id"],
    ]


def _camera_line(camera: dict[str, Any]) -> list[Any]:
    backlog = counted(camera["backlog_files"], "file") if camera["backlog_files"] else ""
    backlog += f", at least {length(camera['backlog_s'])}" if camera["backlog_s"] else ""
    return [camera["camera"], camera["state"], f"{camera['delivered']:%Y-%m-%d %H:%M}", backlog]


def _print_outlook(job: Path, rescan: bool) -> int:
    outlook = reelsift.dry_run(job, rescan)
    if outlook.files:
        lines = ([camera, f"{size / 1e6:,.1f}", path] for camera, path, size in outlook.files)
        print_columns(["camera", "MB", "file"], lines)
        print()
    total = sum(size for _, _, size in outlook.files) / 1e6
    print(f"Would read: {counted(len(outlook.files), 'file')}, {total:,.1f} MB")
    print(f"Already done: {counted(outlook.unchanged, 'file')}")
    for line in (*(f"Still being written: {p}" for p in outlook.growing), *outlook.missing_sources):
        print(printable(line))
    return 3 if outlook.missing_sources else 0
