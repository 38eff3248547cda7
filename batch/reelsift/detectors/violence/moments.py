"""Moments: the few frames that the network is shown at once, four times a second."""

from dataclasses import dataclass

import numpy as np

from reelsift.features.clips import COLOUR_STEP_S, Clip
from reelsift_kernels.arrays import to_host
from reelsift_kernels.flow import CELL

STEP_S = 0.25  # shorter steadies the score, and costs time in proportion
_OFFSETS_S = np.array([0, 0.1, 0.2, 0.3])  # closer hides slow shoves, wider defeats the flow
_JITTER_S = 0.015  # a frame this late still counts as on time
_BLACK = 20  # grey levels: margins that are never brighter are bars, and are cut off
_CHANGED, _LEAST_CHANGED = 12, 2e-4  # grey levels, and a share of the picture: less is stillness

LEAD_IN_S = STEP_S + COLOUR_STEP_S
LEAD_OUT_S = float(_OFFSETS_S[-1]) + 2 * _JITTER_S


@dataclass(frozen=True)
class Moments:
    frames: np.ndarray  # (n, 4) of the clip
    colour: np.ndarray  # (n,) of its colour pictures
    cells: np.ndarray  # (n, 4) the left, top, right and bottom of what is inside any black bars

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, which: np.ndarray | slice) -> "Moments":
        return Moments(self.frames[which], self.colour[which], self.cells[which])

    def batches(self, size: int) -> list["Moments"]:
        return [self[at : at + size] for at in range(0, len(self), size)]


def find(clip: Clip) -> tuple[Moments, np.ndarray]:
    """The moments in which something moves, and which serves each core frame: -1 for stillness."""
    time_s, xp = clip.time_s, clip.device.xp
    slots = np.floor(time_s / STEP_S + 1e-6)
    firsts, serving = np.unique(np.searchsorted(slots, slots[clip.core]), return_inverse=True)
    start_s = np.minimum(time_s[firsts], time_s[-1] - _OFFSETS_S[-1])
    frames = (np.searchsorted(time_s, start_s[:, None] + _OFFSETS_S + _JITTER_S) - 1).clip(0)
    colour = np.searchsorted(clip.colour_frames, firsts, side="right") - 1

    grey = clip.grey[xp.asarray(frames), ::2, ::2] * clip.watched_pixels[::2, ::2]
    brightest = grey.max(axis=1)
    moving = to_host((brightest - grey.min(axis=1) > _CHANGED).mean(axis=(1, 2))) > _LEAST_CHANGED
    lit = [to_host(brightest.max(axis=across)) > _BLACK for across in (1, 2)]
    low = [side.argmax(axis=1) * 2 // CELL for side in lit]
    high = [side.shape[1] * 2 // CELL - side[:, ::-1].argmax(axis=1) * 2 // CELL for side in lit]
    moments = Moments(frames, colour, np.stack(low + high, axis=1))
    return moments[moving], np.where(moving, np.cumsum(moving) - 1, -1)[serving]
