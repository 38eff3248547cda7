"""The report's pages, from the templates and assets beside this file."""

import os
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.archive.clock import Clock
from reelsift.archive.names import readable
from reelsift.durations import length
from reelsift.review.inventory import Inventory, Row
from reelsift.review.reasons import EXPLAINED
from reelsift.review.similar import neighbours
from reelsift.review.timeline import Timeline, seconds, timeline_of
from reelsift.review.verdicts import verdicts_on
from reelsift.sheets import write_csv
from reelsift.store.files import sha256, whole_file
from reelsift.store.layout import Layout

if TYPE_CHECKING:
    from reelsift.results.tables import Results

NAMES = ("index.html", "provenance.html", "sources.csv", "unscanned.csv", "assets")
_HERE = Path(__file__).parent
_NEIGHBOURS = 4
_SOURCE_COLUMNS = (
    *("recording_id", "path", "sha256", "size_bytes", "camera", "status", "frame_count"),
    *("duration_s", "start_time", "time_basis", "time_zone", "detectors", "baselines"),
)
_CHOICES = {"from_time": "from", "to_time": "to", "min_score": "score at least"}


def write(
    whole: "Results",
    root: Path,
    inventory: Inventory,
    events: list[Row],
    total: int,
    choice: dict[str, Any],
    case: str,
) -> None:
    """`events` are ranked rows of that table, with `media`, `refused` and `new`."""
    results, cameras = inventory.results, choice.get("camera") or ()
    cameras = [cameras] if isinstance(cameras, str) else cameras
    timeline = timeline_of(whole, inventory, cameras)
    silent = whole.table("cameras", filter=pc.field("state") == "silent").to_pylist()
    zones = {r["time_zone"] for r in inventory.recordings if r["start_time"]}
    zone = "UTC" if len(zones) > 1 else next(iter(zones), None)
    paths = [row["path"] for row in inventory.recordings + inventory.unscanned]
    top = os.path.commonpath([path.rpartition("/")[0] or "/" for path in paths] or ["/"])
    dated = [lane for lane in timeline.lanes if lane["dated"]]
    missing = [s for lane in dated for s in lane["stretches"] if s[2] == "missing"]
    pauses = [
        gap["end_s"] - gap["start_s"]
        for recording in inventory.recordings
        for gap in inventory.gaps[recording["recording_id"]]
        if not (recording["start_time"] or gap["lost"]) and gap["end_s"] > gap["start_s"]
    ]
    facts: dict[str, object] = {
        "name": readable(results.path.name),
        "written": datetime.now(UTC),
        "version": version("reelsift"),
        "seal": sha256(Layout(results.path).catalog),
        "inventory": inventory,
        "top": top,
        "silent": [row for row in silent if not cameras or row["camera"] in cameras],
        "regions": results.table("regions").to_pylist(),
        "zone": zone,
        "mixed_zones": len(zones) > 1,
        "period": [_shown(lane[edge], zone) for lane in dated[:1] for edge in ("start", "end")],
        "holes_s": [end - start for start, end, _ in missing] + pauses,
        "events": events,
        "total": total,
        "choice": {_CHOICES.get(k, k): v for k, v in choice.items() if v not in (None, (), [])},
        "explained": EXPLAINED,
        "data": _data(results, inventory, timeline, events, top) | {"case": case, "zone": zone},
    }
    for asset in (_HERE / "assets").iterdir():
        _put(root / "assets" / asset.name, asset.read_bytes())
    write_csv(root / "sources.csv", _SOURCE_COLUMNS, inventory.recordings)
    write_csv(root / "unscanned.csv", ("path", "state", "why"), inventory.unscanned)
    templates = _templates(top)
    for name in ("provenance.html", "index.html"):
        page = templates.get_template(name).render(facts)
        _put(root / name, page.encode(errors="backslashreplace"))


def _data(
    results: "Results", inventory: Inventory, timeline: Timeline, events: list[Row], top: str
) -> Row:
    """What the scripts need. Events and recordings refer to one another by place."""
    used = {event["recording_id"] for event in events}
    recordings = [r for r in inventory.recordings if r["recording_id"] in used]
    places = {recording["recording_id"]: n for n, recording in enumerate(recordings)}
    verdicts = verdicts_on(results, events)
    parts = Counter(event["incident_id"] for event in events)
    near = {}
    if events:
        table = pa.Table.from_pylist(events)
        near = neighbours(results, table, np.arange(len(events)), _NEIGHBOURS)

    def recording(row: Row) -> Row:
        lane, at = timeline.places.get(row["recording_id"], (None, 0))
        return {
            "id": row["recording_id"],
            "name": os.path.relpath(row["path"], top),
            "dated": bool(row["start_time"]),
            "lane": lane,
            "at": at,
            **{name: row[name] for name in ("camera", "sha256", "time_zone", "width", "height")},
        }

    def event(place: int, row: Row) -> Row:
        verdict = verdicts.get(row["event_id"])
        optional = {
            **{name: row[name] for name in ("media", "refused", "new")},
            "incident": parts[row["incident_id"]] > 1 and row["incident_id"],
            "imported": verdict and verdict | {"decided": seconds(verdict["decided"]) * 1000},
        }
        return {
            "id": row["event_id"],
            "recording": places[row["recording_id"]],
            "frames": [row[f"{name}_frame"] for name in ("first", "peak", "last")],
            "seconds": [round(row[f"{name}_s"], 3) for name in ("start", "peak", "end")],
            "box": [round(row[side], 4) for side in "xywh"],
            "score": round(row["peak_score"], 2),
            "detector": row["detector"],
            "reason": row["reason"],
            "near": near[place].rows.tolist(),
            "nearBy": near[place].matched_by,
            **{name: value for name, value in optional.items() if value},
        }

    return {
        "lanes": timeline.lanes,
        "recordings": list(map(recording, recordings)),
        "events": [event(place, row) for place, row in enumerate(events)],
        "explained": EXPLAINED,
    }


def _templates(top: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["span"] = length
    templates.filters["of"] = lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}"
    templates.filters["relative"] = lambda path: os.path.relpath(path, top)
    templates.filters["clock"] = lambda time, zone: Clock(zone).show(time)
    templates.filters["plain"] = _plain
    return templates


def _plain(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    return str(value)


def _shown(time_s: float, zone: str | None) -> str:
    return Clock(zone).show(datetime.fromtimestamp(time_s, UTC).replace(tzinfo=None))[:19]


def _put(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)
