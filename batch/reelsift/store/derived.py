"""The small tables, row by row from the catalogue."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
from msgspec.structs import asdict as as_row

from reelsift.archive.coverage import coverage, stretches_of
from reelsift.archive.names import family, readable
from reelsift.store.catalog import Catalog, Event
from reelsift.store.schemas import SCHEMAS

Row = dict[str, Any]


def derive(catalog: Catalog) -> dict[str, pa.Table]:
    return {name: as_table(name, rows(catalog)) for name, rows in _ROWS.items()}


def as_table(name: str, rows: Iterable[Row]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), SCHEMAS[name])


def event_row(event: Event, detector: str, recording: Row) -> Row:
    """`recording` is a row of the recordings table."""
    key = f"{recording['recording_id']} {detector} {event.peak_frame}"
    start: datetime | None = recording["start_time"]
    return {
        **as_row(event),
        **{name: recording[name] for name in ("recording_id", "path", "camera", "time_zone")},
        "event_id": "e" + hashlib.sha256(key.encode()).hexdigest()[:12],
        "detector": detector,
        "start_time": start and start + timedelta(seconds=event.start_s),
    }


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
        }


def _files(catalog: Catalog) -> Iterator[Row]:
    for path, file in sorted(catalog.files.items()):
        text = readable(path)
        yield as_row(file) | {
            "path": text,
            "size_bytes": file.stamp and file.stamp[0],
            "path_bytes": None if text == path else os.fsencode(path),
        }


def _events(catalog: Catalog) -> Iterator[Row]:
    for row in _recordings(catalog):
        for detector, scan in sorted(row["scans"].items()):
            yield from (event_row(event, detector, row) for event in scan.events)


def _gaps(catalog: Catalog) -> Iterator[Row]:
    for key, recording in sorted(catalog.recordings.items()):
        yield from (as_row(gap) | {"recording_id": key} for gap in recording.gaps)


def _scans(catalog: Catalog) -> Iterator[Row]:
    for key, recording in sorted(catalog.recordings.items()):
        for detector, scan in sorted(recording.scans.items()):
            device = ", ".join(scan.devices)
            yield as_row(scan) | {"recording_id": key, "detector": detector, "device": device}


def _runs(catalog: Catalog) -> Iterator[Row]:
    for run in catalog.runs:
        texts = {
            name: json.dumps(getattr(run, name)) for name in ("settings", "versions", "weights")
        }
        sources = [readable(source) for source in run.sources]
        yield as_row(run) | texts | {"device": ", ".join(run.devices), "sources": sources}


def _coverage(catalog: Catalog) -> Iterator[Row]:
    # A file that was not read has no camera yet, and is shown under that of its neighbours.
    neighbours = {key: c.name for c in catalog.cameras.values() for key in c.families}
    stretches = []
    for row in _recordings(catalog):
        camera = row["camera"] or neighbours.get(family(row["path"]))
        if camera and row["start_time"]:
            gaps = [(gap.start_s, gap.end_s, gap.lost) for gap in row["gaps"]]
            stretches += stretches_of(camera, row["start_time"], row["span_s"], row["status"], gaps)
    for path, file in catalog.files.items():
        if file.start_time and (camera := neighbours.get(family(path))):
            stretches += stretches_of(camera, file.start_time, file.span_s or 0, "pending", [])
    return map(asdict, coverage(stretches))


_ROWS: dict[str, Callable[[Catalog], Iterable[Row]]] = {
    "events": _events,
    "gaps": _gaps,
    "coverage": _coverage,
    "scans": _scans,
    "runs": _runs,
    "files": _files,
    "recordings": _recordings,
}
