"""What the two ends of a recording show, and whether one recording's end is another's start."""

from collections.abc import Sequence

import numpy as np

from reelsift.store.joins import Patch, Sight

_MOVED = 12  # grey levels
_STEADY, _CHANGED = 0.05, 0.16  # in the logarithm of grey
_FEWEST_PIXELS, _LARGEST_PATCH = 6, 1024  # a patch is stored for good


def pace(pictures: Sequence[np.ndarray]) -> float:
    """The largest share that changes between two of these consecutive pictures."""
    steps = np.abs(np.diff(np.array(pictures, np.int16), axis=0)) > _MOVED
    return float(steps.mean(axis=(1, 2)).max(initial=0))


def carries_on(before: Sight, after: Sight) -> bool:
    """Whether the first picture of one could be the next after the other's last."""
    if not (before.last and after.first):
        return False
    ends = [np.frombuffer(picture, np.uint8)[None] for picture in (before.last, after.first)]
    return pace(ends) <= 2 * before.pace + 0.002


def steady(pictures: Sequence[np.ndarray]) -> tuple[Patch, bytes]:
    """The median of a few grey pictures, 0 where no two agree, and bits for where all do."""
    logs = _logs(np.array(pictures))
    logs = np.sort(logs - np.median(logs - logs[0], axis=(1, 2), keepdims=True), axis=0)
    is_known = (np.diff(logs, axis=0).min(axis=0, initial=1) < _STEADY) | (len(logs) == 1)
    rows, columns = is_known.shape
    pixels = (_greys(logs[len(logs) // 2]) * is_known).tobytes()
    exact = np.packbits((logs[-1] - logs[0] < _STEADY) & (len(logs) > 2)).tobytes()
    return Patch((rows, columns), (0, rows), (0, columns), pixels), exact


def changed(before: Sight, after: Sight) -> Patch | None:
    """The largest place that was steady late in one recording, and is otherwise early in the next.

    It is given as it was, in the later light. Whether that is an event is the detector's to say.
    """
    if not (before.late and after.early) or before.late.shape != after.early.shape:
        return None
    old, new = (
        np.frombuffer(patch.pixels, np.uint8).reshape(patch.shape)
        for patch in (before.late, after.early)
    )
    if not (is_known := (old > 0) & (new > 0)).any():
        return None
    change = _logs(new) - _logs(old)
    gain = np.median(change[is_known])
    is_changed = is_known & (np.abs(change - gain) > _CHANGED)
    if not _FEWEST_PIXELS <= is_changed.sum() <= _LARGEST_PATCH:
        return None

    from scipy import ndimage

    labels, _ = ndimage.label(is_changed, np.ones((3, 3)))
    place = labels == np.bincount(labels[is_changed]).argmax()
    rimmed = ndimage.binary_dilation(place)
    ((rows, columns),) = ndimage.find_objects(rimmed.astype(np.int8))
    if place.sum() < _FEWEST_PIXELS or place[rows, columns].size > _LARGEST_PATCH:
        return None
    pixels = (_greys(_logs(old) + gain) * (old > 0))[rows, columns].tobytes()
    exact = np.unpackbits(np.frombuffer(before.exact, np.uint8), count=old.size)
    spans = (rows.start, rows.stop), (columns.start, columns.stop)
    return Patch(after.early.shape, *spans, pixels, bool(exact[rimmed.ravel()].mean() > 0.9))


def _logs(pictures: np.ndarray) -> np.ndarray:
    return np.log(pictures + np.float32(16))


def _greys(logs: np.ndarray) -> np.ndarray:
    return np.asarray((np.exp(logs) - 16).round().clip(1, 255), np.uint8)
