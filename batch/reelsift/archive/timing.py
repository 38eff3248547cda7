"""Give recordings their wall-clock starts, by the clock of their camera."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import cache

from msgspec.structs import asdict, replace

from reelsift.archive.clock import Clock
from reelsift.archive.names import family, readable
from reelsift.store.catalog import Catalog, Timing

_clock = cache(Clock)


def clock_of(timing: Timing) -> Clock:
    return _clock(timing.time_zone, timing.name_pattern, timing.clock_offset or 0.0)


def start_of(timing: Timing, path: str, created: datetime | None) -> datetime | None:
    return clock_of(timing).start(readable(path), created).time


def timings(catalog: Catalog, given: Timing) -> Callable[[str], Timing]:
    """For a file that has no camera yet: the clock of its neighbours, corrected by `given`."""
    known = {key: camera.timing for camera in catalog.cameras.values() for key in camera.families}
    return lambda path: _corrected(known.get(family(path)), given)


def set_starts(catalog: Catalog, keys: Collection[str], given: Timing) -> None:
    """Settle these recordings' starts. A clock is corrected for all of a camera's recordings."""
    corrected = set()
    for camera_id in {catalog.recordings[key].camera_id or "" for key in keys} - {""}:
        camera = catalog.cameras[camera_id]
        if (timing := _corrected(camera.timing, given)) != (camera.timing or Timing()):
            camera.timing = timing
            corrected.add(camera_id)
    by_neighbours = timings(catalog, given)
    for key, recording in catalog.recordings.items():
        is_unsettled = key in keys and (not recording.start_source or given != Timing())
        if is_unsettled or recording.camera_id in corrected:
            if recording.camera_id:
                timing = catalog.cameras[recording.camera_id].timing or Timing()
            else:
                timing = by_neighbours(recording.path)
            start = clock_of(timing).start(readable(recording.path), recording.created)
            recording.start_time, recording.start_source = start.time, start.source
            recording.start_note, recording.time_zone = start.note, timing.time_zone


def _corrected(known: Timing | None, given: Timing) -> Timing:
    changes = {name: value for name, value in asdict(given).items() if value is not None}
    return replace(known or Timing(), **changes)
