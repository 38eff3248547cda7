"""What the default detector learns of a camera: its views, what moves in each, and its hours."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise, takewhile

import numpy as np

from reelsift.archive import edges
from reelsift.detectors.anomaly import hours, moving, objects, views
from reelsift.detectors.anomaly.glances import Glances, glance
from reelsift.detectors.anomaly.views import State, View
from reelsift.detectors.contract import Arrays, Lesson, group_of, grouped
from reelsift.features.clips import Clip
from reelsift.features.motion import activity

_STAYS_SHARE, _STAYS_S = 0.25, 600.0  # of the footage: either makes a new direction a view
_LOOK_GLANCES = 60  # for infrared to be learnt apart from day: fewer would starve its banks
_NIGHT_S = 3600.0  # a picture that is dark for so long, but for some lamps, is not covered


@dataclass(frozen=True)
class Normal:
    """A baseline's arrays, taken apart. With no view, `moving` has one entry all the same."""

    views: list[View]
    moving: list[Arrays]
    places: list[Arrays]  # for each view, where things come and go
    hours: Arrays

    @staticmethod
    def of(learnt: Arrays) -> "Normal":
        parts = _numbered(learnt, "view")
        if not parts:
            return Normal([], [learnt], [], {})
        looks = [View.of(group_of(part, "look")) for part in parts]
        banks, places = ([group_of(part, name) for part in parts] for name in ("moving", "places"))
        return Normal(looks, banks, places, group_of(learnt, "hours"))

    def arrays(self) -> Arrays:
        if not self.views:
            return self.moving[0]
        parts = {
            f"view{n}": grouped({"look": vars(view), "moving": bank, "places": places})
            for n, (view, bank, places) in enumerate(
                zip(self.views, self.moving, self.places, strict=True)
            )
        }
        return grouped(parts | {"hours": self.hours})


def sample(clip: Clip) -> Arrays:
    """Pieces of the clip, cut where the picture changes, so that each can be kept or dropped."""
    frames = np.union1d(np.intersect1d(clip.colour_frames, clip.core_frames), [clip.core.stop - 1])
    seen, context = glance(clip, frames), clip.context
    pieces: dict[str, Arrays] = {}
    for first, stop in pairwise([*_cuts(seen), len(seen)]):
        core = slice(frames[first] if first else clip.core.start, frames[stop - 1] + 1)
        if first and stop < len(seen) and stop - first < 2:
            continue  # in the thick of a change
        piece = clip if core == clip.core else _alone(clip, core)
        own = frames[first:stop]
        when = {
            "time_s": clip.time_s[own],
            "clock_s": clip.time_s[own] + (np.nan if context.clock_s is None else context.clock_s),
            "recording": np.full(len(own), zlib.crc32(repr(context).encode())),
        }
        when["is_astray"] = np.full(len(own), bool(context.join and context.join.astray))
        parts = {"seen": vars(seen[first:stop]), "when": when}
        if len(piece.time_s) > 1:
            parts["moving"] = dict(moving.sample(piece))
        if context.clock_s is not None and len(piece.time_s) > 1:
            clock_s = context.clock_s + piece.time_s[piece.core]
            parts["hours"] = dict(hours.observe(clock_s, activity(piece)))
        pieces[f"piece{len(pieces)}"] = grouped(parts)
    return grouped(pieces)


def fit(lesson: Lesson) -> Arrays:
    return update({}, lesson)


def update(learnt: Arrays, lesson: Lesson) -> Arrays:
    old = Normal.of(learnt)
    pieces = [piece for each in lesson.samples for piece in _numbered(each, "piece")]
    pieces = [p for p in pieces if lesson.known_normal or not p["when.is_astray"].any()]
    if not pieces:
        return learnt or moving.fit(replace(lesson, samples=[]))
    seen = Glances.of(_concatenated(pieces, "seen"))
    when = _concatenated(pieces, "when")
    piece_of = np.repeat(np.arange(len(pieces)), [len(p["when.time_s"]) for p in pieces])
    old = _with_room(old, seen)
    looks = _with_new_views(old.views, seen, when["recording"], lesson)
    if not looks:  # the picture has no fixed features, so all that can be learnt is what moves
        its = replace(lesson, samples=[part for p in pieces if (part := group_of(p, "moving"))])
        return moving.update(learnt, its) if learnt else moving.fit(its)

    verdicts = views.judge(seen, looks)
    is_clear = verdicts.state == State.CLEAR
    is_clean = np.bincount(piece_of, ~is_clear) == 0
    view_of = np.array(
        [np.bincount(verdicts.view[piece_of == n]).argmax() for n in range(len(pieces))]
    )
    banks, places = [], []
    for number, look in enumerate(looks):
        own = is_clear & (verdicts.view == number)
        kept = [
            group_of(pieces[n], "moving") for n in np.flatnonzero(is_clean & (view_of == number))
        ]
        footage_s = max(lesson.footage_s * own.sum() / max(is_clear.sum(), 1), 1e-3)
        its = replace(lesson, samples=[part for part in kept if part], footage_s=footage_s)
        # A baseline from before there were views is taken to be of the commonest.
        bank = old.moving[number] if number < len(old.moving) else {}
        banks.append(
            (moving.update(bank, its) if its.samples else bank) if bank else moving.fit(its)
        )
        turnover = _turnover(seen[own], {name: column[own] for name, column in when.items()})
        is_parking = objects.is_parking(turnover, lesson.known_normal)
        if number < len(old.views):
            is_parking |= old.places[number]["parking"]
            if own.any():
                looks[number] = views.drifted(look, _typical(seen[own], lesson))
        places.append({"parking": is_parking})
    observed = [group_of(pieces[n], "hours") for n in np.flatnonzero(is_clean)]
    learnt_hours = hours.fit([part for part in (old.hours, *observed) if part], lesson.known_normal)
    return Normal(looks, banks, list(places), learnt_hours).arrays()


def _with_room(old: Normal, seen: Glances) -> Normal:
    """When there is no room for a new view, the oldest that is not in use makes way."""
    if len(old.views) < views.MOST:
        return old
    verdicts = views.judge(seen, old.views)
    unused = set(range(views.MOST)) - set(verdicts.view[verdicts.state == State.CLEAR].tolist())
    if not unused or (verdicts.state == State.TURNED).mean() < _STAYS_SHARE:
        return old
    kept = Normal([*old.views], [*old.moving], [*old.places], old.hours)
    del kept.views[min(unused)], kept.moving[min(unused)], kept.places[min(unused)]
    return kept


def _with_new_views(
    known: Sequence[View], seen: Glances, recording: np.ndarray, lesson: Lesson
) -> list[View]:
    found, glance_s = list(known), lesson.footage_s / len(seen)
    state = views.judge(seen, found).state if found else np.full(len(seen), State.TURNED)
    strange = np.flatnonzero(state == State.TURNED)
    for pose in (strange[members] for members in views.poses(seen[strange])):
        share = len(pose) / len(seen)
        stays = share >= _STAYS_SHARE or (len(pose) * glance_s >= _STAYS_S and len(pose) >= 8)
        stays |= share >= _STAYS_SHARE / 3 and len(set(recording[pose])) > 1
        if not found or stays or (lesson.known_normal and len(pose) >= 8):
            found.append(_typical(seen[pose], lesson))
    while found and len(found) < views.MOST:
        verdicts = views.judge(seen, found)
        is_alike = np.stack([views.same_look(seen, view) for view in found])
        is_unlike = ~is_alike[verdicts.view, np.arange(len(seen))]
        other = (verdicts.state == State.CLEAR) & is_unlike
        is_dark = seen.level < 0.6 * max(float(view.small.mean()) for view in found)
        night = (verdicts.state != State.CLEAR) & is_dark & seen.is_lit_in_places
        if other.sum() >= _LOOK_GLANCES:
            chosen = other
        elif night.sum() * glance_s >= _NIGHT_S and night.mean() >= _STAYS_SHARE / 2:
            chosen = night
        else:
            break
        look = _typical(seen[chosen], lesson)
        after = views.judge(seen[chosen], [*found, look])
        is_served = (after.view == len(found)) & (after.state == State.CLEAR)
        if (is_served & views.same_look(seen[chosen], look)).sum() < _LOOK_GLANCES / 2:
            break
        found.append(look)
    return found[: views.MOST]


def _typical(seen: Glances, lesson: Lesson) -> View:
    """Of the commonest look among these glances."""
    frozen_share = 0.02 if lesson.known_normal else min((15 / max(lesson.footage_s, 1)) ** 0.5, 0.4)
    is_common = seen.is_colour == (seen.is_colour.mean() > 0.5)
    return views.typical(seen[is_common], frozen_share)


def _turnover(seen: Glances, when: Arrays) -> np.ndarray:
    """Without a clock, the order of footage is known only within a recording."""
    is_timed = np.isfinite(when["clock_s"]).all()
    order = np.argsort(when["clock_s"], kind="stable") if is_timed else np.arange(len(seen))
    steps_s = np.diff((when["clock_s" if is_timed else "time_s"][order] // 1), prepend=-np.inf)
    pictures = objects.snapshots(seen.small[order[steps_s != 0]])
    parts = np.split(pictures, np.flatnonzero(steps_s[steps_s != 0] < 0))
    return np.asarray(sum(map(objects.turnover, parts)))


def _cuts(seen: Glances) -> list[int]:
    """The first glance, and each that is unlike the one at the cut before."""
    agreement, contrast, cuts = edges.agreement(seen.field, seen.field), seen.contrast, [0]
    for at in range(1, len(seen)):
        first, pair = cuts[-1], [cuts[-1], at]
        is_cut = agreement[first, at] < 0.3 or seen.is_colour[first] != seen.is_colour[at]
        for values in (seen.sharpness[pair] + 0.01, contrast[pair] + 0.5):
            is_cut |= values.min() < 0.35 * values.max()
        if is_cut and contrast[pair].max() > 1:
            cuts.append(at)
    # In a scene with no fixed features, every glance is unlike the last.
    return cuts if len(cuts) <= max(len(seen) / 2, 2) else [0]


def _alone(clip: Clip, core: slice) -> Clip:
    """A clip of only these frames, so that nothing around them is taken for movement."""
    is_kept = (clip.colour_frames >= core.start) & (clip.colour_frames < core.stop)
    return replace(
        clip,
        time_s=clip.time_s[core],
        core=slice(0, core.stop - core.start),
        grey=clip.grey[core],
        colour_frames=clip.colour_frames[is_kept] - core.start,
        colour=clip.colour[clip.device.xp.asarray(is_kept)],
        memo={},
    )


def _numbered(arrays: Arrays, name: str) -> list[Arrays]:
    return list(takewhile(bool, (group_of(arrays, f"{name}{number}") for number in count())))


def _concatenated(pieces: Sequence[Arrays], name: str) -> Arrays:
    parts = [group_of(piece, name) for piece in pieces]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
