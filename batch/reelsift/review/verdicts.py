"""A reviewer's verdicts: import the file that the report downloads, and match them to events."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from reelsift.errors import UsageError
from reelsift.sheets import as_typed, read_rows
from reelsift.store.folder import writing
from reelsift.store.layout import part_name
from reelsift.store.schemas import SCHEMAS
from reelsift.store.staging import stage_table

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
VERDICTS = ("confirmed", "dismissed", "undecided")
_RANGE = ("recording_id", "detector", "first_frame", "last_frame")
_NEEDED = (*_RANGE, "verdict")
_MAX_BYTES = 100 << 20  # about 400,000 verdicts
# "60.0" is a spreadsheet's 60, and "1,200" or "1.200" its 1200.
_FRAME = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(?:[,.' \xa0\u202f]\d{3}){1,3})(?:[.,]00?)?")


@dataclass(frozen=True)
class Imported:
    added: int
    changed: int
    unchanged: int
    outdated: int  # the folder holds a later one by the same reviewer, which stays


def import_verdicts(results: "Results", path: str | Path) -> Imported:
    """Merge a file into the `verdicts` table: all of it or, if a row is wrong, none."""
    rows = list(_checked(results, _read(Path(path))))
    counts = dict.fromkeys(("added", "changed", "unchanged", "outdated"), 0)
    with writing(results.path, "results") as folder:
        held = {_key(row): row for row in results.table("verdicts").to_pylist()}
        for row in rows:
            old = held.get(_key(row))
            row.setdefault("note", old and old["note"])
            outcome = _outcome(row, old)
            counts[outcome] += 1
            if outcome in ("added", "changed"):
                now = datetime.now(UTC).replace(tzinfo=None)
                held[_key(row)] = row | {"decided": row["decided"] or now}
        if counts["added"] or counts["changed"]:
            table = pa.Table.from_pylist(list(held.values()), SCHEMAS["verdicts"])
            staged = stage_table(folder.layout, "verdicts", [table])
            folder.add(part_name("verdicts", "verdicts"), staged)
            folder.commit()
    return Imported(**counts)


def verdicts_on(results: "Results", events: Iterable[Row]) -> dict[str, Row]:
    """By event id: the latest verdict whose frames include the event's peak."""
    stored = defaultdict(list)
    latest_last = [(name, "ascending") for name in ("decided", "reviewer")]
    for row in results.table("verdicts").sort_by(latest_last).to_pylist():
        stored[row["recording_id"], row["detector"]].append(row)
    return {
        event["event_id"]: row
        for event in events
        for row in stored.get((event["recording_id"], event["detector"]), [])
        if row["first_frame"] <= event["peak_frame"] <= row["last_frame"]
    }


def _key(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in (*_RANGE, "reviewer"))


def _outcome(row: Row, old: Row | None) -> str:
    if old is None:
        return "added"
    decided = row["decided"] or old["decided"]
    if decided <= old["decided"] and all(row[name] == old[name] for name in ("verdict", "note")):
        return "unchanged"
    return "outdated" if decided < old["decided"] else "changed"


def _read(path: Path) -> Iterator[tuple[dict[str, str], str]]:
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is past the limit of {_MAX_BYTES >> 20} MB for verdicts")
    for cells, where in read_rows(path, "verdicts", _NEEDED, SCHEMAS["verdicts"].names):
        yield {name: as_typed(cell) for name, cell in cells.items()}, where


def _checked(results: "Results", rows: Iterable[tuple[dict[str, str], str]]) -> Iterator[Row]:
    columns = results.table("recordings", ["recording_id", "frame_count"]).to_pydict()
    counts = dict(zip(*columns.values(), strict=True))
    detectors = results.table("scans", ["detector"])["detector"].unique().to_pylist()
    for cells, where in rows:
        key, detector, first, last, verdict = (cells.get(name, "").lower() for name in _NEEDED)
        if not key:
            raise UsageError(f"{where}: recording_id is empty: fill it in, or remove the row")
        if key not in counts:
            raise UsageError(
                f"{where}: these results have no recording {key!r}: the file is from another "
                "case, or that recording was replaced and its rows must be removed"
            )
        if detector not in detectors:
            raise UsageError(f"{where}: the detector {detector!r} was not run on these results")
        if (verdict := verdict or "undecided") not in VERDICTS:
            raise UsageError(f"{where}: unknown verdict {verdict!r}: write {' or '.join(VERDICTS)}")
        first_frame, last_frame = _frame(first, where), _frame(last, where)
        if not first_frame <= last_frame < (counts[key] or last_frame + 1):
            raise UsageError(f"{where}: that recording has no frames {first} to {last}")
        yield {
            **dict(zip(_NEEDED, (key, detector, first_frame, last_frame, verdict), strict=True)),
            **({"note": cells["note"] or None} if "note" in cells else {}),
            "reviewer": cells.get("reviewer") or None,
            "decided": _decided(cells.get("decided", ""), where),
        }


def _frame(text: str, where: str) -> int:
    if match := _FRAME.fullmatch(text):
        return int(re.sub(r"\D", "", match[1]))
    raise UsageError(f"{where}: {text!r} is not a frame number: write it in digits only")


def _decided(text: str, where: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text.upper()) if text else None
        return time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time
    except (ValueError, OverflowError):
        raise UsageError(
            f"{where}: decided is {text!r}: write it as 2024-01-31T22:30:00Z, or leave it empty"
        ) from None
