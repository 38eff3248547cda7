"""Stage three, on a worker: decode one shard once, and store what every detector measures."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reelsift import detectors
from reelsift.archive.listing import has_changed
from reelsift.detectors import baseline
from reelsift.detectors.contract import Arrays
from reelsift.engine import workfiles
from reelsift.engine.session import Source
from reelsift.engine.worker import Watchdog, clips_of, device_for, frames_of, leads
from reelsift.errors import UsageError
from reelsift.features import weights
from reelsift.features.motion import activity
from reelsift.settings import Settings
from reelsift.store.context import Context
from reelsift.store.layout import Layout
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import Frame, choose_decoder
from reelsift.video.shards import Shard, plan, without_context
from reelsift.video.timeline import LOGGED

# A map's steps: finer ones mostly record noise, which does not compress.
_FINEST_STEP, _MAP_STEPS = 1 / 16, 63

_index = lru_cache(maxsize=2)(Index.load)  # safe to keep, because its name comes from the content


@dataclass(frozen=True)
class Job:
    """All that decides a recording's scores."""

    recording_id: str
    source: Source
    shape: tuple[int, int]
    decoder: str
    baselines: tuple[tuple[str, Path | None], ...]  # by detector
    context: Context

    def file(self, layout: Layout, first_packet: int | str, stop_packet: int | str) -> Path:
        baselines = [(name, path and path.name) for name, path in self.baselines]
        key = (self.shape, self.decoder, baselines, self.context)
        tag = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return layout.shards(self.recording_id) / f"{tag}-{first_packet}-{stop_packet}"

    def learnt(self) -> dict[str, Arrays]:
        return {name: baseline.load(path).arrays if path else {} for name, path in self.baselines}


@dataclass(frozen=True)
class Receipt:
    frames: int = 0
    failure: str | None = None
    source_changed: bool = False


class Span(NamedTuple):
    """A shard as the client knows it. The index stays with the workers."""

    first_packet: int
    stop_packet: int
    duration_s: float
    is_bare: bool = False  # to be read without its neighbours' frames


@dataclass(frozen=True)
class Plan:
    decoder: str
    finished: list[tuple[int, int]]  # by an earlier run
    spans: list[Span]


def plan_job(layout: Layout, seconds: float, job: Job) -> Plan:
    """Cut a recording into shards. The job's decoder is the one that was asked for."""
    index = _index(layout.index(job.recording_id))
    decoder = choose_decoder(index, job.decoder)
    pattern = replace(job, decoder=decoder).file(layout, "*", "*")
    stored = (file.name.split("-")[1:] for file in pattern.parent.glob(pattern.name))
    finished, shards, reached, end = [], [], 0, index.packet_count
    for first, stop in [*sorted((int(a), int(b)) for a, b in stored), (end, end)]:
        if first >= reached:
            shards += plan(index, seconds, 0, 0, reached, first)
            finished += [(first, stop)] if stop > first else []
            reached = stop
    return Plan(
        decoder, finished, [Span(s.first_packet, s.stop_packet, s.duration_s) for s in shards]
    )


def measure_span(layout: Layout, settings: Settings, item: tuple[Job, Span]) -> Receipt:
    job, span = item
    index, chosen = (
        _index(layout.index(job.recording_id)),
        [detectors.get(n) for n, _ in job.baselines],
    )
    (shard,) = plan(index, math.inf, *leads(chosen), span.first_packet, span.stop_packet)
    return measure_shard(layout, settings, (job, without_context(shard) if span.is_bare else shard))


def measure_shard(layout: Layout, settings: Settings, item: tuple[Job, Shard]) -> Receipt:
    job, shard = item
    try:
        groups = _measure(job, shard, settings)
        receipt = Receipt(len(groups["log"]["packet"]))
    except (Unreadable, NotVideo) as cause:
        receipt = Receipt(failure=str(cause))
    if has_changed(job.source.path, job.source.stamp):
        return Receipt(source_changed=True)
    if not receipt.failure:
        workfiles.save(job.file(layout, shard.first_packet, shard.stop_packet), groups, True)
    return receipt


def _measure(job: Job, shard: Shard, settings: Settings) -> dict[str, Arrays]:
    learnt, watchdog = job.learnt(), Watchdog(settings.stall_seconds)
    chosen = [detectors.get(name) for name in learnt]
    _check_weights(job, settings)
    log: dict[str, list[Any]] = {name: [] for name in (*LOGGED, "is_on_card")}
    frames = _logged(frames_of(job.source.path, shard, job.decoder, watchdog), log)
    pieces: dict[str, list[Arrays]] = defaultdict(list)
    count = 0
    for clip in clips_of(frames, job.shape, chosen, settings, watchdog, job.context):
        pieces["all"].append({"activity": activity(clip)})
        for detector in chosen:
            measured = detector.measure(clip, learnt[detector.name])
            pieces[f"columns {detector.name}"].append(measured.columns)
            pieces[f"maps {detector.name}"].append(_quantised(measured.maps, count))
            if described := measured.described:
                placed = {**described, "frame": described["frame"] + count}
                pieces[f"descriptors {detector.name}"].append(placed)
        count += len(clip.core_frames)
    return {
        "log": {name: np.array(log[name], kind) for name, kind in LOGGED.items()},
        "worker": {
            "device": np.array(device_for(settings).name + " NVDEC" * any(log["is_on_card"]))
        },
        **{group: concatenated(parts) for group, parts in pieces.items()},
    }


def _check_weights(job: Job, settings: Settings) -> None:
    for name, path in job.baselines:
        in_use = weights.digests(detectors.get(name).weights, settings.weights)
        if path and baseline.load(path).about.get("weights", in_use) != in_use:
            raise UsageError(f"the {name} baseline was learnt with other weights: pass the same")


def concatenated(parts: list[Arrays]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _logged(frames: Iterable[Frame], log: dict[str, list[Any]]) -> Iterator[Frame]:
    for frame in frames:
        if frame.owned:
            for name, column in log.items():
                column.append(getattr(frame, name))
        yield frame


def _quantised(maps: np.ndarray, first_frame: int) -> Arrays:
    """The maps that are not empty at 8 bits, with their frames' places in the shard."""
    peaks = maps.max(axis=(1, 2))
    lit = np.flatnonzero(peaks > _FINEST_STEP / 2)
    scale = np.maximum(peaks[lit] / _MAP_STEPS, _FINEST_STEP).astype(np.float32)
    values = np.rint(maps[lit] / scale[:, None, None]).astype(np.uint8)
    return {"frame": lit + first_frame, "scale": scale, "values": values}
