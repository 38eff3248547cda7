"""A row for each file of a page, by which a run tells which pages it needs without loading any."""

import os
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.store.catalog import File, Page, Recording

_INT = pa.int64()
_STAMP = ("size", "modified", "changed")
SCHEMA = pa.schema(
    {
        "path": pa.binary(),
        **dict.fromkeys(_STAMP, _INT),
        "gone": pa.bool_(),
        "done": pa.string(),
        "recording": _INT,
        "follows": _INT,
        "camera_id": pa.string(),
        "start_time": pa.timestamp("us"),
        "page": _INT,
    }
)
_EVERYTHING = "*"


def number_of(recording_id: str) -> int:
    """Sixty bits of an id. Two that share them would only have a page loaded for nothing."""
    return int(recording_id[1:16], 16)


def rows_of(page: Page, number: int) -> pa.Table:
    rows = []
    for path, file in page.files.items():
        recording = page.recordings.get(file.recording_id or "")
        follows = recording.join.follows if recording and recording.join else None
        rows.append(
            {
                "path": os.fsencode(path),
                **dict(zip(_STAMP, file.stamp or (), strict=False)),
                "gone": file.state == "gone",
                "done": _done(file, recording),
                "recording": number_of(file.recording_id) if file.recording_id else None,
                "follows": number_of(follows) if follows else None,
                "camera_id": recording and recording.camera_id,
                "start_time": recording and recording.start_time,
                "page": number,
            }
        )
    return pa.Table.from_pylist(rows, SCHEMA)


def among(paths: Collection[str]) -> pc.Expression:
    return pc.field("path").isin(pa.array(map(os.fsencode, paths), pa.binary()))


def settled(rows: pa.Table, found: Mapping[str, File], detectors: Collection[str]) -> set[str]:
    """Those of the files found that are unchanged, and that leave these detectors nothing to do."""
    kinds = rows["done"].drop_null().unique().to_pylist()
    enough = [kind for kind in kinds if kind == _EVERYTHING or {*kind.split()} >= {*detectors}]
    rows = rows.filter(pc.field("done").isin(pa.array(enough, pa.string())) & among(found))
    stamps = np.column_stack([rows[name].fill_null(-1).to_numpy() for name in _STAMP]).tolist()
    paths = map(os.fsdecode, rows["path"].to_pylist())
    return {p for p, stamp in zip(paths, stamps, strict=True) if found[p].stamp == tuple(stamp)}


def _done(file: File, recording: Recording | None) -> str | None:
    if file.state == "video" and recording and recording.status != "unreadable":
        return " ".join(sorted(recording.scans)) if recording.camera_id else None
    return _EVERYTHING if file.state in ("video", "skipped") else None
