"""A large site's results, made by multiplying the rows of a small real scan.

Every recording is the same real file under another id, so that its events can be rendered.
Only readers may use the folder: its tables no longer match its catalogue.
"""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import reelsift
from reelsift.results.tables import Results
from reelsift.store.schemas import SCHEMAS

_START, _HOUR = datetime(2027, 1, 1), timedelta(hours=1)
_NOT_SCANNED = {"missing": 0.02, "damaged": 0.004, "pending": 0.002}  # shares of the hours


def multiplied(real: Results, folder: Path, events: int, cameras: int, days: int) -> Results:
    """A recording an hour. Each event has as many descriptors as the real scan's strongest."""
    rng = np.random.default_rng(0)
    results = reelsift.open(shutil.copytree(real.path, folder, ignore=lambda *_: ["footage"]))
    event = real.find_events().to_pylist()[0]
    own = real.within(recordings=[event["recording_id"]])
    recording, file, scan = (own[name].to_pylist()[0] for name in ("recordings", "files", "scans"))
    slots = [(f"camera {c + 1}", h) for c in range(cameras) for h in range(days * 24)]
    shares = [*_NOT_SCANNED.values(), 1 - sum(_NOT_SCANNED.values())]
    states = rng.choice([*_NOT_SCANNED, "scanned"], len(slots), p=shares)
    hours = [
        {"recording_id": f"r{n:016x}", "camera": camera, "start_time": _START + hour * _HOUR}
        | {"end_time": _START + (hour + 1) * _HOUR, "state": state, "duration_s": 3600}
        for n, ((camera, hour), state) in enumerate(zip(slots, states, strict=True))
    ]
    scanned = [hour for hour in hours if hour["state"] == "scanned"]
    statuses = {"scanned": "complete", "damaged": "unreadable", "pending": "pending"}
    held = [
        hour | {"status": statuses[hour["state"]]} for hour in hours if hour["state"] in statuses
    ]
    keys = pa.array([hour["recording_id"] for hour in scanned])

    # Events that share a recording lie one after another, and only the first is truly there.
    number, turn = np.arange(events) % len(scanned), np.arange(events) // len(scanned)
    number = rng.permutation(len(scanned))[number]
    scores = 1 + rng.exponential(0.7, events) + 9 * (turn == 0) * (rng.random(events) < 0.1)
    rows = []
    for n, (hour, later, score) in enumerate(zip(number, turn.tolist(), scores, strict=True)):
        row = event | scanned[hour] | {"event_id": f"e{n:012x}", "incident_id": f"i{n:012x}"}
        for edge in ("first", "peak", "last"):
            row[f"{edge}_frame"] += later * recording["frame_count"]
        for edge in ("start", "peak", "end"):
            row[f"{edge}_s"] += later * recording["duration_s"]
        rows.append(row | {"peak_score": score})

    described = own.descriptors.to_pylist()
    described = [d for d in described if event["first_frame"] <= d["frame"] <= event["last_frame"]]
    order = np.argsort(number, kind="stable")
    values = np.array([d["values"] for d in described]) + rng.normal(0, 0.1, (events, 1, 1))
    values = np.rint((values + rng.normal(0, 0.1, values.shape)) * 64).astype(np.float32) / 64
    frames = turn[order, None] * recording["frame_count"] + [d["frame"] for d in described]
    minute = np.tile(np.arange(60), len(scanned))
    daylight = np.repeat([1.2 - abs(hour["start_time"].hour - 13) / 12 for hour in scanned], 60)
    _write(results, "events", rows)
    _write(results, "coverage", hours)
    _write(results, "recordings", [recording | hour for hour in held])
    _write(results, "files", [file | hour | {"state": "video"} for hour in held])
    _write(results, "scans", [scan | hour for hour in scanned])
    _write(results, "cameras", [{"camera": camera} for camera in dict(slots)])
    _write_columns(
        results,
        "descriptors",
        recording_id=keys.take(number[order].repeat(len(described))),
        frame=frames.ravel(),
        values=pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[2]),
    )
    _write_columns(
        results,
        "minutes",
        recording_id=keys.take(np.arange(len(scanned)).repeat(60)),
        start_s=minute * 60.0,
        max_score=daylight * rng.uniform(0.1, 0.75, len(minute)),
    )
    return results


def _write(results: Results, name: str, rows: list[dict]) -> None:
    _replace(results, name, pa.Table.from_pylist(rows, SCHEMAS[name]))


def _write_columns(results: Results, name: str, **columns: object) -> None:
    count = len(columns["recording_id"])
    whole = {field.name: columns.get(field.name, pa.nulls(count)) for field in SCHEMAS[name]}
    _replace(results, name, pa.table(whole).cast(SCHEMAS[name]))


def _replace(results: Results, name: str, table: pa.Table) -> None:
    *others, file = results.files_of(name)
    pq.write_table(table, file, compression="zstd", row_group_size=40_000)
    for other in others:
        pq.write_table(table[:0], other)
