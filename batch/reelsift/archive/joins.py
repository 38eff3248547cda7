"""Tie each recording to the one before it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from reelsift.archive import names, sights, views
from reelsift.store.catalog import Camera, Catalog, Recording, recording_id
from reelsift.store.joins import Join, Sight

_SEAM = timedelta(seconds=2)  # names are rounded to seconds
_ASTRAY_S = 600.0  # a camera that is turned back within this was astray all along
_RELIT = 2.0  # times darker or brighter: night has fallen, and lamps make another picture


def link(catalog: Catalog, keys: Collection[str]) -> None:
    """Settle these recordings' joins, once they have their cameras and starts."""
    recordings = [catalog.recordings[key] for key in keys]
    new = defaultdict(list)
    for recording in recordings:
        if recording.sight and recording.camera_id:
            new[recording.camera_id].append(recording)
    ends = _ends(catalog, {recording.camera_id or "" for recording in recordings} - {""})
    for recording in (r for r in recordings if r.start_time and r.camera_id):
        if (before := _ending_at(ends[recording.camera_id or ""], recording)) is not None:
            recording.join = replace(recording.join or Join(), follows=before)
    for camera_id, own in new.items():
        _link_by_sight(catalog.cameras[camera_id], sorted(own, key=_order))
    for recording in recordings:
        recording.sight = None


def _ends(catalog: Catalog, camera_ids: set[str]) -> dict[str, list[tuple[datetime, str]]]:
    """When each recording at hand ends, by camera and in order."""
    spans = [(r.camera_id, r.start_time, r.span_s, key) for key, r in catalog.recordings.items()]
    for key in camera_ids:
        last = catalog.cameras[key].last
        if last and last.recording_id not in catalog.recordings:
            spans.append((key, last.start_time, last.span_s, last.recording_id))
    ends: dict[str, list[tuple[datetime, str]]] = {key: [] for key in camera_ids}
    for camera_id, start, span_s, key in spans:
        if start and span_s and camera_id in ends:
            ends[camera_id].append((start + timedelta(seconds=span_s), key))
    return {key: sorted(own) for key, own in ends.items()}


def _ending_at(ends: Sequence[tuple[datetime, str]], recording: Recording) -> str | None:
    assert recording.start_time
    start, own = recording.start_time, recording_id(recording.sha256)
    # It must end before this one does, or files of a second or two would follow each other.
    latest = min(start + _SEAM, start + timedelta(seconds=recording.span_s / 2))
    near = ends[bisect_left(ends, (start - _SEAM,)) : bisect_left(ends, (latest, "~"))]
    return min(((abs(end - start), key) for end, key in near if key != own), default=(0, None))[1]


def _link_by_sight(camera: Camera, recordings: Sequence[Recording]) -> None:
    """These are in order. Older footage than the camera's latest is linked only among itself."""
    before: Sight | None = None
    away: list[Recording] = []  # since the latest turn
    home, footage_s = b"", sum(recording.span_s for recording in recordings)
    for recording in recordings:
        sight, join = recording.sight or Sight(), recording.join or Join()
        last = camera.last
        if (
            last
            and _order(last) < _order(recording)
            and not (before and _order(before) > _order(last))
        ):
            before = last
        if before:
            join = _join(before, recording)
        elif not recording.join and _is_new(camera, sight.view):
            join = Join(turned=True)
        recording.join = join if join != Join() else None

        if away and views.is_same(home, sight.view):
            if sum(each.span_s for each in away) < min(_ASTRAY_S, footage_s / 2):
                _mark_astray(away)
                recording.join = replace(join, explained=join.turned)
            away = []
        elif away:
            away.append(recording)
        elif before and join.turned and not join.explained:
            away, home = [recording], before.closing
        before = _remembered(recording, before)
        if not last or _order(last) <= _order(before):
            camera.last = before


def _join(before: Sight, recording: Recording) -> Join:
    sight = recording.sight or Sight()
    follows = recording.join.follows if recording.join and recording.start_time else None
    is_untimed = not (recording.start_time or before.start_time)
    is_beside = names.family(before.path) == names.family(recording.path)
    if is_untimed and is_beside and sights.carries_on(before, sight):
        follows = before.recording_id
    if not (before.view and sight.view) or views.is_same(before.view, sight.view):
        is_next = follows == before.recording_id
        return Join(follows, earlier=sights.changed(before, sight) if is_next else None)
    opening = sight.opening or sight.view
    is_seen = views.is_same(before.closing, sight.view) or views.is_same(before.view, opening)
    dark, bright = sorted(level + 8 for level in (before.levels[1], sight.levels[0]))
    is_relit = bright > _RELIT * dark and not views.is_shifted(before.closing, opening)
    is_back = views.is_same(before.before_turn, sight.view)
    return Join(follows, turned=True, explained=is_seen or is_relit or is_back)


def _is_new(camera: Camera, view: bytes) -> bool:
    """For a camera that was given a baseline, or learnt one, and has no recording to go by."""
    shown = camera.views[: camera.views.index(view)] if view in camera.views else camera.views
    return bool(view and shown and camera.baselines) and not any(
        views.is_same(view, known) for known in shown
    )


def _mark_astray(recordings: Sequence[Recording]) -> None:
    """But for any in which the camera turns again, which the detector sees for itself."""
    for recording in recordings:
        if recording.sight and views.is_same(recording.sight.view, recording.sight.closing):
            recording.join = replace(recording.join or Join(), astray=True)


def _remembered(recording: Recording, before: Sight | None) -> Sight:
    """What the next recording needs of this one. Across a blank one, views are carried over."""
    sight, before, join = recording.sight or Sight(), before or Sight(), recording.join or Join()
    return Sight(
        view=sight.view or before.view,
        closing=sight.closing or sight.view or before.closing,
        last=sight.last,
        pace=sight.pace,
        levels=sight.levels if sight.closing or not before.view else before.levels,
        late=sight.late,
        exact=sight.exact,
        recording_id=recording_id(recording.sha256),
        path=recording.path,
        start_time=recording.start_time,
        span_s=recording.span_s,
        before_turn=before.view if join.turned and not join.explained else b"",
    )


def _order(recording: Recording | Sight) -> tuple[datetime, str]:
    return recording.start_time or datetime.min, names.in_order(recording.path)
