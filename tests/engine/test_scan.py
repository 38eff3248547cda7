"""The main job, on real video and real Dask workers."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import reelsift
from driving import assert_same_tables, by_name, run
from footage import pictures, write_clip
from reelsift import demo, detectors


def test_the_demo_finds_what_it_planted_and_nothing_else(tmp_path):
    done = run("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    events = reelsift.open(tmp_path / "reelsift-demo").events.sort_by("path").to_pylist()
    assert len(events) == len(demo.PLANTED)
    for event, planted in zip(events, demo.PLANTED, strict=True):
        assert event["path"].endswith(planted.file)
        assert event["start_s"] == pytest.approx(planted.start_s, abs=1)
        assert event["reason"] == planted.reason
        assert event["event_id"] in done.stdout
    assert "Not scanned: nothing" in done.stdout
    assert done.stdout.endswith(f"Report: {tmp_path}/reelsift-demo/report/index.html\n")
    assert events[0]["event_id"] in (tmp_path / "reelsift-demo/report/index.html").read_text()
    assert "Device:" in done.stderr


def test_planted_events_have_the_right_reason_time_and_box(scanned):
    events = by_name(scanned, "events")
    assert {name: event["reason"] for name, event in events.items()} == {
        "runner.mp4": "motion",
        "crate.mp4": "appearance",
    }
    for name, figure in {"runner.mp4": demo.runner(4), "crate.mp4": demo.crate(3)}.items():
        event, (height, width) = events[name], figure.sprite.shape[:2]
        assert event["start_s"] == pytest.approx(figure.start_s, abs=0.7)
        x = figure.x + figure.px_per_s * (event["peak_s"] - figure.start_s) + width / 2
        assert event["x"] < x / demo.WIDTH < event["x"] + event["w"]
        assert event["y"] < (figure.y + height / 2) / demo.HEIGHT < event["y"] + event["h"]
        assert event["w"] * event["h"] < 0.1


def test_every_frame_has_one_row_with_its_time(scanned):
    for name, seconds in {"runner.mp4": 10, "crate.mp4": 8, "quiet.mp4": 4}.items():
        recording = by_name(scanned)[name]
        own = pc.field("recording_id") == recording["recording_id"]
        rows = scanned.table("frames", filter=own).sort_by("frame")
        assert (recording["status"], recording["frame_count"]) == ("complete", seconds * demo.RATE)
        assert rows["frame"].to_pylist() == list(range(seconds * demo.RATE))
        np.testing.assert_allclose(rows["time_s"], np.arange(len(rows)) / demo.RATE, atol=1e-6)
        assert 0 < pc.mean(rows["activity"]).as_py() < 0.3


def test_a_map_peaks_inside_its_events_box_at_about_its_score(scanned):
    event = by_name(scanned, "events")["runner.mp4"]
    own = pc.field("recording_id") == event["recording_id"]
    (row,) = scanned.table(
        "maps", filter=own & (pc.field("frame") == event["peak_frame"])
    ).to_pylist()
    y, x = divmod(int(np.argmax(row["values"])), row["width"])
    assert event["x"] < (x + 0.5) / row["width"] < event["x"] + event["w"]
    assert event["y"] < (y + 0.5) / row["height"] < event["y"] + event["h"]
    assert max(row["values"]) * row["scale"] == pytest.approx(event["peak_score"], rel=0.3)


def test_tables_are_plain_parquet_folders_even_when_empty(scanned):
    assert pq.read_table(scanned.path / "frames").num_rows == 22 * demo.RATE
    assert pq.read_table(scanned.path / "gaps").column_names[:2] == ["recording_id", "first_frame"]


@pytest.mark.parametrize("seconds", [0.5, 5])
def test_shard_size_changes_nothing(scan, eventful, baseline, scanned, out, seconds):
    assert_same_tables(scan(eventful, out, baseline=baseline, shard_seconds=seconds), scanned)


def test_any_mix_of_detectors_scores_as_each_does_alone_at_another_shard_size(scan, eventful, out):
    clip = eventful / "runner.mp4"
    mixed = scan(clip, out, detectors=list(detectors.MODULES), shard_seconds=2)
    assert len(mixed.scans["run_id"].unique()) == 1
    for name in detectors.MODULES:
        alone = scan(clip, out.with_name(name), detectors=name, shard_seconds=100).frames
        own = mixed.frames.filter(pc.field("detector") == name)
        assert own["baseline_id"] == alone["baseline_id"]
        np.testing.assert_allclose(own["score"], alone["score"], rtol=0, atol=1e-4, err_msg=name)


def test_an_unguarded_script_with_one_local_worker_learns_and_scores_the_same(
    scan, eventful, tmp_path
):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys, reelsift\n"
        "before = dict(os.environ)\n"
        "reelsift.scan(sys.argv[1], sys.argv[2], workers=1, device='cpu', shard_seconds=3)\n"
        "assert os.environ == before\n"
        "assert not {'duckdb', 'torch'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, script, eventful, tmp_path / "one"], check=True, timeout=200)
    assert_same_tables(tmp_path / "one", scan(eventful, tmp_path / "two"))


def test_another_view_is_not_scored_against_a_baseline(scan, archive, baseline, out):
    write_clip(archive / "elsewhere.mp4", scene=9, seconds=2)
    results = scan(archive, out, baseline=baseline)
    stranger = by_name(results)["elsewhere.mp4"]
    assert (stranger["status"], stranger["camera"]) == ("pending", None)
    assert "matches no camera" in stranger["note"]
    assert stranger["recording_id"] not in results.frames["recording_id"].to_pylist()
    assert results.summary.exit_status == 3
    assert results.summary.unscanned_s == pytest.approx(2)


def test_naming_the_camera_overrules_the_view_but_says_so(scan, baseline, tmp_path, out):
    clip = write_clip(tmp_path / "elsewhere.mp4", scene=9, seconds=2)
    summary = scan(clip, out, baseline=baseline, camera="gate").summary
    assert (summary.exit_status, summary.frames) == (0, 2 * demo.RATE)
    assert "unlike the baseline" in summary.notes[0][1]


def test_cameras_come_from_pictures_and_channels(scan, tmp_path, out):
    clips = {"mixed/q.mp4": 1, "mixed/a.mp4": 2, "mixed/k.mp4": 1, "mixed/x.mp4": 2}
    clips |= {"ch01/one.mp4": 3, "ch02/two.mp4": 3, "ch02/2027-01-02/three.mp4": 3}
    for seed, (name, scene) in enumerate(clips.items()):
        write_clip(tmp_path / "in" / name, seed=seed, scene=scene, seconds=1)
    dim = ((picture * 0.25).astype(np.uint8) for picture in pictures(20, 1, scene=2))
    demo.write_video(tmp_path / "in/mixed/dim.mp4", dim)
    demo.write_video(tmp_path / "in/ch01/covered.mp4", [np.full((240, 360, 3), 9, np.uint8)] * 9)
    results = scan(tmp_path / "in", out)
    assert {name: row["camera"] for name, row in by_name(results).items()} == {
        **dict.fromkeys(("a.mp4", "x.mp4", "dim.mp4"), "mixed"),
        **dict.fromkeys(("k.mp4", "q.mp4"), "mixed-2"),
        **dict.fromkeys(("one.mp4", "covered.mp4"), "ch01"),
        **dict.fromkeys(("two.mp4", "three.mp4"), "ch02"),
    }
    assert set(results.recordings["status"].to_pylist()) == {"complete"}


def test_one_person_in_a_view_where_nothing_moved_is_an_event(scan, fit, tmp_path, out):
    demo.write_video(tmp_path / "empty.mp4", demo.render(demo.scene(1), [], 4))
    walker = demo.Figure(demo.runner(0).sprite, 1, 100, 150, 32)
    demo.write_video(tmp_path / "visit.mp4", demo.render(demo.scene(1), [walker], 4))
    fit(tmp_path / "empty.mp4", tmp_path / "baseline")
    (event,) = scan(tmp_path / "visit.mp4", out, baseline=tmp_path / "baseline").events.to_pylist()
    assert event["start_s"] == pytest.approx(1, abs=0.3)


def test_an_untidy_archive_is_listed_whole_and_never_written_to(scan, archive, baseline):
    (archive / "quiet.mp4").rename(archive / "no extension")
    shutil.copy(archive / "runner.mp4", archive / os.fsdecode(b"z\xff.DAV"))
    (archive / "notes.txt").write_text("not video")
    (archive / "broken.mp4").write_bytes(b"\0" * 5000)
    (archive / "loop").symlink_to(archive)
    (archive / "knot").symlink_to(archive / "knot")
    os.mkfifo(archive / "pipe")
    before = {path: path.stat().st_mtime_ns for path in archive.iterdir() if path.is_file()}
    for _ in range(2):
        results = scan(archive, archive / "results", baseline=baseline)
        files = by_name(results, "files")
        assert {name for name, file in files.items() if not file["recording_id"]} == {
            *("notes.txt", "knot", "pipe")
        }
        assert len(files) == 8
        assert files["z\\xff.DAV"]["recording_id"] == files["runner.mp4"]["recording_id"]
        assert files["z\\xff.DAV"]["path_bytes"].endswith(b"z\xff.DAV")
        assert {name: row["status"] for name, row in by_name(results).items()} == {
            **dict.fromkeys(("no extension", "runner.mp4", "crate.mp4"), "complete"),
            "broken.mp4": "unreadable",
        }
        assert len(results.frames) == 22 * demo.RATE
        assert results.summary.exit_status == 3
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_a_file_whose_name_is_not_utf8_is_scanned(scan, eventful, baseline, tmp_path, out):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    shutil.copy(eventful / "runner.mp4", folder / os.fsdecode(b"\xfe.mp4"))
    results = scan(folder, out, baseline=baseline)
    assert results.events["path"][0].as_py().endswith("caf\\xe9/\\xfe.mp4")
    assert not results.verify().problems


def test_a_folder_that_cannot_be_read_is_reported(scan, archive, baseline, out, monkeypatch):
    (archive / "locked").mkdir()
    scandir = os.scandir

    def refusing(path):  # permissions do not bind root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    summary = scan(archive, out, baseline=baseline).summary
    assert summary.problems == ((str(archive / "locked"), "cannot be read: Permission denied"),)
    assert summary.frames == 22 * demo.RATE


def test_decord_runs_where_it_can_and_is_recorded(scan, eventful, baseline, scanned, out):
    results = scan(eventful, out, baseline=baseline, decoder="decord")
    assert len(results.frames) == len(scanned.frames)
    assert by_name(results, "events").keys() == by_name(scanned, "events").keys()
    assert set(results.recordings["decoder"].to_pylist()) == {"decord"}
