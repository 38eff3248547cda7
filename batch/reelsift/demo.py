"""A small generated archive: two cameras, people walking, and two planted events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from scipy.ndimage import gaussian_filter

from reelsift.store.files import whole_file

WIDTH, HEIGHT, RATE = 360, 240, 25
_CLIP_S = 20
_WALKING_PX_PER_S = 32.0
_WALKER_EVERY_S = 1.2


@dataclass(frozen=True)
class Figure:
    """Something that crosses the picture, at `x` at the time `start_s`."""

    sprite: np.ndarray  # (height, width, 4) uint8: colour and opacity
    start_s: float
    x: float
    y: int
    px_per_s: float
    lasts_s: float = np.inf


@dataclass(frozen=True)
class Planted:
    file: str
    start_s: float
    what: str
    reason: str


PLANTED = (
    Planted("ch01/20270101_220020.mp4", 8, "someone runs through", "motion"),
    Planted(
        "ch02/20270101_220040.mp4", 16, "a striped crate is pushed at walking pace", "appearance"
    ),
)


def write_archive(folder: Path) -> Path:
    """Write whichever of the demo's files are not there yet."""
    for channel in (1, 2):
        for clip in range(3):
            name = f"ch{channel:02}/20270101_2200{clip * _CLIP_S:02}.mp4"
            if not (folder / name).exists():
                figures = walkers(10 * channel + clip, _CLIP_S)
                for event in (planted for planted in PLANTED if planted.file == name):
                    figures.append((runner if event.reason == "motion" else crate)(event.start_s))
                write_video(folder / name, render(scene(channel), figures, _CLIP_S))
    return folder


def scene(seed: int) -> np.ndarray:
    """A paved square below a row of buildings: (HEIGHT, WIDTH, 3) uint8."""
    rng = np.random.default_rng(seed)
    picture = np.full((HEIGHT, WIDTH, 3), rng.uniform(140, 170))
    left = 0
    while left < WIDTH:
        width, height = rng.integers(30, 70), rng.integers(45, 85)
        picture[:height, left : left + width] = rng.uniform(60, 150) * rng.uniform(0.8, 1.2, 3)
        for x in range(left + 5, left + width - 8, 12):
            picture[rng.integers(8, 20) : height - 20, x : x + 6] *= 0.55
        left += int(width)
    stains = gaussian_filter(rng.normal(0, 160, (HEIGHT, WIDTH)), 6)
    grain = gaussian_filter(rng.normal(0, 10, (HEIGHT, WIDTH)), 1)
    return (picture + (stains + grain)[..., None]).clip(0, 255).astype(np.uint8)


def walkers(seed: int, seconds: float) -> list[Figure]:
    rng = np.random.default_rng(seed)
    figures = []
    for start_s in np.arange(-WIDTH / _WALKING_PX_PER_S, seconds, _WALKER_EVERY_S):
        speed = _WALKING_PX_PER_S * rng.uniform(0.85, 1.15) * rng.choice([-1, 1])
        x, y = -14 if speed > 0 else WIDTH, int(rng.integers(95, 195))
        figures.append(Figure(_person(rng), start_s + rng.uniform(0, 1), x, y, speed))
    return figures


def runner(start_s: float) -> Figure:
    return Figure(_person(np.random.default_rng(0)), start_s, -14, 150, 4 * _WALKING_PX_PER_S)


def crate(start_s: float) -> Figure:
    y, x = np.mgrid[:26, :26]
    stripes = np.where(((x + y) // 5 % 2)[..., None], (240, 200, 20, 255), (20, 20, 20, 255))
    return Figure(stripes.astype(np.uint8), start_s, -26, 140, _WALKING_PX_PER_S, lasts_s=14)


def render(
    ground: np.ndarray, figures: Sequence[Figure], seconds: float, rate: float = RATE
) -> Iterator[np.ndarray]:
    for time_s in np.arange(round(seconds * rate)) / rate:
        picture = ground.copy()
        for figure in sorted(figures, key=lambda figure: figure.y):
            if 0 <= (age_s := time_s - figure.start_s) < figure.lasts_s:
                paste(picture, figure.sprite, figure.x + figure.px_per_s * age_s, figure.y)
        yield picture


def paste(picture: np.ndarray, sprite: np.ndarray, x: float, y: int) -> None:
    """Draw a sprite, between pixels if need be, so that slow movement is smooth."""
    left, part = int(np.floor(x)), x % 1
    first, stop = max(left, 0), min(left + sprite.shape[1] + 1, picture.shape[1])
    if first < stop:
        wide = np.pad(sprite, ((0, 0), (1, 1), (0, 0))).astype(np.float32)
        wide[..., :3] *= wide[..., 3:] / 255
        moved = (wide[:, 1:] * (1 - part) + wide[:, :-1] * part)[:, first - left : stop - left]
        behind = picture[y : y + len(sprite), first:stop]
        behind[:] = moved[..., :3] + behind * (1 - moved[..., 3:] / 255)


def write_video(path: Path, pictures: Iterable[np.ndarray], rate: int = RATE) -> None:
    """Encode RGB pictures as H.264 in MP4, with a keyframe every two seconds."""
    options = {"preset": "veryfast", "crf": "22", "g": str(2 * rate), "threads": "1"}
    with whole_file(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=rate, options=options)
        for number, picture in enumerate(pictures):
            if not number:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode(None))


def _person(rng: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[:36, :14]
    head = (x - 6.5) ** 2 + (y - 4) ** 2 < 14
    coat = (abs(x - 6.5) < 6 - abs(y - 13) / 4) & (y >= 8) & (y < 22)
    legs = (abs(abs(x - 6.5) - 1 - (y - 22) / 5) < 1.8) & (y >= 22)
    sprite = np.zeros((36, 14, 4))
    sprite[head] = (190, 150, 120, 255)
    sprite[coat] = (*rng.uniform(40, 90) * rng.uniform(0.8, 1.2, 3), 255)
    sprite[legs] = (*[rng.uniform(20, 60)] * 3, 255)
    sprite[..., :3] += gaussian_filter(rng.normal(0, 40, (36, 14)), 1)[..., None]
    return sprite.clip(0, 255).astype(np.uint8)
