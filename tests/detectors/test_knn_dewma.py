from functools import cache

import numpy as np
import pytest
import torch

import alexnet_stand_in
from footage import clips_of, pictures
from reelsift import demo
from reelsift.detectors.contract import Lesson
from reelsift.detectors.knn_dewma import DETECTOR, chart, stacks
from reelsift.features import alexnet
from reelsift.features.device import CPU

SHAPE = (demo.HEIGHT, demo.WIDTH)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    alexnet_stand_in.write(folder := tmp_path_factory.mktemp("weights"))
    return lambda rgb, rate=demo.RATE: clips_of(rgb, rate, weights=folder)[0]


@cache
def walkers(clip):
    return [DETECTOR.learning.sample(clip(pictures(seed, 6))) for seed in (1, 2, 3, 4)]


@cache
def crate(clip):
    return clip(pictures(5, 6, extra=[demo.crate(2)]))


def scan(seen, samples, known_normal=True):
    learnt = DETECTOR.learning.fit(Lesson(samples, SHAPE, 6 * len(samples), known_normal, CPU))
    measured = DETECTOR.measure(seen, learnt)
    return DETECTOR.finish(measured.columns, seen.time_s, learnt), measured.maps


@pytest.mark.parametrize("known_normal", [True, False])
def test_a_strange_object_is_flagged_and_only_then_mapped(clip, known_normal):
    itself = [] if known_normal else [DETECTOR.learning.sample(crate(clip))]
    scored, maps = scan(crate(clip), walkers(clip) + itself, known_normal)
    assert scored.score[:50].max() < 1 < scored.score[-1]
    np.testing.assert_array_equal(scored.mapped, scored.score >= 1)
    x, y, w, h = scored.box[-1] * (SHAPE[::-1] * 2)
    assert x < 113 < x + w and y < 153 < y + h and w < 120
    assert maps[-1, 153 // 8, 113 // 8] > 1


def test_a_view_that_was_still_flags_what_moves(clip):
    assert scan(crate(clip), [])[0].score[-1] > 1


def test_the_chart_is_the_papers_at_thirty_frames_a_second():
    values = np.random.default_rng(0).random(40)
    w, z, expected = values[0], values[0], []
    for d in values:
        w = 0.25 * d + 0.75 * w
        expected.append(z := 0.25 * w + 0.75 * z)
    np.testing.assert_allclose(chart.dewma(values, np.arange(40) / 30), expected)


def test_the_chart_rises_in_about_the_same_time_at_any_frame_rate():
    times_s = [np.arange(2 * rate) / rate for rate in (15, 60)]
    slow, fast = (t[np.argmax(chart.dewma(1.0 * (t > 1), t) > 0.5)] for t in times_s)
    assert slow == pytest.approx(fast, abs=1 / 15)


@pytest.mark.parametrize(("rate", "back"), [(5, 1), (25, 1), (30, 1), (60, 2)])
def test_a_stack_is_consecutive_frames_except_in_fast_footage(clip, rate, back):
    found = stacks._stacks(clip([demo.scene(1)] * 9, rate))[8]
    assert found.tolist() == [8, 8 - back, 8 - 2 * back]


def test_a_sample_is_bounded_however_busy_the_picture(clip):
    sliding = clip(np.roll(demo.scene(1) * 7, 4 * shift, axis=1) for shift in range(100))
    kept, cells = DETECTOR.learning.sample(sliding), SHAPE[0] * SHAPE[1] // 64
    assert cells / 2 <= len(kept["features"]) <= 4 * stacks._SAMPLE_CELLS_PER_S + cells


def test_the_network_is_torchvisions_but_for_padding():
    from torchvision.models import AlexNet

    state = {name: torch.from_numpy(array) for name, array in alexnet_stand_in.tensors().items()}
    with torch.device("meta"):
        reference = AlexNet()
    reference.load_state_dict(state, strict=False, assign=True)
    x = torch.randn(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    expected = reference.features[:5](x[..., 1:, 1:])[..., 3:8, 3:8]
    torch.testing.assert_close(
        alexnet.convolve(state, x)[..., 4:9, 4:9], expected, atol=1e-4, rtol=0
    )
