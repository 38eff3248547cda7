"""A crowd that runs away: the area in motion rises steeply from its resting level.

Pixels that vary over three frames are the "object vectors", and their weighted sum is the area.
"""

import numpy as np
from scipy import ndimage

from reelsift.detectors.contract import Arrays, Detector, Measured, Scored
from reelsift.features.clips import Clip
from reelsift.settings import Settings
from reelsift_kernels.arrays import to_host
from reelsift_kernels.motion import blur
from reelsift_kernels.variance import varying_share

_STEP_S = 0.03  # at least, between the three frames: longer, and walking varies as running does
_DEVIATION = 15  # grey levels: lower counts noise, higher loses people in dim light
_FULL_CELL = 0.2  # the share of a cell in motion that a map shows as 1
_BOX_TAIL = 0.05  # of the moving area, left out on each side so that strays do not widen the box

_TICK_S = 0.05  # the area is resampled at this interval, so the frame rate does not matter
_MEDIAN_S = 0.5  # removes flashes and keyframe flicker that last up to half of this
_REST_S = 10.0  # longer forgives a crowd's ebb and flow, and is slower to follow a lull
_REST_PERCENTILE = 75  # above the median, so that a return to recent bustle is no rise
_LEAST_REST = 0.002  # of the picture: higher ignores a lone walker, and a small distant crowd
_LEAST_HISTORY_S = 3.0  # with less footage behind it, a rise has nothing to be compared with
_RISE_S = 1.0  # longer takes in slower starts, and crowds that merely gather
_RISE = 0.8  # resting levels gained in that time, to score 1
_OBSERVATION_S = 0.5  # for which the rise must hold: longer drops passing vehicles, and brief runs
_CALM_S = 2.0  # back at rest for this long ends an alarm: shorter cuts off the stragglers
_LONGEST_HOLD_S = 20.0  # after which lasting bustle is the new rest


def preset(settings: Settings) -> Arrays:
    return {} if settings.perspective is None else {"perspective": np.array([settings.perspective])}


def measure(clip: Clip, learnt: Arrays) -> Measured:
    wanted_s = clip.time_s[clip.core, None] - _STEP_S * np.array([1, 2])
    second, third = np.searchsorted(clip.time_s, wanted_s + 1e-6).T - 1
    triples = np.stack([clip.core_frames, second, np.minimum(third, second - 1)], axis=1).clip(0)
    share = varying_share(clip.grey, clip.device.xp.asarray(triples), _DEVIATION)
    share *= clip.device.xp.asarray(clip.watched)
    maps, share = to_host(blur(share)) / np.float32(_FULL_CELL), to_host(share)
    # A person's area goes with the square of their height.
    weight = np.linspace(1, learnt.get("perspective", [1])[0], share.shape[1]) ** -2.0
    area = share.mean(axis=2, dtype=np.float64) @ (weight / weight.sum())
    return Measured({"area": area, "box": _extent(share)}, maps)


def finish(columns: Arrays, time_s: np.ndarray, learnt: Arrays) -> Scored:
    # Long steps are shortened, or a time-lapse would need ticks without bound.
    elapsed_s = np.cumsum(np.diff(time_s, prepend=time_s[0]).clip(0, _RISE_S))
    ticks_s = np.arange(0, elapsed_s[-1] + _TICK_S, _TICK_S)
    area, half = np.interp(ticks_s, elapsed_s, columns["area"]), _odd(_MEDIAN_S) // 2
    area = _percentiles(np.pad(area, half, "symmetric"), 50, _odd(_MEDIAN_S))
    opening = np.resize(area[: _odd(_LEAST_HISTORY_S - _RISE_S)], _odd(_REST_S) - 1)
    rest = _percentiles(np.r_[opening, area], _REST_PERCENTILE, _odd(_REST_S))
    before = (np.arange(len(area)) - round(_RISE_S / _TICK_S)).clip(0)
    rest = rest[before] + _LEAST_REST
    rise = (area - area[before]) / rest / _RISE * (ticks_s >= _LEAST_HISTORY_S)
    lasting = ndimage.grey_opening(rise.clip(0), _odd(_OBSERVATION_S))
    score = np.interp(elapsed_s, ticks_s, _held(lasting, area, rest))
    return Scored(score, np.zeros(len(score), np.intp), columns["box"], mapped=score >= 1)


def _held(rise: np.ndarray, area: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Keep each alarm at 1 or more until the scene has emptied or calmed."""
    score = rise.copy()
    calm_ticks = _odd(_CALM_S)
    for start in np.flatnonzero(np.diff(rise >= 1, prepend=False) & (rise >= 1)):
        ahead = area[start : start + _odd(_LONGEST_HOLD_S)]
        recent = ndimage.maximum_filter1d(ahead, calm_ticks, origin=calm_ticks // 2)
        is_over = np.append(recent < rest[start], True)
        held = score[start : start + is_over.argmax()]
        np.maximum(held, 1, out=held)
    return score


def _percentiles(values: np.ndarray, percentile: int, span: int) -> np.ndarray:
    """Of each whole window. SciPy's own padding is unreliable past the length of its input."""
    return ndimage.percentile_filter(values, percentile, span)[span // 2 : -(span // 2)]


def _odd(span_s: float) -> int:
    """Ticks, with a middle one."""
    return round(span_s / _TICK_S) | 1


def _extent(share: np.ndarray) -> np.ndarray:
    """The (frames, 4) box around most of each frame's moving area, or NaN if there is none."""
    total = share.sum(axis=(1, 2))[:, None]
    x, y, right, bottom = (
        (share.sum(axis=across).cumsum(axis=1) < part * total).mean(axis=1)
        for part in (_BOX_TAIL, 1 - _BOX_TAIL)
        for across in (1, 2)
    )
    _, rows, columns = share.shape
    box = np.stack([x, y, right - x + 1 / columns, bottom - y + 1 / rows], axis=1)
    return np.where(total > 0, box, np.nan).astype(np.float32)


DETECTOR = Detector(
    name="fleeing",
    reasons=("fleeing",),
    lead_in_s=2 * _STEP_S,
    lead_out_s=0,
    measure=measure,
    finish=finish,
    preset=preset,
)
