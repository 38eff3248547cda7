"""Things left behind or taken away, from a small picture of each second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from reelsift.detectors.anomaly.glances import box_of
from reelsift.detectors.anomaly.spots import (
    AROUND,
    BLOCK,
    FEWEST_PIXELS,
    LOGS,
    STAYS_S,
    STEP_S,
    Spot,
)
from reelsift.store.joins import Patch

_CHANGED = 0.16  # in the logarithm of grey
_LARGEST_SHARE = 0.15  # of the picture
_RELIT_SHARE = 0.2  # of the picture: if so much changed with it, the light did
_STEADY = 0.12  # of the change, for one pixel
_PARKING = 4  # changes at one place


@dataclass(frozen=True)
class Change:
    time_s: float  # when it was first seen
    until_s: float  # when it had been seen for long enough
    is_left: bool  # or else removed
    place: np.ndarray  # bool, the shape of a picture

    @property
    def box(self) -> np.ndarray:
        return box_of(self.place)


def snapshots(small: np.ndarray, watched: np.ndarray | None = None) -> np.ndarray:
    """uint8 pictures, in which 0 means not watched."""
    kept: np.ndarray = small.round().clip(1, 255).astype(np.uint8)
    return kept if watched is None else kept * watched.repeat(2, axis=0).repeat(2, axis=1)


def restored(first: np.ndarray, earlier: Patch | None) -> np.ndarray:
    """None or one picture: a recording's first, as it was before a change in the one before."""
    if earlier is None or earlier.shape != first.shape:
        return first[None][:0]
    picture = first.copy()
    place = picture[slice(*earlier.rows), slice(*earlier.columns)]
    pixels = np.frombuffer(earlier.pixels, np.uint8).reshape(place.shape)
    np.copyto(place, pixels, where=(place > 0) & (pixels > 0))
    return picture[None]


def carried_over(
    earlier: np.ndarray, is_exact: bool, pictures: np.ndarray, time_s: np.ndarray
) -> list[Change]:
    """The change, if there is one, from what `restored` gave to a recording's first seconds."""
    pictures = np.concatenate([earlier[None].repeat(BLOCK, axis=0), pictures[: 3 * BLOCK]])
    time_s = np.r_[np.arange(-BLOCK, 0) * STEP_S, time_s[: 3 * BLOCK]]
    return [
        change
        for change in changes(pictures, time_s)
        # Elsewhere the copies only make a passer-by seem to have stood still.
        if (earlier != pictures[BLOCK])[change.place].mean() > 0.7 and (change.is_left or is_exact)
    ]


def news(found: list[Change], parking: np.ndarray) -> list[Change]:
    """The changes that are not where things park, and that do not just undo another."""
    if not found:
        return []
    counts = sum(change.place.astype(np.int32) for change in found)
    is_parking = (np.asarray(counts) >= _PARKING) | parking
    kept: list[Change] = []
    for change in (c for c in found if is_parking[c.place].mean() < 0.3):
        earlier = [c for c in kept if (c.place & change.place).sum() > change.place.sum() / 2]
        is_fetched = earlier and earlier[-1].is_left and not change.is_left
        if not is_fetched and not (earlier and change.time_s - earlier[-1].time_s < BLOCK):
            kept.append(change)
    return kept


def turnover(pictures: np.ndarray) -> np.ndarray:
    """How often each pixel changed for good, in pictures that may be far apart."""
    counts = np.zeros(pictures.shape[1:], np.float32)
    for change in changes(pictures, np.arange(len(pictures)) * STEP_S):
        counts += ndimage.binary_dilation(change.place, AROUND)
    return counts


def is_parking(counts: np.ndarray, known_normal: bool) -> np.ndarray:
    return counts >= (2 if known_normal else _PARKING)


def changes(
    pictures: np.ndarray, time_s: np.ndarray, usual: np.ndarray | None = None
) -> list[Change]:
    """`usual` is the view's background, which can vouch for what little was seen beforehand."""
    if len(pictures) < 3 or time_s[-1] - time_s[0] < STAYS_S - STEP_S or not pictures[0].any():
        return []
    found: list[Change] = []
    for before, after in _pairs(pictures):
        near = slice(max(before.rows.start - 2 * BLOCK, 0), after.rows.stop + 2 * BLOCK)
        for window, seed in _patches(before, after, pictures[0] > 0):
            recent = (c for c in found[-32:] if c.time_s >= time_s[near.start])
            taken = [c.time_s for c in recent if (c.place[window] & seed).any()]
            if taken and max(taken) >= time_s[before.rows.start]:
                continue
            spot = Spot(pictures[near, window[0], window[1]], time_s[near], seed)
            states = before.median[window], after.median[window]
            background = None if usual is None else LOGS[snapshots(usual[window])]
            if seen := spot.change(*states, after.rows.start - near.start, background):
                start_s, is_left, mask = seen
                place = np.zeros(pictures.shape[1:], bool)
                place[window] = mask
                is_again = any(abs(start_s - earlier_s) < BLOCK for earlier_s in taken)
                if not is_again and not _is_text(place, before.median):
                    found.append(Change(start_s, start_s + STAYS_S, is_left, place))
    return sorted(found, key=lambda change: change.time_s)


@dataclass(frozen=True)
class _Block:
    rows: slice
    median: np.ndarray  # of logarithms
    spread: np.ndarray  # of the three pictures that agree best


def _pairs(pictures: np.ndarray) -> Iterator[tuple[_Block, _Block]]:
    """Blocks with one between them, in which a change may fall."""
    last = max(len(pictures) - BLOCK, 0)
    spans = [(0, 1), (0, 3), *((at, at + BLOCK) for at in (*range(0, last, BLOCK), last))]
    is_watched = pictures[0] > 0
    held: list[_Block] = []
    for rows in (slice(*span) for span in spans):
        logs = LOGS[pictures[rows]]
        gains = np.median((logs - logs[len(logs) // 2])[:, is_watched][:, ::7], axis=1)
        ranked = np.sort(logs - (gains - np.median(gains))[:, None, None], axis=0)
        spread = (ranked[2:] - ranked[:-2]).min(axis=0, initial=np.inf)
        held = [*held[-2:], _Block(rows, ranked[len(ranked) // 2], spread)]
        if len(held) == 3:
            yield held[0], held[2]


def _patches(
    before: _Block, after: _Block, is_watched: np.ndarray
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Windows, with a margin, around what differs and is steady; and its mask in each."""
    raw = after.median - before.median
    change = raw - np.median(raw[is_watched][::7])
    # What is washed out does not follow the exposure, and must not seem to change with it.
    size = np.minimum(np.abs(change), np.abs(raw)) * (change * raw > 0)
    steadiest = np.minimum(before.spread, after.spread)
    spread = np.where(np.isfinite(before.spread), np.maximum(before.spread, after.spread), 0)
    is_settled = (size > _CHANGED) & (steadiest < _STEADY * size) & (spread < 0.6 * size)
    if is_settled.sum() < FEWEST_PIXELS:
        return
    faint = (np.abs(change) > _CHANGED / 2).sum()
    labels, _ = ndimage.label(is_settled, AROUND)
    sizes = np.bincount(labels.ravel())
    for label, span in enumerate(ndimage.find_objects(labels), 1):
        is_relit = faint - 2 * sizes[label] > _RELIT_SHARE * is_watched.sum()
        if FEWEST_PIXELS <= sizes[label] <= _LARGEST_SHARE * labels.size and not is_relit:
            rows, columns = (slice(max(side.start - 4, 0), side.stop + 4) for side in span)
            yield (rows, columns), labels[rows, columns] == label


def _is_text(place: np.ndarray, picture: np.ndarray) -> bool:
    """Whether it is in a line of writing near the top or the bottom."""
    _, y, _, height = box_of(place)
    if height > 0.1 or (y + height > 0.16 and y < 0.84):
        return False
    columns = np.flatnonzero(place.any(axis=0))
    strokes = np.abs(np.diff(picture[place.any(axis=1)], axis=1)).mean(axis=0)
    sides = strokes[max(columns[0] - 9, 0) : max(columns[0] - 1, 0)], strokes[columns[-1] + 1 :][:8]
    return any(len(side) and side.mean() > _CHANGED / 2 for side in sides)
