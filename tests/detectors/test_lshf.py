from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from footage import clips_of, pictures
from reelsift import demo
from reelsift.detectors import online
from reelsift.detectors.contract import Lesson
from reelsift.detectors.lshf import DETECTOR
from reelsift.detectors.lshf import filters as lshf_filters
from reelsift.features.device import CPU
from reelsift_kernels import lsh

SECONDS = 6
WALK, HURRY, RUNNER = "people walk", "everyone hurries", "one person runs"
fit, update = DETECTOR.learning.fit, DETECTOR.learning.update


@cache
def clip(seed, what):
    pace = 1.5 if what == HURRY else 1
    extra = [demo.runner(1)] if what == RUNNER else []
    return clips_of(pictures(seed, SECONDS * pace, extra=extra, rate=demo.RATE / pace))[0]


@cache
def sample(seed, what=WALK):
    return DETECTOR.learning.sample(clip(seed, what))


def lesson(*samples, apart_s=SECONDS, device=CPU):
    return Lesson(samples, (demo.HEIGHT, demo.WIDTH), apart_s * len(samples), True, device)


def peak(learnt, what=RUNNER):
    seen = clip(9, what)
    return DETECTOR.finish(DETECTOR.measure(seen, learnt).columns, seen.time_s, learnt).score.max()


@cache
def walking():
    return fit(lesson(*map(sample, (1, 2, 3, 4))))


def test_the_nearest_filter_is_by_hamming_distance_and_then_by_euclidean():
    rng = np.random.default_rng(0)
    samples, points = rng.standard_normal((2, 300, 4), np.float32)
    filters = lsh.build_filters(samples, lsh.random_planes(samples, 12, rng), 60)
    filters = replace(
        filters, codes=filters.codes[np.arange(60) // 3 * 3 + (np.arange(60) % 3 > 0)]
    )
    hamming = np.bitwise_count(lsh.hash_codes(points, filters.planes)[:, None] ^ filters.codes)
    apart = np.linalg.norm(points[:, None].astype(float) - filters.centres, axis=2)
    response, which = lsh.responses(points, filters, 0.5)
    np.testing.assert_array_equal(which, (1000.0 * hamming + apart).argmin(axis=1))
    expected = apart[range(300), which] / np.maximum(filters.radii[which], 0.5)
    np.testing.assert_allclose(response, expected, rtol=1e-5)


def test_a_runner_is_flagged_and_walkers_are_not():
    assert peak(walking(), WALK) < 1 < peak(walking())


def test_a_change_that_recurs_across_updates_stops_alarming():
    learnt = walking()
    for seed in (5, 6, 7):
        assert peak(learnt, HURRY) > 1
        learnt = update(learnt, lesson(sample(seed, HURRY)))
    assert peak(learnt, HURRY) < 1 < peak(learnt, RUNNER)


@pytest.mark.parametrize(("apart_s", "admitted"), [(600, True), (SECONDS, False)])
def test_within_one_update_only_well_separated_sightings_count(apart_s, admitted):
    learnt = update(walking(), lesson(*(sample(s, HURRY) for s in (5, 6, 7)), apart_s=apart_s))
    assert (peak(learnt, HURRY) < 1) == admitted


def test_one_rare_event_is_not_absorbed():
    learnt = update(walking(), lesson(sample(1), sample(9, RUNNER), sample(2), apart_s=10))
    for seed in (3, 4, 1, 2):
        learnt = update(learnt, lesson(sample(seed)))
    assert peak(learnt) > max(1, 0.8 * peak(walking()))


def test_behaviour_that_has_stopped_is_retired(monkeypatch):
    learnt = fit(lesson(*(sample(seed, RUNNER) for seed in (5, 6, 7, 9))))
    assert peak(learnt) < 1
    monkeypatch.setattr(online, "_HALF_LIFE_CELLS", 2000)
    for _ in range(4):
        learnt = update(learnt, lesson(*map(sample, (1, 2, 3, 4))))
    assert peak(learnt, WALK) < 1 < peak(learnt)


def test_size_stays_bounded_whatever_is_seen(monkeypatch):
    monkeypatch.setattr(lshf_filters, "MOST_FILTERS", most := len(walking()["codes"]) + 20)
    learnt, rng = walking(), np.random.default_rng(0)
    for _ in range(5):
        noise = rng.random(sample(1)["features"].shape) ** 8
        learnt = update(learnt, lesson({**sample(1), "features": noise}, apart_s=600))
    assert len(learnt["candidate.codes"]) <= len(learnt["codes"]) == most


def test_an_update_leaves_its_parent_and_the_scale_of_scores_alone():
    before = {name: array.copy() for name, array in walking().items()}
    learnt = update(walking(), lesson(sample(5, HURRY)))
    np.testing.assert_equal(walking(), before)
    assert learnt["threshold"] == before["threshold"]
    np.testing.assert_equal(update(walking(), lesson()), before)


def test_a_view_that_was_still_can_be_updated():
    still = fit(lesson())
    learnt = update(still, lesson(*map(sample, (1, 2, 3, 4)), apart_s=600))
    assert peak(learnt, WALK) < peak(still, WALK) / 4
    assert peak(learnt) > 1


def test_a_gpu_updates_as_the_cpu_does(gpu):
    samples = [sample(seed, HURRY) for seed in (5, 6, 7)]
    on_cpu, on_gpu = (
        update(walking(), lesson(*samples, apart_s=600, device=d)) for d in (CPU, gpu)
    )
    assert peak(on_gpu) == pytest.approx(peak(on_cpu), abs=0.05)
