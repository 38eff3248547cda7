"""Footage as recorders leave it, through the whole scan."""

import numpy as np
import pyarrow.compute as pc
import pytest

from awkward_videos import make_files
from driving import assert_same_tables, by_name

STATUS = {"sound": "complete", "damaged": "partial", "unreadable": "unreadable"}
BETWEEN_THE_NUMBERS = "0,0.3 1,0.7"  # whose bars seem to leap about, at a seam or anywhere


@pytest.fixture(scope="module")
def awkward(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    truth = make_files(folder)
    out = tmp_path_factory.mktemp("results")
    return folder, truth, scan(folder, out, shard_seconds=1, region=BETWEEN_THE_NUMBERS)


def test_every_intact_frame_is_scored_once_at_its_time_and_all_damage_is_a_gap(awkward):
    _, truth, results = awkward
    recordings = {row["recording_id"]: row for row in results.recordings.to_pylist()}
    assert results.summary.exit_status == 3
    for name, file in by_name(results, "files").items():
        if name not in truth:
            assert file["recording_id"] is None
            continue
        expected, recording = truth[name], recordings[file["recording_id"]]
        own = pc.field("recording_id") == file["recording_id"]
        rows, gaps = results.table("frames", filter=own).sort_by("frame"), results.gaps.filter(own)
        assert recording["status"] == STATUS[expected["state"]], name
        assert rows["frame"].to_pylist() == list(range(recording["frame_count"] or 0)), name
        assert len(rows) >= len(expected["intact"]), name
        assert any(gaps["lost"].to_pylist()) == (expected["state"] == "damaged"), name
        if expected["state"] == "unreadable":
            assert recording["note"], name
        elif expected["state"] == "sound" and expected["times_stored"]:
            np.testing.assert_allclose(rows["time_s"], expected["times"], atol=1e-3, err_msg=name)


def test_no_event_comes_from_a_gap_a_clock_step_damage_or_a_change_of_size(awkward):
    _, _, results = awkward
    starts = results.query(
        "SELECT recording_id, min(frame) AS frame FROM frames WHERE stretch > 0 "
        "GROUP BY recording_id, stretch"
    ).to_pylist()
    assert len(starts) > 10
    near = [
        (event["path"], event["first_frame"])
        for event in results.events.to_pylist()
        for start in starts
        if start["recording_id"] == event["recording_id"]
        and event["first_frame"] - 3 <= start["frame"] <= event["last_frame"] + 3
    ]
    assert not near


def test_shard_size_changes_nothing_even_here(scan, awkward, out):
    folder, _, results = awkward
    assert_same_tables(scan(folder, out, shard_seconds=1000, region=BETWEEN_THE_NUMBERS), results)
