"""Stages three and four, on the client: deal out shards, and commit recordings as they finish."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from reelsift import detectors
from reelsift.archive.context import context_of
from reelsift.engine.finishing import Measured, Part, finish_part
from reelsift.engine.given import Given
from reelsift.engine.measuring import Job, Receipt, measure_shard
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.progress import Advance, stage
from reelsift.engine.session import Session, Source
from reelsift.engine.surveying import CRASHED, changed
from reelsift.engine.worker import leads
from reelsift.errors import ReelsiftError
from reelsift.store.catalog import Scan
from reelsift.store.layout import part_name
from reelsift.video.index import Index
from reelsift.video.reader import choose_decoder
from reelsift.video.shards import Shard, plan, without_context

# Each shard repeats some decoding before its start, and the last ones leave workers idle.
_SHORTEST_SHARD_S, _LONGEST_SHARD_S, _SHARDS_A_WORKER = 4.0, 120.0, 4
_FULL_SHARE = 0.7  # of a shard's length fills a task, so that two whole shards never share one
_OPENING_S = 1.0  # of footage that costs as much as opening a file
# Finished recordings wait to share a part: for a tenth of the run so far, within these bounds.
_LEAST_WAIT_S, _MOST_WAIT_S = 2.0, 60.0

Item = tuple[Job, Shard]


def score(session: Session, sources: Mapping[str, Source], given: Given) -> None:
    """Run each of these recordings' wanted detectors."""
    if sources:
        session.prepare_workers()
        total_s = sum(session.catalog.recordings[key].duration_s for key in sources)
        with stage("Scanning", total_s) as advance:
            _Scoring(session, given, total_s, advance).run(sources)


class _Scoring:
    def __init__(self, session: Session, given: Given, total_s: float, advance: Advance) -> None:
        self.session, self.given, self.advance = session, given, advance
        self.presets = {name: preset.id for name, preset in given.presets.items() if preset}
        self.layout, self.catalog = session.folder.layout, session.catalog
        share_s = total_s / (_SHARDS_A_WORKER * session.pool.size)
        self.task_s = min(max(share_s, _SHORTEST_SHARD_S), _LONGEST_SHARD_S)
        self.work = partial(measure_shard, self.layout, session.settings)
        self.outstanding: dict[Job, int] = {}
        self.shards: dict[Job, dict[tuple[int, int], str | None]] = {}
        self.ready: list[Measured] = []
        self.began = self.flushed = time.monotonic()

    def run(self, sources: Mapping[str, Source]) -> None:
        items = (item for key, source in sources.items() for item in self._plan(key, source))
        limit_s = min(self.task_s, self.session.settings.shard_seconds or self.task_s) * _FULL_SHARE
        packs = packed(items, lambda item: item[1].duration_s + _OPENING_S, limit_s)
        self.session.pool.run(Task(self.work, pack, self._measured) for pack in packs)
        self._flush()
        self.session.pool.run()

    def _plan(self, key: str, source: Source) -> Iterator[Item]:
        """The recording's shards, less those that an earlier run finished."""
        settings, recording = self.session.settings, self.catalog.recordings[key]
        camera = self.catalog.cameras[recording.camera_id or ""]
        index = Index.load(self.layout.index(key))
        chosen = [detectors.get(name) for name in settings.detectors if name in recording.wanted]
        if any(d.learning and d.name not in camera.baselines for d in chosen):
            return iter(())  # all that it could have learnt from changed during the run
        paths = {n: self.layout.baseline(i) for n, i in (camera.baselines | self.presets).items()}
        baselines = tuple((detector.name, paths.get(detector.name)) for detector in chosen)
        decoder = choose_decoder(index, settings.decoder)
        context = context_of(self.catalog, recording)
        job = Job(key, source, camera.shape, decoder, baselines, context)
        pattern = job.file(self.layout, "*", "*")
        stored = (file.name.split("-")[1:] for file in pattern.parent.glob(pattern.name))
        self.shards[job], shards, reached = {}, [], 0
        seconds, end = settings.shard_seconds or self.task_s, index.packet_count
        for first, stop in [*sorted((int(a), int(b)) for a, b in stored), (end, end)]:
            if first >= reached:
                shards += plan(index, seconds, *leads(chosen), reached, first)
                self.shards[job] |= {(first, stop): None} if stop > first else {}
                reached = stop
        self.advance(index.duration_s - sum(shard.duration_s for shard in shards), 0)
        self.outstanding[job] = len(shards)
        self._check(job)
        return ((job, shard) for shard in shards)

    def _measured(self, item: Item, result: Receipt | Crash) -> None:
        job, shard = item
        if isinstance(result, Crash):
            # The fault may lie in a neighbour's packets, which this shard reads only as context.
            if (bare := without_context(shard)) != shard:
                self.session.pool.push(Task(self.work, [(job, bare)], self._measured, lives=1))
                return
            result = Receipt(failure=CRASHED)
        self.advance(shard.duration_s, result.frames)
        if result.source_changed:
            self.catalog.files[str(job.source.path)] = changed(job.source, job.recording_id)
            self.shards.pop(job, None)
        if job in self.shards:
            self.shards[job][shard.first_packet, shard.stop_packet] = result.failure
            self.outstanding[job] -= 1
            self._check(job)
        now = time.monotonic()
        if now - self.flushed > min(max((now - self.began) / 10, _LEAST_WAIT_S), _MOST_WAIT_S):
            self._flush()

    def _check(self, job: Job) -> None:
        if not self.outstanding[job]:
            del self.outstanding[job]
            camera = self.catalog.camera_name(self.catalog.recordings[job.recording_id]) or ""
            self.ready.append(Measured(job, camera, self.shards.pop(job)))

    def _flush(self) -> None:
        if self.ready:
            self.session.pool.push(
                Task(partial(finish_part, self.layout), [self.ready], self._done)
            )
            self.ready, self.flushed = [], time.monotonic()

    def _done(self, batch: Sequence[Measured], part: Part | Crash) -> None:
        if isinstance(part, Crash):
            raise ReelsiftError("workers keep dying while writing results: free some memory")
        record = self.session.record
        name = f"part-{len(self.catalog.parts):06}"
        self.catalog.parts[name] = {m.job.recording_id: m.camera for m in batch}
        for table, staged in part.staged.items():
            self.session.folder.add(part_name(table, name), staged)
        for measured, finished in zip(batch, part.recordings, strict=True):
            job, recording = measured.job, self.catalog.recordings[measured.job.recording_id]
            for detector, path in job.baselines:
                recording.wanted.remove(detector)
                recording.scans[detector] = Scan(
                    part=name,
                    run_id=record.run_id,
                    scoring=self.given.scoring[detector],
                    baseline_id=path.stem if path else None,
                    shape=job.shape,
                    decoder=job.decoder,
                    devices=finished.devices,
                    events=finished.events[detector],
                    context=job.context,
                )
            # A later detector's pass never hides what an earlier one lost.
            if recording.status in ("pending", "complete"):
                recording.status, recording.gaps = finished.status, finished.gaps
                recording.frame_count, recording.span_s = finished.frame_count, finished.span_s
            if finished.status == "unreadable":
                recording.note = finished.gaps[0].reason if finished.gaps else "no frame decodes"
            record.frames += finished.frame_count
            record.footage_s += recording.duration_s
        self.session.commit()
        for measured in batch:
            shutil.rmtree(self.layout.shards(measured.job.recording_id), ignore_errors=True)
            self.layout.index(measured.job.recording_id).unlink(missing_ok=True)
