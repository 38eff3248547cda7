"""What moves is measured, and what only changes is not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from footage import clips_of, pictures
from reelsift import demo
from reelsift.features import steps
from reelsift.features.motion import activity, motion
from reelsift.features.travel import travel
from reelsift_kernels.motion import SPEED_BINS

GROUND = demo.scene(1)
PATCH = ndimage.gaussian_filter(np.random.default_rng(0).normal(70, 250, (48, 48)), 2).clip(0, 255)
Y, X = np.mgrid[: demo.HEIGHT, : demo.WIDTH]


@given(st.integers(-56, 56), st.integers(-40, 40))
def test_travel_is_found_near_and_far(x, y):
    pair = np.array([GROUND[..., 1]] * 2)
    pair[0, 100:148, 150:198] = pair[1, 100 + y : 148 + y, 150 + x : 198 + x] = PATCH
    vectors = travel(pair).vectors[0, (112 + y) // 8 :, (162 + x) // 8 :][:3, :3].reshape(-1, 3)
    assert (vectors[:, 2].mean() > 0.1) == (x != 0 or y != 0)
    if x or y:
        np.testing.assert_allclose(np.median(vectors[vectors[:, 2] > 0, :2], 0), (x, y), atol=1.5)


def streaked(picture, rng, _):
    picture = picture.copy()
    for y, x in rng.integers((demo.HEIGHT, demo.WIDTH), size=(150, 2)):
        picture[y : y + 15, x : x + 2] = 230
    return picture


def blob(t, radius):
    return np.exp(-((X - 60 - 130 * t) ** 2 + (Y - 120) ** 2) / radius**2)[..., None]


NUISANCES = {
    "flicker": lambda p, rng, t: p * rng.uniform(0.7, 1.2),
    "noise": lambda p, rng, t: p / 2 + rng.normal(0, 8, (*X.shape, 1)),
    "rain": streaked,
    "sway": lambda p, rng, t: ndimage.shift(
        p[..., 1], rng.normal(0, 1.2, 2), order=1, mode="nearest"
    )[..., None].repeat(3, 2),
    "headlights": lambda p, rng, t: p * (1 + 0.7 * blob(t, 50)),
    "insect": lambda p, rng, t: p * (1 - 0.85 * blob(t, 25)),
}


def under(name, footage):
    rng, alter = np.random.default_rng(0), NUISANCES[name]
    altered = (alter(picture, rng, number / 10) for number, picture in enumerate(footage))
    return clips_of((picture.clip(0, 255).astype(np.uint8) for picture in altered), 10)[0]


def typical_bin(clip):
    moved, frames = motion(clip), clip.core_frames[2:]
    shares = moved.describe(frames, moved.moving_cells(frames))[:, :SPEED_BINS].sum(axis=0)
    return shares @ np.arange(SPEED_BINS) / shares.sum()


@pytest.mark.parametrize("name", NUISANCES)
def test_a_nuisance_is_no_movement_and_hides_none(name):
    empty, walkers = under(name, [GROUND] * 20), list(pictures(seconds=2, rate=10))
    assert not len(motion(empty).moving_cells(empty.core_frames))
    plain, seen = clips_of(walkers, 10)[0], under(name, walkers)
    assert activity(seen).mean() == pytest.approx(activity(plain).mean(), rel=0.5)
    assert typical_bin(seen) == pytest.approx(typical_bin(plain), abs=0.4)


def test_speed_is_the_same_at_any_frame_rate_and_with_repeated_frames():
    usual = typical_bin(clips_of(pictures(seconds=3, rate=30), 30)[0])
    for rate, times in ((10, 1), (5, 1), (2, 1), (7.5, 4)):
        footage = np.repeat(list(pictures(seconds=3, rate=rate)), times, axis=0)
        assert typical_bin(clips_of(footage, rate * times)[0]) == pytest.approx(usual, abs=0.4)


def test_a_flash_does_not_make_the_frames_after_it_repeats():
    footage = list(pictures(seconds=1, rate=30))
    footage[14:] = [picture // 2 for picture in footage[14:]]
    assert steps.marks(clips_of(footage, 30)[0]).tolist() == list(range(0, 30, 3))
