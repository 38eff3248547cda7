"""From a verdict on each glance to one stretch for each time that a camera was tampered with."""

from dataclasses import dataclass

import numpy as np

from reelsift.detectors.anomaly.glances import DEAD, Glances, by_tile, runs, share_beside_clock
from reelsift.detectors.anomaly.views import State, Verdicts, View
from reelsift.detectors.contract import Arrays
from reelsift.store.joins import Join

REASONS = tuple(state.name.lower() for state in State if state)

_SHORTEST_S = 1.4  # a flash, a bird or the switch to infrared is over sooner
_BRIDGE_S = 2.0  # a hand slips, and it is still one attempt
_MOVE_S = 3.0  # the event for a camera that stays where it was turned
_ASTRAY_S = 600.0  # one that is turned back within this was astray all along
_SHORTEST_FREEZE_S = 1.9
_NOISY = 0.5  # of the cells live, though few of them move
_ALIVE = 0.2  # of them, even at its quietest, in a view whose people cannot all stand still
_BUSY = 0.15  # of the tiles, with movement in them
_PEOPLED = 0.007  # of the picture unlike the view's background


@dataclass(frozen=True)
class Tampering:
    start_s: float
    end_s: float  # when it was seen to be over
    state: State
    box: np.ndarray


def evidence(
    seen: Glances, verdicts: Verdicts, views: list[View], time_s: np.ndarray, join: Join | None
) -> Arrays:
    """Columns, with a row for each glance."""
    state = verdicts.state.copy()
    if join and (join.astray or (join.turned and not join.explained)):
        state[(state == State.CLEAR) & (join.astray | (time_s < _MOVE_S))] = State.TURNED
    is_peopled, is_too_dead = np.zeros((2, len(seen)), bool)
    for at in np.flatnonzero(seen.live < DEAD) if views else ():
        view = views[verdicts.view[at]]
        apart = np.log((seen.small[at] + 16) / (view.small + 16))
        gain = np.median(apart[::3, ::3])
        is_peopled[at] = (np.abs(apart - gain) > 0.25).mean() > _PEOPLED
        # A view that is usually busy owes some of its noise to that, and may only have emptied.
        is_noisy = view.noise > _NOISY and view.bustle < _PEOPLED
        is_too_dead[at] = abs(gain) < 0.2 and (is_noisy or (is_peopled[at] and view.noise > _ALIVE))
    return {
        "state": state,
        "fitting": verdicts.fitting,
        "box": verdicts.box,
        "level": seen.level,
        "sharpness": seen.sharpness,
        "is_colour": seen.is_colour,
        "live": seen.live,
        "moved": share_beside_clock(seen.moved),
        "spread": (by_tile(seen.moved.astype(np.float32)) > 0).mean(axis=1, dtype=np.float32),
        "is_peopled": is_peopled,
        "is_too_dead": is_too_dead,
    }


def stretches(rows: Arrays, time_s: np.ndarray, end_s: float) -> list[Tampering]:
    """From the evidence of glances at these times, in footage that lasts until `end_s`."""
    state, edges_s = rows["state"].copy(), np.r_[time_s, end_s]
    for first, stop in _moves(rows, time_s):
        state[first:stop][state[first:stop] == State.CLEAR] = State.TURNED
    for first, stop in _freezes(rows, edges_s):
        state[first:stop][state[first:stop] == State.CLEAR] = State.FROZEN
    joined: list[tuple[int, int]] = []
    for first, stop in runs(state != State.CLEAR):
        if joined and edges_s[first] - edges_s[joined[-1][1]] <= _BRIDGE_S:
            first = joined.pop()[0]
        joined.append((first, stop))
    found = []
    for first, stop in joined:
        seconds = np.bincount(state[first:stop], np.diff(edges_s[first : stop + 1]) + 1e-6)[1:]
        is_most = seconds.sum() > (edges_s[stop] - edges_s[first]) / 2
        if is_most and (seconds.sum() >= _SHORTEST_S or stop - first == len(state)):
            usual = State(int(seconds.argmax()) + 1)
            box = np.median(rows["box"][first:stop][state[first:stop] == usual], axis=0)
            box[2:] = np.minimum(box[2:], 1 - box[:2])
            until_s = np.inf if stop == len(state) else edges_s[stop]
            found.append(Tampering(edges_s[first] if first else -np.inf, until_s, usual, box))
    return found


def _moves(rows: Arrays, time_s: np.ndarray) -> list[tuple[int, int]]:
    """Where the camera jumps from one learnt view to another. Dusk passes through both."""
    clear = np.flatnonzero(rows["state"] == State.CLEAR)
    fitting, level, colour = (rows[name][clear] for name in ("fitting", "level", "is_colour"))
    is_relit = (colour[1:] != colour[:-1]) | (np.abs(np.diff(np.log(level + 8))) > np.log(2))
    found, resume = [], 0
    for last in np.flatnonzero((fitting[1:] & fitting[:-1] == 0) & ~is_relit):
        if last >= resume:
            start_s = time_s[clear[last + 1]]
            limit = np.searchsorted(time_s[clear], start_s + _ASTRAY_S)
            if len(back := np.flatnonzero(fitting[last + 1 : limit] & fitting[last])):
                resume = last + 1 + back[0]
                found.append((clear[last] + 1, clear[resume]))
            else:
                found.append((clear[last] + 1, np.searchsorted(time_s, start_s + _MOVE_S)))
    return found


def _freezes(rows: Arrays, edges_s: np.ndarray) -> list[tuple[int, int]]:
    """Dead stretches that a still scene does not explain."""
    live, found = rows["live"], []
    is_dead = live < DEAD
    # A keyframe redraws even a frozen picture, and an encoder takes a moment to settle on it.
    is_beside = np.convolve(is_dead, np.ones(3))[1:-1] > 0
    for first, stop in runs(is_dead | (is_beside & (rows["moved"] < 0.02))):
        own = slice(first, stop)
        # The first dead glance repeats the one before, so the picture froze no later than that.
        first = max(first - int(is_dead[first]), 0)
        if edges_s[stop] - edges_s[first] < _SHORTEST_FREEZE_S or is_dead[own].mean() < 0.45:
            continue
        pulses = live[own][live[own] >= DEAD]
        is_noise_gone = len(pulses) < 2 or np.median(pulses) < 0.7
        is_unlike_view = is_noise_gone and rows["is_too_dead"][own][is_dead[own]].mean() > 0.5
        # A picture a second, each shown several times, is alive at every other glance.
        is_lasting = np.nanmean(live[own]) < 0.35 or (is_dead[own][1:] & is_dead[own][:-1]).any()
        if is_lasting and (is_unlike_view or _stops_dead(rows, first, own)):
            found.append((first, stop))
    return found


def _stops_dead(rows: Arrays, first: int, own: slice) -> bool:
    """Whether the picture was noisy or busy up to the last moment, and then kept its look."""
    before = np.arange(max(first - 8, 0), first)
    before = before[np.isfinite(rows["live"][before])]
    if len(before) < 2 or (rows["state"][before] != State.CLEAR).any():
        return False
    level, sharpness = (np.median(rows[name][own]) for name in ("level", "sharpness"))
    is_same = np.abs(rows["level"][before[-3:]] - level).max() < 0.05 * level + 1
    is_same &= sharpness > 0.7 * np.median(rows["sharpness"][before[-3:]])  # or rain has stopped
    is_noisy = (rows["live"][before] > np.maximum(_NOISY, 2 * rows["moved"][before])).mean() > 0.8
    is_busy = (rows["spread"][before] >= _BUSY).all() and rows["is_peopled"][own].mean() > 0.4
    return bool(is_same and (is_noisy or is_busy))
