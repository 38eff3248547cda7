"""A camera's views (day, infrared, moved for good): learning them, and judging glances by them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np

from reelsift.archive import edges
from reelsift.detectors.anomaly.glances import (
    DEAD,
    TILES,
    WASHED_OUT,
    Glances,
    box_of,
    by_tile,
    share_beside_clock,
)
from reelsift.detectors.contract import Arrays

MOST = 8

_FITS = 0.4  # of a view's usual agreement. Noise and shake leave 0.55, and a turn less than 0.3
_SURELY_FITS = 0.75  # above this no shift is looked for
_FAINTLY_FITS = 0.2  # all that need be left when the camera changes to or from infrared
_BLANK = 0.8  # grey levels of contrast
_FAINT = 0.07  # of the view's contrast: night leaves more
_DULL = 0.35  # of the view's contrast: another part of the scene would have more
_HIDDEN = 0.5  # of the tiles that had detail: a lorry hides fewer
_FLAT = 0.06  # of a tile's share of the view's detail
_GLARE = 0.2  # of the darker half of the view, washed out. Over-exposure reaches that half last
_SOFT = 0.22  # of the view's sharpness. Shake and low bit rates leave half, and infrared less
_SAME_SHAPES = 0.7  # correlation of grey levels, which survives any blur
_BRIGHT = 170  # grey levels: a featureless picture above this is blinded, not covered
_BLACK, _DAZZLING = 30, 205  # grey levels
_SEED_AGREEMENT = 0.5  # between two glances of one view, unless crowds or leaves fill it
_LEAST_AGREEMENT = 0.25  # of glances a second apart: with less there is no fixed scene
_DRIFT = 0.5  # the most weight that an update gives to new footage


class State(IntEnum):
    """Past the first, these are reasons."""

    CLEAR = 0
    COVERED = 1
    BLINDED = 2
    DEFOCUSED = 3
    TURNED = 4
    FROZEN = 5


@dataclass(frozen=True)
class View:
    """The typical glance, as arrays to store."""

    small: np.ndarray
    field: np.ndarray  # (2, rows, columns): real and imaginary
    detail: np.ndarray
    sharpness: np.ndarray
    is_colour: np.ndarray
    enlargement: np.ndarray
    agreement: np.ndarray  # of its own glances with `field`
    noise: np.ndarray  # the share of cells that is live even in its quietest glances
    bustle: np.ndarray  # the share that moves in a typical one
    weight: np.ndarray  # glances behind it

    @property
    def contrast(self) -> float:
        return float(np.sqrt(np.sort(self.detail)[len(self.detail) * 2 // 3]))

    @property
    def orientations(self) -> np.ndarray:
        field: np.ndarray = self.field[0] + 1j * self.field[1]
        return field

    @staticmethod
    def of(arrays: Arrays) -> "View":
        return View(*(arrays[f.name] for f in fields(View)))


@dataclass(frozen=True)
class Verdicts:
    """One row for each glance."""

    view: np.ndarray  # the one to score it by
    fitting: np.ndarray  # a bit for each view that it agrees with
    state: np.ndarray
    box: np.ndarray  # (n, 4) of what is wrong


def typical(seen: Glances, frozen_share: float = 0.0) -> View:
    """Up to `frozen_share` of the glances may be of a frozen picture."""
    live = seen.live[np.isfinite(seen.live)]
    noise = np.quantile(live, frozen_share) if len(live) >= 4 else 0
    if (is_alive := seen.live >= DEAD).sum() >= 4:
        seen = seen[is_alive]  # or the people in a frozen picture would become its background
    field = edges.unit(seen.field.mean(axis=0))
    gains = np.median(seen.level) / np.maximum(seen.level, 1)
    some = slice(None, None, len(seen) // 64 + 1)
    values = (
        np.median((seen.small[some] * gains[some, None, None]), axis=0),
        np.stack([field.real, field.imag]),
        np.median(seen.detail * gains[:, None] ** 2, axis=0),
        np.median(seen.sharpness),
        seen.is_colour.mean() > 0.5,
        np.median(seen.enlargement),
        # One glance agrees with itself, but a second would not.
        min(float(np.median(edges.agreement(seen.field, field[None]))), 0.9),
        noise,
        np.median(seen.moved.mean(axis=(1, 2))),
        len(seen),
    )
    return View(*(np.asarray(value, np.float32) for value in values))


def drifted(old: View, new: View) -> View:
    share = min(float(new.weight / (old.weight + new.weight)), _DRIFT)
    mixed = View.of({k: np.asarray(a + share * (vars(new)[k] - a)) for k, a in vars(old).items()})
    field = mixed.field / max(float(np.linalg.norm(mixed.field)), 1e-6)
    noise = np.asarray(np.minimum(mixed.noise, new.noise))
    return replace(mixed, field=field, is_colour=old.is_colour, noise=noise)


def judge(seen: Glances, views: Sequence[View]) -> Verdicts:
    count = len(seen)
    box = np.tile(np.array([0, 0, 1, 1], np.float32), (count, 1))
    blank = np.where(seen.level > _BRIGHT, State.BLINDED, State.COVERED)
    # With no view to go by, the scene may just be plain. But it is not black or white, and empty.
    is_extreme = (seen.level < _BLACK) | (seen.level > WASHED_OUT)
    is_empty = ~_is_open(seen) & ~(share_beside_clock(seen.moved) > 0)
    state = np.where(is_extreme & is_empty, blank, State.CLEAR).astype(np.uint8)
    if not views:
        return Verdicts(np.zeros(count, np.uint8), np.ones(count, np.uint8), state, box)
    fit = edges.agreement(seen.field, np.stack([view.orientations for view in views]))
    fit /= np.maximum([view.agreement for view in views], 0.1)
    is_fitting = fit >= np.maximum(0.7 * fit.max(axis=1, keepdims=True), _FAINTLY_FITS)
    is_alike = np.stack([same_look(seen, view) for view in views], axis=1)
    chosen = (fit + (is_fitting & is_alike)).argmax(axis=1)
    for number in np.unique(chosen).tolist():
        own = np.flatnonzero(chosen == number)
        state[own], box[own] = _state(seen[own], views[number], fit[own, number], blank[own])
    fitting = is_fitting @ (1 << np.arange(len(views)))
    return Verdicts(chosen.astype(np.uint8), fitting.astype(np.uint8), state, box)


def same_look(seen: Glances, view: View) -> np.ndarray:
    """Exposure leaves colour and the order of greys as they were, and infrared does not."""
    is_same: np.ndarray = (seen.is_colour == bool(view.is_colour)) & (_shapes(seen, view) > 0.5)
    return is_same


def poses(seen: Glances) -> list[np.ndarray]:
    """The clear glances of each way that the camera pointed, the commonest first."""
    open_ = _is_open(seen)
    if not open_.any():
        return []
    # Tampering may fill most of a short archive, so only the best pictures may found a view.
    breadth = (seen.detail > _FLAT * seen.detail.mean(axis=1, keepdims=True)).mean(axis=1)
    unwashed = (seen.small < WASHED_OUT).mean(axis=(1, 2))
    sharpness = seen.sharpness * seen.enlargement**2
    is_good = open_.copy()
    for quality, least in ((sharpness, 0.3), (breadth, 0.65), (unwashed, 0.7)):
        is_good &= quality >= least * np.quantile(quality[open_], 0.9)
    fields = seen.field[is_good]
    usual = (fields[2:] * fields[:-2].conj()).real.sum(axis=(1, 2))  # a second apart
    kept = float(np.quantile(usual, 0.75)) if len(usual) else 1
    if kept < _LEAST_AGREEMENT:
        return []
    found: list[np.ndarray] = []
    for _ in range(2 * MOST):
        if not len(good := np.flatnonzero(is_good & open_)):
            break
        seeds = good[:: len(good) // 100 + 1]
        is_near = edges.agreement(seen.field[seeds], seen.field[good]) > min(
            _SEED_AGREEMENT, 0.6 * kept
        )
        near = good[is_near[is_near.sum(axis=1).argmax()]]
        if not len(near):
            break
        rest = np.flatnonzero(open_)
        state = judge(seen[rest], [typical(seen[near])]).state
        open_[rest[state != State.TURNED]] = open_[near] = False
        if len(members := rest[state == State.CLEAR]):
            found.append(members)
    # A few glances agree with each other even if the camera is carried about.
    is_fixed = max(map(len, found), default=0) >= min(len(seen) / 5, 8)
    return sorted(found, key=len, reverse=True) if is_fixed else []


def _is_open(seen: Glances) -> np.ndarray:
    return (seen.contrast >= _BLANK) | seen.is_lit_in_places


def _shapes(seen: Glances, view: View) -> np.ndarray:
    ours = edges.unit(seen.small - seen.level[:, None, None])
    return edges.agreement(ours, edges.unit(view.small - view.small.mean())[None])[:, 0]


def _state(
    seen: Glances, view: View, fit: np.ndarray, blank: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    contrast = seen.contrast / view.contrast if view.contrast >= _BLANK else np.ones(len(seen))
    is_dark = (view.small <= np.median(view.small)) & (view.small < 0.6 * 255)
    washed = (seen.small >= WASHED_OUT) & (view.small < WASHED_OUT - 20)
    is_glare = (washed & is_dark).sum(axis=(1, 2)) > _GLARE * max(is_dark.sum(), is_dark.size / 8)
    is_glare |= washed.mean(axis=(1, 2)) > 0.8
    is_glare |= (seen.level > _DAZZLING) & (contrast < 3 * _FAINT)
    flat, is_hidden = _hidden(seen, view)

    has_switched = seen.is_colour != bool(view.is_colour)
    allowance = np.minimum(view.enlargement / seen.enlargement, 1) ** 2
    is_soft = seen.sharpness < _SOFT * view.sharpness * allowance / (1 + has_switched)
    is_soft &= _shapes(seen, view) > _SAME_SHAPES
    least = np.where(has_switched, _FAINTLY_FITS, _FITS)
    is_lost = fit < least
    is_shifted = np.zeros(len(seen), bool)
    for at in np.flatnonzero((fit < _SURELY_FITS) & _is_open(seen)):
        elsewhere = edges.shifted_agreement(seen.field[at], view.orientations) / view.agreement
        is_shifted[at] = elsewhere > max(fit[at] + 0.15, 0.5)
    gain = np.clip(seen.level / max(float(view.small.mean()), 1), 0.5, 1)
    is_blank = is_lost & ((contrast < _DULL * gain) | ~_is_open(seen))

    rules = (
        (is_glare, State.BLINDED),
        (is_shifted & ~is_hidden, State.TURNED),
        (is_soft & (contrast > 0.03), State.DEFOCUSED),
        (is_blank | is_hidden | (contrast < _FAINT), blank),
        (is_lost, State.TURNED),
    )
    state = np.select([test for test, _ in rules], [then for _, then in rules], State.CLEAR)
    box = np.tile(np.array([0, 0, 1, 1], np.float32), (len(seen), 1))
    for at in np.flatnonzero(is_hidden & (state == State.COVERED) & ~is_blank):
        box[at] = box_of(flat[at].reshape(TILES))
    for at in np.flatnonzero(is_glare & (washed.mean(axis=(1, 2)) > 0.1)):
        box[at] = box_of(seen.small[at] >= WASHED_OUT)
    return state, box


def _hidden(seen: Glances, view: View) -> tuple[np.ndarray, np.ndarray]:
    """(n, tiles) those that have gone flat, and (n,) whether they are too many for a lorry."""
    had_detail = view.detail > max(0.1 * view.contrast**2, _BLANK**2)
    if not had_detail.any():
        return np.zeros(seen.detail.shape, bool), np.zeros(len(seen), bool)
    kept = np.sort(seen.detail[:, had_detail] / view.detail[had_detail], axis=1)
    gain = np.minimum(kept[:, kept.shape[1] * 5 // 6, None], 1)
    is_flat = seen.detail < np.maximum(_FLAT * gain * view.detail, _BLANK**2 / 2)
    is_flat &= _local_fit(seen, view) < 0.3
    lost = is_flat[:, had_detail].mean(axis=1)
    # Where the ground is plain, half of the picture may hold little of the detail.
    now, usual = by_tile(seen.small), by_tile(view.small[None])
    area = (is_flat & (now < _DAZZLING) & (np.abs(now - usual) > 0.1 * usual + 2)).mean(axis=1)
    return is_flat, (lost > _HIDDEN) | ((area > 0.9 * _HIDDEN) & (lost > _HIDDEN / 2))


def _local_fit(seen: Glances, view: View) -> np.ndarray:
    """(n, tiles) agreement, about 1 where all is as usual."""
    products = by_tile((seen.field * view.orientations.conj()).real.copy())
    fit: np.ndarray = products / (by_tile((view.field**2).sum(axis=0)[None]) + 1e-9)
    return fit
