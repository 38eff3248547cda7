"""Footage as recorders leave it, through the whole scan."""

import io

import av
import numpy as np
import pyarrow.compute as pc
import pytest

from awkward_videos import make_files
from driving import assert_same_tables, by_name
from footage import pictures
from reelsift import demo

STATUS = {"sound": "complete", "damaged": "partial", "unreadable": "unreadable"}


@pytest.fixture(scope="module")
def awkward(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    truth = make_files(folder)
    out = tmp_path_factory.mktemp("results")
    return folder, truth, scan(folder, out, shard_seconds=1)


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


def stream_of(seed, start_s, width=demo.WIDTH):
    """Other people in other places for each seed, so that a seam between two is a leap."""
    content = io.BytesIO()
    with av.open(content, "w", "mpegts") as video:
        stream = video.add_stream("libx264", demo.RATE, {"preset": "veryfast", "g": "25"})
        stream.width, stream.height = width, width * demo.HEIGHT // demo.WIDTH
        for number, picture in enumerate(pictures(seed, 4), start_s * demo.RATE):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = number
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return content.getvalue()


def test_no_event_comes_from_a_gap_a_clock_step_damage_or_a_change_of_size(
    scan, baseline, tmp_path, out
):
    """On people, as the bars of numbered frames seem to leap about with or without a seam."""
    first = stream_of(1, 10)
    files = {
        "gap": first + stream_of(2, 600),
        "clock_step": first + stream_of(2, 0),
        "size_change": first + stream_of(2, 14, 2 * demo.WIDTH),
        "damage": first[: len(first) // 3] + bytes(9000) + first[len(first) // 3 + 9000 :],
    }
    for name, content in files.items():
        (tmp_path / f"{name}.ts").write_bytes(content)
    results = scan(list(tmp_path.glob("*.ts")), out, baseline=baseline)
    seamed = results.query("SELECT DISTINCT recording_id FROM frames WHERE stretch > 0")
    assert len(seamed) == len(files)
    assert not results.events.to_pylist()


def test_shard_size_changes_nothing_even_here(scan, awkward, out):
    folder, _, results = awkward
    assert_same_tables(scan(folder, out, shard_seconds=1000), results)
