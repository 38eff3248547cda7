"""Running again into the same folder."""

import shutil
import threading
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

import alexnet_stand_in
import reelsift
import scenery
from driving import assert_same_tables, by_name, ordered
from footage import WEIGHTS, pictures, write_clip
from reelsift import UsageError, demo
from reelsift.detectors.baseline import load
from reelsift.engine import pool, verbs


@pytest.fixture
def forbid_work(monkeypatch):
    refusal = property(lambda _: pytest.fail("workers were used"))
    return lambda: monkeypatch.setattr(pool.Pool, "_crew", refusal)


def frames_scanned(results):
    return results.runs["frames"][-1].as_py()


def test_an_unchanged_archive_is_not_read_again(scan, archive, out, forbid_work):
    (archive / "notes.txt").write_text("not video")
    (archive / "empty.mp4").touch()
    first = scan(archive, out).summary
    before = shutil.copytree(out, out.with_name("before"))
    forbid_work()
    assert scan(archive, out).summary == first
    assert_same_tables(out, before)


def test_only_new_files_are_scanned_and_against_the_same_baseline(scan, archive, out):
    scan(archive, out)
    write_clip(archive / "later.mp4", seed=8, seconds=2)
    (archive / "crate.mp4").rename(archive / "moved.mp4")
    results = scan(archive, out)
    assert frames_scanned(results) == 2 * demo.RATE
    assert len(results.frames["baseline_id"].unique()) == 1
    assert len(results.frames["camera"].unique()) == 1


def test_a_file_that_has_left_keeps_its_results(scan, archive, baseline, out):
    scan(archive, out, baseline=baseline)
    (archive / "runner.mp4").unlink()
    results = scan(archive, out, baseline=baseline)
    assert by_name(results, "files")["runner.mp4"]["state"] == "gone"
    assert "runner.mp4" in by_name(results, "events")
    assert results.summary.exit_status == 0


def test_new_content_at_an_old_path_sets_the_old_rows_aside(scan, archive, baseline, out):
    old = by_name(scan(archive, out, baseline=baseline))["runner.mp4"]["recording_id"]
    write_clip(archive / "runner.mp4", seed=8, seconds=2)
    results = scan(archive, out, baseline=baseline)
    for table in ("files", "recordings", "frames", "maps", "events"):
        assert old not in results[table]["recording_id"].to_pylist()
    assert len(results.frames) == 14 * demo.RATE
    aside = pq.read_table(out / "superseded/frames")
    assert aside["recording_id"].to_pylist() == [old] * 10 * demo.RATE
    assert not results.verify().problems


def test_other_scoring_is_named_and_needs_rescan(
    scan, fit, eventful, normal, baseline, scanned, out
):
    scan(eventful, out)
    with pytest.raises(UsageError, match=r"learning from the archive, not --baseline.*--rescan"):
        scan(eventful, out, baseline=baseline)
    assert_same_tables(scan(eventful, out, baseline=baseline, rescan=True), scanned)
    fit(normal / "walk2.mp4", other := out.with_name("other"))
    with pytest.raises(UsageError, match=r"baseline b\w+, which --baseline lacks.*--rescan"):
        scan(eventful, out, baseline=other)
    assert not reelsift.open(out).verify().problems


def test_another_preset_needs_rescan(scan, eventful, out):
    scan(eventful / "quiet.mp4", out, detectors="fleeing")
    with pytest.raises(UsageError, match=r"its defaults, not model b\w+: add --rescan"):
        scan(eventful / "quiet.mp4", out, detectors="fleeing", perspective=2)


def test_a_baseline_refuses_other_weights(scan, fit, eventful, tmp_path, out):
    fit(eventful / "quiet.mp4", tmp_path / "baseline", detectors="knn-dewma")
    other = shutil.copytree(WEIGHTS, tmp_path / "weights")
    save_file(alexnet_stand_in.tensors(seed=1), other / "alexnet.safetensors")
    with pytest.raises(UsageError, match="learnt with other weights"):
        scan(eventful, out, baseline=tmp_path / "baseline", detectors="knn-dewma", weights=other)


def test_adding_a_detector_runs_only_that_one(scan, eventful, baseline, scanned, out):
    scan(eventful, out, baseline=baseline)
    results = scan(eventful, out, baseline=baseline, detectors=["anomaly", "fleeing"])
    rows = results.query(
        "SELECT count(*) AS n, count(DISTINCT frame) FROM frames GROUP BY detector"
    )
    assert rows["n"].to_pylist() == [len(scanned.frames)] * 2
    runs = results.scans.group_by("detector").aggregate([("run_id", "distinct")]).to_pydict()
    assert len({run for (run,) in runs["run_id_distinct"]}) == 2


def test_correcting_names_and_clocks_rescans_nothing(scan, archive, out, forbid_work):
    (archive / "runner.mp4").rename(archive / "20260701_120000.mp4")
    assert by_name(scan(archive, out))["20260701_120000.mp4"]["time_basis"] == "recorder"
    forbid_work()
    scan(archive, out, camera="=gate", time_zone="Europe/Berlin", clock_offset=60)
    results = scan(archive, out)
    recording = by_name(results)["20260701_120000.mp4"]
    assert recording["start_time"] == datetime(2026, 7, 1, 9, 59)
    assert (recording["time_basis"], recording["start_source"]) == ("utc", "name")
    assert results.frames["camera"].unique().to_pylist() == ["=gate"]
    results.rename_camera("=gate", "yard")
    for table in ("frames", "recordings", "coverage"):
        assert results[table]["camera"].unique().to_pylist() == ["yard"]
    assert not results.verify().problems


@pytest.fixture
def night(tmp_path):
    for seed, stamp in enumerate(["220000", "220004", "220008", "230008"]):
        write_clip(tmp_path / f"night/ch01/20260301_{stamp}.mp4", seed=seed, seconds=4)
    return tmp_path / "night"


def states(results):
    return [(f"{row['start_time']:%H%M%S}", row["state"]) for row in results.coverage.to_pylist()]


def test_coverage_shows_an_hour_missing_between_two_files(scan, night, out):
    assert states(scan(night, out)) == [
        ("220000", "scanned"),
        ("220012", "missing"),
        ("230008", "scanned"),
    ]


def test_a_window_scores_its_files_learns_beyond_and_leaves_the_rest_pending(
    scan, night, out, monkeypatch
):
    monkeypatch.setattr("reelsift.engine.window._TEACHERS", 1)
    results = scan(night, out, from_time="2026-03-01 22:00:05", to_time="2026-03-01 22:00:07")
    assert frames_scanned(results) == 4 * demo.RATE
    assert sorted(results.recordings["status"].to_pylist()) == ["complete", "pending"]
    assert results.files["state"].to_pylist().count("deferred") == 2
    assert [state for _, state in states(results)] == [
        *("pending", "scanned", "pending", "missing", "pending")
    ]
    assert (results.summary.exit_status, results.summary.other_files) == (0, {"deferred": 3})
    assert frames_scanned(scan(night, out)) == 12 * demo.RATE


@pytest.mark.parametrize("stage", ["survey", "score"])
def test_a_file_that_grows_during_a_run_is_left_for_the_next(
    scan, archive, baseline, out, monkeypatch, stage
):
    original = getattr(verbs, stage)

    def growing(*arguments):
        with (archive / "quiet.mp4").open("ab") as file:
            file.write(b"\0\0\0\x08free")
        original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(verbs, stage, growing)
        results = scan(archive, out, baseline=baseline)
    assert (results.summary.exit_status, results.summary.other_files) == (0, {"growing": 1})
    assert len(results.frames) == 18 * demo.RATE
    results = scan(archive, out, baseline=baseline)
    assert results.recordings["status"].to_pylist() == ["complete"] * 3


def test_a_second_run_on_one_folder_is_refused(scan, archive, baseline, out, monkeypatch):
    original, refusals = verbs.score, []

    def second():
        with pytest.raises(reelsift.ReelsiftError, match="another reelsift run") as refusal:
            scan(archive, out, baseline=baseline)
        refusals.append(refusal)

    def overlapping(*arguments):
        (thread := threading.Thread(target=second)).start()
        thread.join()
        original(*arguments)

    monkeypatch.setattr(verbs, "score", overlapping)
    assert not scan(archive, out, baseline=baseline).verify().problems
    assert refusals


def test_an_archive_that_vanishes_mid_run_is_not_a_clean_scan(scan, archive, out, monkeypatch):
    survey = verbs.survey
    monkeypatch.setattr(verbs, "survey", lambda *a: (shutil.rmtree(archive), survey(*a)))
    summary = scan(archive, out).summary
    assert [cause for _, cause in summary.problems] == ["it vanished during the scan"] * 3


def test_footage_that_leaves_before_its_turn_is_reported_once(scan, night, out):
    scan(night, out, from_time="2026-03-01 23:00")
    (night / "ch01/20260301_220000.mp4").unlink()
    assert "before it was scanned" in scan(night, out).summary.problems[0][1]
    assert scan(night, out).summary.exit_status == 0


def test_a_window_follows_each_cameras_own_clock(scan, night, out):
    scan(night, out, time_zone="Asia/Tokyo", clock_offset=3600)
    write_clip(night / "ch01/20260302_040000.mp4", seed=8, seconds=1)
    write_clip(night / "ch02/20260302_030000.mp4", seed=9, seconds=1, scene=2)
    results = scan(night, out, from_time="2026-03-02 02:59", to_time="2026-03-02 03:01")
    assert frames_scanned(results) == 2 * demo.RATE


def test_an_interrupted_rescan_resumes(scan, archive, out, monkeypatch):
    (archive / "empty.mp4").touch()
    before = shutil.copytree(scan(archive, out).path, out.with_name("before"))

    def dying(session, _):
        session.commit()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(verbs, "place", dying)
        scan(archive, out, rescan=True)
    assert_same_tables(scan(archive, out, rescan=True), before)


def test_rescanning_one_clip_keeps_the_cameras_baseline(scan, archive, out):
    scan(archive, out)
    results = scan(archive / "quiet.mp4", out, rescan=True)
    assert frames_scanned(results) == 4 * demo.RATE
    assert len(results.frames["baseline_id"].unique()) == 1


def test_a_partial_rescan_does_not_pass_for_a_whole_one(scan, archive, baseline, out):
    scan(archive, out)
    scan(archive / "quiet.mp4", out, baseline=baseline, rescan=True)
    with pytest.raises(UsageError, match="--rescan"):
        scan(archive, out, baseline=baseline)


def test_a_detector_that_could_not_run_is_reported_though_another_did(
    scan, baseline, tmp_path, out
):
    clip = write_clip(tmp_path / "gate/elsewhere.mp4", scene=9, seconds=1)
    scan(clip, out, detectors="fleeing")
    results = scan(clip, out, baseline=baseline)
    assert results.summary.exit_status == 3
    assert results.scans["detector"].to_pylist() == ["fleeing"]
    assert results.frames["camera"].unique().to_pylist() == ["gate"]


def test_two_named_cameras_can_share_one_baseline(scan, archive, baseline, out):
    for name in ("quiet", "crate"):
        scan(archive / f"{name}.mp4", out, baseline=baseline, camera=name)
    results = scan(archive / "crate.mp4", out, baseline=baseline)
    assert {name: row["camera"] for name, row in by_name(results).items()} == {
        "quiet.mp4": "quiet",
        "crate.mp4": "crate",
    }


def test_merged_cameras_stay_merged(scan, tmp_path, out):
    for scene in (1, 2):
        write_clip(tmp_path / f"in/{scene}.mp4", scene=scene, seconds=1)
    assert scan(tmp_path / "in", out).summary.cameras == 2
    scan(tmp_path / "in", out, camera="turning")
    write_clip(tmp_path / "in/3.mp4", seed=3, scene=2, seconds=1)
    assert scan(tmp_path / "in", out).frames["camera"].unique().to_pylist() == ["turning"]


def test_an_update_names_its_parent_and_alters_no_score(scan, fit, normal, eventful, tmp_path, out):
    fit(normal, folder := tmp_path / "baseline", detectors="lshf")
    before = scan(eventful, out, baseline=folder, detectors="lshf").frames
    fit(eventful / "quiet.mp4", folder, detectors="lshf", update=True)
    parent = before["baseline_id"][0].as_py()
    (child,) = (path for path in (folder / "baselines").iterdir() if path.stem != parent)
    assert load(child).about["parent"] == parent
    with pytest.raises(UsageError, match="--rescan"):
        scan(eventful, out, baseline=folder, detectors="lshf")
    assert reelsift.open(out).frames == before


def test_a_camera_moved_for_good_learns_its_view_before_it_is_scored(scan, tmp_path, out):
    def deliver(second, alter):
        rgb = map(alter, pictures(second, 4, rate=10))
        demo.write_video(tmp_path / f"in/ch01/20270101_2200{second:02}.mp4", rgb, 10)

    deliver(0, np.asarray)
    scan(tmp_path / "in", out)
    deliver(4, np.asarray)
    before = ordered(scan(tmp_path / "in", out), "frames")
    assert len(before["baseline_id"].unique()) == 1
    for second in (8, 12):
        deliver(second, scenery.turned)
    results = scan(tmp_path / "in", out)
    first = before["baseline_id"][0].as_py()
    (revised,) = set(results.scans["baseline_id"].to_pylist()) - {first}
    assert load(out / f"baselines/{revised}.safetensors").about["parent"] == first
    earlier = results.within(to_time="2027-01-01 22:00:07")
    assert ordered(earlier, "frames") == before
    turns = [
        Path(e["path"]).stem[-2:] for e in results.events.to_pylist() if e["reason"] == "turned"
    ]
    assert turns == ["08"]
