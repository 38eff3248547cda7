"""Each camera's time as a lane: what was recorded, and the highest score in each step.

Recordings with no wall-clock time get a lane of their own, in which they lie end to end.
"""

import base64
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.archive.coverage import stretches_of

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
_EPOCH = datetime(1970, 1, 1)
_MOST_STEPS, _FEWEST_STEPS, _STEPS_IN_ALL = 1 << 14, 1 << 11, 1 << 19  # a byte each
_SHORTEST_STEP_S = 0.1
_LEVELS_AN_OCTAVE = 50  # of 1 + score, so 255 is a score of 33. assets/timeline.js has it too


@dataclass(frozen=True)
class Timeline:
    lanes: list[Row]
    places: dict[str, tuple[int, float]]  # each recording's lane, and where in it it starts


def seconds(time: datetime) -> float:
    return round((time - _EPOCH).total_seconds(), 3)


def timeline_of(results: "Results", recordings: list[Row], gaps: dict[str, list[Row]]) -> Timeline:
    """Lanes for the cameras of these recordings."""
    cameras = {recording["camera"] for recording in recordings}
    stretches: dict[tuple[bool, str], list[Any]] = defaultdict(list)  # by undated, and camera
    for row in results.table("coverage").to_pylist():
        if row["camera"] in cameras:
            stretch = [seconds(row["start_time"]), seconds(row["end_time"]), row["state"]]
            stretches[False, row["camera"]].append(stretch)
    starts: dict[str, tuple[tuple[bool, str], float]] = {}
    ends_s: dict[str, float] = defaultdict(float)
    for recording in (recording for recording in recordings if recording["camera"]):
        key, camera, start = (recording[n] for n in ("recording_id", "camera", "start_time"))
        starts[key] = (start is None, camera), seconds(start) if start else ends_s[camera]
        if start is None:
            own, span_s = _undated(recording, gaps.get(key, []), ends_s[camera])
            stretches[True, camera] += own
            ends_s[camera] += span_s
    numbers = {lane: n for n, lane in enumerate(sorted(k for k, s in stretches.items() if s))}
    places = {key: (numbers[lane], at) for key, (lane, at) in starts.items() if lane in numbers}
    lanes = [
        {"camera": camera, "dated": not is_undated, "stretches": stretches[is_undated, camera]}
        for is_undated, camera in numbers
    ]
    for is_dated in {lane["dated"] for lane in lanes}:
        _add_scores(results, {n: v for n, v in enumerate(lanes) if v["dated"] == is_dated}, places)
    return Timeline(lanes, places)


def _undated(recording: Row, gaps: list[Row], at_s: float) -> tuple[list[Any], float]:
    """A recording's stretches over a ground of "missing", which shows in its pauses."""
    breaks = [(gap["start_s"], gap["end_s"], gap["lost"]) for gap in gaps]
    paused_s = sum(end_s - start_s for start_s, end_s, lost in breaks if not lost)
    span_s = max([(recording["duration_s"] or 0) + paused_s, *(max(gap[:2]) for gap in breaks)])
    start = _EPOCH + timedelta(seconds=at_s)
    own = stretches_of("", start, span_s, recording["status"], breaks)
    return [[seconds(s.start_time), seconds(s.end_time), s.state] for s in own], span_s


def _add_scores(
    results: "Results", lanes: dict[int, Row], places: dict[str, tuple[int, float]]
) -> None:
    """Give lanes that share an axis their `start`, `end`, `step` and a byte for each step."""
    edges = [edge for lane in lanes.values() for s in lane["stretches"] for edge in s[:2]]
    start, end = min(edges), max(max(edges), min(edges) + 1)
    count = min(max(_STEPS_IN_ALL // len(lanes), _FEWEST_STEPS), _MOST_STEPS)
    step_s = max((end - start) / count, _SHORTEST_STEP_S)
    levels = np.zeros((max(lanes) + 1, int((end - start) / step_s) + 1), np.uint8)
    own = {key: place for key, place in places.items() if place[0] in lanes}
    peaks = _peaks(results, step_s)
    which = pc.index_in(peaks["recording_id"], pa.array(list(own), pa.string()))
    peaks = peaks.filter(which.is_valid())
    lane, at_s = np.array(list(own.values())).reshape(-1, 2)[which.drop_null().to_numpy()].T
    steps = ((at_s + peaks["time_s"].to_numpy() - start) / step_s).clip(0, levels.shape[1] - 1)
    level = (np.log2(1 + peaks["score"].to_numpy()) * _LEVELS_AN_OCTAVE).clip(0, 255)
    np.maximum.at(levels, (lane.astype(int), steps.astype(int)), level.astype(np.uint8))
    for number, each in lanes.items():
        scores = base64.b64encode(levels[number].tobytes()).decode()
        each |= {"start": start, "end": end, "step": step_s, "scores": scores}


def _peaks(results: "Results", step_s: float) -> pa.Table:
    """The highest score in each step of each recording."""
    return results.query(
        f"""SELECT recording_id, (floor(time_s / {step_s}) + 0.5) * {step_s} AS time_s,
            max(score) AS score FROM frames GROUP BY ALL"""
    )
