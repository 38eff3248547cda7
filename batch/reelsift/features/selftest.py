"""A small known input, on which a GPU must give the CPU's answers before it is trusted."""

from pathlib import Path

import numpy as np

from reelsift.errors import ReelsiftError
from reelsift.features import appearance
from reelsift.features.clips import Clip
from reelsift.features.device import CPU, Device
from reelsift.features.motion import motion
from reelsift_kernels import flow, lsh, scaling, steadying
from reelsift_kernels.arrays import Array, to_host
from reelsift_kernels.motion import shift_speeds
from reelsift_kernels.neighbours import k_nearest

_TOLERANCE = 2e-3  # of the largest value: far above rounding, far below any real fault


def known_clip(device: Device, weights: Path | None) -> Clip:
    """A chequered square that crosses a faintly striped ground at 3 pixels a frame."""
    y, x = np.mgrid[:32, :48]
    frames = []
    for shift in np.arange(3) * 3:
        square = 20 + 60 * (((x - shift) // 5 + y // 4) % 2)
        inside = (abs(x - shift - 18) < 6) & (abs(y - 15) < 6)
        frames.append(np.where(inside, square, 150 + 20 * np.sin(x / 3) * np.cos(y / 2)))
    grey = np.array(frames).astype(np.uint8)
    colour = np.stack([grey[:1], 255 - grey[:1], grey[:1] // 2], axis=-1)
    grey, colour = (device.stacked(list(each), each.shape[1:]) for each in (grey, colour))
    return Clip(
        np.arange(3) / 10, slice(0, 3), grey, np.zeros(1, np.int64), colour, device, weights
    )


def of_pictures(clip: Clip) -> dict[str, Array]:
    """The kernels that this clip would not otherwise reach."""
    xp, small = clip.device.xp, steadying.without_streaks(clip.grey[:1])
    everywhere = xp.ones((1, *clip.watched.shape), bool)
    return {
        "scaling": scaling.scaled(clip.grey[0], range(1, 48, 2), (6, 5), 16, 235),
        "colours": scaling.rgb(clip.grey[0], clip.grey[1], clip.grey[2], 0.299, 0.114, False),
        "sway": steadying.unswayed(xp.roll(small, 1, axis=2), small),
        "optical flow": flow.optical_flow(clip.grey[:2], everywhere),
    }


def answers(device: Device, weights: Path | None) -> dict[str, np.ndarray]:
    """One result from each stage of the device's work."""
    xp, clip, rng = device.xp, known_clip(device, weights), np.random.default_rng(0)
    moved = motion(clip)
    pooled = moved.describe(clip.core_frames, moved.moving_cells(clip.core_frames))
    bank, queries = (xp.asarray(rng.standard_normal((200, 4), np.float32)) for _ in range(2))
    filters = lsh.build_filters(bank, lsh.random_planes(bank, 12, rng), 64)
    stages = {
        **of_pictures(clip),
        "block matching": moved.bins,
        "motion descriptors": shift_speeds(pooled, xp.full(len(pooled), 0.3, xp.float32)),
        "MobileNetV2": appearance.describe(clip, np.zeros(1, np.int64))[1],
        "LSH filters": lsh.excess_distance(queries, filters, 0.5),
        "nearest neighbours": k_nearest(queries, bank, 3)[0],
    }
    return {stage: to_host(result) for stage, result in stages.items()}


def check_against_cpu(device: Device, weights: Path | None) -> None:
    expected = answers(CPU, weights)
    cure = "pass --device cpu, and check the driver and the torch, CuPy and numba-cuda versions"
    try:
        found = answers(device, weights)
    except Exception as error:  # each layer of CUDA has exceptions of its own
        cause = str(error).strip().partition("\n")[0]
        raise ReelsiftError(f"{device.name} fails its self-test ({cause}): {cure}") from error
    for stage, answer in expected.items():
        limit = _TOLERANCE * np.abs(answer).max()
        if found[stage].shape != answer.shape or not np.allclose(found[stage], answer, 0, limit):
            raise ReelsiftError(f"{device.name} and the CPU disagree on {stage}: {cure}")
