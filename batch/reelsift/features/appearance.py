"""What the moving parts of a clip look like to MobileNetV2, once a second."""

import numpy as np

from reelsift.features import weights
from reelsift.features.clips import Clip
from reelsift.features.motion import LEAD_IN_S as MOTION_LEAD_IN_S
from reelsift.features.motion import LEAD_OUT_S as MOTION_LEAD_OUT_S
from reelsift.features.motion import motion
from reelsift_kernels.arrays import Array, to_host

CHANNELS = 32
_STEP_S = 1.0  # the network costs as much as decoding ten frames of 720p
LEAD_IN_S = _STEP_S + MOTION_LEAD_IN_S
LEAD_OUT_S = _STEP_S / 2 + MOTION_LEAD_OUT_S

_BATCH = {"cpu": 2, "cuda": 16}  # pictures at a time: a core's cache, or a quarter of a gigabyte


def pictures_of(clip: Clip) -> np.ndarray:
    """Which of the clip's colour pictures are looked at: the first in each interval of _STEP_S."""
    slots = np.floor(clip.time_s[clip.colour_frames] / _STEP_S + 1e-6)
    return np.flatnonzero(np.diff(slots, prepend=-np.inf))


def nearest_picture(clip: Clip) -> np.ndarray:
    """For each core frame, which of the clip's colour pictures stands for it."""
    pictures = pictures_of(clip)
    frames, time_s = clip.colour_frames[pictures], clip.time_s[clip.core]
    before = np.searchsorted(frames, clip.core_frames, side="right") - 1
    after = np.minimum(before + 1, len(frames) - 1)
    since_s, until_s = time_s - clip.time_s[frames[before]], clip.time_s[frames[after]] - time_s
    return pictures[np.where(until_s < np.minimum(since_s, _STEP_S / 2), after, before)]


def describe(clip: Clip, pictures: np.ndarray) -> tuple[Array, Array]:
    """The moving cells of these colour pictures, and their features pooled over 3x3 cells.

    Returns (n, 3) cells, each a position in `pictures`, a row and a column, and (n, CHANNELS).
    """
    xp = clip.device.xp
    cells = motion(clip).moving_cells(frames := clip.colour_frames[pictures])
    step = xp.asarray(motion(clip).step[frames])[cells[:, 0]]
    cells = cells[~motion(clip).glare[step, cells[:, 1], cells[:, 2]]]
    busy, place = np.unique(to_host(cells[:, 0]), return_inverse=True)
    if not len(busy):
        return cells, xp.zeros((0, CHANNELS), xp.float32)
    features = feature_maps(clip, pictures[busy])
    return cells, features[xp.asarray(place), cells[:, 1], cells[:, 2]]


def feature_maps(clip: Clip, pictures: np.ndarray) -> Array:
    """(n, rows, columns, CHANNELS) for one or more colour pictures, each computed only once."""
    known: dict[int, Array] = clip.memo.setdefault(feature_maps, {})
    if lacking := sorted({*pictures.tolist()} - known.keys()):
        known |= zip(lacking, _through_network(clip, np.array(lacking)), strict=True)
    return clip.device.xp.stack([known[picture] for picture in pictures.tolist()])


def _through_network(clip: Clip, pictures: np.ndarray) -> Array:
    import torch

    from reelsift.features import mobilenet

    device, xp = clip.device, clip.device.xp
    network = mobilenet.load(weights.locate(weights.MOBILENET, clip.weights), device.kind)
    rgb = device.to_torch(clip.colour[xp.asarray(pictures)])
    maps = torch.cat([network(batch) for batch in rgb.split(_BATCH[device.kind])])
    pooled = torch.nn.functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
    return device.from_torch(pooled.permute(0, 2, 3, 1).contiguous())
