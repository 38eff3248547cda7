"""What a scan may know of a recording beyond its pixels."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from reelsift.store.catalog import Catalog, Recording
from reelsift.store.context import Context


def context_of(catalog: Catalog, recording: Recording) -> Context:
    start = recording.start_time
    if start and recording.time_zone:
        start = start.replace(tzinfo=UTC).astimezone(ZoneInfo(recording.time_zone))
    clock_s = (start.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() if start else None
    return Context(catalog.cameras[recording.camera_id or ""].regions, clock_s, recording.join)
