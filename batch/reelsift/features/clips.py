"""Cut a stream of frames into clips: the 8-bit batches that detectors see."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from reelsift.features.device import Device
from reelsift.features.regions import watched_cells
from reelsift.store.context import Context
from reelsift.video.reader import Frame
from reelsift_kernels.arrays import Array
from reelsift_kernels.flow import CELL

T = TypeVar("T")

CORE_FRAMES = 1024  # longer clips repeat less context and take more memory
COLOUR_STEP_S = 0.5  # the first frame of each such interval is kept in colour too
_EXTRA_FRAMES = 2  # context beyond the lead, so that slow footage has neighbours too
_MAX_CONTEXT_FRAMES = 1024  # bounds a clip even if its clock stands still


@dataclass(frozen=True)
class Clip:
    """Consecutive frames with no gap among them. Those outside `core` are only context."""

    time_s: np.ndarray  # (frames,)
    core: slice
    grey: Array  # (frames, height, width) uint8, on the device
    colour_frames: np.ndarray  # (n,) which frames are kept in colour
    colour: Array  # (n, height, width, 3) uint8, on the device
    device: Device
    weights: Path | None
    enlargement: float = 1.0  # of each side, from the picture as recorded
    context: Context = Context()
    memo: dict[object, Any] = field(default_factory=dict)

    @property
    def watched(self) -> np.ndarray:
        """(rows, columns) bool, on the host: the cells inside the camera's regions."""
        return watched_cells(self.context.regions, *self.grey.shape[1:])

    @cached_property
    def watched_pixels(self) -> Array:
        return self.device.xp.asarray(self.watched.repeat(CELL, axis=0).repeat(CELL, axis=1))

    @property
    def core_frames(self) -> np.ndarray:
        return np.arange(self.core.start, self.core.stop)

    def spaced(self, step_s: float) -> np.ndarray:
        """The core frames that are first in their interval of `step_s` by the file's clock."""
        slots = np.floor(self.time_s / step_s + 1e-6)
        return self.core_frames[np.diff(slots, prepend=-np.inf)[self.core] > 0]


def shared(feature: Callable[[Clip], T]) -> Callable[[Clip], T]:
    """Compute a feature once for a clip, however many detectors ask."""

    @wraps(feature)
    def lookup(clip: Clip) -> T:
        if feature not in clip.memo:
            clip.memo[feature] = feature(clip)
        value: T = clip.memo[feature]
        return value

    return lookup


class _Picture(NamedTuple):
    time_s: float
    grey: Array
    colour: Array | None
    recorded_pixels: int


def cut(
    frames: Iterable[Frame],
    shape: tuple[int, int],
    lead_in_s: float,
    lead_out_s: float,
    device: Device,
    weights: Path | None,
    context: Context | None = None,
) -> Iterator[Clip]:
    """Clips whose cores are the owned frames, each once and in order."""
    held: list[_Picture] = []
    first = stop = 0  # the owned frames in `held` that no clip has taken yet

    def clip(core: slice) -> Clip:
        coloured = {at: p.colour for at, p in enumerate(held) if p.colour is not None}
        return Clip(
            time_s=np.array([p.time_s for p in held]),
            core=core,
            grey=device.stacked([p.grey for p in held], shape),
            colour_frames=np.array(list(coloured), np.int64),
            colour=device.stacked(list(coloured.values()), (*shape, 3)),
            device=device,
            weights=weights,
            enlargement=math.sqrt(shape[0] * shape[1] / held[0].recorded_pixels),
            context=context or Context(),
        )

    for frame in frames:
        if not frame.follows:
            if stop > first:
                yield clip(slice(first, stop))
            held, first, stop = [], 0, 0
        new_slot = not held or _slot(frame.time_s) != _slot(held[-1].time_s)
        colour = frame.colour(*shape) if new_slot else None
        held.append(_Picture(frame.time_s, frame.grey(*shape), colour, frame.pixels))
        if frame.owned:
            first, stop = first if stop else len(held) - 1, len(held)
        end = first + CORE_FRAMES
        after = len(held) - end
        if stop > end and after > _EXTRA_FRAMES:
            lead_s = held[-1 - _EXTRA_FRAMES].time_s - held[end - 1].time_s
            if lead_s > lead_out_s or after > _MAX_CONTEXT_FRAMES:
                yield clip(slice(first, end))
                needed = bisect_left(held, held[end].time_s - lead_in_s, key=lambda p: p.time_s)
                drop = max(needed - _EXTRA_FRAMES, end - _MAX_CONTEXT_FRAMES, 0)
                held, first, stop = held[drop:], end - drop, stop - drop
    if stop > first:
        yield clip(slice(first, stop))


def one_ahead(clips: Iterator[Clip]) -> Iterator[Clip]:
    """The same clips, each decoded in a thread while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, clips, None)
        while (clip := coming.result()) is not None:
            coming = thread.submit(next, clips, None)
            yield clip


def _slot(time_s: float) -> int:
    return math.floor(time_s / COLOUR_STEP_S + 1e-6)
