"""Stage four, on a worker: join each recording's shards, score its frames and stage the rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reelsift import detectors
from reelsift.detectors.contract import Arrays, Detector, part_of
from reelsift.detectors.events import THRESHOLD, find_events
from reelsift.engine import workfiles
from reelsift.engine.measuring import Job, concatenated
from reelsift.store import minutes
from reelsift.store.catalog import Event, Gap
from reelsift.store.layout import Layout
from reelsift.store.schemas import BOX
from reelsift.store.staging import Staged, stage_table
from reelsift.video.index import Index
from reelsift.video.timeline import ShardLog, Timeline, join

_ROWS_AT_A_TIME = 1 << 16


@dataclass(frozen=True)
class Measured:
    """A recording whose shards are all accounted for."""

    job: Job
    camera: str
    shards: Mapping[tuple[int, int], str | None]  # why each range of packets failed, if it did


@dataclass(frozen=True)
class Finished:
    status: Literal["complete", "partial", "unreadable"]
    frame_count: int
    span_s: float
    gaps: list[Gap]
    devices: list[str]
    events: dict[str, list[Event]]  # by detector
    minutes: dict[str, bytes]


@dataclass(frozen=True)
class Part:
    staged: dict[str, Staged]  # by table
    recordings: list[Finished]


def finish_part(layout: Layout, batch: Sequence[Measured], threshold: float = THRESHOLD) -> Part:
    finished: list[Finished] = []
    mapped: list[dict[str, np.ndarray]] = []

    def frames() -> Iterator[pa.Table]:
        for measured in batch:
            result, rows = score_recording(layout, measured, threshold)
            finished.append(result)
            mapped.append({name: columns["mapped"] for name, columns in rows.items()})
            for name, path in measured.job.baselines:
                labels = {
                    "recording_id": measured.job.recording_id,
                    "camera": measured.camera,
                    "detector": name,
                    "baseline_id": path.stem if path else None,
                }
                for first in range(0, result.frame_count, _ROWS_AT_A_TIME):
                    columns = {
                        # The one flag turns a NaN box into nulls.
                        column: pa.array(values[first : first + _ROWS_AT_A_TIME], from_pandas=True)
                        for column, values in rows[name].items()
                    }
                    yield _labelled(columns, labels)

    staged = {"frames": stage_table(layout, "frames", frames())}
    maps = (rows for pair in zip(batch, mapped, strict=True) for rows in _maps(layout, *pair))
    staged["maps"] = stage_table(layout, "maps", maps)
    described = (rows for measured in batch for rows in _descriptors(layout, measured))
    staged["descriptors"] = stage_table(layout, "descriptors", described)
    for table in ("maps", "descriptors"):  # a still camera need not leave empty files
        with (path := layout.staging / staged[table].name).open("rb") as file:
            if not pq.read_metadata(file).num_rows:
                del staged[table]
                path.unlink()
    return Part(staged, finished)


def score_recording(
    layout: Layout, measured: Measured, threshold: float = THRESHOLD
) -> tuple[Finished, dict[str, Arrays]]:
    """A recording's summary, and each detector's frame rows."""
    job, logs, stored = measured.job, [], []
    for (first, stop), failure in sorted(measured.shards.items()):
        groups = {}
        if failure is None:
            file = job.file(layout, first, stop)
            groups = workfiles.load(file, lambda group: not group.startswith(("maps ", "descr")))
        logs.append(ShardLog(first, stop, groups.get("log", {}), failure))
        stored += [groups] if "all" in groups else []
    timeline = join(Index.load(layout.index(job.recording_id)), logs)
    rows: dict[str, Arrays] = {}
    if stored:
        common = concatenated([groups["all"] for groups in stored])
        for name, learnt in job.learnt().items():
            columns = concatenated([groups[f"columns {name}"] for groups in stored])
            rows[name] = common | _scored(detectors.get(name), columns, timeline, learnt)
    result = Finished(
        status=timeline.status,
        frame_count=len(timeline.time_s),
        span_s=timeline.span_s,
        gaps=[Gap(*astuple(gap)) for gap in timeline.gaps],
        devices=sorted({str(groups["worker"]["device"]) for groups in stored}),
        events={
            name: find_events(rows[name], threshold) if rows else [] for name, _ in job.baselines
        },
        minutes={name: minutes.summarise(rows[name]) if rows else b"" for name, _ in job.baselines},
    )
    return result, rows


def _scored(
    detector: Detector, columns: Arrays, timeline: Timeline, learnt: Arrays
) -> dict[str, np.ndarray]:
    """Each stretch between gaps is finished on its own."""
    count, starts = len(timeline.time_s), ~timeline.follows
    starts[0] = True
    edges = [*np.flatnonzero(starts), count]
    stretches = [
        detector.finish(part, timeline.time_s[first:stop], learnt)
        for (first, stop), part in zip(pairwise(edges), _parts(columns, edges), strict=True)
    ]
    score = np.concatenate([stretch.score for stretch in stretches]).astype(np.float32)
    score[timeline.suspect] = 0
    boxes = np.concatenate([stretch.box for stretch in stretches]).astype(np.float32)
    reasons = np.concatenate([stretch.reason for stretch in stretches])
    return {
        "frame": np.arange(count),
        "time_s": timeline.time_s,
        "score": score,
        "reason": np.array(detector.reasons, object)[reasons],
        **dict(zip(BOX, boxes.T, strict=True)),
        "mapped": np.concatenate(
            [np.ones(len(s.score), bool) if s.mapped is None else s.mapped for s in stretches]
        ),
        "stretch": np.cumsum(starts, dtype=np.int32) - 1,
    }


def _parts(columns: Arrays, edges: Sequence[int]) -> Iterator[Arrays]:
    """Each stretch is cut from the front of what is left, so that no flag is counted twice."""
    for first, stop in pairwise(edges):
        yield (part := part_of(columns, 0, stop - first))
        columns = {name: column[len(part[name]) :] for name, column in columns.items()}


def _by_shard(layout: Layout, measured: Measured, table: str) -> Iterator[tuple[str, Arrays]]:
    """Each detector's rows of a table, a shard at a time so that memory stays bounded."""
    job, first_frame = measured.job, 0
    for packets in sorted(packets for packets, failure in measured.shards.items() if not failure):
        file = job.file(layout, *packets)
        groups = workfiles.load(file, lambda group: group.startswith((table, "log")))
        for name, _ in job.baselines:
            if rows := groups.get(f"{table} {name}"):
                yield name, {**rows, "frame": rows["frame"] + first_frame}
        first_frame += len(groups["log"]["packet"])


def _maps(layout: Layout, measured: Measured, mapped: Arrays) -> Iterator[pa.Table]:
    for name, maps in _by_shard(layout, measured, "maps"):
        maps = {column: values[mapped[name][maps["frame"]]] for column, values in maps.items()}
        count, height, width = maps["values"].shape
        columns = {
            "frame": pa.array(maps["frame"]),
            "height": pa.repeat(height, count),
            "width": pa.repeat(width, count),
            "values": _lists(maps["values"]),
            "scale": pa.array(maps["scale"]),
        }
        yield _labelled(columns, {"recording_id": measured.job.recording_id, "detector": name})


def _descriptors(layout: Layout, measured: Measured) -> Iterator[pa.Table]:
    for name, rows in _by_shard(layout, measured, "descriptors"):
        columns = {"frame": pa.array(rows["frame"]), "values": _lists(rows["values"])}
        yield _labelled(columns, {"recording_id": measured.job.recording_id, "detector": name})


def _lists(values: np.ndarray) -> pa.Array:
    offsets = np.arange(len(values) + 1, dtype=np.int32) * math.prod(values.shape[1:])
    return pa.ListArray.from_arrays(offsets, values.ravel())


def _labelled(columns: dict[str, pa.Array], labels: Mapping[str, str | None]) -> pa.Table:
    count = len(columns["frame"])
    texts = {name: pa.repeat(pa.scalar(text, pa.string()), count) for name, text in labels.items()}
    return pa.table(columns | texts)
