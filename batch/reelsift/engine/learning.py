"""Stage two: learn each camera's normal from a bounded sample spread over its footage."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from reelsift import detectors
from reelsift.archive.context import context_of
from reelsift.archive.names import family
from reelsift.detectors.baseline import Baseline, load
from reelsift.detectors.contract import Arrays, Learning, Lesson
from reelsift.engine import workfiles
from reelsift.engine.errands import each
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.progress import stage
from reelsift.engine.session import Session
from reelsift.engine.surveying import NO_TIME, indexed
from reelsift.engine.turns import until
from reelsift.engine.worker import Watchdog, clips_of, device_for, frames_of
from reelsift.errors import ReelsiftError
from reelsift.features import weights
from reelsift.settings import Settings
from reelsift.store.context import Context, Regions
from reelsift.store.layout import Layout, baseline_name
from reelsift.store.staging import Staged, stage_bytes
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import choose_decoder
from reelsift.video.shards import Shard, excerpts

_EXCERPT_S = 2.0  # shorter ones spread wider, and spend more on seeking
_LEAST_S, _SHARE, _MOST_S = 120.0, 0.05, 600.0  # of a camera's footage that is sampled
_TASK_S = 30.0
_BUDGET_SHARE = 0.5  # of the time left, so that new cameras do not starve known ones


@dataclass(frozen=True)
class Course:
    """What one camera has to learn."""

    camera_id: str
    shape: tuple[int, int]
    detectors: tuple[str, ...]
    footage_s: float
    known_normal: bool
    revises: bool = False
    regions: Regions | None = None


@dataclass(frozen=True)
class _Order:
    """So many excerpts of one recording."""

    course: Course
    recording_id: str
    path: Path
    count: int
    context: Context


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
    catalog, by_camera = session.catalog, defaultdict(list)
    for key in sorted(session.sources()):
        by_camera[catalog.recordings[key].camera_id].append(key)
    courses = {}
    unread = {family(path) for path, file in catalog.files.items() if file.note == NO_TIME}
    for camera_id in sorted(camera_ids):
        known, keys = catalog.cameras[camera_id].baselines, by_camera[camera_id]
        if lacking := [name for name in _learners(session) if afresh or name not in known]:
            keys = [key for key in keys if not catalog.recordings[key].blank] or keys
            course = _course(session, camera_id, lacking, keys, session.settings.update)
            # A budget must not leave a camera with a baseline from the one file that it reached.
            is_partial = not unread.isdisjoint(catalog.cameras[camera_id].families)
            if not (is_partial and session.has_budget) or course.footage_s >= _MOST_S / _SHARE:
                courses[course] = keys
    _teach(session, "Learning", courses, _BUDGET_SHARE)


def revise(session: Session, keys: Iterable[str], share: float = _BUDGET_SHARE) -> None:
    """Update the baselines of these recordings' cameras with those that have not taught yet."""
    catalog, teachers = session.catalog, defaultdict(list)
    updatable = [name for name in _learners(session) if _learning(name).update]
    for key in sorted(keys):
        recording = catalog.recordings[key]
        camera = catalog.cameras[recording.camera_id or ""]
        if not recording.blank and not session.rules.of(camera.name).is_pinned:
            for name in updatable:
                if name in camera.baselines and name not in recording.taught:
                    teachers[recording.camera_id or "", name].append(key)
    together = defaultdict(list)  # detectors that learn from the same footage share its decoding
    for (camera_id, name), own in teachers.items():
        together[camera_id, tuple(own)].append(name)
    courses = {_course(session, c, names, own, True): own for (c, own), names in together.items()}
    # In another order each run, so that a budget does not always leave out the same cameras.
    order = random.Random(session.record.run_id).sample(list(courses), len(courses))
    _teach(session, "Updating", {course: courses[course] for course in order}, share)


def _learners(session: Session) -> list[str]:
    return [name for name in session.settings.detectors if detectors.get(name).learning]


def _course(
    session: Session, camera_id: str, names: Sequence[str], keys: Sequence[str], revises: bool
) -> Course:
    catalog = session.catalog
    footage_s = sum(catalog.recordings[key].duration_s for key in keys)
    camera, known_normal = catalog.cameras[camera_id], catalog.kind == "baseline"
    return Course(
        camera_id, camera.shape, tuple(names), footage_s, known_normal, revises, camera.regions
    )


def _teach(
    session: Session, title: str, courses: Mapping[Course, Sequence[str]], share: float
) -> None:
    """Under a budget, a course that has begun is finished."""
    if not courses:
        return
    catalog, settings, layout = session.catalog, session.settings, session.folder.layout
    session.prepare_workers()
    plans = _plans(session, courses)
    unsampled = {course: len(plan) for course, plan in plans.items()}

    def sampled(excerpt: Excerpt, frames: int | Crash) -> None:
        advance(excerpt.shard.duration_s, 0 if isinstance(frames, Crash) else frames)
        unsampled[course := excerpt.course] -= 1
        if not unsampled[course]:
            plan = plans[course]
            files, taught_by = [e.file(layout) for e in plan], sorted({e.sha256 for e in plan})
            sampled_s = sum(e.shard.duration_s for e in plan)
            for name in course.detectors:
                known = catalog.cameras[course.camera_id].baselines if course.revises else {}
                exam = Exam(course, name, files, taught_by, sampled_s, known.get(name))
                session.pool.push(Task(partial(fit_baseline, layout, settings), [exam], fitted))

    def fitted(exam: Exam, result: tuple[str, Staged] | Crash | None) -> None:
        camera = catalog.cameras[exam.course.camera_id]
        if isinstance(result, Crash):
            raise ReelsiftError(
                f"workers keep dying while learning {camera.name}: free some memory"
            )
        if result:
            camera.baselines[exam.detector], staged = result
            session.folder.add(baseline_name(camera.baselines[exam.detector]), staged)
        for recording in (catalog.recordings[key] for key in courses[exam.course]):
            recording.taught = sorted({*recording.taught, exam.detector})
        session.commit_if_due()

    total_s = sum(excerpt.shard.duration_s for plan in plans.values() for excerpt in plan)
    limit_s = min(total_s / (4 * session.pool.size), _TASK_S)
    work = partial(sample_excerpt, layout, settings)
    with stage(title, total_s) as advance:
        begun = until(session.stop_after(share), plans.values())
        packs = (p for plan in begun for p in packed(plan, lambda e: e.shard.duration_s, limit_s))
        session.pool.run(Task(work, pack, sampled) for pack in packs)
    session.commit()


def _plans(
    session: Session, courses: Mapping[Course, Sequence[str]]
) -> dict[Course, list[Excerpt]]:
    """Each course's excerpts, in the order of its recordings. Workers read the indexes."""
    catalog = session.catalog
    wanted = [
        (course, key, count)
        for course, keys in courses.items()
        for key, count in _quotas(
            course, {k: catalog.recordings[k].duration_s for k in keys}
        ).items()
    ]
    sources = indexed(session, (key for _, key, _ in wanted))
    orders = [
        _Order(course, key, sources[key].path, count, context_of(catalog, catalog.recordings[key]))
        for course, key, count in wanted
        if key in sources
    ]
    work = partial(_excerpts, session.folder.layout, session.settings.decoder)
    plans: dict[Course, list[Excerpt]] = defaultdict(list)
    for order, cut in zip(orders, each(session.pool, work, orders, "planning"), strict=True):
        plans[order.course] += cut
    return plans


def sample_excerpt(layout: Layout, settings: Settings, excerpt: Excerpt) -> int:
    """Store what each detector wants of an excerpt. Returns the number of frames read."""
    if excerpt.file(layout).exists():
        return 0
    course, watchdog = excerpt.course, Watchdog(settings.stall_seconds)
    chosen = [detectors.get(name) for name in course.detectors]
    frames = frames_of(excerpt.path, excerpt.shard, excerpt.decoder, watchdog)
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


def fit_baseline(layout: Layout, settings: Settings, exam: Exam) -> tuple[str, Staged] | None:
    """Stage a baseline. Returns its id and its file, unless an update changes nothing."""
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
    if course.regions:
        about["regions"] = msgspec.to_builtins(course.regions)
    if exam.parent and (update := _learning(name).update):
        old = load(layout.baseline(exam.parent)).arrays
        if (arrays := update(old, lesson)) is old and not course.known_normal:
            return None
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


def _excerpts(layout: Layout, wanted_decoder: str, order: _Order) -> list[Excerpt]:
    index, count = Index.load(layout.index(order.recording_id)), order.count
    shards = excerpts(index, count, _EXCERPT_S)
    if len(shards) < count and count * _EXCERPT_S < index.duration_s:
        # There are few keyframes to start from, so each is read for longer.
        shards = excerpts(index, len(shards), _EXCERPT_S * count / len(shards))
    decoder = choose_decoder(index, wanted_decoder)
    return [
        Excerpt(order.course, index.sha256, order.path, shard, decoder, order.context)
        for shard in shards
    ]
