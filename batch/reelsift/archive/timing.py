"""Give recordings their wall-clock starts, by the clock of their camera."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import cache

from msgspec.structs import asdict, replace

from reelsift.archive.clock import Clock
from reelsift.archive.names import family, readable, suggested_name
from reelsift.store.catalog import Catalog, Timing

Stated = Callable[[str], Timing]  # what the user has said of a clock, by the camera's name

_clock = cache(Clock)


def clock_of(timing: Timing) -> Clock:
    return _clock(timing.time_zone, timing.name_pattern, timing.clock_offset or 0.0)


def start_of(timing: Timing, path: str, created: datetime | None) -> datetime | None:
    return clock_of(timing).start(readable(path), created).time


def timings(catalog: Catalog, given: Stated) -> Callable[[str], Timing]:
    """For a file that has no camera yet: the clock of its neighbours, corrected by `given`."""
    known = {key: camera for camera in catalog.cameras.values() for key in camera.families}

    def timing_of(path: str) -> Timing:
        if camera := known.get(family(path)):
            return overlaid(camera.timing, given(camera.name))
        return given(suggested_name(path))

    return timing_of


def correct_clocks(catalog: Catalog, keys: Collection[str], given: Stated) -> set[str]:
    """Set the clocks of these recordings' cameras. Returns the ids of those that changed."""
    corrected = set()
    for camera_id in {catalog.recordings[key].camera_id or "" for key in keys} - {""}:
        camera = catalog.cameras[camera_id]
        if (timing := overlaid(camera.timing, given(camera.name))) != (camera.timing or Timing()):
            camera.timing = timing
            corrected.add(camera_id)
    return corrected


def set_starts(
    catalog: Catalog, keys: Collection[str], given: Stated, corrected: Collection[str]
) -> None:
    """Settle the starts of these recordings, and of all those of the `corrected` cameras."""
    by_neighbours = timings(catalog, given)
    for key, recording in catalog.recordings.items():
        is_stated = key in keys and given(catalog.camera_name(recording) or "") != Timing()
        is_new = key in keys and not recording.start_source
        if is_stated or is_new or recording.camera_id in corrected:
            if recording.camera_id:
                timing = catalog.cameras[recording.camera_id].timing or Timing()
            else:
                timing = by_neighbours(recording.path)
            start = clock_of(timing).start(readable(recording.path), recording.created)
            recording.start_time, recording.start_source = start.time, start.source
            recording.start_note, recording.time_zone = start.note, timing.time_zone


def overlaid(known: Timing | None, given: Timing) -> Timing:
    changes = {name: value for name, value in asdict(given).items() if value is not None}
    return replace(known or Timing(), **changes)
