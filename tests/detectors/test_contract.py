"""What every detector promises."""

from functools import cache

import numpy as np
import pytest

from footage import WEIGHTS, clips_of, frames_of, pictures
from reelsift import demo, detectors
from reelsift.detectors import baseline
from reelsift.detectors.contract import Lesson
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.settings import Settings

SHAPE = (demo.HEIGHT, demo.WIDTH)


@pytest.fixture(params=detectors.MODULES)
def detector(request):
    return detectors.get(request.param)


@cache
def eventful():
    return list(pictures(seed=3, seconds=6, extra=[demo.runner(2), demo.crate(1)]))


def learn(detector, footage, device=CPU, known_normal=True):
    if detector.learning is None:
        return detector.preset(Settings(weights=WEIGHTS)) if detector.preset else {}
    cut = [clip for rgb in footage for clip in clips_of(rgb, device=device)]
    samples = [detector.learning.sample(clip) for clip in cut]
    footage_s = sum(len(clip.core_frames) for clip in cut) / demo.RATE
    return detector.learning.fit(Lesson(samples, SHAPE, footage_s, known_normal, device))


@cache
def learnt_from_walkers(detector):
    return learn(detector, [pictures(seed, 12) for seed in (1, 2)])


def run(detector, learnt, rgb, times_s=None, device=CPU):
    times_s = np.arange(len(rgb)) / demo.RATE if times_s is None else times_s
    leads = detector.lead_in_s, detector.lead_out_s
    cut = clips.cut(frames_of(rgb, times_s), SHAPE, *leads, device, WEIGHTS)
    parts = [detector.measure(clip, learnt) for clip in cut]
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    return detector.finish(columns, times_s, learnt), np.concatenate([p.maps for p in parts])


def test_it_looks_at_most_three_seconds_either_way(detector):
    assert 0 <= detector.lead_in_s <= 3
    assert 0 <= detector.lead_out_s <= 3


@pytest.mark.parametrize("count", [1, 2, 3, 150])
def test_every_frame_gets_a_finite_score_a_reason_and_a_map(detector, count):
    scored, maps = run(detector, learnt_from_walkers(detector), eventful()[:count])
    assert scored.score.shape == scored.reason.shape == (count,)
    assert np.isfinite(scored.score).all()
    assert (scored.score >= 0).all()
    assert set(scored.reason) <= set(range(len(detector.reasons)))
    assert len(maps) == count
    assert np.isfinite(maps).all()
    boxes = scored.box[~np.isnan(scored.box[:, 0])]
    assert ((boxes[:, :2] >= 0) & (boxes[:, :2] + boxes[:, 2:] <= 1 + 1e-6)).all()


@pytest.mark.parametrize("steps_s", [[0.04], [0.04, 0.02, 0.3, 0.11, 0.04, 0.04, 0.7]])
def test_scores_do_not_depend_on_how_the_footage_is_cut(detector, steps_s, monkeypatch):
    learnt, times_s = learnt_from_walkers(detector), np.cumsum(np.resize(steps_s, 150))
    whole, whole_maps = run(detector, learnt, eventful(), times_s)
    monkeypatch.setattr(clips, "CORE_FRAMES", 17)
    cut, cut_maps = run(detector, learnt, eventful(), times_s)
    np.testing.assert_allclose(cut.score, whole.score, rtol=0, atol=1e-4)
    np.testing.assert_allclose(cut_maps, whole_maps, rtol=0, atol=1e-3)


def test_ordinary_footage_stays_below_the_threshold_of_one(detector):
    scored, _ = run(detector, learnt_from_walkers(detector), list(pictures(seed=7, seconds=6)))
    assert scored.score.max() < 1


@pytest.mark.parametrize("frames", [0, 2, 100])
def test_a_still_view_can_be_learnt_from_any_amount_and_raises_nothing(detector, frames):
    still = [demo.scene(1)] * 100
    learnt = learn(detector, [still[:frames]] if frames else [], known_normal=False)
    assert run(detector, learnt, still)[0].score.max() < 1


def test_a_baseline_is_saved_and_loaded_exactly(detector, tmp_path):
    made = baseline.Baseline(learnt_from_walkers(detector), {"detector": detector.name})
    (path := tmp_path / f"{made.id}.safetensors").write_bytes(made.content)
    loaded = baseline.load(path)
    assert loaded.id == made.id
    before, after = (run(detector, b.arrays, eventful()[:75])[0] for b in (made, loaded))
    np.testing.assert_array_equal(before.score, after.score)


def test_a_gpu_scores_as_the_cpu_does(detector, gpu):
    learnt = learnt_from_walkers(detector)
    on_cpu, on_gpu = (run(detector, learnt, eventful(), device=d)[0] for d in (CPU, gpu))
    np.testing.assert_allclose(on_gpu.score, on_cpu.score, rtol=0.01, atol=0.01)


def test_a_gpu_learns_as_the_cpu_does(detector, gpu):
    footage = [list(pictures(seed, 12)) for seed in (1, 2)]
    learnt = [learn(detector, footage, device, known_normal=False) for device in (CPU, gpu)]
    assert all(isinstance(array, np.ndarray) for array in learnt[1].values())
    on_cpu, on_gpu = (run(detector, arrays, eventful())[0].score for arrays in learnt)
    # Rounding can put a sample in another bucket, so the two banks are alike but not equal.
    assert on_gpu.max() == pytest.approx(on_cpu.max(), rel=0.25, abs=0.1)
    assert np.mean((on_gpu >= 1) == (on_cpu >= 1)) > 0.9
