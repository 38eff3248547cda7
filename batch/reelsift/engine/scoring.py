"""Stages three and four, on the client: deal out shards, and commit recordings as they finish."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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

# Each shard repeats some seconds of decoding, and a long last one leaves workers idle. So footage
# is cut into pieces, and a task takes fewer of them as the end nears.
_SHORTEST_PIECE_S, _LONGEST_PIECE_S, _LONGEST_TASK_S = 4.0, 12.0, 120.0
_FULL_SHARE = 0.7  # of a piece's length fills a task, since pieces end at keyframes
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
        share_s = min(max(total_s / session.pool.size, _SHORTEST_PIECE_S), _LONGEST_PIECE_S)
        self.piece_s, self.undealt_s = session.settings.shard_seconds or share_s, total_s
        self.work = partial(measure_span, self.layout, session.settings)
        self.outstanding: dict[Job, int] = {}
        self.shards: dict[Job, dict[tuple[int, int], str | None]] = {}
        self.ready: list[Measured] = []
        self.uncommitted: list[str] = []
        self.passed_over = 0  # recordings, by the decoder that was asked for
        self.began = self.flushed = time.monotonic()

    def run(self, sources: Mapping[str, Source]) -> None:
        session, pool, stop = self.session, self.session.pool, self.session.deadline
        jobs = filter(
            None, (self._job(k, sources[k]) for k in recordings_in_turn(session, sources))
        )

        def cost_s(job: Job) -> float:
            return self.catalog.recordings[job.recording_id].duration_s + _OPENING_S

        for turn in until(stop, packed(jobs, cost_s, _ROUND_TASKS * pool.size * _LONGEST_TASK_S)):
            plans = each(pool, partial(plan_job, self.layout, self.piece_s), turn, "planning")
            items = (item for pair in zip(turn, plans, strict=True) for item in self._begin(*pair))
            pool.run(
                Task(self.work, pack, self._measured) for pack in until(stop, self._packs(items))
            )
        self._flush()
        pool.run()
        if count := self.passed_over:
            say(f"Note: {session.settings.decoder} cannot read {count:,} of the files, so pyav did")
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
        self.advance(finished_s := duration_s - sum(span.duration_s for span in plan.spans), 0)
        self.undealt_s -= finished_s
        self._check(job)
        return ((job, span) for span in plan.spans)

    def _packs(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """Each task's shards. Pieces that adjoin in one recording become one shard."""
        pack: list[Item] = []
        cost_s = 0.0
        for job, span in items:
            last = pack[-1][1] if pack and pack[-1][0] is job else None
            if last and last.stop_packet == span.first_packet:
                duration_s = last.duration_s + span.duration_s
                pack[-1] = job, Span(last.first_packet, span.stop_packet, duration_s)
                self.outstanding[job] -= 1
            else:
                pack.append((job, span))
                cost_s += _OPENING_S
            cost_s, self.undealt_s = cost_s + span.duration_s, self.undealt_s - span.duration_s
            if cost_s >= self._task_s():
                yield pack
                pack, cost_s = [], 0.0
        if pack:
            yield pack

    def _task_s(self) -> float:
        if self.session.settings.shard_seconds:
            return _FULL_SHARE * min(self.piece_s, _LONGEST_TASK_S)
        share_s = self.undealt_s / (2 * self.session.pool.size)
        return min(max(share_s, _FULL_SHARE * self.piece_s), _LONGEST_TASK_S)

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
