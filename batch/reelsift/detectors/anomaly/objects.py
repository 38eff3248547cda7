"""Things left behind or taken away, from a small picture of each second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from reelsift.detectors.anomaly.glances import box_of
from reelsift.store.joins import Patch

STEP_S = 1.0
STAYS_S = 10.0

BLOCK = 5  # pictures, whose median removes passers-by
_LOGS = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset keeps dark noise small
_CHANGED = 0.16  # in the logarithm of grey
_FEWEST_PIXELS, _LARGEST_SHARE = 6, 0.15
_RELIT_SHARE = 0.2  # of the picture: if so much changed with it, the light did
_STEADY = 0.12  # of the change, for one pixel
_EXACT = 0.09  # of the change, over a patch and its rim. A person who stands sways by more
_WITNESSES = 3  # pictures that show the object exactly: in the others, people may pass in front
_PARKING = 4  # changes at one place
_AROUND = np.ones((3, 3), bool)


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
        counts += ndimage.binary_dilation(change.place, _AROUND)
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
            patch = _Patch(pictures[near, window[0], window[1]], time_s[near], seed)
            states = before.median[window], after.median[window]
            background = None if usual is None else _LOGS[snapshots(usual[window])]
            if seen := patch.change(*states, after.rows.start - near.start, background):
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
        logs = _LOGS[pictures[rows]]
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
    if is_settled.sum() < _FEWEST_PIXELS:
        return
    faint = (np.abs(change) > _CHANGED / 2).sum()
    labels, _ = ndimage.label(is_settled, _AROUND)
    sizes = np.bincount(labels.ravel())
    for label, span in enumerate(ndimage.find_objects(labels), 1):
        is_relit = faint - 2 * sizes[label] > _RELIT_SHARE * is_watched.sum()
        if _FEWEST_PIXELS <= sizes[label] <= _LARGEST_SHARE * labels.size and not is_relit:
            rows, columns = (slice(max(side.start - 4, 0), side.stop + 4) for side in span)
            yield (rows, columns), labels[rows, columns] == label


class _Patch:
    """Some seconds of a place that may have changed."""

    def __init__(self, pictures: np.ndarray, time_s: np.ndarray, seed: np.ndarray) -> None:
        self.logs, self.time_s, self.seed = _LOGS[pictures], time_s, seed
        self.grown = ndimage.binary_dilation(seed, _AROUND)
        self.around = ~self.grown & (pictures[0] > 0)

    def change(
        self, old: np.ndarray, new: np.ndarray, inside: int, usual: np.ndarray | None
    ) -> tuple[float, bool, np.ndarray] | None:
        """When it changed, whether something was left, and where. `new` is from `inside` on."""
        if not self.around.any():
            return None
        logs, old, new = self._evened(self.logs, new), self._evened(old, new), new
        size = np.abs(new - old)[self.seed].mean()
        is_old, is_new = (
            (np.abs(logs - state)[:, self.seed] < 0.25 * size).mean(axis=1) > 0.6
            for state in (old, new)
        )
        if not (span := _switch(is_old, is_new, self.time_s, inside)):
            return None
        before, after = span
        old, new = (
            np.median(logs[rows & seen], axis=0)
            for rows, seen in zip(span, (is_old, is_new), strict=True)
        )
        change = np.abs(new - old)
        size = change[self.seed].mean()
        mask = ndimage.binary_dilation(self.grown, _AROUND) & (change > size / 2)
        mask = ndimage.binary_propagation(mask & self.seed, mask=mask)
        if mask.sum() < _FEWEST_PIXELS or (is_left := _kind(mask, old, new)) is None:
            return None

        is_usual = usual is not None and _rms((self._evened(usual, old) - old)[mask]) < 0.25 * size
        rows, state, is_there = (after, new, is_new) if is_left else (before, old, is_old)
        apart = np.abs(logs[rows] - state) / size
        is_sure = is_there[rows].mean() >= 0.6 and _is_still(apart, mask, is_usual and not is_left)
        is_sure &= is_usual or (before & is_old).sum() >= 2
        return (float(self.time_s[after][0]), is_left, mask) if is_sure else None

    def _evened(self, logs: np.ndarray, like: np.ndarray) -> np.ndarray:
        """With the light that falls around the place made the same."""
        gain = np.median((logs - like)[..., self.around], axis=-1)
        evened: np.ndarray = logs - gain[..., None, None]
        return evened


def _switch(
    is_old: np.ndarray, is_new: np.ndarray, time_s: np.ndarray, inside: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The pictures before and after one look gave way to another, if it did so for long enough."""
    if not len(olds := np.flatnonzero(is_old[: inside + BLOCK // 2])):
        return None
    if not len(news := np.flatnonzero(is_new[olds[-1] + 1 :]) + olds[-1] + 1):
        return None
    last_s, start_s = time_s[olds[-1]], time_s[news[0]]
    # It came at some time in the second before it was first seen.
    after = (time_s >= start_s) & (time_s < start_s + STAYS_S - STEP_S / 2)
    before = (time_s <= last_s) & (time_s > last_s - STAYS_S)
    stays = time_s[news[-1]] >= start_s + STAYS_S - 1.5 * STEP_S
    stays |= time_s[-1] >= start_s + STAYS_S - 1.5 * STEP_S and is_new[after].sum() >= 7
    return (before, after) if stays and not (is_old[after].any() or is_new[before].any()) else None


def _is_still(apart: np.ndarray, mask: np.ndarray, is_vouched_for: bool) -> bool:
    """Whether a thing kept stiller than a person can, from each picture's distance from it."""
    # What is upright may be a person, and what is tiny may be part of one.
    is_upright = mask.any(axis=1).sum() > 1.7 * mask.any(axis=0).sum()
    is_suspect = is_upright or mask.sum() < 1.5 * _FEWEST_PIXELS
    # The shorter the time for which it was seen, the stiller it must have been.
    exact = _EXACT * min(0.3 + len(apart) / STAYS_S + is_vouched_for, 1) / (1 + is_suspect)
    witnesses = np.flatnonzero(_rms(apart[:, ndimage.binary_dilation(mask)]) < exact)
    if len(witnesses) + is_vouched_for >= _WITNESSES and np.ptp(witnesses) >= len(apart) // 2:
        return True
    # In a crowd some of it is always hidden, but each part is seen most of the time.
    is_steady = (apart[:, mask] < exact / 2).sum(axis=0) >= max(0.6 * len(apart), _WITNESSES)
    return bool(len(apart) > _WITNESSES and not is_suspect and is_steady.mean() >= 0.75)


def _rms(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt((values**2).mean(axis=-1)))


def _kind(mask: np.ndarray, old: np.ndarray, new: np.ndarray) -> bool | None:
    """Whether something was left or removed. None for light and shade, or if it is not plain."""
    was, now, rim = (np.abs(_steps(image, mask)[0]) for image in (old, new, new - old))
    if not len(rim) or rim.mean() < 0.33 * np.abs(new - old)[mask].mean():
        return None  # an object has an outline, and a pool of light fades away
    grain = [within for _, within in (_steps(x, ndimage.binary_erosion(mask)) for x in (old, new))]
    if len(grain[0]) >= 12 and grain[0] @ grain[1] > 0.6 * np.prod(np.linalg.norm(grain, axis=1)):
        return None  # the ground shows through
    # The ground has edges of its own, but only an object has one all the way round.
    was, now = np.sqrt(was).mean() ** 2, np.sqrt(now).mean() ** 2
    is_plain = max(was, now) > (1.3 if mask.sum() < 2 * _FEWEST_PIXELS else 1) * min(was, now)
    return bool(now > was) if is_plain else None


def _steps(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Differences between neighbouring pixels: across the mask's outline, and within it."""
    steps = np.r_[np.diff(image, axis=0).ravel(), np.diff(image, axis=1).ravel()]
    count = mask.astype(np.int8)
    inside = np.r_[(count[1:] + count[:-1]).ravel(), (count[:, 1:] + count[:, :-1]).ravel()]
    return steps[inside == 1], steps[inside == 2]


def _is_text(place: np.ndarray, picture: np.ndarray) -> bool:
    """Whether it is in a line of writing near the top or the bottom."""
    _, y, _, height = box_of(place)
    if height > 0.1 or (y + height > 0.16 and y < 0.84):
        return False
    columns = np.flatnonzero(place.any(axis=0))
    strokes = np.abs(np.diff(picture[place.any(axis=1)], axis=1)).mean(axis=0)
    sides = strokes[max(columns[0] - 9, 0) : max(columns[0] - 1, 0)], strokes[columns[-1] + 1 :][:8]
    return any(len(side) and side.mean() > _CHANGED / 2 for side in sides)
