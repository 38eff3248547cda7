"""Stage one: hash and index each new file, and look at its view."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from reelsift.archive.listing import GROWING, has_changed
from reelsift.archive.timing import start_of, timings
from reelsift.engine.looking import look
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.progress import stage
from reelsift.engine.session import Session, Source
from reelsift.engine.turns import files_in_turn, until
from reelsift.engine.worker import Watchdog
from reelsift.store.catalog import File, Recording, recording_id
from reelsift.store.files import whole_file
from reelsift.store.layout import Layout
from reelsift.video.container import NotVideo, Unreadable, open_source
from reelsift.video.index import build_index
from reelsift.video.source import HashedSource

_TASK_BYTES, _FILE_BYTES = 256 << 20, 4 << 20  # opening a file costs as much as reading this
CRASHED = "the decoder crashed or hung"
_BUDGET_SHARE = 0.25  # of the time left: indexing is so much quicker that scanning never runs dry
NO_TIME = "there was no time left to read it"


@dataclass(frozen=True)
class Errand:
    source: Source
    careful: int = 0  # after a crash: 1 decodes no view, 2 only hashes


@dataclass(frozen=True)
class Survey:
    file: File
    recording: Recording | None = None


def survey(session: Session, paths: Iterable[str]) -> None:
    """Bring the catalogue up to date with these of the files found, as far as time allows."""
    found = session.found
    errands = []
    for path in files_in_turn(session, paths):
        if found[path].state == "video" and (stamp := found[path].stamp):
            errands.append(Errand(Source(Path(path), stamp)))
        else:
            _enter(session, path, Survey(found[path]))
    if not errands:
        return
    session.prepare_workers()  # so that missing weights are not found out after hours of hashing
    work = partial(survey_file, session.folder.layout, session.settings.stall_seconds)

    def cost(errand: Errand) -> float:
        return errand.source.stamp[0] + _FILE_BYTES

    def done(errand: Errand, result: Survey | Crash) -> None:
        if isinstance(result, Crash) and errand.careful < 2:
            session.pool.push(Task(work, [Errand(errand.source, errand.careful + 1)], done, 1))
            return
        if isinstance(result, Crash):
            result = Survey(File("unreadable", note="reading it hangs"))
        _enter(session, str(errand.source.path), result)
        unread.discard(str(errand.source.path))
        advance(cost(errand), 0)
        session.commit_if_due()

    unread = {str(errand.source.path) for errand in errands}
    total = sum(map(cost, errands))
    limit = min(total / (4 * session.pool.size), _TASK_BYTES)
    with stage("Indexing", total) as advance:
        packs = until(session.stop_after(_BUDGET_SHARE), packed(errands, cost, limit))
        session.pool.run(Task(work, pack, done) for pack in packs)
    timing_of = timings(session.catalog, session.timing)
    for path in sorted(unread.intersection(outdated(session)) if unread else ()):
        earlier = getattr(session.catalog.files.get(path), "recording_id", None)
        start = start_of(timing_of(path), path, None)
        session.catalog.files[path] = File("deferred", found[path].stamp, earlier, NO_TIME, start)


def indexed(session: Session, keys: Iterable[str]) -> dict[str, Source]:
    """These recordings' files, each with an index. Only a run that is cut short keeps them."""
    keys, sources, layout = set(keys), session.sources(), session.folder.layout
    lacking = [key for key in sources if key in keys and not layout.index(key).exists()]
    survey(session, [str(sources[key].path) for key in lacking])
    return {k: s for k, s in session.sources().items() if k in keys and layout.index(k).exists()}


def outdated(session: Session) -> list[str]:
    """The files found that the catalogue does not describe as they are now, or not in full."""
    catalog = session.catalog

    def is_current(known: File | None, found: File) -> bool:
        if not known or known.state not in ("video", "skipped") or known.stamp != found.stamp:
            return False
        held = catalog.recordings.get(known.recording_id or "")
        return not held or bool(held.camera_id or held.view or held.status == "unreadable")

    return [p for p, file in session.found.items() if not is_current(catalog.files.get(p), file)]


def changed(source: Source, recording_id: str | None = None) -> File:
    """The entry for a file that is no longer as it was listed."""
    if os.access(source.path, os.F_OK):
        return File("growing", source.stamp, recording_id, GROWING)
    return File("unreadable", source.stamp, recording_id, "it vanished during the scan")


def survey_file(layout: Layout, stall_s: float, errand: Errand) -> Survey:
    path, stamp = errand.source.path, errand.source.stamp
    with Watchdog(stall_s) as watchdog:
        try:
            recording = _examine(layout, errand, watchdog)
            result = Survey(File("video", stamp, recording_id(recording.sha256)), recording)
        except NotVideo as cause:
            result = Survey(File("skipped", stamp, note=str(cause)))
        except Unreadable as cause:
            result = Survey(File("unreadable", stamp, note=str(cause)))
    return Survey(changed(errand.source)) if has_changed(path, stamp) else result


def _examine(layout: Layout, errand: Errand, watchdog: Watchdog) -> Recording:
    path = errand.source.path
    try:
        if errand.careful > 1:
            raise Unreadable(CRASHED)
        index = build_index(path, watchdog.tick)
    except Unreadable as cause:
        with open_source(path, HashedSource, watchdog.tick) as file:
            return Recording(file.sha256(), str(path), file.size, "unreadable", str(cause))
    recording = Recording(
        index.sha256,
        str(path),
        index.size_bytes,
        container=index.container,
        codec=index.codec,
        width=index.width,
        height=index.height,
        rate_hz=index.rate_hz,
        duration_s=index.duration_s,
        span_s=index.span_s,
        times_stored=index.times_stored,
        created=index.created,
    )
    look(recording, index, watchdog.tick, may_decode=not errand.careful)
    watchdog.rest()
    with whole_file(layout.index(recording_id(index.sha256))) as stored:
        index.save(stored)
    return recording


def _enter(session: Session, path: str, result: Survey) -> None:
    catalog, file, recording = session.catalog, result.file, result.recording
    if file.state in ("growing", "unreadable") and path in catalog.files:
        file.recording_id = catalog.files[path].recording_id  # nothing supersedes it yet
    if file.state == "growing":
        file.start_time = start_of(timings(catalog, session.timing)(path), path, None)
    catalog.files[path] = file
    if recording and file.recording_id:
        session.folder.pages.recall_content(file.recording_id)
        known = catalog.recordings.setdefault(file.recording_id, recording)
        if not known.camera_id:
            known.view, known.sight = recording.view, recording.sight
            known.path = min(known.path, path)  # of copies, whichever worker was quicker
            if not known.scans:  # an earlier attempt may have found it unreadable
                catalog.recordings[file.recording_id] = replace(recording, path=known.path)
