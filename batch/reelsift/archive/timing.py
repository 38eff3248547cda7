"""Give recordings their wall-clock starts, by the clock of their camera."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache

from msgspec.structs import asdict, replace

from reelsift.archive.clock import Clock
from reelsift.archive.names import readable
from reelsift.store.catalog import Catalog, Timing

_clock = cache(Clock)


def clock_of(timing: Timing) -> Clock:
    return _clock(timing.time_zone, timing.name_pattern, timing.clock_offset or 0.0)


def start_of(timing: Timing, path: str, created: datetime | None) -> datetime | None:
    return clock_of(timing).start(readable(path), created).time


def folder_timing(catalog: Catalog, given: Timing) -> Timing:
    """For files that have no camera yet: what all the cameras agree on, corrected by `given`."""
    known = [camera.timing for camera in catalog.cameras.values() if camera.timing]
    agreed = known[0] if known and all(timing == known[0] for timing in known) else None
    return _corrected(agreed, given)


def set_starts(catalog: Catalog, keys: Iterable[str], given: Timing) -> None:
    """Settle these recordings' starts. A camera remembers its clock for later runs."""
    is_correction = given != Timing()
    fallback = folder_timing(catalog, given)
    for recording in (catalog.recordings[key] for key in keys):
        if recording.start_source and not is_correction:
            continue
        timing = fallback
        if recording.camera_id:
            camera = catalog.cameras[recording.camera_id]
            timing = _corrected(camera.timing, given)
            camera.timing = timing if timing != Timing() else None
        start = clock_of(timing).start(readable(recording.path), recording.created)
        recording.start_time, recording.start_source = start.time, start.source
        recording.start_note, recording.time_zone = start.note, timing.time_zone


def _corrected(known: Timing | None, given: Timing) -> Timing:
    changes = {name: value for name, value in asdict(given).items() if value is not None}
    return replace(known or Timing(), **changes)
