import hashlib

import numpy as np
import pytest

from awkward_videos import catalogue, read_frame_number
from reelsift.video import seek, timeline
from reelsift.video.container import Unreadable
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import excerpts

UNREADABLE = ["cut_no_index.mp4", "audio_only.wav", "empty.mp4"]
READABLE = [name for name in catalogue() if name not in UNREADABLE]
HARMLESS_GAPS = {
    **dict.fromkeys(["gap.mp4", "gap.ts", "gap.avi", "gap_week.mkv"], (110, timeline.PAUSE)),
    "clock_reset.ts": (125, timeline.CLOCK_STEP),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_unreadable_files_are_refused_in_one_line(awkward, name):
    with pytest.raises(Unreadable, match=r"\A.+\Z"):
        build_index(awkward(name)[0])


@pytest.mark.parametrize("name", READABLE)
def test_every_intact_frame_comes_once_and_on_time_at_any_shard_size(
    awkward, scan, name, monkeypatch, capfd
):
    path, truth = awkward(name)
    capfd.readouterr()
    index, whole = build_index(path), scan(path)
    assert index.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert index.times_stored == truth["times_stored"]

    result, intact = whole.timeline, ~whole.timeline.suspect
    assert [read_frame_number(picture) for picture in whole.pictures[intact]] == truth["intact"]
    time_of = dict(zip(truth["numbers"], truth["times"], strict=True))
    times_s = np.array([time_of[number] for number in truth["intact"]])
    np.testing.assert_allclose(result.time_s[intact], times_s - times_s[0], rtol=0, atol=1e-3)

    if truth["state"] == "sound":
        assert result.status == "complete"
        gaps = [HARMLESS_GAPS[name]] if name in HARMLESS_GAPS else []
        assert [(gap.first_frame, gap.reason) for gap in result.gaps] == gaps
        restarts = [0, *(frame for frame, _ in gaps), *[125] * (len(truth["sizes"]) - 1)]
        assert np.flatnonzero(~result.follows).tolist() == restarts
    else:
        assert result.status == "partial"
        assert all(gap.lost and gap.start_s <= gap.end_s for gap in result.gaps)

    after_seeking = seek._after_seeking

    def must_not_start_over(video, shard):
        packets = after_seeking(video, shard)
        assert packets is not None
        return packets

    monkeypatch.setattr(seek, "_after_seeking", must_not_start_over)
    for seconds in (1, 3):
        sharded = scan(path, seconds)
        assert sharded.timeline.gaps == result.gaps
        for column in ("time_s", "follows", "suspect"):
            assert np.array_equal(getattr(sharded.timeline, column), getattr(result, column))
        assert np.array_equal(sharded.pictures[intact], whole.pictures[intact])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", [name for name in READABLE if name.startswith(("h", "r", "m"))])
def test_excerpts_give_consecutive_frames(awkward, name):
    path, truth = awkward(name)
    if truth["state"] != "sound":
        return
    index = build_index(path)
    assert {len(list(read(path, shard))) for shard in excerpts(index, 3, 0)} == {1}
    for shard in excerpts(index, 2, 0.6):
        pictures = [np.rot90(f.grey(60, 80), -index.quarter_turns) for f in read(path, shard)]
        assert 10 <= len(pictures) <= 16
        assert set(np.diff([read_frame_number(picture) for picture in pictures])) == {1}
