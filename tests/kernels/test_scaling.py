import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelsift.video.scaler import Scaler
from reelsift_kernels.arrays import to_host
from reelsift_kernels.scaling import scaled

SIDES = st.integers(1, 60)


@given(st.integers(0, 99), SIDES, SIDES, st.floats(0.01, 1), st.floats(0.01, 1))
def test_shrinking_gives_the_mean_of_each_area(seed, height, width, down, across):
    picture = np.random.default_rng(seed).integers(256, size=(height, width + 3), dtype=np.uint8)
    rows, columns = (int(np.ceil(side)) for side in (height * down, width * across))
    fine = picture[:, :width].repeat(rows, axis=0).reshape(rows, height, width).mean(axis=1)
    exact = fine.repeat(columns, axis=1).reshape(rows, columns, width).mean(axis=2)
    np.testing.assert_allclose(scaled(picture, range(width), (rows, columns)), exact, atol=3)


def test_growing_is_bilinear():
    ramp = np.array([[0, 100, 200]], np.uint8)
    assert scaled(ramp, range(3), (2, 6)).tolist() == [[0, 25, 75, 125, 175, 200]] * 2


def test_a_gpu_gives_the_very_same_pixels_from_interleaved_planes(gpu):
    both = np.random.default_rng(0).integers(256, size=(54, 96), dtype=np.uint8)
    found = scaled(gpu.xp.asarray(both), range(1, 96, 2), (11, 20), 16, 235)
    assert np.array_equal(
        to_host(found), scaled(both[:, 1::2].copy(), range(48), (11, 20), 16, 235)
    )


@pytest.mark.parametrize("matrix", ["ITU601", "ITU709", "BT2020"])
@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
def test_colours_come_back_as_they_were(matrix, levels):
    colours = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
    picture = av.VideoFrame.from_ndarray(colours.repeat(16, 0).repeat(16, 1), "rgb24")
    stored = picture.reformat(format="yuv444p", dst_colorspace=matrix, dst_color_range=levels)
    np.testing.assert_allclose(Scaler(0).colour(stored, 4, 6), colours.astype(int), atol=2)
