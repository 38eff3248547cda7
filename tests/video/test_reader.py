import pickle
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from awkward_videos import draw_frame, encode, read_frame_number, steady, x264
from reelsift.errors import UsageError
from reelsift.video import seek
from reelsift.video.index import build_index
from reelsift.video.reader import choose_decoder, read
from reelsift.video.scaler import Scaler
from reelsift.video.shards import plan


@pytest.mark.parametrize("name", ["h264_open_gop.mp4", "h264_intra_refresh.mp4", "mpeg2.mpg"])
def test_context_surrounds_the_owned_frames_and_matches_one_long_read(awkward, name):
    path, _ = awkward(name)
    index = build_index(path)
    whole = {f.packet: (f.time_s, f.grey(30, 40)) for f in read(path, plan(index, 99, 0, 0)[0])}
    for shard in plan(index, 1, 1.0, 0.4)[2:-1]:
        frames = list(read(path, pickle.loads(pickle.dumps(shard))))
        owned = np.flatnonzero([frame.owned for frame in frames])
        assert owned[0] >= 25 + 2 and len(frames) - 1 - owned[-1] >= 10 + 2
        assert set(np.diff(owned)) == {1}
        assert [frame.follows for frame in frames] == [False] + [True] * (len(frames) - 1)
        for frame in frames:
            time_s, picture = whole[frame.packet]
            assert frame.time_s == time_s and np.array_equal(frame.grey(30, 40), picture)


def test_a_failed_seek_costs_only_time(awkward, scan, monkeypatch):
    path, _ = awkward("h264.ts")
    monkeypatch.setattr(seek, "_after_seeking", lambda video, shard: None)
    assert np.array_equal(scan(path, 3).pictures, scan(path).pictures)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_pictures_are_shaped_and_turned_as_a_player_shows_them(write, rotation):
    clip = encode("mp4", **x264(), times=steady(2), rotation=rotation, pixel_aspect=Fraction(2))
    path = write("clip.mp4", clip.data)
    index = build_index(path)
    assert (index.width, index.height) == ((240, 640) if rotation % 180 else (640, 240))
    expected = np.rot90(draw_frame(0, 320, 240), rotation // 90).astype(int)
    frame = next(read(path, plan(index, 1, 0, 0)[0]))
    assert np.abs(frame.grey(*expected.shape) - expected).mean() < 2
    assert np.abs(frame.rgb(*expected.shape) - expected[..., None]).mean() < 3


@pytest.mark.parametrize("size", [(216, 384), (221, 393), (400, 700)])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv420p10le"])
def test_shrinking_keeps_grey_levels_and_does_not_alias(size, pixel_format):
    image = np.zeros((1080, 1920), np.uint8)
    image[:, 640:] = 255
    image[::2, 1280:] = 0
    picture = av.VideoFrame.from_ndarray(np.dstack([image] * 3), format="rgb24")
    color_range = "JPEG" if "j" in pixel_format else "MPEG"
    grey = Scaler(0).grey(picture.reformat(format=pixel_format, dst_color_range=color_range), *size)
    black, white, stripes = (part[:, 2:-2].astype(int) for part in np.array_split(grey, 3, axis=1))
    assert black.max() <= 1 and white.min() >= 254
    assert np.abs(stripes - 128).max() <= 36  # what averaging a fractional number of rows leaves


@pytest.mark.parametrize(
    "name", ["h264_bframes.mp4", "h264.mkv", "vfr.mp4", "gap.avi", "mjpeg.avi", "sorenson.flv"]
)
def test_decord_gives_the_same_frames(awkward, scan, name, monkeypatch):
    pytest.importorskip("decord")
    path, truth = awkward(name)
    assert choose_decoder(build_index(path), "decord") == "decord"
    expected = scan(path)
    monkeypatch.delattr("reelsift.video.pyav_decoder.decode")
    result = scan(path, 3, "decord")
    assert [read_frame_number(picture) for picture in result.pictures] == truth["numbers"]
    assert np.abs(result.pictures.astype(int) - expected.pictures).max() <= 3
    assert np.array_equal(result.timeline.time_s, expected.timeline.time_s)
    assert result.timeline.gaps == expected.timeline.gaps


@pytest.mark.parametrize(
    "name",
    ["h264.ts", "raw.h264", "h264_open_gop.mp4", "h264_edit_list.mp4", "h264.avi", "hole.mp4"],
)
def test_pyav_takes_the_files_that_decord_would_misread(awkward, name):
    pytest.importorskip("decord")
    assert choose_decoder(build_index(awkward(name)[0]), "decord") == "pyav"


def test_a_missing_or_unknown_decoder_is_a_usage_error(awkward, monkeypatch):
    index = build_index(awkward("h264_plain.mp4")[0])
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(UsageError, match="'decord' extra"):
        choose_decoder(index, "decord")
    with pytest.raises(UsageError, match="pyav"):
        choose_decoder(index, "vlc")
