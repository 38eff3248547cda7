"""events, query and evaluate, as a user runs them."""

import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelsift
from driving import by_name, run
from reelsift import UsageError
from reelsift.detectors.events import find_events


def test_regrouping_at_one_gives_the_stored_events(scanned):
    assert scanned.find_events(threshold=1) == scanned.find_events()


def test_a_higher_threshold_keeps_the_strongest_event_and_its_id(scanned):
    first, second = scanned.find_events().to_pylist()
    level = (first["peak_score"] + second["peak_score"]) / 2
    assert scanned.find_events(threshold=level)["event_id"].to_pylist() == [first["event_id"]]
    assert scanned.find_events(min_score=level).to_pylist() == [first]
    assert len(scanned.find_events(threshold=0.2)) > 2
    assert len(scanned.find_events(threshold=1e6)) == 0


def test_events_filter_by_seconds_and_refuse_unknown_names(scanned):
    crate = by_name(scanned, "events")["crate.mp4"]
    assert scanned.find_events(to_time=3.8, camera=crate["camera"]).to_pylist() == [crate]
    assert len(scanned.find_events(from_time="9", detector="anomaly")) == 0
    with pytest.raises(UsageError, match="no camera 'gat'"):
        scanned.find_events(camera="gat")
    with pytest.raises(UsageError, match="no recording has a wall-clock time"):
        scanned.find_events(from_time="2026-01-01")


def test_events_filter_by_wall_clock_in_the_recorders_zone(scan, eventful, baseline, tmp_path, out):
    clip = shutil.copy(eventful / "runner.mp4", tmp_path / "20260701_120000.mp4")
    results = scan(clip, out, baseline=baseline, time_zone="Europe/Berlin")
    assert len(results.find_events(from_time="2026-07-01 12:00:06")) == 1
    assert len(results.find_events(from_time="2026-07-01 12:00:09")) == 0
    assert len(results.find_events(to_time="2026-07-01 12:00:02")) == 0
    assert "2026-07-01 12:00:0" in run("events", out).stdout


@given(st.lists(st.floats(0, 3, width=32), max_size=200), st.integers(1, 200))
def test_events_cover_just_the_frames_over_the_threshold_and_never_span_a_gap(scores, gap_at):
    frame = np.arange(len(scores))
    rows = {"frame": frame, "time_s": frame / 5, "score": np.array(scores)}
    rows |= {"stretch": (frame >= gap_at) * 1, "reason": np.full(len(frame), "motion")}
    rows |= {side: np.full(len(frame), 0.25) for side in "xywh"}
    events = find_events(rows)
    covered = [n for event in events for n in range(event.first_frame, event.last_frame + 1)]
    assert covered == sorted(set(covered))
    assert {n for n, score in enumerate(scores) if score >= 1} <= set(covered)
    for event in events:
        assert min(scores[event.first_frame], scores[event.last_frame]) >= 1
        assert event.peak_score == max(scores[event.first_frame : event.last_frame + 1])
        assert not event.first_frame < gap_at <= event.last_frame
    assert find_events({name: c[rows["score"] >= 1] for name, c in rows.items()}) == events


def test_query_prints_each_format_from_a_folder_with_an_odd_name(scanned, tmp_path):
    odd = shutil.copytree(scanned.path, tmp_path / "it's [a] camera=* ?")
    sql = "SELECT count(*) AS n, sum(frame) AS total, '=1+1' AS text FROM frames WHERE frame < 2"
    assert json.loads(run("query", odd, sql, "--format", "json").stdout) == [
        {"n": 6, "total": 3, "text": "=1+1"}
    ]
    rows = list(csv.reader(io.StringIO(run("query", odd, sql, "--format", "csv").stdout)))
    assert rows == [["n", "total", "text"], ["6", "3", "'=1+1"]]
    assert run("query", odd, sql).stdout.split() == ["n", "total", "text", "6", "3", "=1+1"]
    assert len(reelsift.open(odd).events) == 2


def test_control_characters_in_names_do_not_reach_the_terminal(scanned):
    assert run("query", scanned.path, "SELECT 'a' || chr(27) || chr(10) AS t").stdout == (
        "t\na\\x1b\\n\n"
    )


def test_evaluate_scores_the_planted_events(scanned, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("file,first_frame,last_frame\nrunner.mp4,100,172\ncrate.mp4,85,199\n")
    done = run("evaluate", scanned.path, "--labels", labels, "--format", "json")
    (figures,) = json.loads(done.stdout)
    assert figures["frame_auc"] > 0.98
    assert (figures["events_found"], figures["false_events"]) == (2, 0)


@pytest.mark.parametrize("words", [["--help"], ["events", "{}"], ["query", "{}", "FROM gaps"]])
def test_reading_commands_import_nothing_heavy(scanned, words):
    words = [word.format(scanned.path) for word in words]
    command = [sys.executable, "-X", "importtime", "-m", "reelsift", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "distributed", "scipy", "av"}
