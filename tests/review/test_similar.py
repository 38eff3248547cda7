import json
import subprocess
import sys

import numpy as np
import pytest

from footage import WEIGHTS, clips_of, frames_of, pictures
from reelsift import UsageError, demo
from reelsift.detectors.anomaly import descriptors, moving
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.features.motion import motion
from reelsift.review.similar import BY_LOOKS, BY_OUTLINE, similar
from reelsift_kernels.arrays import to_host
from reviewing import replace_rows


def described(figure, scene=1, device=CPU):
    """A figure alone in a scene, with movement itself standing in for the map."""
    rgb = list(demo.render(demo.scene(scene), [figure], 3))
    frames = frames_of(rgb, np.arange(len(rgb)) / demo.RATE)
    leads, found, count = (moving.LEAD_IN_S, moving.LEAD_OUT_S), {}, 0
    for clip in clips.cut(frames, rgb[0].shape[:2], *leads, device, WEIGHTS):
        moved = motion(clip)
        rows = descriptors.describe(clip, 4 * to_host(moved.share)[moved.step[clip.core]])
        found |= zip(rows["frame"] + count, rows["values"], strict=True)
        count += len(clip.core_frames)
    assert len(found) > 3
    return found


def assert_same(one, other):
    assert one.keys() == other.keys()
    np.testing.assert_allclose(list(one.values()), list(other.values()), atol=1 / 64)


def test_descriptors_do_not_depend_on_how_the_footage_is_cut(monkeypatch):
    whole = described(demo.runner(0))
    monkeypatch.setattr(clips, "CORE_FRAMES", 17)
    assert_same(described(demo.runner(0)), whole)


def test_a_gpu_describes_as_the_cpu_does(gpu):
    assert_same(described(demo.runner(0), device=gpu), described(demo.runner(0)))


def test_a_thing_is_more_like_itself_on_another_camera_than_like_another_on_its_own():
    runner, crate, far_runner, far_crate = (
        np.mean(list(described(figure, scene).values()), axis=0)
        for scene in (1, 2)
        for figure in (demo.runner(0), demo.crate(-1))
    )
    apart = np.linalg.norm(runner - crate)
    assert np.linalg.norm(runner - far_runner) < apart / 2
    assert np.linalg.norm(crate - far_crate) < apart / 2


def test_ordinary_frames_are_not_described_and_cost_no_network():
    (clip,) = clips_of(pictures(seconds=1))
    rows = descriptors.describe(clip, np.full((25, 30, 45), 0.2, np.float32))
    assert rows["values"].shape == (0, descriptors.LENGTH)
    assert not clip.memo


def test_a_runners_nearest_is_the_other_runner_and_nothing_heavy_is_imported(case, events):
    words = ["similar", case.path, events["runner"]["event_id"], "--format", "json"]
    command = [sys.executable, "-X", "importtime", "-m", "reelsift", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    nearest, next_nearest = json.loads(done.stdout)
    assert (nearest["event_id"], nearest["matched_by"]) == (
        events["second runner"]["event_id"],
        BY_LOOKS,
    )
    assert nearest["distance"] < next_nearest["distance"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "numba", "av", "scipy"}


def test_the_ranking_is_by_distance_between_the_mean_descriptors_near_the_peaks(own_case, events):
    rng, event = np.random.default_rng(0), events["runner"]
    values = rng.normal(size=(40, 3, 5)).astype(np.float32)
    spans = [
        {
            "first_frame": 100 * n,
            "peak_frame": 100 * n + 10,
            "last_frame": 100 * n + 60,
            "end_s": 4 * n + 2.4,
        }
        for n in range(40)
    ]
    replace_rows(
        own_case, "events", [event | s | {"event_id": f"e{n}"} for n, s in enumerate(spans)]
    )
    rows = [
        event | {"frame": 100 * n + 10 * k, "values": values[n, k]} for n, k in np.ndindex(40, 3)
    ]
    rows += [event | {"frame": 50, "values": [99] * 5}, event | {"frame": 5, "values": [1, 2]}]
    replace_rows(own_case, "descriptors", [rows[n] for n in rng.permutation(len(rows))])
    distances = np.linalg.norm(values.mean(axis=1) - values[7].mean(axis=0), axis=1)
    found = similar(own_case, "e7", 5)
    assert found["event_id"].to_pylist() == [f"e{n}" for n in distances.argsort()[1:6]]
    np.testing.assert_allclose(found["distance"], np.sort(distances)[1:6], rtol=1e-4)
    assert not len(similar(own_case, "e7", elsewhere=True))


def test_an_event_with_no_descriptor_is_matched_by_outline_and_says_so(own_case, events):
    left = [
        events["runner"] | {"event_id": f"e{n}", "reason": "left", "x": x}
        for n, x in enumerate((0.1, 0.7, 0.2))
    ]
    replace_rows(own_case, "events", [*left, *events.values()])
    found = similar(own_case, "e0")
    assert found["event_id"].to_pylist() == ["e2", "e1"]
    assert set(found["matched_by"].to_pylist()) == {BY_OUTLINE}


def test_an_unknown_event_is_named(case):
    with pytest.raises(UsageError, match="no event 'e404'"):
        similar(case, "e404")
