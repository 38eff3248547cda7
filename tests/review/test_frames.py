"""Thumbnails and clips show the very frames that they claim."""

import av
import numpy as np
import pytest
from PIL import Image

from awkward_videos import make_files, read_frame_number
from reelsift.review.export import export
from reelsift.review.report import write_report
from reviewing import clip_data, page_data, replace_rows

FILES = ("vfr.mp4", "rotated.mp4", "h264.ts", "hevc.ts", "hole.ts")
FIRST, PEAK, LAST = 165, 171, 180  # in hole.ts, after the frames that were lost


@pytest.fixture(scope="module")
def numbered(scan, tmp_path_factory):
    """Results with one event in each file, and by event the truth about each scanned frame."""
    root = tmp_path_factory.mktemp("numbered")
    truths = make_files(root / "footage", FILES)
    results = scan(root / "footage", root / "results", detectors=["fleeing"], camera="yard")
    events, shown = [], {}
    for number, recording in enumerate(results.recordings.to_pylist()):
        own = f"SELECT time_s FROM frames WHERE recording_id = '{recording['recording_id']}'"
        times_s = results.query(f"{own} ORDER BY frame")["time_s"].to_pylist()
        event = recording | {"event_id": f"e{number}", "incident_id": f"i{number}"}
        event |= {"first_frame": FIRST, "peak_frame": PEAK, "last_frame": LAST}
        event |= {"start_s": times_s[FIRST], "peak_s": times_s[PEAK], "end_s": times_s[LAST]}
        event |= {"detector": "fleeing", "reason": "fleeing", "peak_score": 2}
        events.append(event | {"x": 0.4, "y": 0.4, "w": 0.2, "h": 0.2})
        truth = truths[recording["path"].rpartition("/")[2]]
        numbers = [int(np.abs(np.array(truth["times"]) - time_s).argmin()) for time_s in times_s]
        shown[f"e{number}"] = truth | {"numbers": numbers, "times": times_s}
    replace_rows(results, "events", events)
    return results, shown


def assert_shows(path, truth, first, last, picture=lambda pixels: pixels):
    with av.open(path) as video:
        frames = list(video.decode(video=0))
    # A rendering is upright, and a copy asks the player to turn it.
    turns = (frames[0].rotation - truth["rotation"]) // 90
    pictures = (np.rot90(picture(frame.to_ndarray(format="gray")), turns) for frame in frames)
    assert list(map(read_frame_number, pictures)) == truth["numbers"][first : last + 1]
    times_s = np.array(truth["times"][first : last + 1])
    played_s = np.array([frame.time for frame in frames])
    np.testing.assert_allclose(played_s - played_s[0], times_s - times_s[0], atol=0.001)
    return frames[0]


def test_the_reports_thumbnails_and_clips_are_the_frames_named(numbered, tmp_path):
    results, truths = numbered
    assert write_report(results, tmp_path).rendered == len(FILES)
    assert any(truth["numbers"][PEAK] != PEAK for truth in truths.values())
    for event in page_data(tmp_path)["events"]:
        truth, stem = truths[event["id"]], tmp_path / "media" / event["media"]
        still = np.rot90(Image.open(stem.with_suffix(".jpg")), -truth["rotation"] // 90)
        assert read_frame_number(still) == truth["numbers"][PEAK]
        clip = clip_data(stem)
        first, last = clip["first"], clip["first"] + len(clip["ms"]) - 1
        assert first < FIRST < LAST < last
        assert assert_shows(stem.with_suffix(".mp4"), truth, first, last).rotation == 0


def test_exported_clips_are_the_frames_named(numbered, tmp_path):
    results, truths = numbered
    exported = export(results, tmp_path, pad_s=0.3, overlay=True)
    assert len(exported.events) == len(FILES)
    for event in exported.events:
        truth = truths[event["event_id"]]
        first, last = event["clip_first_frame"], event["clip_last_frame"]
        opening = assert_shows(tmp_path / event["clip"], truth, first, last)
        assert opening.rotation == truth["rotation"]
        assert event["clip_start_s"] == pytest.approx(truth["times"][first])
        assert first <= event["overlay_first_frame"] < FIRST < LAST < event["overlay_last_frame"]

        shape = 4 / 3 if truth["rotation"] else 3 / 4
        assert_shows(
            tmp_path / event["overlay"],
            truth,
            event["overlay_first_frame"],
            event["overlay_last_frame"],
            lambda pixels, shape=shape: pixels[: round(pixels.shape[1] * shape)],
        )
