"""--from and --to: choose the files to read from their names and headers alone."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from reelsift.archive.names import family
from reelsift.archive.timing import clock_of, folder_timing, start_of
from reelsift.engine.pool import Crash, Task, packed
from reelsift.engine.session import Session
from reelsift.engine.worker import Watchdog
from reelsift.errors import UsageError
from reelsift.store.catalog import File
from reelsift.video.container import NotVideo, Probe, Unreadable, probe

_UNKNOWN_SPAN_S = 86_400.0  # taken as the length of a file that does not state one
_HEADERS_A_TASK = 200
_TEACHERS = 6  # files from outside the window that each new camera also learns from
_DEFERRED = "outside the time asked for, so not read"


class Window:
    def __init__(self, session: Session) -> None:
        self._session, settings = session, session.settings
        self._timing = folder_timing(session.catalog, session.timing)
        parse = clock_of(self._timing).parse
        self.is_open = not (settings.from_time or settings.to_time)
        self._from = parse(settings.from_time) if settings.from_time else datetime.min
        self._to = parse(settings.to_time) if settings.to_time else datetime.max
        if self._from >= self._to:
            raise UsageError("--from must be earlier than --to")

    def holds(self, start: datetime | None, span_s: float | None) -> bool:
        """A recording of unknown start may be in any window."""
        if start is None:
            return True
        return (
            start < self._to and start + timedelta(seconds=span_s or _UNKNOWN_SPAN_S) > self._from
        )

    def select(self, paths: list[str]) -> list[str]:
        """Of these unread files, those to read now. The rest are entered as deferred."""
        if self.is_open:
            return paths
        session, catalog = self._session, self._session.catalog
        outside: dict[str, File] = {}

        def done(path: str, header: Probe | Crash | None) -> None:
            if isinstance(header, Probe):
                start = start_of(self._timing, path, header.created)
                if not self.holds(start, header.duration_s):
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
