"""Whether a view that no camera has shown is that of one which has turned, or gone to infrared."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from reelsift.archive import names, views
from reelsift.archive.timing import start_of
from reelsift.store.catalog import Camera, Catalog, Recording, Timing

_SEAM = timedelta(seconds=3)  # names are rounded, and recorders repeat a little
_PAUSE = timedelta(minutes=15)
_MOST_SWITCHES = 2  # away and back. Two cameras that record on movement take many more turns
_MOST_TRIED = 8  # of the known cameras, for each new view: a search for a shift is slow


class _File(NamedTuple):
    path: str
    span_s: float


def homes(
    catalog: Catalog,
    members: Mapping[str, Sequence[Recording]],
    new: Sequence[str],
    known: Sequence[str],
    from_baseline: bool,
    timing_of: Callable[[str], Timing] | None,
) -> dict[str, str]:
    """For those of the `new` cameras that are really another, that one's id."""
    if not new:
        return {}
    cameras = catalog.cameras
    files = {key: [_File(r.path, r.span_s) for r in members.get(key, ())] for key in [*known, *new]}
    for key in known:
        if last := cameras[key].last:
            files[key].append(_File(last.path, last.span_s))
    clocks = {family: c.timing for c in cameras.values() for family in c.families if c.timing}
    clock_of = timing_of or (lambda path: clocks.get(names.family(path), Timing()))
    start = cache(lambda path: start_of(clock_of(path), path, None))

    def is_one(key: str, other: str) -> bool:
        ours, theirs = cameras[key], cameras[other]
        if None not in (ours.channel, theirs.channel) and ours.channel != theirs.channel:
            return False
        both = [(file, each) for each in (key, found.get(other, other)) for file in files[each]]
        timed = sorted((at, file, each) for file, each in both if (at := start(file.path)))
        gaps = [
            (later - at - timedelta(seconds=a.span_s), names.pattern(a.path), names.pattern(b.path))
            for (at, a, one), (later, b, two) in pairwise(timed)
            if one != two and a != b
        ]
        is_beside = _is_beside(ours, theirs)
        if is_beside and ours.channel is not None:
            return not _overlap(gaps)
        longest = _PAUSE if len(gaps) <= _MOST_SWITCHES else _SEAM
        succeeds = any(gap <= longest and one == two for gap, one, two in gaps)
        is_near = from_baseline or is_beside or ours.channel == theirs.channel is not None
        return not _overlap(gaps) and (succeeds or (is_near and _is_copy(ours, theirs)))

    in_order = sorted((names.in_order(f.path), key) for key, own in files.items() for f in own)
    neighbours: dict[str, dict[str, None]] = {key: {} for key in files}
    for (_, one), (_, other) in pairwise(in_order):
        neighbours[one][other] = neighbours[other][one] = None
    found: dict[str, str] = {}
    settled = set(known)
    # With a baseline no new camera is kept, so a view may wait for the one that leads to it.
    for _ in range(1 + from_baseline):
        for key in [key for key in new if key not in found]:
            ranked = sorted(known, key=lambda other: _rank(cameras[key], cameras[other]))
            kin = (
                k
                for k in new
                if cameras[key].channel is not None and _is_beside(cameras[key], cameras[k])
            )
            tried = dict.fromkeys([*neighbours[key], *ranked[:_MOST_TRIED], *kin])
            if home := next((k for k in tried if k in settled and is_one(key, k)), None):
                found[key] = found.get(home, home)
                files[found[key]] += files[key]
            if home or not from_baseline:
                settled.add(key)
    return found


def _overlap(gaps: Sequence[tuple[timedelta, str, str]]) -> bool:
    """One camera cannot have shown two views at once."""
    return any(gap < -_SEAM for gap, _, _ in gaps)


def _is_beside(one: Camera, other: Camera) -> bool:
    """In the same folder, and of the same channel if they have one."""
    return not {*one.families}.isdisjoint(other.families)


def _is_copy(one: Camera, other: Camera) -> bool:
    tests = views.is_partly_hidden, views.is_shifted
    return any(test(one.views[0], view) for view in other.views for test in tests)


def _rank(ours: Camera, theirs: Camera) -> tuple[bool, bool]:
    return not _is_beside(ours, theirs), ours.channel != theirs.channel
