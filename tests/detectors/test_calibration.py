import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gaussian_kde

from reelsift.detectors import calibration
from reelsift.detectors.peaks import peaks_and_boxes, smooth


@given(st.integers(0, 99), st.floats(0.5, 0.999))
def test_the_quantile_is_that_of_scipys_estimate(seed, quantile):
    values = np.random.default_rng(seed).gamma(2, size=400)
    level = calibration.kde_quantile(values, quantile)
    assert gaussian_kde(values).integrate_box_1d(-np.inf, level) == pytest.approx(
        quantile, abs=1e-3
    )


def test_what_recurs_all_day_is_normal_but_in_one_minute_is_an_event():
    scores = np.r_[np.full(900, 0.5), np.full(100, 9.0)]
    assert calibration.without_events(scores, 60, 0.3, 6).max() == 0.5
    assert calibration.without_events(scores, 86_400, 0.3, 6).max() == 9


def test_a_run_that_barely_passes_for_an_outlier_stays_in_the_calibration():
    scores = np.r_[np.ones(50), 3.5, 4, np.ones(50), 3.5, 9, 3.5, np.ones(50)]
    kept = calibration.without_events(scores, 600, 0.3, 6, clear=1.8)
    assert kept[kept > 1].tolist() == [3.5, 4]


def test_folds_are_long_blocks_of_equal_weight():
    fold = calibration.folds(np.r_[np.ones(400), np.full(100, 4)])
    assert np.count_nonzero(np.diff(fold)) == 7
    assert set(np.bincount(fold, np.r_[np.ones(400), np.full(100, 4)])) == {200}


def test_smoothing_is_by_time_not_by_frame():
    def at_rate(rate):
        time_s = np.arange(4 * rate) / rate
        return smooth(np.exp(-((time_s - 2) ** 2) * 8), time_s, 0.2).max()

    assert at_rate(10) == pytest.approx(at_rate(60), abs=0.01)


def test_a_box_holds_the_strongest_patch_alone():
    maps = np.zeros((2, 10, 20), np.float32)
    maps[1, 2:4, 5:10], maps[1, 8, 18] = 3, 2
    peaks, boxes = peaks_and_boxes(maps)
    assert peaks.tolist() == [0, 3]
    assert np.isnan(boxes[0]).all()
    np.testing.assert_allclose(boxes[1], (0.25, 0.2, 0.25, 0.2))
