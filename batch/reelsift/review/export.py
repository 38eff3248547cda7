"""Write chosen events as evidence: clips copied from the originals, and lists that trace them."""

import json
import math
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from reelsift.archive.names import readable
from reelsift.errors import ReelsiftError, UsageError
from reelsift.review.labelled import write_labelled
from reelsift.review.sources import Original, Refused, Row, each_event
from reelsift.review.verdicts import VERDICTS, verdicts_on
from reelsift.sheets import write_csv
from reelsift.store.files import sha256, whole_file
from reelsift.store.schemas import SCHEMAS
from reelsift.video import copying

if TYPE_CHECKING:
    from reelsift.results.tables import Results

PAD_S, LONGEST_S = 5.0, 300.0
_DECISION = ("verdict", "note", "reviewer", "decided")
_FILE = ("", "_sha256", "_first_frame", "_last_frame", "_start_s", "_end_s")
_COLUMNS = (
    *SCHEMAS["events"].names,
    *("time_basis", "source_sha256", *_DECISION),
    *(kind + part for kind in ("clip", "overlay") for part in _FILE),
    *("shortened", "refused"),
)


@dataclass(frozen=True)
class Exported:
    path: Path
    events: list[Row]  # as in events.json
    refused: dict[str, str]  # why, by event id: those that have no clip


def export(
    results: "Results",
    output: str | Path,
    event_ids: str | Sequence[str] = (),
    *,
    verdict: str | None = None,
    limit: int | None = None,
    pad_s: float = PAD_S,
    longest_s: float = LONGEST_S,
    clips: bool = True,
    overlay: bool = False,
    archive: Sequence[str | Path] = (),
    **choice: Any,
) -> Exported:
    """Fill a new or empty folder. `choice` holds arguments of `Results.find_events`.

    An event whose source is missing or has changed is listed as refused. If all are, it raises.
    """
    if not (0 <= pad_s < math.inf and 0 < longest_s < math.inf):
        raise UsageError("--pad must be 0 seconds or more, and --longest more than 0")
    if overlay and not clips:
        raise UsageError("--overlay needs clips: drop it or --no-clips")
    root = Path(output).expanduser().resolve()
    blocker = next(path for path in (root, *root.parents) if path.exists())
    if not blocker.is_dir() or (blocker == root and any(root.iterdir())):
        raise UsageError(f"{blocker} is in the way: give -o a new or empty folder")
    events = _chosen(results, event_ids, verdict, limit, choice)
    staging = root / f".{uuid.uuid4().hex}.partial"
    staging.mkdir(parents=True)

    def write_clips(original: Original, event: Row) -> Row:
        wanted = original.excerpt(event, pad_s, longest_s)
        path = staging / (event["event_id"] + copying.suffix_for(original.footage.index))
        files = {"clip": (path, copying.copy(original.footage, wanted, path))}
        if overlay:
            files["overlay"] = (path := staging / f"{event['event_id']}-overlay.mp4"), wanted
            write_labelled(original, event, wanted, path)
        is_whole = wanted.first_frame <= event["first_frame"] and (
            event["last_frame"] <= wanted.last_frame
        )
        row: Row = {"shortened": not is_whole}
        for kind, (path, held) in files.items():
            times_s = held.time_s[[0, -1]].round(6).tolist()
            facts = path.name, sha256(path), held.first_frame, held.last_frame, *times_s
            row |= {kind + part: fact for part, fact in zip(_FILE, facts, strict=True)}
        return row

    try:
        folders = [Path(path) for path in archive]
        made = each_event(results, events if clips else [], folders, "Exporting", write_clips)
        refused = {key: it.cause for key, it in made.items() if isinstance(it, Refused)}
        if refused and len(refused) == len(events):
            cause = refused[events[0]["event_id"]]
            raise ReelsiftError(f"nothing was exported: {events[0]['path']}: {cause}")
        rows = []
        for event in events:
            it = made.get(event["event_id"], {})
            event |= {"refused": it.cause} if isinstance(it, Refused) else it
            rows.append({name: _spelt(event.get(name)) for name in _COLUMNS})
        _publish(results, staging, rows, {"pad_s": pad_s, "longest_s": longest_s})
    finally:
        shutil.rmtree(staging)
    return Exported(root, rows, refused)


def _chosen(
    results: "Results", ids: str | Sequence[str], verdict: str | None, limit: int | None, by: Row
) -> list[Row]:
    """Events with their verdicts and their sources' hashes. An incident's id names all its own."""
    if verdict is not None and verdict not in VERDICTS:
        raise UsageError(f"unknown verdict {verdict!r}: choose from {', '.join(VERDICTS)}")
    if limit is not None and limit < 1:
        raise UsageError("--limit must be at least 1")
    table = results.find_events(**by)
    if wanted := [key.strip().lower() for key in ([ids] if isinstance(ids, str) else ids)]:
        table = table.filter(
            pc.field("event_id").isin(wanted) | pc.field("incident_id").isin(wanted)
        )
        known = {*table["event_id"].to_pylist(), *table["incident_id"].to_pylist()}
        if unknown := sorted(set(wanted) - known):
            raise UsageError(f"there is no event {unknown[0]!r} among those chosen")
    events = table.to_pylist()
    decided = verdicts_on(results, events)
    columns = ["recording_id", "sha256", "time_basis"]
    own = results.within(recordings=table["recording_id"].unique().to_pylist())
    sources = {r["recording_id"]: r for r in own.table("recordings", columns).to_pylist()}
    for event in events:
        source = sources[event["recording_id"]]
        event |= {"source_sha256": source["sha256"], "time_basis": source["time_basis"]}
        row = decided.get(event["event_id"], {"verdict": "undecided"})
        event |= {name: row.get(name) for name in _DECISION}
    events = [event for event in events if verdict in (None, event["verdict"])][:limit]
    if not events:
        hint = ": import the report's verdicts with 'reelsift verdicts'" * bool(verdict)
        raise UsageError(f"no event matches, so there is nothing to export{hint}")
    return events


def _publish(results: "Results", staging: Path, rows: list[Row], settings: Row) -> None:
    """Write the lists, and move all into place. The list of hashes comes last."""
    write_csv(staging / "events.csv", _COLUMNS, rows)
    about = {
        "reelsift": version("reelsift"),
        "exported": datetime.now(UTC).isoformat(timespec="seconds"),
        "results": readable(str(results.path)),
        **settings,
    }
    for name, content in (("events.json", rows), ("export.json", about)):
        (staging / name).write_text(json.dumps(content, indent=1) + "\n")
    hashes = {row[k]: row[f"{k}_sha256"] for row in rows for k in ("clip", "overlay") if row[k]}
    hashes |= {n: sha256(staging / n) for n in ("events.csv", "events.json", "export.json")}
    for name in hashes:
        (staging / name).rename(staging.parent / name)
    with whole_file(staging.parent / "SHA256SUMS") as file:
        file.write("".join(f"{digest}  {name}\n" for name, digest in hashes.items()).encode())


def _spelt(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value
