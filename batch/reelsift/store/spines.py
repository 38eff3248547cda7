"""A few figures for each page, by which runs and readers choose the pages to open."""

from datetime import timedelta

import msgspec

from reelsift.store.catalog import Catalog, Page, Spine
from reelsift.store.layout import Layout
from reelsift.store.schemas import BY_FRAME

GUIDE = "catalog/pages.json"  # a copy of the head's, which is too large for a quick reader


def spine_of(catalog: Catalog, page: Page) -> Spine:
    started, recordings = (
        {run.run_id: run.started for run in catalog.runs},
        page.recordings.values(),
    )
    scans = [scan for recording in recordings for scan in recording.scans.values()]
    kept = {table: [scan for scan in scans if table not in scan.expired] for table in BY_FRAME}
    times = []
    for recording in recordings:
        if start := recording.start_time:  # a clock that steps can put events outside the span
            ends_s = [
                s for x in recording.scans.values() for e in x.events for s in (e.start_s, e.end_s)
            ]
            times += [
                start + timedelta(0, edge(0, recording.span_s, *ends_s)) for edge in (min, max)
            ]
    unread = sum(
        file.state in ("unreadable", "growing", "deferred") for file in page.files.values()
    )
    return Spine(
        files=len(page.files),
        thresholds=sorted({0.0 if s.minutes is None else s.threshold for s in kept["frames"]}),
        detectors=sorted({name for recording in recordings for name in recording.scans}),
        oldest={t: min(started[scan.run_id] for scan in own) for t, own in kept.items() if own},
        times=(min(times), max(times)) if times else None,
        top_score=max((event.peak_score for scan in scans for event in scan.events), default=0.0),
        recordings=len(recordings),
        undated=len(recordings) - len(times) // 2,
        unscanned=unread + sum(r.status != "complete" or bool(r.wanted) for r in recordings),
    )


def read_spines(layout: Layout) -> list[Spine]:
    try:
        return msgspec.json.decode((layout.root / GUIDE).read_bytes(), type=list[Spine])
    except (OSError, msgspec.DecodeError):  # format 1 has none
        head = layout.read_head()
        return head.pages or [spine_of(head, next(layout.read_pages(head)))]


def ending_of(page: int) -> str:
    """Of the names of its files in the small tables. The first page's are format 1's."""
    return f"-{page:06}" if page else ""
