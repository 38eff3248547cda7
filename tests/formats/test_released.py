"""Folders that a release wrote must open, whole, in every later one. Never regenerate them."""

import shutil
from pathlib import Path

import pytest

import reelsift
from driving import assert_same_tables, run
from reelsift.store.catalog import FORMAT

DETECTORS = ["anomaly", "lshf"]


@pytest.fixture(params=["1", "2"])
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


@pytest.mark.parametrize("released", ["2"], indirect=True)
def test_what_format_2_added_is_kept(released):
    results = reelsift.open(released / "results")
    assert results.verdicts["note"].to_pylist() == ["a runner"]
    assert results.regions["kind"].to_pylist() == ["exclude"]
    assert {len(values) for values in results.descriptors["values"].to_pylist()} == {37}


def test_a_stored_baseline_finds_the_stored_events(released, scan, out):
    again = scan(released / "footage", out, baseline=released / "baseline", detectors=DETECTORS)
    for old in reelsift.open(released / "results").find_events().to_pylist():
        new = again.find_events(detector=old["detector"]).to_pylist()[0]
        assert (new["start_s"], new["end_s"]) == pytest.approx(
            (old["start_s"], old["end_s"]), abs=0.5
        )
        assert abs(new["x"] - old["x"]) + abs(new["y"] - old["y"]) < 0.3


def test_reading_changes_nothing_and_shows_the_newer_columns(released):
    before = {path: path.read_bytes() for path in released.rglob("*") if path.is_file()}
    results = reelsift.open(released / "results")
    assert len(results.query("SELECT incident_id FROM events")) == 2
    assert len(results.find_events(camera="ch01", from_time="2027-01-01 22:00:01")) == 2
    assert len(results.within(from_time="2027-01-01 22:00:01").frames) == 100
    assert run("status", results.path).stdout.splitlines()[1].split()[2] == "ok"
    assert before == {path: path.read_bytes() for path in released.rglob("*") if path.is_file()}


def test_scores_of_another_release_are_not_compared(released, monkeypatch):
    monkeypatch.setattr("reelsift.results.rescore.version", lambda _: "9.0")
    verdict = reelsift.open(released / "results").verify([released / "footage"], rescore=1)
    assert (verdict.problems, verdict.rescored) == ((), 0)
    assert "reelsift 0." in verdict.notes[0]
    assert "cannot be compared" in verdict.notes[0]


def test_a_scan_carries_on_in_a_stored_folder_and_loses_nothing(released, scan):
    old = reelsift.open(shutil.copytree(released / "results", released / "old"))
    options = {"baseline": released / "baseline", "detectors": DETECTORS}
    results = scan(released / "footage", released / "results", **options)
    assert (results.format, results.runs["frames"].to_pylist()) == (FORMAT, [50, 0])
    assert results.find_events() == old.find_events()
    assert_same_tables(results, old, ["frames", "maps", "gaps"])
    assert results.coverage == old.coverage
    assert results.minutes["frames"].to_pylist() == [50, 50]
    assert not results.verify().problems


@pytest.mark.parametrize("released", ["1"], indirect=True)
def test_a_folder_of_the_users_that_has_a_new_tables_name_is_left_alone(released, scan):
    (released / "results/cameras").mkdir()
    with pytest.raises(reelsift.UsageError, match="'cameras' that is not reelsift's"):
        scan(released / "footage", released / "results")
