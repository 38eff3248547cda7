"""Whether a place that looks different has gained or lost an object, and when."""

import numpy as np
from scipy import ndimage

STEP_S = 1.0
STAYS_S = 10.0
BLOCK = 5  # pictures, whose median removes passers-by
LOGS = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset keeps dark noise small
AROUND = np.ones((3, 3), bool)
FEWEST_PIXELS = 6

_EXACT = 0.09  # of the change, over a patch and its rim. A person who stands sways by more
_WITNESSES = 3  # pictures that show the object exactly: in the others, people may pass in front


class Spot:
    """Some seconds of a place that may have changed."""

    def __init__(self, pictures: np.ndarray, time_s: np.ndarray, seed: np.ndarray) -> None:
        self.logs, self.time_s, self.seed = LOGS[pictures], time_s, seed
        self.grown = ndimage.binary_dilation(seed, AROUND)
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
        mask = ndimage.binary_dilation(self.grown, AROUND) & (change > size / 2)
        mask = ndimage.binary_propagation(mask & self.seed, mask=mask)
        if mask.sum() < FEWEST_PIXELS or (is_left := _kind(mask, old, new)) is None:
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
    is_suspect = is_upright or mask.sum() < 1.5 * FEWEST_PIXELS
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
    is_plain = max(was, now) > (1.3 if mask.sum() < 2 * FEWEST_PIXELS else 1) * min(was, now)
    return bool(now > was) if is_plain else None


def _steps(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Differences between neighbouring pixels: across the mask's outline, and within it."""
    steps = np.r_[np.diff(image, axis=0).ravel(), np.diff(image, axis=1).ravel()]
    count = mask.astype(np.int8)
    inside = np.r_[(count[1:] + count[:-1]).ravel(), (count[:, 1:] + count[:, :-1]).ravel()]
    return steps[inside == 1], steps[inside == 2]
