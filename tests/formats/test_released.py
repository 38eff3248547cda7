"""Folders that a release wrote must open, whole, in every later one. Never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import reelsift
from driving import ordered

DETECTORS = ["anomaly", "lshf"]


@pytest.fixture(params=["1"])
def released(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "released")


def test_stored_results_open_whole_and_verify(released):
    results = reelsift.open(released / "results")
    counts = {name: len(results[name]) for name in ("files", "recordings", "frames", "coverage")}
    assert counts == {"files": 1, "recordings": 1, "frames": 100, "coverage": 1}
    assert len(results.maps) > 50
    assert results.find_events(threshold=1) == results.find_events()
    assert results.query("SELECT DISTINCT reason FROM events").to_pylist() == [{"reason": "motion"}]
    assert not results.verify(archive=[released / "footage"]).problems


def test_a_stored_baseline_gives_the_stored_scores(released, scan, out):
    again = scan(released / "footage", out, baseline=released / "baseline", detectors=DETECTORS)
    scores = (
        ordered(r, "frames").sort_by("detector")
        for r in (again, reelsift.open(released / "results"))
    )
    np.testing.assert_allclose(*(rows["score"] for rows in scores), rtol=0.01, atol=0.01)


def test_a_scan_carries_on_in_a_stored_folder(released, scan):
    options = {"baseline": released / "baseline", "detectors": DETECTORS}
    results = scan(released / "footage", released / "results", **options)
    assert (len(results.frames), results.runs["frames"][-1].as_py()) == (100, 0)
