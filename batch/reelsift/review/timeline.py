"""Each camera's time as a lane: what was recorded, and the highest score in each step.

Recordings with no wall-clock time get a lane of their own, in which they lie end to end.
"""

import base64
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.archive.coverage import stretches_of
from reelsift.results.events import without_frames
from reelsift.review.inventory import Inventory

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
_EPOCH = datetime(1970, 1, 1)
_MOST_STEPS, _FEWEST_STEPS, _STEPS_IN_ALL = 1 << 14, 1 << 11, 1 << 19  # a byte each
_SHORTEST_STEP_S = 0.1
_MINUTE_S, _FINE_STEP_S = 60, 3  # longer steps come from the minutes, which spares reading frames
_LEVELS_AN_OCTAVE = 50  # of 1 + score, so 255 is a score of 33. assets/timeline.js has it too


@dataclass(frozen=True)
class Timeline:
    lanes: list[Row]
    places: dict[str, tuple[int, float]]  # each recording's lane, and where in it it starts


def seconds(time: datetime) -> float:
    return round((time - _EPOCH).total_seconds(), 3)


def timeline_of(whole: "Results", inventory: Inventory, cameras: Collection[str]) -> Timeline:
    """Lanes for these cameras, or for all."""
    recordings, gaps = inventory.recordings, inventory.gaps
    first, last = inventory.window[0] or datetime.min, inventory.window[1] or datetime.max
    stretches: dict[tuple[bool, str], list[Any]] = defaultdict(list)  # by undated, and camera
    for row in whole.table("coverage").sort_by("start_time").to_pylist():
        start, end = max(row["start_time"], first), min(row["end_time"], last)
        if not cameras or row["camera"] in cameras:
            own = stretches[False, row["camera"]]
            own += [[seconds(start), seconds(end), row["state"]]] if start <= end else []
    # A camera with no footage in the window must not drop out of sight.
    edges = [edge for own in stretches.values() for stretch in own for edge in stretch[:2]]
    for own in stretches.values():
        own += [[min(edges), max(edges), "missing"]] if edges and not own else []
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
        sharing = {n: lane for n, lane in enumerate(lanes) if lane["dated"] == is_dated}
        _add_scores(inventory.results, sharing, places)
    return Timeline(lanes, places)


def _undated(recording: Row, gaps: list[Row], at_s: float) -> tuple[list[Any], float]:
    """A recording's stretches over a ground of "missing", which shows in its pauses."""
    breaks = [(gap["start_s"], gap["end_s"], gap["lost"]) for gap in gaps]
    span_s = recording["span_s"] or recording["duration_s"] or 0
    span_s = max([span_s, *(max(gap[:2]) for gap in breaks)])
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
    step_s = _MINUTE_S * math.ceil(step_s / _MINUTE_S) if step_s > _FINE_STEP_S else step_s
    levels = np.zeros((max(lanes) + 1, int((end - start) / step_s) + 1), np.uint8)
    own = {key: place for key, place in places.items() if place[0] in lanes}
    keys, lanes_and_starts = pa.array(list(own), pa.string()), np.array(list(own.values()))
    middle_s = min(step_s, _MINUTE_S) / 2
    for peaks, width in _peaks(results.within(recordings=list(own)), step_s) if own else ():
        lane, at_s = lanes_and_starts[pc.index_in(peaks["recording_id"], keys).to_numpy()].T
        level = (np.log2(1 + peaks["score"].to_numpy()) * _LEVELS_AN_OCTAVE).clip(0, 255)
        for later in range(width):
            steps = (at_s + peaks["start_s"].to_numpy() + middle_s - start) // step_s + later
            is_inside = (steps >= 0) & (steps < levels.shape[1])
            cells = lane[is_inside].astype(int), steps[is_inside].astype(int)
            np.maximum.at(levels, cells, level[is_inside].astype(np.uint8))
    for number, each in lanes.items():
        scores = base64.b64encode(levels[number].tobytes()).decode()
        each |= {"start": start, "end": end, "step": step_s, "scores": scores}


def _peaks(results: "Results", step_s: float) -> Iterator[tuple[pa.Table, int]]:
    """Each recording's highest scores, by `start_s`, and how many steps each row stands for."""
    if step_s < _MINUTE_S or results.format == 1:
        by_step = f"floor(time_s / {step_s}) * {step_s} AS start_s, max(score) AS score"
        yield results.query(f"SELECT recording_id, {by_step} FROM frames GROUP BY ALL"), 1
        results = results.within(recordings=without_frames(results)["recording_id"].to_pylist())
    minutes = results.table("minutes", ["recording_id", "start_s", "max_score"])
    yield minutes.rename_columns({"max_score": "score"}), math.ceil(_MINUTE_S / step_s)
