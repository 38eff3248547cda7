"""The default detector: what moves in each view, and what happens to the scene as a whole."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from reelsift.detectors.anomaly import (
    descriptors,
    glances,
    hours,
    moving,
    normal,
    objects,
    tampering,
    views,
)
from reelsift.detectors.anomaly.normal import Normal
from reelsift.detectors.anomaly.spots import STEP_S
from reelsift.detectors.contract import Arrays, Detector, Learning, Measured, Scored, part_of
from reelsift.features import weights
from reelsift.features.clips import Clip
from reelsift.features.motion import activity

REASONS = (*moving.REASONS, *tampering.REASONS, "left", "removed", "hour")

# These are found or not, so each has a score of its own, by how urgent it is.
_TAMPERING_SCORE, _OBJECT_SCORE, _HOUR_SCORE = 5.0, 3.0, 3.0
_EDGE_S = 1.5  # around tampering or an object's arrival, movement is part of the same thing
_KNOWN_S = 600.0  # either side of that, the object's looks are no news
_CAPPED = 0.5
_OWN = ("view", "hour", "glance", "snapshot", "earlier")  # columns; the others are `moving`'s


def measure(clip: Clip, learnt: Arrays) -> Measured:
    known, core, join = Normal.of(learnt), clip.core_frames, clip.context.join
    serving = np.searchsorted(clip.colour_frames, core, side="right") - 1
    frames = clip.colour_frames[serving[0] : serving[-1] + 1]
    seen = glances.glance(clip, frames)
    verdicts = views.judge(seen, known.views)
    view = verdicts.view[serving - serving[0]]
    by_view = {n: moving.measure(clip, known.moving[n]) for n in np.unique(view).tolist()}
    spans = [(by_view[view[first]], first, stop) for first, stop in _spans(view)]
    parts = [part_of(measured.columns, first, stop) for measured, first, stop in spans]
    maps = np.concatenate([measured.maps[first:stop] for measured, first, stop in spans])

    hour = np.zeros(len(core), np.float32)
    if known.hours and clip.context.clock_s is not None:
        is_still = hours.is_still(clip.context.clock_s + clip.time_s[core], known.hours)
        hour[is_still] = activity(clip)[is_still]
    rows = dict(tampering.evidence(seen, verdicts, known.views, clip.time_s[frames], join))
    rows["movement"] = np.full((len(frames), 4), np.nan, np.float32)
    for at in np.unique(serving[hour > hours.ACTIVE]) - serving[0]:
        rows["movement"][at] = hours.box_of_movement(seen.moved[at] & clip.watched)
    is_own = frames >= clip.core.start
    is_snapshot = is_own & np.isin(frames, clip.spaced(STEP_S))
    snapshots = objects.snapshots(seen.small, clip.watched)
    is_start = clip.time_s[frames[0]] == 0 and frames[0] == clip.core.start
    earlier = objects.restored(snapshots[0], join.earlier if join and is_start else None)
    columns = {
        **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        "view": view,
        "hour": hour,
        "glance": np.isin(core, frames),
        **{f"glance/{name}": column[is_own] for name, column in rows.items()},
        "snapshot": np.isin(core, frames[is_snapshot]),
        "snapshot/picture": snapshots[is_snapshot],
        "earlier": np.arange(len(core)) < len(earlier),
        "earlier/picture": earlier,
        "earlier/is_exact": np.full(
            len(earlier), bool(join and join.earlier and join.earlier.is_exact)
        ),
    }
    return Measured(columns, maps, descriptors.describe(clip, maps))


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    known = Normal.of(learnt)
    rows = {k.removeprefix("glance/"): a for k, a in columns.items() if k.startswith("glance/")}
    glance_s = time_s[columns["glance"]]
    tampered = tampering.stretches(rows, glance_s, time_s[-1]) if len(glance_s) else []
    # What tampering stirs up must not linger in the scores after it.
    afresh = np.searchsorted(time_s, [stretch.end_s + _EDGE_S for stretch in tampered])
    score, reason, box, mapped = _moving(columns, time_s, known, afresh)

    def during(start_s: float, end_s: float) -> slice:
        return slice(*np.searchsorted(time_s, [start_s, end_s]))

    def report(frames: slice, level: float, why: str, where: np.ndarray) -> None:
        """With a slight peak in the middle, which is the frame that people are shown."""
        hump = level * (1 - 0.01 * np.linspace(-1, 1, len(score[frames])) ** 2)
        wins = frames.start + np.flatnonzero(hump >= score[frames])
        score[wins], reason[wins], box[wins] = hump[wins - frames.start], REASONS.index(why), where

    for first, stop in hours.visits(columns["hour"], time_s):
        own = slice(first, stop)
        is_weak = ~(score[own] >= 1) | np.isnan(box[own, 0])
        if len(glance_s):
            latest = (np.searchsorted(glance_s, time_s[own], side="right") - 1).clip(0)
            box[own][is_weak] = rows["movement"][latest[is_weak]]
        busiest = columns["hour"][own] / columns["hour"][own].max()
        score[own] = np.maximum(score[own], 1) + (_HOUR_SCORE - 1) * (0.5 + busiest / 2)
        reason[own] = REASONS.index("hour")

    changes = _changes(columns, time_s, tampered, known)
    for change, following in zip(changes, [*changes[1:], None], strict=False):
        near = during(change.time_s - STEP_S - _EDGE_S, change.until_s + _EDGE_S)
        is_it = _overlaps(box[near], change.box) & (reason[near] < len(moving.REASONS))
        score[near][is_it] = np.minimum(score[near][is_it], _CAPPED)
        # It looks strange whenever someone passes it, but has been reported.
        near = during(change.time_s - _KNOWN_S, change.time_s + _KNOWN_S)
        is_it = _overlaps(box[near], change.box) & (reason[near] == REASONS.index("appearance"))
        score[near][is_it] = np.minimum(score[near][is_it], _CAPPED)
        # A frame has one score, so one object's event makes way for the next one's.
        next_s = following.time_s - _EDGE_S if following else np.inf
        end_s = max(min(change.until_s, next_s), change.time_s + 0.4)
        why = "left" if change.is_left else "removed"
        report(during(change.time_s, end_s), _OBJECT_SCORE, why, change.box)

    for stretch in tampered:
        near = during(stretch.start_s - _EDGE_S, stretch.end_s + _EDGE_S)
        score[near], mapped[near] = np.minimum(score[near], _CAPPED), False
    for stretch in tampered:
        frames = during(stretch.start_s, stretch.end_s)
        report(frames, _TAMPERING_SCORE, stretch.state.name.lower(), stretch.box)
    return Scored(score, reason, box, mapped)


def _moving(
    columns: Arrays, time_s: np.ndarray, known: Normal, afresh: np.ndarray
) -> list[np.ndarray]:
    """Scores, reasons, boxes and whose maps to store, each frame by its own view."""
    theirs = {name: a for name, a in columns.items() if name.partition("/")[0] not in _OWN}
    parts = []
    for first, stop in _spans(columns["view"], afresh):
        learnt = known.moving[columns["view"][first]]
        scored = moving.finish(part_of(theirs, first, stop), time_s[first:stop], learnt)
        mapped = np.ones(stop - first, bool) if scored.mapped is None else scored.mapped
        parts.append((scored.score, scored.reason, scored.box, mapped))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _changes(
    columns: Arrays, time_s: np.ndarray, tampered: list[tampering.Tampering], known: Normal
) -> list[objects.Change]:
    """Objects left or removed, between one tampering and the next."""
    snapshot_s, pictures = time_s[columns["snapshot"]], columns["snapshot/picture"]
    parking = np.zeros(pictures.shape[1:], bool)
    for number in np.unique(columns["view"]) if known.views else ():
        parking |= known.places[number]["parking"]
    usual = known.views[np.bincount(columns["view"]).argmax()].small if known.views else None
    ends_s = [-np.inf, *(s for each in tampered for s in (each.start_s, each.end_s)), np.inf]
    clear = np.searchsorted(snapshot_s, ends_s).reshape(-1, 2)
    found = []
    for first, stop in clear:
        own = pictures[first:stop], snapshot_s[first:stop]
        changes = objects.changes(*own, usual)
        if first == 0 < stop and columns["earlier"][0]:
            earlier = columns["earlier/picture"][0], columns["earlier/is_exact"][0]
            changes = objects.carried_over(*earlier, *own) + changes
        found += objects.news(changes, parking)
    return found


def _spans(view: np.ndarray, cuts: Iterable[int] = ()) -> list[tuple[int, int]]:
    """Runs of one view, which are also cut at these frames."""
    changes = np.flatnonzero(view[1:] != view[:-1]) + 1
    return list(pairwise(sorted({0, *changes.tolist(), *cuts, len(view)})))


def _overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    meets = (boxes[:, :2] < box[:2] + box[2:]) & (box[:2] < boxes[:, :2] + boxes[:, 2:])
    return np.asarray(meets.all(axis=1))


DETECTOR = Detector(
    name="anomaly",
    reasons=REASONS,
    lead_in_s=max(moving.LEAD_IN_S, glances.LEAD_IN_S),
    lead_out_s=moving.LEAD_OUT_S,
    measure=measure,
    finish=finish,
    learning=Learning(normal.sample, normal.fit, normal.update),
    weights=(weights.MOBILENET,),
)
