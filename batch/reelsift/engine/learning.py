"""Stage two: learn each camera's normal from a bounded sample spread over its footage."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from reelsift import detectors
from reelsift.archive.context import context_of
from reelsift.detectors.baseline import Baseline, load
from reelsift.detectors.contract import Arrays, Learning, Lesson
from reelsift.engine import workfiles
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.progress import stage
from reelsift.engine.session import Session
from reelsift.engine.surveying import indexed
from reelsift.engine.worker import Watchdog, clips_of, device_for
from reelsift.errors import ReelsiftError
from reelsift.features import weights
from reelsift.settings import Settings
from reelsift.store.context import Context
from reelsift.store.layout import Layout, baseline_name
from reelsift.store.staging import Staged, stage_bytes
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import choose_decoder, read
from reelsift.video.shards import Shard, excerpts

_EXCERPT_S = 2.0  # shorter ones spread wider, and spend more on seeking
_LEAST_S, _SHARE, _MOST_S = 120.0, 0.05, 600.0  # of a camera's footage that is sampled
_TASK_S = 30.0


@dataclass(frozen=True)
class Course:
    """What one camera has to learn."""

    camera_id: str
    shape: tuple[int, int]
    detectors: tuple[str, ...]
    footage_s: float
    known_normal: bool


@dataclass(frozen=True)
class Excerpt:
    course: Course
    sha256: str
    path: Path
    shard: Shard
    decoder: str
    context: Context

    def file(self, layout: Layout) -> Path:
        course, shard = self.course, self.shard
        packets = (shard.first_packet, shard.stop_packet)
        key = (self.sha256, packets, course.shape, course.detectors, self.context)
        return layout.samples(course.camera_id) / hashlib.sha256(repr(key).encode()).hexdigest()


@dataclass(frozen=True)
class Exam:
    course: Course
    detector: str
    files: Sequence[Path]
    recordings: Sequence[str]  # by SHA-256
    sampled_s: float
    parent: str | None  # the id of the baseline to revise


def learn(session: Session, camera_ids: set[str], afresh: bool = False) -> None:
    """Learn what these cameras lack (or all, if `afresh`) from their recordings in this run."""
    catalog, settings, layout = session.catalog, session.settings, session.folder.layout
    learners = [name for name in settings.detectors if detectors.get(name).learning]
    by_camera = defaultdict(list)
    for key in sorted(session.sources()):
        by_camera[catalog.recordings[key].camera_id].append(key)
    quotas: dict[Course, dict[str, int]] = {}
    for camera_id in sorted(camera_ids):
        camera, keys = catalog.cameras[camera_id], by_camera[camera_id]
        if lacking := tuple(name for name in learners if afresh or name not in camera.baselines):
            keys = [key for key in keys if not catalog.recordings[key].blank] or keys
            lengths_s = {key: catalog.recordings[key].duration_s for key in keys}
            footage_s = sum(lengths_s.values())
            course = Course(camera_id, camera.shape, lacking, footage_s, catalog.kind == "baseline")
            quotas[course] = _quotas(course, lengths_s)
    if not quotas:
        return
    session.prepare_workers()
    sources = indexed(session, (key for quota in quotas.values() for key in quota))
    plans = {
        course: [
            excerpt
            for key, count in quota.items()
            if key in sources
            for excerpt in _excerpts(session, course, key, sources[key].path, count)
        ]
        for course, quota in quotas.items()
    }
    unsampled = {course: len(plan) for course, plan in plans.items()}

    def sampled(excerpt: Excerpt, frames: int | Crash) -> None:
        advance(excerpt.shard.duration_s, 0 if isinstance(frames, Crash) else frames)
        unsampled[course := excerpt.course] -= 1
        if not unsampled[course]:
            plan = plans[course]
            files, taught_by = [e.file(layout) for e in plan], sorted({e.sha256 for e in plan})
            sampled_s = sum(e.shard.duration_s for e in plan)
            for name in course.detectors:
                known = catalog.cameras[course.camera_id].baselines if settings.update else {}
                exam = Exam(course, name, files, taught_by, sampled_s, known.get(name))
                session.pool.push(Task(partial(fit_baseline, layout, settings), [exam], fitted))

    def fitted(exam: Exam, result: tuple[str, Staged] | Crash) -> None:
        camera = catalog.cameras[exam.course.camera_id]
        if isinstance(result, Crash):
            raise ReelsiftError(
                f"workers keep dying while learning {camera.name}: free some memory"
            )
        camera.baselines[exam.detector], staged = result
        session.folder.add(baseline_name(camera.baselines[exam.detector]), staged)
        session.commit_if_due()

    everything = [excerpt for plan in plans.values() for excerpt in plan]
    total_s = sum(excerpt.shard.duration_s for excerpt in everything)
    limit_s = min(total_s / (4 * session.pool.size), _TASK_S)
    work = partial(sample_excerpt, layout, settings)
    with stage("Learning", total_s) as advance:
        packs = packed(everything, lambda excerpt: excerpt.shard.duration_s, limit_s)
        session.pool.run(Task(work, pack, sampled) for pack in packs)
    session.commit()


def sample_excerpt(layout: Layout, settings: Settings, excerpt: Excerpt) -> int:
    """Store what each detector wants of an excerpt. Returns the number of frames read."""
    if excerpt.file(layout).exists():
        return 0
    course, watchdog = excerpt.course, Watchdog(settings.stall_seconds)
    chosen = [detectors.get(name) for name in course.detectors]
    frames = read(excerpt.path, excerpt.shard, excerpt.decoder, watchdog.tick)
    samples: dict[str, Arrays] = {}
    count = 0
    with suppress(Unreadable, NotVideo):  # scanning will meet the same fault, and record it
        for clip in clips_of(frames, course.shape, chosen, settings, watchdog, excerpt.context):
            if len(clip.time_s) > 1:
                for name in course.detectors:
                    samples[f"{name} {count:09}"] = _learning(name).sample(clip)
            count += len(clip.core_frames)
    workfiles.save(excerpt.file(layout), samples)
    return count


def fit_baseline(layout: Layout, settings: Settings, exam: Exam) -> tuple[str, Staged]:
    """Stage a baseline. Returns its id and its file."""
    course, name = exam.course, exam.detector
    samples = [
        arrays
        for file in exam.files
        if file.exists()
        for arrays in workfiles.load(file, lambda group: group.split()[0] == name).values()
    ]
    lesson = Lesson(
        samples, course.shape, course.footage_s, course.known_normal, device_for(settings)
    )
    about = {
        "detector": name,
        "shape": course.shape,
        "known_normal": course.known_normal,
        "recordings": exam.recordings,
        "sampled_s": round(exam.sampled_s, 3),
        "weights": weights.digests(detectors.get(name).weights, settings.weights),
    }
    if exam.parent and (update := _learning(name).update):
        arrays = update(load(layout.baseline(exam.parent)).arrays, lesson)
        baseline = Baseline(arrays, about | {"parent": exam.parent})
    else:
        baseline = Baseline(_learning(name).fit(lesson), about)
    return baseline.id, stage_bytes(layout, baseline.content)


def _learning(name: str) -> Learning:
    learning = detectors.get(name).learning
    assert learning is not None
    return learning


def _quotas(course: Course, lengths_s: Mapping[str, float]) -> dict[str, int]:
    """How many excerpts each recording gives: they lie at even steps along all, end to end."""
    budget_s = min(max(course.footage_s * _SHARE, _LEAST_S), _MOST_S)
    budget_s = _MOST_S if course.known_normal else budget_s
    seconds = np.array(list(lengths_s.values()))
    if course.footage_s <= budget_s:
        counts = np.maximum(np.ceil(seconds / _EXCERPT_S), 1)
    else:
        reached = np.floor(np.cumsum(seconds) / course.footage_s * budget_s / _EXCERPT_S + 0.5)
        counts = np.diff(reached, prepend=0)
    return {key: int(count) for key, count in zip(lengths_s, counts, strict=True) if count}


def _excerpts(session: Session, course: Course, key: str, path: Path, count: int) -> list[Excerpt]:
    index = Index.load(session.folder.layout.index(key))
    shards = excerpts(index, count, _EXCERPT_S)
    if len(shards) < count and count * _EXCERPT_S < index.duration_s:
        # There are few keyframes to start from, so each is read for longer.
        shards = excerpts(index, len(shards), _EXCERPT_S * count / len(shards))
    decoder = choose_decoder(index, session.settings.decoder)
    context = context_of(session.catalog, session.catalog.recordings[key])
    return [Excerpt(course, index.sha256, path, shard, decoder, context) for shard in shards]
