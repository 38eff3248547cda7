"""A real walker, lifted out of one clip and sent across others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from reelsift import demo
from takes import Take, read

_STRIDE_FRAMES, _HALF_HEIGHT, _HALF_WIDTH = 30, 22, 14
PACE = 0.13  # picture heights a second


@dataclass(frozen=True)
class Walk:
    """In fractions of the picture, of the walker's middle."""

    start_s: float
    end_s: float
    x: float
    y: float
    rightwards: bool

    def x_at(self, time_s: float, aspect: float) -> float:
        return self.x + (time_s - self.start_s) * PACE / aspect * (1 if self.rightwards else -1)


@cache
def stride(data: Path) -> np.ndarray:
    """(frames, height, width, 4): the first second for which someone in Ped2 walks right alone."""
    pictures = read(data / "ped2/train/Train008.mp4").pictures
    is_moving = np.abs(pictures - np.median(pictures[::10], axis=0))[..., 1] > 22
    figures = [ndimage.label(ndimage.binary_closing(mask, iterations=2))[0] for mask in is_moving]
    for first in range(0, len(pictures) - _STRIDE_FRAMES, 5):
        for start in _alone(figures[first]).values():
            path, sprites = [start], []
            for number in range(first, first + _STRIDE_FRAMES):
                for label, (y, x) in _alone(figures[number]).items():
                    if abs(y - path[-1][0]) + abs(x - path[-1][1]) < 5:
                        path.append((y, x))
                        x = start[1] + number - first  # at an even pace, as the middle wobbles
                        window = np.s_[start[0] - _HALF_HEIGHT :, x - _HALF_WIDTH :]
                        whole = np.dstack([pictures[number], 255 * (figures[number] == label)])
                        sprites.append(whole[window][: 2 * _HALF_HEIGHT, : 2 * _HALF_WIDTH])
                        break
                else:
                    break
            if len(sprites) == _STRIDE_FRAMES and abs(path[-1][1] - start[1] - _STRIDE_FRAMES) < 6:
                return np.array(sprites, np.uint8)
    raise LookupError("nobody walks alone")


def visited(data: Path, take: Take, walks: Iterable[Walk]) -> Take:
    """The walker wears pale clothes on dark ground."""
    pictures, (height, width) = take.pictures.copy(), take.pictures.shape[1:3]
    sprites = ndimage.zoom(stride(data), (1, height / 240, height / 240, 1), order=1)
    tall, wide = sprites.shape[1:3]
    for walk in walks:
        top, worn = int(np.clip(walk.y * height - tall / 2, 0, height - tall)), sprites.copy()
        if take.pictures[0, top : top + tall].mean() < 100:
            worn[..., :3] = 230 - worn[..., :3].clip(0, 110)
        for picture, time_s in zip(pictures, take.time_s, strict=True):
            if walk.start_s <= time_s < walk.end_s:
                sprite = worn[round(time_s * 30) % len(worn), :, :: 1 if walk.rightwards else -1]
                x = walk.x_at(time_s, width / height) * width - wide / 2
                demo.paste(picture, sprite, x, top)
    return replace(take, pictures=pictures)


def deserted(take: Take, seconds: float, rng: Generator) -> Take:
    """The scene with nobody in it and a little sensor noise, at half its frame rate."""
    empty = np.median(take.pictures[:: len(take.numbers) // 15], axis=0).astype(np.float32)
    noise = 2 * rng.standard_normal((16, *empty.shape[:2], 1), np.float32)
    numbers = np.arange(0, round(seconds * take.rate), 2)
    variants = (empty + noise).clip(0, 255).astype(np.uint8)
    return Take(variants[rng.integers(len(variants), size=len(numbers))], numbers, take.rate)


def _alone(labels: np.ndarray) -> dict[int, tuple[int, int]]:
    """The middles of the figures that are of one person's size."""
    return {
        label: ((rows.start + rows.stop) // 2, (columns.start + columns.stop) // 2)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1)
        if 27 < rows.stop - rows.start < 42 and columns.stop - columns.start < 24
        if _HALF_WIDTH < columns.start < labels.shape[1] - 3 * _HALF_WIDTH
    }
