"""The per-minute summary: a few bytes a minute in the catalogue, which outlive the frames."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.store.catalog import Catalog
from reelsift.store.schemas import SCHEMAS

_FIGURES = ("max_score", "mean_score", "activity")
_MINUTE = np.dtype([("minute", "<i4"), ("frames", "<i4"), *((name, "<f4") for name in _FIGURES)])


def summarise(rows: Mapping[str, np.ndarray]) -> bytes:
    """One recording's and detector's frame rows, by the minute of the recording."""
    minutes, which, frames = np.unique(rows["time_s"] // 60, False, True, True)
    summary = np.zeros(len(minutes), _MINUTE)
    summary["minute"], summary["frames"] = minutes, frames
    np.maximum.at(summary["max_score"], which, rows["score"])
    summary["mean_score"] = np.bincount(which, rows["score"]) / frames
    summary["activity"] = np.bincount(which, rows["activity"]) / frames
    return summary.tobytes()


def minutes_table(catalog: Catalog) -> pa.Table:
    labels, packed = [], []
    for key, recording in catalog.recordings.items():
        for detector, scan in recording.scans.items():
            labels.append((catalog.camera_name(recording), detector, key, recording.start_time))
            packed.append(scan.minutes or b"")
    schema = SCHEMAS["minutes"]
    if not labels:
        return schema.empty_table()
    # By camera, so that a reader of one camera can skip the row groups of the others.
    order = sorted(range(len(labels)), key=lambda at: labels[at][0] or "")
    rows = np.frombuffer(b"".join(packed[at] for at in order), _MINUTE)
    owner = np.repeat(order, [len(packed[at]) // _MINUTE.itemsize for at in order])
    names = ("camera", "detector", "recording_id", "start_time")
    columns = {
        name: pa.array(values, schema.field(name).type).take(owner)
        for name, values in zip(names, zip(*labels, strict=True), strict=True)
    }
    start_s = rows["minute"] * np.int64(60)
    columns["start_time"] = pc.add(columns["start_time"], pa.array(start_s, pa.duration("s")))
    figures = {name: rows[name] for name in ("frames", *_FIGURES)}
    return pa.table(columns | figures | {"start_s": start_s}).select(schema.names).cast(schema)
