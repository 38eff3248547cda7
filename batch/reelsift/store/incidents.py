"""Ids of events, and of incidents: events that run on from one file into the next."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reelsift.store.catalog import Catalog, Event

_REACH_S = 2.0  # from the join: smoothing and lead-ins dim a file's first and last frames


class Link(NamedTuple):
    """One recording's events, by one detector."""

    events: Sequence[Event]
    camera: str | None
    span_s: float
    follows: str | None
    known: str | None = None  # the incident carried in, if the recording before is not at hand


def event_id(recording_id: str, detector: str, event: Event) -> str:
    key = f"{recording_id} {detector} {event.peak_frame}"
    return "e" + hashlib.sha256(key.encode()).hexdigest()[:12]


def incident_id(first_event_id: str) -> str:
    """From its first event alone, so that it stays the same as later files extend it."""
    return "i" + first_event_id[1:]


def carried_in(detector: str, links: Mapping[str, Link]) -> dict[str, str | None]:
    """By recording, the incident that its first event carries on, if it does."""
    found: dict[str, str | None] = {}
    for key in links:
        trail = []
        while key not in found:
            link = links[key]
            before = links.get(link.follows or "")
            found[key] = link.known if link.follows and not before else None
            if link.follows and before and _meet(before, link):
                trail.append((key, link.follows))
                key = link.follows
        for later, earlier in reversed(trail):
            events = links[earlier].events
            through = found[earlier] if len(events) == 1 else None
            found[later] = through or incident_id(event_id(earlier, detector, events[-1]))
    return found


def link_incidents(catalog: Catalog) -> list[str]:
    """Bring the scans' incidents up to date. Returns the recordings whose incident changed."""
    links: dict[str, dict[str, Link]] = defaultdict(dict)
    for key, recording in catalog.recordings.items():
        follows = recording.join.follows if recording.join else None
        for name, scan in recording.scans.items():
            links[name][key] = Link(
                scan.events, recording.camera_id, recording.span_s, follows, scan.incident
            )
    changed = []
    for name, own in links.items():
        for key, incident in carried_in(name, own).items():
            if incident != own[key].known:
                catalog.recordings[key].scans[name].incident = incident
                changed.append(key)
    return changed


def _meet(before: Link, after: Link) -> bool:
    return (
        bool(before.events and after.events)
        and before.camera == after.camera
        and before.span_s - before.events[-1].end_s <= _REACH_S
        and after.events[0].start_s <= _REACH_S
    )
