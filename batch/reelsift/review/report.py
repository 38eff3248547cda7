"""Write or refresh the report: a folder that opens from disk, with no network."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from reelsift.errors import ReelsiftError, UsageError
from reelsift.review import media, pages
from reelsift.review.inventory import inventory_of
from reelsift.review.sources import Refused, Row, each_event
from reelsift.store.files import whole_file
from reelsift.store.layout import REPORT_MARKER

if TYPE_CHECKING:
    from reelsift.results.tables import Results

CLIPS = 200
MOST_LISTED = 20_000
_FORMAT = 1


@dataclass(frozen=True)
class Report:
    path: Path  # of index.html
    events: int  # that were chosen
    listed: int
    new: int  # since the last refresh
    rendered: int  # by this call
    unrendered: int  # of those listed
    refused: dict[str, str]  # why, by event id: those that were tried and have no clip


def write_report(
    results: "Results",
    output: str | Path,
    *,
    clips: int = CLIPS,
    archive: Sequence[str | Path] = (),
    **choice: Any,
) -> Report:
    """Write `output/index.html`. `choice` holds arguments of `Results.find_events`.

    Clips are rendered for the strongest `clips` events and for as many of the new ones, unless
    they are there already. Sources that have moved are sought in `archive`.
    """
    if clips < 0:
        raise UsageError("--clips is a number of events, and cannot be negative")
    root, chosen = Path(output).expanduser().resolve(), results.find_events(**choice)
    inventory = inventory_of(results, choice)
    covered = pa.array([row["recording_id"] for row in inventory.recordings], pa.string())
    chosen = chosen.filter(pc.field("recording_id").isin(covered))
    case = inventory.runs[-1]["run_id"] if inventory.runs else ""
    with _claimed(root) as state:
        is_refresh = state.get("case") == case
        # Each event's id, with the time at which the report first held it.
        before: dict[str, str] = state["seen"] if is_refresh else {}
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        ids = chosen["event_id"].to_pylist()
        seen = {key: before.get(key, now) for key in ids}
        events = chosen.take(_listed([seen[key] for key in ids])).to_pylist()

        folder = root / "media"
        folder.mkdir(exist_ok=True)
        names = {path.name for path in folder.iterdir()}
        keys = {event["event_id"]: media.key_of(event) for event in events}
        have = {key for key, stem in keys.items() if media.rendered_in(names, stem)}
        new = [event for event in events if event["event_id"] not in before]
        due = {e["event_id"]: e for e in events[:clips] + new[:clips] if e["event_id"] not in have}
        made = each_event(
            results,
            list(due.values()),
            [Path(path) for path in archive],
            "Rendering",
            partial(media.render, folder),
        )
        refused = {key: it.cause for key, it in made.items() if isinstance(it, Refused)}
        have |= made.keys() - refused.keys()
        # What a refresh adds stays marked as new until a later one adds more.
        marked = now if new and is_refresh else state.get("marked") if is_refresh else None
        for event in events:
            key = event["event_id"]
            event["media"] = keys[key] if key in have else None
            event |= {"refused": refused.get(key), "new": seen[key] == marked}
        pages.write(results, root, inventory, events, len(chosen), choice, case)
        _save(root, {"case": case, "marked": marked, "seen": seen})
        _clear(folder, {keys[key] for key in have})
    counts = len(chosen), len(events), len(seen.keys() - before.keys())
    rendered = len(made) - len(refused)
    return Report(root / "index.html", *counts, rendered, len(events) - len(have), refused)


def _listed(seen: list[str]) -> np.ndarray:
    """Places in a ranked list. Of too many, half are the strongest and the rest the newest."""
    places, half = np.arange(len(seen)), MOST_LISTED // 2
    newest = sorted(places[half:].tolist(), key=seen.__getitem__, reverse=True)[:half]
    return np.sort(np.r_[places[:half], newest].astype(int))


@contextmanager
def _claimed(root: Path) -> Iterator[Row]:
    """Make or reopen a report's folder, locked. Yields what the last refresh left."""
    marker = root / REPORT_MARKER
    if not marker.exists():
        blocker = next(path for path in (root, *root.parents) if path.exists())
        if not blocker.is_dir():
            raise UsageError(f"cannot make the folder {root}: {blocker} is a file")
        for name in (*pages.NAMES, "media"):
            if os.path.lexists(root / name):
                raise UsageError(f"{root} holds a '{name}' that is not a report's: give -o another")
        _save(root, {})
    try:
        lock = FileLock(root / ".report.lock").acquire(blocking=False)
    except Timeout:
        raise ReelsiftError(f"another report is being written to {root}: wait for it") from None
    with lock:
        try:
            state = json.loads(marker.read_bytes())
            is_newer = state["format"] > _FORMAT
        except (ValueError, KeyError, TypeError):
            state, is_newer = {}, False  # all that is lost is which events are new
        if is_newer:
            raise ReelsiftError(f"{root} was written by a newer release: upgrade reelsift")
        yield state


def _save(root: Path, state: Row) -> None:
    with whole_file(root / REPORT_MARKER) as file:
        file.write(json.dumps({"format": _FORMAT, **state}).encode())


def _clear(folder: Path, stems: set[str]) -> None:
    """Remove the pictures of events that have left the report, so that none is handed over."""
    for path in folder.iterdir():
        own = media.OWN_FILE.fullmatch(path.name)
        if (own and own[1] not in stems) or path.match(".*.partial"):
            path.unlink()
