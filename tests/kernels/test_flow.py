import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from reelsift_kernels import motion
from reelsift_kernels.flow import optical_flow

TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 400, (96, 128)), 3) + 128
EVERYWHERE = np.ones((1, 12, 16), bool)


def moved(x, y):
    return np.array([TEXTURE, ndimage.shift(TEXTURE, (y, x))]).clip(0, 255).astype(np.uint8)


@given(st.floats(-4, 4), st.floats(-4, 4))
def test_flow_recovers_a_translation(x, y):
    flow = optical_flow(moved(x, y), EVERYWHERE)[0, 8:-8, 8:-8]
    np.testing.assert_allclose(np.median(flow, axis=(0, 1)), (x, y), atol=0.15)


def test_flow_is_zero_outside_the_wanted_cells():
    wanted = np.zeros_like(EVERYWHERE)
    wanted[0, 5, 7] = True
    lit = np.argwhere(optical_flow(moved(2, 0), wanted)[0].any(axis=-1))
    assert (lit // 4 == (5, 7)).all()
    assert len(lit) == 16


@given(st.floats(11, 400), st.floats(0.1, 1))
def test_a_histogram_holds_the_share_that_moves_at_its_speed(speed, share):
    bins = motion.binned(np.tile(np.float32([-speed, 0, share]), (1, 3, 3, 1)))
    (cell,) = motion.pooled_histograms(bins, np.ones((1, 1), np.float32), np.array([[0, 1, 1]]))
    place = cell[: motion.SPEED_BINS] @ range(motion.SPEED_BINS) / share
    assert place == pytest.approx(2 * np.log2(speed / motion.SLOWEST_PX_PER_S), abs=1e-3)
    assert cell[motion.SPEED_BINS :] == pytest.approx([share, -share, 0], abs=1e-4)


@given(st.floats(-20, 20, width=32))
def test_shifting_speeds_loses_nothing(bins):
    histograms = np.random.default_rng(0).random((5, motion.CHANNELS), np.float32)
    shifted = motion.shift_speeds(histograms, np.full(5, bins, np.float32))
    np.testing.assert_allclose(shifted.sum(1), histograms[:, : motion.SPEED_BINS].sum(1), rtol=1e-5)


def test_blur_is_a_box_filter():
    cells = np.random.default_rng(0).random((2, 5, 7), np.float32)
    expected = ndimage.uniform_filter(cells, (1, 3, 3), mode="constant")
    np.testing.assert_allclose(motion.blur(cells), expected, atol=1e-6)
