"""Stages three and four, on the client: deal out shards, and commit recordings as they finish."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from reelsift import detectors
from reelsift.archive.context import context_of
from reelsift.engine.errands import each
from reelsift.engine.finishing import Measured, Part, finish_part
from reelsift.engine.given import Given
from reelsift.engine.measuring import Job, Plan, Receipt, Span, measure_span, plan_job
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.progress import Advance, say, stage
from reelsift.engine.session import Session, Source
from reelsift.engine.surveying import CRASHED, changed
from reelsift.engine.turns import recordings_in_turn, until
from reelsift.errors import ReelsiftError
from reelsift.store.catalog import Scan
from reelsift.store.parts import add_part, slot_of

# Each shard repeats some decoding before its start, and the last ones leave workers idle.
_SHORTEST_SHARD_S, _LONGEST_SHARD_S, _SHARDS_A_WORKER = 4.0, 120.0, 4
_FULL_SHARE = 0.7  # of a shard's length fills a task, so that two whole shards never share one
_OPENING_S = 1.0  # of footage that costs as much as opening a file
# Finished recordings wait to share a part: for a tenth of the run so far, within these bounds.
_LEAST_WAIT_S, _MOST_WAIT_S = 2.0, 60.0
_ROUND_TASKS = 200  # for each worker, planned at a time. Workers idle briefly as a round ends

Item = tuple[Job, Span]


def score(session: Session, sources: Mapping[str, Source], given: Given) -> None:
    """Run each of these recordings' wanted detectors, as far as time allows."""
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
        self.work = partial(measure_span, self.layout, session.settings)
        self.outstanding: dict[Job, int] = {}
        self.shards: dict[Job, dict[tuple[int, int], str | None]] = {}
        self.ready: list[Measured] = []
        self.uncommitted: list[str] = []
        self.passed_over = 0  # recordings, by the decoder that was asked for
        self.began = self.flushed = time.monotonic()

    def run(self, sources: Mapping[str, Source]) -> None:
        session, pool, stop = self.session, self.session.pool, self.session.deadline
        seconds = session.settings.shard_seconds or self.task_s
        limit_s = min(self.task_s, seconds) * _FULL_SHARE
        jobs = filter(
            None, (self._job(k, sources[k]) for k in recordings_in_turn(session, sources))
        )

        def cost_s(job: Job) -> float:
            return self.catalog.recordings[job.recording_id].duration_s + _OPENING_S

        for turn in until(stop, packed(jobs, cost_s, _ROUND_TASKS * pool.size * self.task_s)):
            plans = each(pool, partial(plan_job, self.layout, seconds), turn, "planning")
            items = (item for pair in zip(turn, plans, strict=True) for item in self._begin(*pair))
            packs = packed(items, lambda item: item[1].duration_s + _OPENING_S, limit_s)
            pool.run(Task(self.work, pack, self._measured) for pack in until(stop, packs))
        self._flush()
        pool.run()
        if self.passed_over:
            say(
                f"Note: pyav decoded {self.passed_over:,} of the recordings, which {session.settings.decoder} cannot"
            )
        session.commit()
        self._tidy()

    def _job(self, key: str, source: Source) -> Job | None:
        settings, recording = self.session.settings, self.catalog.recordings[key]
        camera = self.catalog.cameras[recording.camera_id or ""]
        ids = camera.baselines | self.presets
        chosen = [name for name in settings.detectors if name in recording.wanted]
        if any(detectors.get(name).learning and name not in ids for name in chosen):
            return None  # it had no time to learn, or all its footage changed during the run
        baselines = tuple((n, self.layout.baseline(ids[n]) if n in ids else None) for n in chosen)
        context = context_of(self.catalog, recording)
        return Job(key, source, camera.shape, settings.decoder, baselines, context)

    def _begin(self, job: Job, plan: Plan) -> Iterator[Item]:
        """The recording's shards, less those that an earlier run finished."""
        self.passed_over += plan.decoder != job.decoder
        job = replace(job, decoder=plan.decoder)
        self.shards[job], self.outstanding[job] = dict.fromkeys(plan.finished), len(plan.spans)
        duration_s = self.catalog.recordings[job.recording_id].duration_s
        self.advance(duration_s - sum(span.duration_s for span in plan.spans), 0)
        self._check(job)
        return ((job, span) for span in plan.spans)

    def _measured(self, item: Item, result: Receipt | Crash) -> None:
        job, shard = item
        if isinstance(result, Crash):
            # The fault may lie in a neighbour's packets, which this shard reads only as context.
            if not shard.is_bare and len(self.shards.get(job, ())) + self.outstanding[job] > 1:
                bare = (job, shard._replace(is_bare=True))
                self.session.pool.push(Task(self.work, [bare], self._measured, lives=1))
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
        self._commit_if_due()

    def _check(self, job: Job) -> None:
        if not self.outstanding[job]:
            del self.outstanding[job]
            camera = self.catalog.camera_name(self.catalog.recordings[job.recording_id]) or ""
            self.ready.append(Measured(job, camera, self.shards.pop(job)))

    def _flush(self) -> None:
        batches = defaultdict(list)
        for measured in self.ready:
            batches[slot_of(self.session.folder, measured.job.recording_id)].append(measured)
        work = partial(finish_part, self.layout, threshold=self.catalog.threshold)
        for batch in batches.values():
            self.session.pool.push(Task(work, [batch], self._done))
            self.ready, self.flushed = [], time.monotonic()

    def _done(self, batch: Sequence[Measured], part: Part | Crash) -> None:
        if isinstance(part, Crash):
            raise ReelsiftError("workers keep dying while writing results: free some memory")
        record = self.session.record
        held = {measured.job.recording_id: measured.camera for measured in batch}
        name = add_part(self.session.folder, held, part.staged)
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
                    threshold=self.catalog.threshold,
                    minutes=finished.minutes[detector],
                )
                record.events += len(finished.events[detector])
            # A later detector's pass never hides what an earlier one lost.
            if recording.status in ("pending", "complete"):
                recording.status, recording.gaps = finished.status, finished.gaps
                recording.frame_count, recording.span_s = finished.frame_count, finished.span_s
            if finished.status == "unreadable":
                recording.note = finished.gaps[0].reason if finished.gaps else "no frame decodes"
            record.frames += finished.frame_count
            record.footage_s += recording.duration_s
            record.recordings += 1
        self.uncommitted += held
        self._commit_if_due()

    def _commit_if_due(self) -> None:
        if self.uncommitted and self.session.commit_if_due():
            self._tidy()

    def _tidy(self) -> None:
        for key in self.uncommitted:
            shutil.rmtree(self.layout.shards(key), ignore_errors=True)
        self.uncommitted = []
