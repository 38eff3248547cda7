"""NVDEC on a real card if there is one. Without, PyAV's NV12 pictures stand in for a card's."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from awkward_videos import encode, steady, x264
from reelsift.engine import worker
from reelsift.errors import ReelsiftError, UsageError
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.settings import Settings
from reelsift.video import nvdec_decoder, pyav_decoder, reader
from reelsift.video.index import build_index
from reelsift.video.numbered import check_decoder
from reelsift.video.shards import plan
from reelsift_kernels.arrays import to_host


def as_from_a_card(path, shard, tick):
    for decoded in pyav_decoder.decode(path, shard, tick):
        nv12 = decoded.picture.reformat(format="nv12")
        kept = {name: getattr(nv12, name) for name in ("width", "height", "planes", "colorspace")}
        picture = SimpleNamespace(sw_format=nv12.format, color_range=nv12.color_range, **kept)
        yield replace(decoded, picture=picture)


@pytest.fixture
def pretend_nvdec(pretend_gpu, monkeypatch):
    import torch

    def from_dlpack(capsule):
        return pretend_gpu.xp.asarray(torch.from_dlpack(capsule).numpy())

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(from_dlpack=from_dlpack))
    monkeypatch.setitem(reader.DECODERS, "nvdec", as_from_a_card)
    return pretend_gpu


@pytest.fixture(params=["pretend_nvdec", pytest.param("real_gpu", marks=pytest.mark.gpu)])
def card(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def video(tmp_path):
    (path := tmp_path / "clip.mp4").write_bytes(
        encode("mp4", **x264(), times=steady(30), rotation=90).data
    )
    return path


@pytest.mark.parametrize("codec", nvdec_decoder.CODECS)
def test_the_numbered_frames_come_right_and_stay_on_the_card(card, codec):
    assert check_decoder("nvdec", codec)


def test_clips_are_the_same_whichever_decodes_them(card, video):
    (shard,) = plan(build_index(video), 99, 0, 0)
    (ours,), (plain,) = (
        clips.cut(reader.read(video, shard, decoder), (104, 80), 0, 0, device, None)
        for decoder, device in (("nvdec", card), ("pyav", CPU))
    )
    assert np.array_equal(to_host(ours.grey), plain.grey)
    assert np.array_equal(to_host(ours.colour), plain.colour)


def test_a_decoder_that_is_one_frame_late_is_refused(monkeypatch):
    def late(path, shard, tick):
        decoded = list(pyav_decoder.decode(path, shard, tick))
        for now, before in zip(decoded, decoded[:1] + decoded, strict=False):
            yield replace(now, picture=before.picture)

    monkeypatch.setitem(reader.DECODERS, "nvdec", late)
    with pytest.raises(ReelsiftError, match="nvdec gives wrong pictures of h264"):
        check_decoder("nvdec", "h264")


def test_a_card_that_leaves_a_codec_to_the_cpu_says_so(monkeypatch):
    monkeypatch.setitem(reader.DECODERS, "nvdec", pyav_decoder.decode)
    assert "cannot decode h264 or hevc" in worker._check_decoder("nvdec")


def test_other_codecs_and_damaged_files_go_to_pyav(video):
    index = build_index(video)
    assert reader.choose_decoder(index, "nvdec") == "nvdec"
    for change in ({"codec": "mjpeg"}, {"pixel_format": "yuv420p10le"}, {"missing_tail_s": 1}):
        assert reader.choose_decoder(replace(index, **change), "nvdec") == "pyav"


@pytest.mark.parametrize(("load", "is_on_card"), [(0.3, True), (0.95, False)])
def test_the_cores_decode_while_the_card_is_busy(
    pretend_nvdec, video, monkeypatch, load, is_on_card
):
    monkeypatch.setattr(worker, "decoder_load", lambda: load)
    (shard,) = plan(build_index(video), 99, 0, 0)
    frames = worker.frames_of(video, shard, "nvdec", SimpleNamespace(tick=lambda: None))
    assert {frame.is_on_card for frame in frames} == {is_on_card}


def test_it_cannot_be_had_without_a_gpu(monkeypatch):
    with pytest.raises(UsageError, match="leave it out with --device cpu"):
        Settings(decoder="nvdec", device="cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(ReelsiftError, match="no NVIDIA card"):
        worker.device_for(Settings(decoder="nvdec"))
