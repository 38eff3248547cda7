"""The hours at which a camera is normally still, and movement during them."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import xlogy

from reelsift.detectors.anomaly.glances import box_of, runs
from reelsift.detectors.contract import Arrays

Count = Any  # one, or an array of them

ACTIVE = 0.001  # of the picture moving: a distant walker has more, and a clock's digits less

_SLOT_S = 120  # excerpts closer together than this are one observation
_MOST_SLOTS = 4096  # the latest are kept
_INCIDENT_SLOTS = 8  # that one visit may fill
_STILL = 0.15  # of the other hours' rate of movement
_SURE, _LEAST_SURE = 8.0, 1.85  # log likelihood ratios. Chance seldom gives the first
_MARGIN_S = 1200  # beside a busy hour: staff come early and stay late
_LASTS_S, _PAUSE_S = 1.0, 3.0


def observe(clock_s: np.ndarray, activity: np.ndarray) -> Arrays:
    """Sum up some frames, by slots of the camera's clock."""
    slots, which = np.unique(clock_s // _SLOT_S, return_inverse=True)
    active = np.bincount(which, activity > ACTIVE)
    return {"slots": np.c_[slots, np.bincount(which), active].astype(np.int64)}


def fit(observed: list[Arrays], known_normal: bool) -> Arrays:
    """What was observed, and for each hour whether it is `still`, and whether it is `busy`."""
    rows = np.concatenate([np.zeros((0, 3), np.int64), *(part["slots"] for part in observed)])
    slots, which = np.unique(rows[:, 0], return_inverse=True)
    if not len(slots):
        return {}
    table = np.c_[slots, *(np.bincount(which, rows[:, c]) for c in (1, 2))][-_MOST_SLOTS:]
    slots, moving = table[:, 0].astype(np.int64), table[:, 2] >= 0.2 * table[:, 1]
    hour = slots * _SLOT_S // 3600 % 24
    still = _still_hours(slots, hour, moving, known_normal)
    busy = (np.bincount(hour[moving], minlength=24) > 0) & ~still
    return {"slots": table.astype(np.int64), "still": still, "busy": busy}


def is_still(clock_s: np.ndarray, learnt: Arrays) -> np.ndarray:
    early, now, late = (
        ((clock_s + by_s) // 3600 % 24).astype(int) for by_s in (-_MARGIN_S, 0, _MARGIN_S)
    )
    still: np.ndarray = learnt["still"][now] & ~learnt["busy"][early] & ~learnt["busy"][late]
    return still


def visits(activity: np.ndarray, time_s: np.ndarray) -> list[tuple[int, int]]:
    """Runs of frames with lasting movement. `activity` is 0 outside the still hours."""
    found: list[tuple[int, int]] = []
    for first, stop in runs(activity > ACTIVE):
        if found and time_s[first] - time_s[found[-1][1] - 1] <= _PAUSE_S:
            first = found.pop()[0]
        found.append((first, stop))
    active_s = np.r_[0, np.cumsum(np.diff(time_s, append=time_s[-1]) * (activity > ACTIVE))]
    return [(first, stop) for first, stop in found if active_s[stop] - active_s[first] >= _LASTS_S]


def box_of_movement(moved: np.ndarray) -> np.ndarray:
    """Around the largest patch of these cells, or NaN."""
    labels, count = ndimage.label(ndimage.binary_dilation(moved))
    if not count:
        return np.full(4, np.nan)
    return box_of(labels == np.bincount(labels[moved]).argmax())


def _still_hours(
    slots: np.ndarray, hour: np.ndarray, moving: np.ndarray, known_normal: bool
) -> np.ndarray:
    """The one run of hours that is most plainly quieter than the rest, if chance would not do."""
    seen, moved = np.bincount(hour, minlength=24), np.bincount(hour[moving], minlength=24)
    starts, lengths = np.indices((24, 23)).reshape(2, -1)
    arcs = (np.arange(24) - starts[:, None]) % 24 <= lengths[:, None]
    evidence = _evidence(arcs @ moved, arcs @ seen, moved.sum(), seen.sum())
    arc = arcs[evidence.argmax()]
    inside, outside = arc[hour], moving[~arc[hour]]
    if evidence.max() <= 0:
        return np.zeros(24, bool)
    if not known_normal and len(visited := slots[inside & moving]):
        # The burglar may be in the sample, so the longest visit is left out of it.
        is_near = np.abs(visited[:, None] - visited) <= _INCIDENT_SLOTS // 2
        is_kept = ~np.isin(slots, visited[is_near[is_near.sum(axis=1).argmax()]])
        inside, moving, slots, hour = (x[is_kept] for x in (inside, moving, slots, hour))
    count, hits, rate = inside.sum(), moving[inside].sum(), outside.mean()
    sure = _evidence(hits, count, moving.sum(), len(moving))
    # A handful of clips cannot be sure, but may split cleanly into busy hours and still ones.
    is_clean = sure >= max(-0.8 * _likelihood(moving.sum(), len(moving)), _LEAST_SURE)
    if hits > _STILL * rate * count or not (sure >= _SURE or (is_clean and moving.mean() >= 0.25)):
        return np.zeros(24, bool)
    still: np.ndarray = arc & (seen > 0)
    for each in np.unique(hour[inside & moving]):  # a cleaner's round, or a delivery
        own = hour == each
        days = len(np.unique(slots[own & moving] * _SLOT_S // 86400))
        still[each] = not ((known_normal or days > 1) and moving[own].mean() > _STILL * rate)
    # Where movement is sparse, the run's first and last hours may be empty by chance.
    order = np.roll(np.arange(24), -starts[evidence.argmax()])[: arc.sum()]
    for inwards in (order, order[::-1]):
        still[inwards[(1 - rate) ** np.cumsum(seen[inwards]) > 0.002 + 0.3 * is_clean]] = False
    return still


def _evidence(hits: Count, count: Count, all_hits: Count, all_count: Count) -> np.ndarray:
    """The log likelihood ratio for a lower rate in some slots than in the others."""
    rest = _likelihood(all_hits - hits, all_count - count)
    ratio = _likelihood(hits, count) + rest - _likelihood(all_hits, all_count)
    return np.where(hits * all_count < all_hits * count, ratio, 0)


def _likelihood(hits: Count, count: Count) -> np.ndarray:
    best: np.ndarray = xlogy(hits, hits) + xlogy(count - hits, count - hits) - xlogy(count, count)
    return best
