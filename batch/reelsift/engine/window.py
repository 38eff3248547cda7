"""--from and --to: choose the files to read from their names and headers alone."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

from reelsift.archive.clock import Clock
from reelsift.archive.names import family
from reelsift.archive.timing import start_of, timings
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.session import Session
from reelsift.engine.worker import Watchdog
from reelsift.errors import UsageError
from reelsift.store.catalog import File, Recording
from reelsift.video.container import NotVideo, Probe, Unreadable, probe

_UNKNOWN_SPAN_S = 86_400.0  # taken as the length of a file that does not state one
_HEADERS_A_TASK = 200
_TEACHERS = 6  # files from outside the window that each new camera also learns from
_DEFERRED = "outside the time asked for, so not read"


class Window:
    """The times are read in each camera's own zone."""

    def __init__(self, session: Session) -> None:
        self._session, settings = session, session.settings
        self._timing_of = timings(session.catalog, session.timing)
        self.is_open = not (settings.from_time or settings.to_time)
        self._bounds = cache(self._parse)
        for zone in (
            set() if self.is_open else {self._timing_of(p).time_zone for p in session.found}
        ):
            self._bounds(zone)

    def _parse(self, zone: str | None) -> tuple[datetime, datetime]:
        settings, parse = self._session.settings, Clock(zone).parse
        begin = parse(settings.from_time) if settings.from_time else datetime.min
        end = parse(settings.to_time) if settings.to_time else datetime.max
        if begin >= end:
            raise UsageError("--from must be earlier than --to")
        return begin, end

    def holds(self, start: datetime | None, span_s: float | None, zone: str | None) -> bool:
        """A recording of unknown start may be in any window."""
        begin, end = self._bounds(zone) if start else (datetime.min, datetime.max)
        return not start or (
            start < end and start + timedelta(0, span_s or _UNKNOWN_SPAN_S) > begin
        )

    def holds_recording(self, recording: Recording) -> bool:
        return self.holds(recording.start_time, recording.span_s, recording.time_zone)

    def select(self, paths: list[str]) -> list[str]:
        """Of these unread files, those to read now. The rest are entered as deferred."""
        if self.is_open:
            return paths
        session, catalog = self._session, self._session.catalog
        outside: dict[str, File] = {}

        def done(path: str, header: Probe | Crash | None) -> None:
            if isinstance(header, Probe):
                start = start_of(timing := self._timing_of(path), path, header.created)
                if not self.holds(start, header.duration_s, timing.time_zone):
                    stamp, known = session.found[path].stamp, catalog.files.get(path)
                    earlier = known.recording_id if known else None
                    outside[path] = File(
                        "deferred", stamp, earlier, _DEFERRED, start, header.duration_s
                    )

        work = partial(_header, session.settings.stall_seconds)
        packs = packed(paths, lambda _: 1, _HEADERS_A_TASK)
        session.pool.run(Task(work, pack, done) for pack in packs)
        inside = [path for path in paths if path not in outside]
        teachers = [] if session.settings.baseline else self._teachers(inside, sorted(outside))
        for path in outside.keys() - teachers:
            catalog.files[path] = outside[path]
        return sorted([*inside, *teachers])

    def _teachers(self, inside: list[str], outside: list[str]) -> list[str]:
        cameras = self._session.catalog.cameras.values()
        taught = {key for camera in cameras if camera.baselines for key in camera.families}
        is_resumed = {family(r.path) for r in self._session.catalog.recordings.values()}
        new = {family(path) for path in inside} - taught - is_resumed
        by_family = defaultdict(list)
        for path in outside:
            by_family[family(path)].append(path)
        return [
            paths[len(paths) * (2 * number + 1) // (2 * min(len(paths), _TEACHERS))]
            for key, paths in by_family.items()
            if key in new
            for number in range(min(len(paths), _TEACHERS))
        ]


def _header(stall_s: float, path: str) -> Probe | None:
    try:
        with Watchdog(stall_s):
            return probe(Path(path))
    except NotVideo:
        return None
    except Unreadable:
        return Probe(None, None)
