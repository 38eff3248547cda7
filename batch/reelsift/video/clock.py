"""A time for every packet, and the places where the recording pauses or its clock steps."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reelsift.video.container import RAW_FORMATS, Video
from reelsift.video.demux import HIDDEN, NO_STAMP, Demuxed

# An interval is a pause if it is this long, and this many times the intervals on both sides.
# Less would take jitter or a few dropped frames for one.
_PAUSE_S = 1.0
_PAUSE_RATIO = 4
_NEIGHBOURS = 5
# Times that go back this often belong to B-frames, whatever the header says.
_B_FRAME_SHARE = 0.05
_DEFAULT_RATE_HZ = 25.0
_PLAUSIBLE_RATES_HZ = (0.01, 240)
_MPEG_CLOCK_TICKS = 1 << 33
MAX_REORDER = 16

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Clock:
    """Arrays are (N,), in stored order unless they say "by slot": the order shown."""

    time_s: Floats  # 0 at the first picture that can be shown
    stretch: NDArray[np.int64]  # goes up by one at each pause or step
    interval_s: Floats  # by slot: since the picture before
    elapsed_s: Floats  # by slot: footage recorded before this picture
    rate_hz: float
    stored: bool
    reorder_depth: int  # as the times show it; 0 if they are in stored order


def read_clock(video: Video, demuxed: Demuxed) -> Clock:
    packets, hidden = demuxed.packets, demuxed.flagged(HIDDEN)
    reorders = demuxed.decoder.reorder_depth > 0
    has_stamps = video.format not in RAW_FORMATS
    stored = has_stamps and bool((packets["pts"] != NO_STAMP).all())
    nominal_s = 1 / _nominal_rate_hz(demuxed)
    counted_s: Floats = np.arange(len(packets), dtype=np.float64) * nominal_s
    stamps = packets["pts" if stored else "dts"]
    known = np.flatnonzero((stamps != NO_STAMP) & has_stamps)
    tick_s = float(video.stream.time_base or 0)
    if len(known):
        known_s = _unwrapped(stamps[known], video.format).astype(np.float64) * tick_s
        time_s = known_s if stored else _filled(known, known_s, len(packets), nominal_s)
    else:
        time_s = counted_s
    if stored and len(time_s) > 2 and not time_s.any():  # a recorder that stamps every frame alike
        time_s, stored = counted_s, False

    steps = np.diff(time_s, prepend=time_s[0]) < 0
    is_key = packets["entry"] > 0
    if stored and (reorders or (steps & ~is_key).mean() > _B_FRAME_SHARE):
        # Going back is then normal, except at a keyframe or where decoding times go back too.
        # Matroska stores no decoding times: FFmpeg makes them up.
        steps &= is_key | (_goes_back(packets["dts"]) & (video.format != "matroska"))
    shown = np.lexsort((time_s, np.cumsum(steps)))
    interval_s = np.diff(time_s[shown], prepend=time_s[shown[0]])
    forward_s = interval_s[interval_s > 0]
    typical_s = float(np.median(forward_s)) if len(forward_s) else nominal_s
    breaks = (interval_s < 0) | _pauses(interval_s, typical_s)
    stretch = np.empty(len(packets), np.int64)
    stretch[shown] = np.cumsum(breaks)
    recorded_s = np.where(breaks, typical_s, interval_s)
    recorded_s[: np.argmin(hidden) + 1] = 0

    showable = ~hidden & np.logical_or.accumulate(is_key)
    first_s = time_s[np.argmax(showable)]
    return Clock(
        time_s=time_s - first_s,
        stretch=stretch,
        interval_s=interval_s,
        elapsed_s=np.cumsum(recorded_s),
        rate_hz=round(1 / typical_s, 6) or 1 / typical_s,
        # A program stream stamps only some pictures, and AVI only the stored order.
        stored=stored and video.format != "mpeg" and not (video.format == "avi" and reorders),
        reorder_depth=min(int((shown - np.arange(len(shown))).max()), MAX_REORDER),
    )


def _nominal_rate_hz(demuxed: Demuxed) -> float:
    rate_hz = float(demuxed.decoder.framerate or 0)
    slowest, fastest = _PLAUSIBLE_RATES_HZ
    return rate_hz if slowest <= rate_hz <= fastest else _DEFAULT_RATE_HZ


def _unwrapped(stamps: NDArray[np.int64], container: str) -> NDArray[np.int64]:
    """Ticks after the first stamp. FFmpeg undoes one wrap only, and sees one in a clock reset."""
    steps = np.diff(stamps, prepend=stamps[0])
    if container in ("mpegts", "mpeg"):
        half = _MPEG_CLOCK_TICKS // 2
        steps = (steps + half) % _MPEG_CLOCK_TICKS - half
    return np.cumsum(steps)


def _filled(known: NDArray[np.intp], known_s: Floats, count: int, nominal_s: float) -> Floats:
    """Times for all packets from those of some: evenly between them, but not across a break."""
    spans_s, spans = np.diff(known_s), np.diff(known)
    each_s = spans_s / spans
    usual_s = float(np.median(each_s[each_s > 0])) if (each_s > 0).any() else nominal_s
    is_break = (spans_s < 0) | (spans_s - spans * usual_s > _PAUSE_S)
    each_s = np.append(np.where(is_break, usual_s, each_s), usual_s)
    packets = np.arange(count)
    before = np.maximum(np.searchsorted(known, packets, side="right") - 1, 0)
    return np.asarray(known_s[before] + (packets - known[before]) * each_s[before])


def _goes_back(dts: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.append(False, (dts[1:] < dts[:-1]) & (dts[1:] != NO_STAMP))


def _pauses(interval_s: Floats, typical_s: float) -> NDArray[np.bool_]:
    long = np.flatnonzero(interval_s > _PAUSE_S)
    padded = np.pad(interval_s, _NEIGHBOURS, constant_values=typical_s)
    windows = sliding_window_view(padded, _NEIGHBOURS)
    before_s = np.median(windows[long], axis=1)
    after_s = np.median(windows[long + _NEIGHBOURS + 1], axis=1)
    pauses = np.zeros(len(interval_s), bool)
    pauses[long] = interval_s[long] > _PAUSE_RATIO * np.maximum(before_s, after_s)
    return pauses
