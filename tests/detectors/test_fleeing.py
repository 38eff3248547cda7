from dataclasses import replace

import numpy as np
import pytest

from footage import clips_of
from reelsift import demo
from reelsift.detectors.fleeing import DETECTOR
from reelsift.settings import Settings
from reelsift_kernels.variance import varying_share


def alarm_s(times_s, areas, rate=25):
    """When the score is 1 or more, for a moving area that passes through these points."""
    time_s = np.arange(0, times_s[-1], 1 / rate)
    columns = {"area": np.interp(time_s, times_s, areas), "box": np.zeros((len(time_s), 4))}
    return time_s[DETECTOR.finish(columns, time_s, {}).score >= 1]


def test_object_vectors_are_pixels_whose_weighted_deviation_passes_the_level():
    grey = np.random.default_rng(0).integers(100, 150, (3, 16, 24), np.uint8)
    mean = np.average(grey, 0, [0.5, 0.3, 0.2])
    varying = np.average((grey - mean) ** 2, 0, [0.5, 0.3, 0.2]) > 15**2 + 1e-9
    share = varying_share(grey, np.array([[0, 1, 2]]), 15)
    np.testing.assert_array_equal(share[0], varying.reshape(2, 8, 3, 8).mean(axis=(1, 3)))


@pytest.mark.parametrize("rate", [5, 25, 60])
@pytest.mark.parametrize("rest", [0.003, 0.05])
def test_a_steep_rise_alarms_until_the_scene_empties_at_any_rate_and_resting_level(rate, rest):
    hot_s = alarm_s([0, 10, 11, 14, 16, 30], np.array([1, 1, 4, 4, 0, 0]) * rest, rate)
    assert 10 < hot_s[0] < 10.7
    assert 15 < hot_s[-1] < 18
    assert np.diff(hot_s).max() < 1.5 / rate


def test_a_crowd_that_gathers_slowly_raises_nothing():
    assert not len(alarm_s([0, 10, 40], [0.005, 0.005, 0.05]))


def test_a_flash_is_dropped():
    assert not len(alarm_s([0, 10, 10.02, 10.2, 10.22, 20], [0.01, 0.01, 1, 1, 0.01, 0.01]))


def test_lasting_bustle_stops_alarming():
    assert alarm_s([0, 10, 11, 90], [0.01, 0.01, 0.04, 0.04])[-1] < 35


def test_walkers_who_break_into_a_run_are_found_and_boxed():
    strolling = [
        replace(demo.runner(0), x=60 + 15 * n, y=100 + 6 * n, px_per_s=(-1) ** n * 6, lasts_s=5)
        for n in range(14)
    ]
    running = [
        replace(f, start_s=5, x=f.x + 5 * f.px_per_s, px_per_s=f.px_per_s * 15) for f in strolling
    ]
    (clip,) = clips_of(demo.render(demo.scene(1), strolling + running, 7))
    scored = DETECTOR.finish(DETECTOR.measure(clip, {}).columns, clip.time_s, {})
    assert clip.time_s[scored.score >= 1][0] == pytest.approx(5, abs=0.3)
    _, y, w, h = scored.box[5 * demo.RATE + 5]
    assert w > 0.3
    assert 0.4 <= y < y + h <= 0.9


def test_perspective_makes_a_far_figure_count_for_more():
    def area(y, **settings):
        (clip,) = clips_of(demo.render(demo.scene(1), [replace(demo.runner(0), y=y)], 1))
        return DETECTOR.measure(clip, DETECTOR.preset(Settings(**settings))).columns["area"].sum()

    assert area(100) == pytest.approx(area(195), rel=0.3)
    assert area(100, perspective=3) > 1.8 * area(195, perspective=3)
