"""The tables' columns."""

import pyarrow as pa

_TEXT, _INT, _REAL, _SHORT = pa.string(), pa.int64(), pa.float64(), pa.float32()
_TIME = pa.timestamp("us")
BOX = ("x", "y", "w", "h")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


# In the order of publishing: a recording is marked complete after its rows are there.
SCHEMAS = {
    "frames": _schema(
        recording_id=_TEXT,
        camera=_TEXT,
        detector=_TEXT,
        baseline_id=_TEXT,
        frame=_INT,
        time_s=_REAL,
        score=_SHORT,
        activity=_SHORT,
        reason=_TEXT,
        **dict.fromkeys(BOX, _SHORT),
        stretch=pa.int32(),
    ),
    "maps": _schema(
        recording_id=_TEXT,
        detector=_TEXT,
        frame=_INT,
        height=pa.int32(),
        width=pa.int32(),
        values=pa.list_(pa.uint8()),
        scale=_SHORT,
    ),
    "descriptors": _schema(recording_id=_TEXT, detector=_TEXT, frame=_INT, values=pa.list_(_SHORT)),
    "events": _schema(
        event_id=_TEXT,
        recording_id=_TEXT,
        path=_TEXT,
        camera=_TEXT,
        detector=_TEXT,
        first_frame=_INT,
        last_frame=_INT,
        peak_frame=_INT,
        start_s=_REAL,
        end_s=_REAL,
        peak_s=_REAL,
        start_time=_TIME,
        time_zone=_TEXT,
        peak_score=_REAL,
        reason=_TEXT,
        **dict.fromkeys(BOX, _REAL),
    ),
    "gaps": _schema(
        recording_id=_TEXT,
        first_frame=_INT,
        last_frame=_INT,
        start_s=_REAL,
        end_s=_REAL,
        reason=_TEXT,
        lost=pa.bool_(),
    ),
    "coverage": _schema(camera=_TEXT, start_time=_TIME, end_time=_TIME, state=_TEXT),
    "scans": _schema(
        recording_id=_TEXT,
        detector=_TEXT,
        baseline_id=_TEXT,
        decoder=_TEXT,
        device=_TEXT,
        run_id=_TEXT,
    ),
    "runs": _schema(
        run_id=_TEXT,
        started=_TIME,
        ended=_TIME,
        exit_status=_INT,
        frames=_INT,
        footage_s=_REAL,
        device=_TEXT,
        sources=pa.list_(_TEXT),
        settings=_TEXT,
        versions=_TEXT,
        weights=_TEXT,
    ),
    "verdicts": _schema(
        recording_id=_TEXT,
        detector=_TEXT,
        first_frame=_INT,
        last_frame=_INT,
        verdict=_TEXT,
        note=_TEXT,
        reviewer=_TEXT,
        decided=_TIME,
    ),
    "files": _schema(
        path=_TEXT,
        recording_id=_TEXT,
        state=_TEXT,
        note=_TEXT,
        size_bytes=_INT,
        path_bytes=pa.binary(),
    ),
    "recordings": _schema(
        recording_id=_TEXT,
        path=_TEXT,
        sha256=_TEXT,
        camera=_TEXT,
        frame_count=_INT,
        start_time=_TIME,
        status=_TEXT,
        note=_TEXT,
        duration_s=_REAL,
        start_source=_TEXT,
        start_note=_TEXT,
        time_basis=_TEXT,
        time_zone=_TEXT,
        times_stored=pa.bool_(),
        decoder=_TEXT,
        container=_TEXT,
        codec=_TEXT,
        width=_INT,
        height=_INT,
        rate_hz=_REAL,
        size_bytes=_INT,
    ),
}
BY_FRAME = ("frames", "maps", "descriptors")
"""The tables that are stored in parts. The others are each one file, made from the catalogue."""
