"""Tampering and objects, laid over real clips. Each is seeded, and says what should be found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter

from takes import Take, read

Box = tuple[float, float, float, float]
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Scene:
    clip: str
    frames: int  # at its start, in which nothing happens
    ground: Box  # where things can be put down, among whatever passes


SCENES = {
    "ped2": Scene("ped2/train/Train002.mp4", 150, (0.1, 0.55, 0.7, 0.25)),
    "lawn": Scene("umn/test/02_lawn.mp4", 420, (0.25, 0.35, 0.45, 0.45)),
    "ped1": Scene("ped1/test/Test001.mp4", 58, (0.3, 0.5, 0.25, 0.3)),
    "indoor": Scene("umn/test/07_indoor.mp4", 420, (0.3, 0.4, 0.3, 0.4)),
    "motorway": Scene("traffic/traffic_720p.mp4", 576, (0.55, 0.6, 0.25, 0.25)),
}


def ordinary(data: Path, scene: str, seconds: float, step: int = 2) -> Take:
    """Every so many frames of a scene, played to and fro for as long as is needed."""
    take = read(data / SCENES[scene].clip, SCENES[scene].frames)
    numbers, last = np.arange(0, round(seconds * take.rate), step), len(take.numbers) - 1
    return Take(take.pictures[last - np.abs(numbers % (2 * last) - last)], numbers, take.rate)


def emptied(take: Take, seconds: float, rng: Generator) -> Take:
    """The scene with nobody in it, and a little sensor noise."""
    empty = np.median(take.pictures[:: len(take.numbers) // 15], axis=0).astype(np.float32)
    take = take[take.time_s < take.time_s[0] + seconds]
    pictures = np.array(list(_noisy([empty] * len(take.numbers), rng))).clip(0, 255)
    return replace(take, pictures=pictures.astype(np.uint8))


def covered(pictures: np.ndarray, rng: Generator) -> Iterable[np.ndarray]:
    """A cloth or a card, dark or dull, over two thirds of the lens or more."""
    height, width = pictures.shape[1:3]
    folds = gaussian_filter(rng.normal(0, 1, (height, width)), height / 8)
    cloth = (rng.uniform(10, 110) * (1 + 0.1 * folds / folds.std()))[..., None].astype(np.float32)
    edge = width * rng.choice([rng.uniform(0.66, 0.85), 2])
    cover = ((edge - np.arange(width)) / 12).clip(0, 1)[:, None].astype(np.float32)
    return _noisy((p + (cloth - p) * cover for p in pictures), rng)


def blinded(pictures: np.ndarray, rng: Generator) -> Iterable[np.ndarray]:
    """A torch shone into the lens."""
    height, width = pictures.shape[1:3]
    y, x = np.ogrid[:height, :width]
    away = np.hypot(y - rng.uniform(0.3, 0.7) * height, x - rng.uniform(0.3, 0.7) * width)
    glare = 60 + 500 * np.exp(-((away / (rng.uniform(0.5, 0.9) * height)) ** 2))
    glare = glare[..., None].astype(np.float32)
    return (p * np.float32(0.8) + glare for p in pictures)


def defocused(pictures: np.ndarray, rng: Generator) -> Iterable[np.ndarray]:
    blur = ImageFilter.GaussianBlur(rng.uniform(2.5, 7) * pictures.shape[1] / 240)
    return _noisy((np.asarray(Image.fromarray(p).filter(blur)) for p in pictures), rng)


def turned(pictures: np.ndarray, rng: Generator) -> Iterable[np.ndarray]:
    """Panned by a tenth to a third, and tilted. What comes into view is a mirror image."""
    height, width = pictures.shape[1:3]
    across = int(rng.uniform(0.1, 0.33) * width * rng.choice([-1, 1]))
    down = int(rng.uniform(-0.15, 0.15) * height)
    rows = np.pad(np.arange(height), height, "symmetric")[height + down :][:height]
    columns = np.pad(np.arange(width), width, "symmetric")[width + across :][:width]
    return (p[rows][:, columns] for p in pictures)


def frozen(pictures: np.ndarray, rng: Generator) -> Iterable[np.ndarray]:
    return [pictures[0]] * len(pictures)


Tampering = Callable[[np.ndarray, Generator], Iterable[np.ndarray]]
TAMPERINGS: dict[str, Tampering] = {
    how.__name__: how for how in (covered, blinded, defocused, turned, frozen)
}


def tampered(take: Take, reason: str, start_s: float, end_s: float, rng: Generator) -> Take:
    first, stop = np.searchsorted(take.time_s, [start_s, end_s])
    pictures = take.pictures.copy()
    for number, picture in enumerate(TAMPERINGS[reason](take.pictures[first:stop], rng), first):
        pictures[number] = picture.clip(0, 255)
    return replace(take, pictures=pictures)


def with_bag(
    take: Take, ground: Box, start_s: float, end_s: float, rng: Generator
) -> tuple[Take, Box]:
    """A bag of about half a walker's height. Whatever passes is drawn in front of it."""
    height, width = take.pictures.shape[1:3]
    tall, wide = (rng.uniform((12, 14), (20, 26)) * height / 240).astype(int).tolist()
    left = int((ground[0] + rng.uniform() * ground[2]) * width)
    top = int((ground[1] + rng.uniform() * ground[3]) * height)
    pictures = take.pictures.copy()
    patch = pictures[:, top : top + tall, left : left + wide]
    behind = np.median(patch, axis=0)
    level = rng.uniform(20, 55) if behind.mean() > 105 else rng.uniform(160, 220)
    grain = gaussian_filter(rng.normal(0, 35, (tall, wide)), 1.2)[..., None]
    y, x = np.ogrid[-1 : 1 : tall * 1j, -1 : 1 : wide * 1j]
    is_there = ((take.time_s >= start_s) & (take.time_s < end_s))[:, None, None]
    shown = is_there & (x**4 + y**4 <= 1.1) & (np.abs(patch - behind).mean(axis=3) < 30)
    patch[:] = np.where(shown[..., None], (level + grain).clip(0, 255), patch)
    box = (left / width, top / height, wide / width, tall / height)
    return replace(take, pictures=pictures), box


def _noisy(pictures: Iterable[np.ndarray], rng: Generator) -> Iterable[np.ndarray]:
    """The sensor is behind whatever is done to the lens."""
    return (p + 2 * rng.standard_normal((*p.shape[:2], 1), np.float32) for p in pictures)
