"""The small tables, row by row from the catalogue."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import asdict as as_row

from reelsift.archive.coverage import condensed, coverage, stretches_of
from reelsift.archive.names import family, readable
from reelsift.store.catalog import Catalog, Event
from reelsift.store.incidents import event_id, incident_id
from reelsift.store.minutes import minutes_table
from reelsift.store.schemas import SCHEMAS

Row = dict[str, Any]
BY_PAGE = ("minutes", "events", "gaps", "scans", "files", "recordings")


def of_page(catalog: Catalog) -> tuple[dict[str, pa.Table], pa.Table]:
    """From a catalogue that holds one page: the tables `BY_PAGE`, and stretches for `coverage`."""
    recordings = list(_recordings(catalog))
    rows = {
        "events": _events(recordings),
        "gaps": (as_row(gap) | _key(row) for row in recordings for gap in row["gaps"]),
        "scans": _scans(recordings),
        "files": _files(catalog),
        "recordings": recordings,
    }
    tables = {name: as_table(name, own) for name, own in rows.items()}
    stretches = condensed(as_table("coverage", _stretches(catalog, recordings)))
    return tables | {"minutes": minutes_table(catalog)}, stretches


def of_folder(catalog: Catalog, stretches: pa.Table) -> dict[str, pa.Table]:
    """The tables that are one file for the whole folder, given all its pages' stretches."""
    tiles = coverage(stretches)
    rows = {
        "cameras": _cameras(catalog, tiles),
        "regions": _regions(catalog),
        "runs": _runs(catalog),
    }
    return {"coverage": tiles} | {name: as_table(name, own) for name, own in rows.items()}


def as_table(name: str, rows: Iterable[Row]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), SCHEMAS[name])


def event_rows(
    events: Sequence[Event], detector: str, recording: Row, incident: str | None
) -> Iterator[Row]:
    """`recording` is a row of its table, and `incident` is what the first event carries on."""
    start: datetime | None = recording["start_time"]
    shared = {name: recording[name] for name in ("recording_id", "path", "camera", "time_zone")}
    for event in events:
        key = event_id(recording["recording_id"], detector, event)
        yield {
            **as_row(event),
            **shared,
            "event_id": key,
            "detector": detector,
            "start_time": start and start + timedelta(seconds=event.start_s),
            "end_time": start and start + timedelta(seconds=event.end_s),
            "incident_id": incident or incident_id(key),
        }
        incident = None


def _key(row: Row) -> Row:
    return {"recording_id": row["recording_id"]}


def _recordings(catalog: Catalog) -> Iterator[Row]:
    for key, recording in sorted(catalog.recordings.items(), key=lambda item: item[1].path):
        basis = "utc" if recording.time_zone else "recorder"
        is_pending = recording.wanted and recording.status != "unreadable"
        yield as_row(recording) | {
            "recording_id": key,
            "path": readable(recording.path),
            "camera": catalog.camera_name(recording),
            "status": "pending" if is_pending else recording.status,
            "time_basis": recording.start_time and basis,
            "decoder": ", ".join(sorted({s.decoder for s in recording.scans.values()})) or None,
            "follows": recording.join and recording.join.follows,
        }


def _files(catalog: Catalog) -> Iterator[Row]:
    for path, file in sorted(catalog.files.items()):
        text = readable(path)
        yield as_row(file) | {
            "path": text,
            "size_bytes": file.stamp and file.stamp[0],
            "path_bytes": None if text == path else os.fsencode(path),
        }


def _events(recordings: list[Row]) -> Iterator[Row]:
    for row in recordings:
        for detector, scan in sorted(row["scans"].items()):
            yield from event_rows(scan.events, detector, row, scan.incident)


def _scans(recordings: list[Row]) -> Iterator[Row]:
    for row in recordings:
        for detector, scan in sorted(row["scans"].items()):
            regions = scan.context.regions
            yield as_row(scan) | {
                "recording_id": row["recording_id"],
                "detector": detector,
                "device": ", ".join(scan.devices),
                "regions": regions and msgspec.json.encode(regions).decode(),
                "expired": ", ".join(sorted(scan.expired)) or None,
            }


def _stretches(catalog: Catalog, recordings: list[Row]) -> Iterator[Row]:
    # A file that was not read has no camera yet, and is shown under that of its neighbours.
    neighbours = {key: c.name for c in catalog.cameras.values() for key in c.families}
    stretches = []
    for row in recordings:
        camera = row["camera"] or neighbours.get(family(row["path"]))
        if camera and row["start_time"]:
            gaps = [(gap.start_s, gap.end_s, gap.lost) for gap in row["gaps"]]
            stretches += stretches_of(camera, row["start_time"], row["span_s"], row["status"], gaps)
    for path, file in catalog.files.items():
        if file.start_time and (camera := neighbours.get(family(path))):
            stretches += stretches_of(camera, file.start_time, file.span_s or 0, "pending", [])
    return (stretch._asdict() for stretch in stretches)


def _cameras(catalog: Catalog, tiles: pa.Table) -> Iterator[Row]:
    ends = tiles.group_by("camera").aggregate([("end_time", "max")]).to_pydict()
    last = dict(zip(ends["camera"], ends["end_time_max"], strict=True))
    for key in sorted(catalog.cameras.keys() | catalog.standing.keys()):
        camera, standing = catalog.cameras.get(key), catalog.standing.get(key)
        name = camera.name if camera else key
        yield (as_row(standing) if standing else {}) | {
            "camera": name,
            "time_zone": camera and camera.timing and camera.timing.time_zone,
            "last_time": last.get(name),
        }


def _regions(catalog: Catalog) -> Iterator[Row]:
    for camera in catalog.cameras.values():
        for kind, polygons in (as_row(camera.regions) if camera.regions else {}).items():
            for polygon in polygons:
                x, y = zip(*polygon, strict=True)
                yield {"camera": camera.name, "kind": kind, "x": x, "y": y}


def _runs(catalog: Catalog) -> Iterator[Row]:
    for run in catalog.runs:
        texts = {
            name: json.dumps(getattr(run, name)) for name in ("settings", "versions", "weights")
        }
        seconds = run.ended and (run.ended - run.started).total_seconds()
        yield {
            **as_row(run),
            **texts,
            "device": ", ".join(run.devices),
            "sources": [readable(source) for source in run.sources],
            "job": run.job and readable(run.job),
            "problems": [readable(problem) for problem in run.problems],
            "frames_per_s": run.frames / seconds if seconds else None,
        }
