"""Frames are found again by their numbers, and copies hold the frames that they claim."""

import av
import numpy as np
import pytest

from awkward_videos import read_frame_number
from reelsift.video.container import Unreadable
from reelsift.video.copying import copy, suffix_for
from reelsift.video.excerpts import Footage
from reelsift.video.index import build_index

FILES = [
    *("h264_open_gop.mp4", "h264_intra_refresh.mp4", "h264_edit_list.mp4", "h264_audio.mp4"),
    *("h264_bframes.avi", "raw_bframes.h264", "mpeg2.mpg", "wmv2.wmv", "mjpeg.avi", "h264.flv"),
    *("hevc_open_gop.mp4", "gap.ts", "clock_reset.ts", "wrap.ts", "repeated_times.mkv"),
    *("size_change.ts", "cut.mkv", "starts_mid_gop.ts", "hole.avi"),
]


@pytest.mark.parametrize("name", FILES)
def test_excerpts_and_copies_hold_the_frames_that_the_scan_numbered(awkward, scan, name, tmp_path):
    path, _ = awkward(name)
    scanned, index = scan(path), build_index(path)
    numbers, times_s = list(map(read_frame_number, scanned.pictures)), scanned.timeline.time_s
    footage = Footage(path, index, len(numbers))
    for frame in (0, 53, len(numbers) - 15):
        excerpt = footage.around(frame, times_s[frame], 0.2, 0.3)
        assert excerpt.first_frame <= frame < excerpt.last_frame
        held = slice(excerpt.first_frame, excerpt.last_frame + 1)
        assert [read_frame_number(f.grey(60, 80)) for _, f in footage.frames(excerpt)] == numbers[
            held
        ]
        np.testing.assert_allclose(excerpt.time_s, times_s[held], atol=1e-6)

        shown = copy(footage, excerpt, copied := tmp_path / f"{frame}{suffix_for(index)}")
        assert shown.first_frame <= excerpt.first_frame <= excerpt.last_frame <= shown.last_frame
        with av.open(copied) as video:
            played = [read_frame_number(f.to_ndarray(format="gray")) for f in video.decode(video=0)]
        assert played == numbers[shown.first_frame : shown.last_frame + 1]


@pytest.mark.parametrize(("name", "first"), [("gap.ts", 110), ("clock_reset.ts", 125)])
def test_an_excerpt_stops_at_a_pause_or_a_clock_step(awkward, scan, name, first):
    path, _ = awkward(name)
    footage, times_s = Footage(path, build_index(path), 250), scan(path).timeline.time_s
    assert footage.around(first + 2, times_s[first + 2], 1000, 0).first_frame == first
    assert footage.around(first - 2, times_s[first - 2], 0, 1000).last_frame == first - 1


def test_a_frame_that_is_not_at_its_time_is_refused(awkward):
    path, _ = awkward("h264_audio.mp4")
    with pytest.raises(Unreadable, match="frame 50"):
        Footage(path, build_index(path), 250).around(50, 2.04, 1, 1)
