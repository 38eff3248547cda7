"""On a worker: the few pictures of a new file by which it is given its camera and its join."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from reelsift.archive import sights, views
from reelsift.archive.cameras import working_shape
from reelsift.archive.timing import start_of
from reelsift.store.catalog import Recording, Timing
from reelsift.store.joins import Sight
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import Frame, read
from reelsift.video.shards import Shard, excerpts, plan, without_context
from reelsift.video.source import Tick

_VIEW_PICTURES = 5  # their median removes passers-by
_EARLY_S = (0, 2, 4)
_LATE_S = (9, 11, 13)  # before the end: what changes earlier is found within the recording
_KEYFRAME_PACKETS = 8  # that may be stored before its picture is shown
# Reaching the last picture takes a whole GOP, which must be a small part of the file, or cheap.
_TAIL_SHARE, _TAIL_PIXELS = 0.25, 3e7


def look(recording: Recording, index: Index, tick: Tick, may_decode: bool) -> None:
    """Fill in what the recording shows."""

    def frames(shard: Shard) -> Iterator[Frame]:
        with suppress(Unreadable, NotVideo):
            yield from read(Path(recording.path), shard, tick=tick)

    def packets(first: int, stop: int) -> Shard:
        return without_context(plan(index, np.inf, 0, 0, first, min(stop, index.packet_count))[0])

    small = tuple(side // 4 for side in working_shape(index.width, index.height))

    @cache
    def keyframe(packet: int) -> tuple[np.ndarray, np.ndarray] | None:
        frame = next(frames(packets(packet, packet + _KEYFRAME_PACKETS)), None)
        return (frame.grey(*views.SHAPE), frame.grey(*small)) if frame else None

    def pictures(at: list[int], size: int) -> list[np.ndarray]:
        return [both[size] for both in map(keyframe, dict.fromkeys(at)) if both]

    spread = [s.first_packet for s in excerpts(index, _VIEW_PICTURES if may_decode else 0, 0)]
    recording.view, recording.blank = views.view_of(pictures(spread, 0))
    recording.sight = sight = Sight(view=b"" if recording.blank else recording.view)
    keys = np.flatnonzero(index.packets["entry"])
    if not (may_decode and len(keys) and (ends := pictures([keys[0], keys[-1]], 0))):
        return
    tail = index.packet_count - keys[-1]
    is_cheap = tail < _TAIL_SHARE * index.packet_count
    is_cheap |= tail * index.width * index.height < _TAIL_PIXELS
    if is_cheap and not start_of(Timing(), recording.path, index.created):
        last = deque(frames(packets(keys[-1], index.packet_count)), maxlen=5)
        if greys := [frame.grey(*views.SHAPE) for frame in last]:
            sight.last, sight.pace, ends = (
                greys[-1].tobytes(),
                sights.pace(greys),
                [*ends, greys[-1]],
            )
    sight.first, sight.levels = ends[0].tobytes(), (float(ends[0].mean()), float(ends[-1].mean()))
    sight.opening, sight.closing = (
        b"" if is_blank else view for view, is_blank in map(views.view_of, (ends[:1], ends[-1:]))
    )
    key_s = index.packets["elapsed_s"][keys]
    if index.duration_s >= _LATE_S[0]:
        early = pictures(keys[np.searchsorted(key_s, _EARLY_S).clip(max=len(keys) - 1)].tolist(), 1)
        sight.early = sights.steady(early)[0] if early else None
    before = np.searchsorted(key_s, index.duration_s - np.array(_LATE_S) + 1e-3) - 1
    if before[-1] >= 0 and len(late := pictures(keys[before].tolist(), 1)) > 1:
        sight.late, sight.exact = sights.steady(late)
