"""Under a budget, cameras take turns, each with its newest footage first."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from reelsift.archive.names import family
from reelsift.archive.timing import start_of, timings
from reelsift.engine.session import Session, Source
from reelsift.store.catalog import Stamp

Item = TypeVar("Item")


class Waiting(NamedTuple):
    start: datetime
    key: str
    camera: str
    cost: float


def until(stop: float, items: Iterable[Item]) -> Iterator[Item]:
    """Until that time by the monotonic clock, but one at least, so that every run progresses."""
    for item in items:
        yield item
        if time.monotonic() >= stop:
            return


def fairly(waiting: Iterable[Waiting]) -> list[str]:
    """Each turn goes to the camera that has had the least so far."""
    served: Counter[str] = Counter()
    had = {}
    for item in sorted(waiting, reverse=True):
        had[item.key] = served[item.camera]
        served[item.camera] += item.cost  # type: ignore[assignment]
    return sorted(had, key=had.__getitem__)


def files_in_turn(session: Session, paths: Iterable[str]) -> Iterable[str]:
    if not session.has_budget:
        return paths
    timing_of, waiting = timings(session.catalog, session.timing), []
    for path in paths:
        stamp = session.found[path].stamp or (0, 0, 0)
        start = start_of(timing_of(path), path, None) or _modified(stamp)
        waiting.append(
            Waiting(start, path, session.rules.camera_of(path) or family(path), stamp[0])
        )
    return fairly(waiting)


def recordings_in_turn(session: Session, sources: Mapping[str, Source]) -> Iterable[str]:
    if not session.has_budget:
        return sources
    recordings = {key: session.catalog.recordings[key] for key in sources}
    return fairly(
        Waiting(r.start_time or _modified(sources[key].stamp), key, r.camera_id or "", r.duration_s)
        for key, r in recordings.items()
    )


def _modified(stamp: Stamp) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=stamp[1] // 1000)
