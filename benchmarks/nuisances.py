"""What real cameras do to footage without anything having happened. Each is seeded.

Sizes are in units of a 240th of the picture's height, and rates are by the second.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from takes import Take

Nuisance = Callable[[Take, Generator], Take]
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def exposure(take: Take, rng: Generator) -> Take:
    """Steps of up to two thirds of a stop, every second or two."""
    steps = np.searchsorted(np.cumsum(rng.uniform(0.8, 2, 999)), take.time_s - take.time_s[0])
    gains = np.where(np.arange(999) % 2, rng.uniform(1, 1.4, 999), rng.uniform(0.6, 0.85, 999))
    return _lit(take, gains[steps])


def fade(take: Take, rng: Generator) -> Take:
    return _lit(take, np.linspace(1.1, 0.35, len(take.numbers))[:: rng.choice([1, -1])])


def flicker(take: Take, rng: Generator) -> Take:
    phase = 2 * np.pi * rng.uniform(3, 11) * take.time_s
    return _lit(take, 1 + rng.uniform(0.08, 0.15) * np.sin(phase) + rng.normal(0, 0.02, len(phase)))


def night(take: Take, rng: Generator) -> Take:
    """Half as bright, with sensor noise of 6 to 10 grey levels."""
    noise = _noise(take, rng, rng.uniform(6, 10))
    return _painted(take, (p * np.float32(0.5) + next(noise) for p in take.pictures))


def rain(take: Take, rng: Generator) -> Take:
    """Streaks too fast to be seen in two frames."""
    slant, count = rng.uniform(-0.3, 0.3), rng.integers(80, 200)
    starts = (rng.uniform(0, 1, (count, 2)) for _ in take.numbers)
    return _streaked(take, starts, rng.uniform(8, 22, (count, 1)) * (slant, 1), 1, 0.55)


def snow(take: Take, rng: Generator) -> Take:
    """Flakes that can be followed from frame to frame."""
    count = rng.integers(80, 200)
    start, speed = rng.uniform(0, 1, (count, 2)), rng.uniform((-0.05, 0.25), (0.1, 0.7), (count, 2))
    return _streaked(take, ((start + speed * t) % 1 for t in take.time_s), speed * 8, 2, 0.85)


def insect(take: Take, rng: Generator) -> Take:
    """A blurred blob, dark or lit, that darts about for the middle half of the clip."""
    count, (y, x) = len(take.numbers), _grid(take)
    path = gaussian_filter1d(rng.normal(0, 1, (count, 2)), 0.12 * take.rate, axis=0)
    path = path / path.std() * 55 + (x.max() / 2, 120)
    radius, level = rng.uniform(12, 28), float(rng.choice([15, 240]))

    def pictures() -> Iterator[np.ndarray]:
        for number, (picture, (a, b)) in enumerate(zip(take.pictures, path, strict=True)):
            near = np.hypot(x - np.float32(a), y - np.float32(b)) / np.float32(radius)
            cover = 0.9 / (1 + near**6) * (count / 4 < number < count * 3 / 4)
            yield picture + (np.float32(level) - picture) * cover[..., None]

    return _painted(take, pictures())


def headlights(take: Take, rng: Generator) -> Take:
    """A beam with soft edges that crosses the picture in a second or two, again and again."""
    (y, x), crossing_s = _grid(take), rng.uniform(1.2, 2.5)
    middle, width, gain = (float(rng.uniform(*span)) for span in ((110, 190), (25, 50), (0.5, 1)))
    places = (take.time_s / crossing_s % 1.5 * 1.4 - 0.3) * x.max()
    band = np.exp(-0.5 * ((y - middle) / 45) ** 2)
    beams = ((band * np.exp(-0.5 * ((x - at) / width) ** 2))[..., None] for at in places.tolist())
    lit = (p * (1 + gain * b) + 30 * b for p, b in zip(take.pictures, beams, strict=True))
    return _painted(take, lit)


def infrared(take: Take, rng: Generator) -> Take:
    """From part of the way in: grey, leaves turned pale, lit from the middle, softer, noisy."""
    (y, x), switch = _grid(take), len(take.numbers) * rng.uniform(0.3, 0.6)
    spot = 1.15 - 0.6 * ((x / x.max() - 0.5) ** 2 + (y / 240 - 0.6) ** 2) / 0.6
    mix, noise = np.array([0.5, 1.1, -0.6], np.float32) / 255, _noise(take, rng, 3)

    def seen(picture: np.ndarray) -> np.ndarray:
        grey = gaussian_filter((picture @ mix).clip(0, 1) ** 0.6 * 230 * spot, 0.6)
        return np.broadcast_to(grey[..., None] + next(noise), picture.shape)

    return _painted(take, (p if n < switch else seen(p) for n, p in enumerate(take.pictures)))


def shake(take: Take, rng: Generator) -> Take:
    """A pole in the wind: a pixel or two, and a little roll."""
    height, width = take.pictures.shape[1:3]
    sway = gaussian_filter1d(rng.normal(0, 1, (len(take.numbers), 3)), rng.uniform(0.5, 2), axis=0)
    sway *= np.array([height / 240, height / 240, 0.001]) * rng.uniform(0.8, 1.6) / sway.std()

    def moved(picture: np.ndarray, x: float, y: float, roll: float) -> np.ndarray:
        padded = Image.fromarray(np.pad(picture, ((16, 16), (16, 16), (0, 0)), "reflect"))
        matrix = (1, roll, 16 + x - roll * height / 2, -roll, 1, 16 + y + roll * width / 2)
        bilinear = Image.Resampling.BILINEAR
        return np.asarray(padded.transform((width, height), Image.AFFINE, matrix, bilinear))

    return _painted(take, (moved(p, *by) for p, by in zip(take.pictures, sway, strict=True)))


def clock(take: Take, rng: Generator) -> Take:
    """A burnt-in date and time, whose minutes turn over during the clip."""
    start = datetime(2026, 3, 1, 0, 0, 57) + timedelta(minutes=int(rng.integers(99_999)))
    font = ImageFont.load_default(take.pictures.shape[1] / 16)
    style = {"font": font, "fill": "white", "stroke_width": 1, "stroke_fill": "black"}

    def stamped(picture: np.ndarray, time_s: float) -> np.ndarray:
        image = Image.fromarray(picture)
        ImageDraw.Draw(image).text((6, 4), f"{start + timedelta(0, time_s):%F %T}", **style)
        return np.asarray(image)

    return _painted(take, map(stamped, take.pictures, take.time_s - take.time_s[0]))


def keyframes(take: Take, rng: Generator) -> Take:
    """A bit rate so low that each keyframe visibly redraws the picture."""
    noise = _noise(take, rng, 3)
    noisy = _painted(take, (picture + next(noise) for picture in take.pictures))
    return replace(noisy, crf=int(rng.integers(33, 38)), keyframe_s=1)


def repeats(take: Take, rng: Generator) -> Take:
    """Each picture is shown two to four times."""
    shown = np.repeat(np.arange(len(take.numbers)), rng.integers(2, 5, len(take.numbers)))
    firsts = np.searchsorted(shown, shown[: len(take.numbers)])
    return replace(take, pictures=take.pictures[firsts])


def rate_drop(take: Take, rng: Generator) -> Take:
    """From part of the way in, only every third frame is recorded."""
    count = np.arange(len(take.numbers))
    return take[(count < len(count) * rng.uniform(0.2, 0.5)) | (count % 3 == 0)]


def five_a_second(take: Take, rng: Generator) -> Take:
    return take[:: take.rate // 5]


NUISANCES: dict[str, Nuisance] = {
    nuisance.__name__: nuisance
    for nuisance in (
        *(exposure, fade, flicker, night, rain, snow, insect, headlights, infrared, shake),
        *(clock, keyframes, repeats, rate_drop, five_a_second),
    )
}


def _painted(take: Take, pictures: Iterable[np.ndarray]) -> Take:
    painted = np.empty_like(take.pictures)
    for number, picture in enumerate(pictures):
        painted[number] = picture.clip(0, 255)
    return replace(take, pictures=painted)


def _lit(take: Take, gains: np.ndarray) -> Take:
    return _painted(take, map(np.multiply, take.pictures, gains.astype(np.float32)))


def _grid(take: Take) -> tuple[np.ndarray, np.ndarray]:
    height, width = take.pictures.shape[1:3]
    y, x = np.ogrid[:height, :width]
    return (y * 240 / height).astype(np.float32), (x * 240 / height).astype(np.float32)


def _noise(take: Take, rng: Generator, sigma: float) -> Iterator[np.ndarray]:
    """Windows at random places in one long run of noise, which is far quicker than fresh noise."""
    height, width = take.pictures.shape[1:3]
    run = rng.standard_normal(8 * height * width, np.float32) * np.float32(sigma)
    while True:
        yield run[rng.integers(7 * height * width) :][: height * width].reshape(height, width, 1)


def _streaked(
    take: Take, starts: Iterable[np.ndarray], lengths: np.ndarray, width: int, opacity: float
) -> Take:
    size, unit = take.pictures.shape[2:0:-1], take.pictures.shape[1] / 240

    def streaked(picture: np.ndarray, start: np.ndarray) -> np.ndarray:
        mask, image = Image.new("L", size), Image.fromarray(picture)
        pen = ImageDraw.Draw(mask)
        for line in np.c_[start * size, start * size + lengths * unit].tolist():
            pen.line(line, round(255 * opacity), max(round(width * unit), 1))
        image.paste((235, 235, 235), mask=mask.filter(ImageFilter.GaussianBlur(0.4 * unit)))
        return np.asarray(image)

    return _painted(take, map(streaked, take.pictures, starts))
