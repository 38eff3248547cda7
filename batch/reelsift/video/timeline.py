"""Join the logs of a recording's shards: number the frames and account for all that is missing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from reelsift.video.index import Index
from reelsift.video.reader import Seam

# The attributes of each owned Frame that `join` needs.
LOGGED: dict[str, np.dtype[Any]] = {
    "packet": np.dtype(np.int64),
    "time_s": np.dtype(np.float64),
    "follows": np.dtype(np.bool_),
    "suspect": np.dtype(np.bool_),
    "seam": np.dtype(np.uint8),
}

PAUSE = "recording paused"
CLOCK_STEP = "clock stepped back"
DAMAGED = "frames lost"
SUSPECT = "frames may be spoilt"
CUT_HEAD = "start missing"
CUT_TAIL = "end missing"
NOT_SCANNED = "not scanned"
OTHER_VIDEO = "further video stream not scanned"


@dataclass(frozen=True)
class ShardLog:
    first_packet: int
    stop_packet: int
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # LOGGED, by owned frame
    failure: str | None = None  # the shard crashed or hung the decoder, and has no frames


@dataclass(frozen=True)
class Gap:
    """If it holds no decoded frame, `first_frame` is the one after and `last_frame` is less."""

    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    reason: str
    lost: bool


@dataclass(frozen=True)
class Timeline:
    """Arrays are (N,), by decoded frame."""

    time_s: NDArray[np.float64]
    follows: NDArray[np.bool_]
    suspect: NDArray[np.bool_]
    gaps: list[Gap]
    span_s: float
    status: Literal["complete", "partial", "unreadable"]


def join(index: Index, logs: Iterable[ShardLog]) -> Timeline:
    """Packets that no log covers become a gap, like those of a failed shard."""
    logs = list(_covering(index, logs))
    read = [log for log in logs if log.failure is None]
    frames = {
        name: np.concatenate([np.empty(0, kind), *(log.columns[name] for log in read)]).astype(kind)
        for name, kind in LOGGED.items()
    }
    time_s, count = frames["time_s"], len(frames["time_s"])
    # A failed shard at the start does not move the times of the frames after it.
    origin_s = float(time_s[0]) if count and logs[0].failure is None else 0.0
    time_s -= origin_s
    frame_s = 1 / index.rate_hz
    packet_s = index.packets["time_s"] - origin_s
    span_s = index.span_s - origin_s

    gaps = [*_seams(index, frames, packet_s), *_suspects(frames, frame_s)]
    frame = 0
    for log, following in zip(logs, [*logs[1:], None], strict=True):
        if log.failure is not None:
            failed_s = packet_s[log.first_packet : log.stop_packet]
            gaps.append(_empty(frame, failed_s.min(), failed_s.max() + frame_s, log.failure))
            frames["follows"][frame : frame + 1] = False
            continue
        frame += len(log.columns["packet"])
        # Elsewhere a loss is reported by the next frame, but here there is none.
        is_last = following is None or following.failure is not None
        if is_last and len(lost := _undecoded_end(index, frames["packet"][:frame], log)):
            start_s, end_s = packet_s[lost].min(), packet_s[lost].max() + frame_s
            gaps.append(_empty(frame, start_s, end_s, DAMAGED))
    if index.missing_tail_s is not None:
        gaps.append(_empty(count, span_s, span_s + index.missing_tail_s, CUT_TAIL))
    if index.other_videos:
        gaps.append(_empty(0, 0, span_s, OTHER_VIDEO))
    gaps.sort(key=lambda gap: (gap.first_frame, gap.last_frame, gap.start_s))

    is_partial = any(gap.lost for gap in gaps)
    return Timeline(
        time_s=time_s,
        follows=frames["follows"],
        suspect=frames["suspect"],
        gaps=gaps,
        span_s=span_s,
        status="unreadable" if not count else "partial" if is_partial else "complete",
    )


def _covering(index: Index, logs: Iterable[ShardLog]) -> Iterator[ShardLog]:
    reached = 0
    for log in sorted(logs, key=lambda log: log.first_packet):
        if log.first_packet < reached:
            raise ValueError(f"two shards own packet {log.first_packet}")
        if log.first_packet > reached:
            yield ShardLog(reached, log.first_packet, failure=NOT_SCANNED)
        yield log
        reached = log.stop_packet
    if reached < index.packet_count:
        yield ShardLog(reached, index.packet_count, failure=NOT_SCANNED)


def _empty(frame: int, start_s: float, end_s: float, reason: str, lost: bool = True) -> Gap:
    return Gap(frame, frame - 1, float(min(start_s, end_s)), float(end_s), reason, lost)


def _seams(
    index: Index, frames: Mapping[str, NDArray[Any]], packet_s: NDArray[Any]
) -> Iterator[Gap]:
    time_s, seams = frames["time_s"], frames["seam"]
    for frame in np.flatnonzero(seams > Seam.RESTART).tolist():
        start_s = time_s[frame - 1] + 1 / index.rate_hz if frame else packet_s[0]
        if seams[frame] == Seam.LOSS:
            is_head = frame == 0 and not index.packets["entry"][0]
            yield _empty(frame, start_s, time_s[frame], CUT_HEAD if is_head else DAMAGED)
        else:
            reason = PAUSE if seams[frame] == Seam.PAUSE else CLOCK_STEP
            yield _empty(frame, start_s, time_s[frame], reason, lost=False)


def _suspects(frames: Mapping[str, NDArray[Any]], frame_s: float) -> Iterator[Gap]:
    edges = np.flatnonzero(np.diff(frames["suspect"], prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        time_s = frames["time_s"][first:stop]
        start_s, end_s = float(time_s.min()), float(time_s.max()) + frame_s
        yield Gap(first, stop - 1, start_s, end_s, SUSPECT, lost=True)


def _undecoded_end(index: Index, decoded: NDArray[Any], log: ShardLog) -> NDArray[np.intp]:
    """The packets up to the end of `log` that should have given pictures after the last one."""
    first = int(decoded.max(initial=-1)) + 1
    lost = first + np.flatnonzero(~index.packets["hidden"][first : log.stop_packet])
    if len(lost) == 1 and len(decoded) > 1 and np.median(np.diff(np.sort(decoded))) > 1:
        return lost[:0]  # the second field of the last picture
    return lost
