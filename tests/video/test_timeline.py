import io
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from awkward_videos import TS_PACKET, encode, steady, x264
from reelsift.video import timeline
from reelsift.video.index import build_index
from reelsift.video.timeline import Gap, join


def remux(path, container, keep=lambda number: True, copies=1):
    buffer = io.BytesIO()
    with av.open(path) as source, av.open(buffer, "w", container) as out:
        streams = [out.add_stream_from_template(source.streams.video[0]) for _ in range(copies)]
        for number, packet in enumerate(source.demux(video=0)):
            for stream in streams if packet.size and keep(number) else []:
                packet.stream = stream
                out.mux(packet)
    return buffer.getvalue()


def assert_spoilt_frames_are_suspect(result, original):
    exact = {picture.tobytes() for picture in original.pictures}
    assert result.timeline.status == "partial"
    assert all(picture.tobytes() in exact for picture in result.pictures[~result.timeline.suspect])
    assert not result.timeline.suspect[-50:].any()


@pytest.mark.parametrize(
    "name", ["h264_open_gop.mp4", "h264.mkv", "hevc.mp4", "hevc.ts", "mpeg2.ts", "mjpeg.avi"]
)
def test_a_blank_sector_is_noticed_in_other_formats_too(awkward, scan, write, name):
    path, _ = awkward(name)
    packets = build_index(path).packets
    at = int(packets["position"][105]) + 40 + 1000 * (name == "mjpeg.avi")
    data = path.read_bytes()
    spoilt = write(name, data[:at] + bytes(512) + data[at + 512 :])
    result = scan(spoilt, 1)
    assert_spoilt_frames_are_suspect(result, scan(path))
    assert result.timeline.gaps == scan(spoilt).timeline.gaps


@pytest.mark.parametrize("stop", [113, 125])
def test_transport_packets_lost_on_the_way_are_damage(awkward, scan, write, stop):
    path, _ = awkward("start_offset.ts")
    position, data = build_index(path).packets["position"], path.read_bytes()
    assert position[108] % TS_PACKET == 0
    result = scan(write("lossy.ts", data[: position[108]] + data[position[stop] :]), 1)
    assert_spoilt_frames_are_suspect(result, scan(path))


def test_pictures_lost_before_a_recorder_wrote_the_file_are_damage(awkward, scan, write):
    path, _ = awkward("h264_plain.mp4")
    lossy = remux(path, "matroska", keep=lambda number: not 110 <= number < 113)
    result = scan(write("lossy.mkv", lossy), 1)
    assert_spoilt_frames_are_suspect(result, scan(path))
    assert np.flatnonzero(result.timeline.suspect).tolist() == list(range(110, 122))


def test_a_second_video_stream_is_not_passed_over_in_silence(awkward, scan, write):
    both = remux(awkward("h264_plain.mp4")[0], "matroska", copies=2)
    assert [gap.reason for gap in scan(write("two.mkv", both)).timeline.gaps] == [
        timeline.OTHER_VIDEO
    ]


def test_a_slow_rate_is_not_a_pause(scan, write):
    times = [*steady(20), *(Fraction(2 * second) for second in range(1, 20))]
    path = write("slow.mkv", encode("matroska", **x264(), times=times).data)
    assert scan(path).timeline.follows[1:].all()


def test_a_pause_counts_in_the_span_but_not_the_duration(awkward, scan):
    path, _ = awkward("gap.mp4")
    index = build_index(path)
    assert (index.rate_hz, index.duration_s, index.span_s) == pytest.approx((25, 10, 610))
    approx = pytest.approx
    assert scan(path).timeline.gaps == [
        Gap(110, 109, approx(4.4), approx(604.4), timeline.PAUSE, lost=False)
    ]


@pytest.mark.parametrize("failed", [0, 2, 4])
def test_a_failed_shard_is_a_gap_and_moves_no_other_frame(awkward, scan, failed):
    path, truth = awkward("h264_bframes.mp4")
    logs = scan(path, 2).logs
    logs[failed] = replace(logs[failed], columns={}, failure="decoder crashed")
    result = join(build_index(path), logs)
    first, start_s, end_s = 50 * failed, pytest.approx(2 * failed), pytest.approx(2 * failed + 2)
    assert result.gaps == [Gap(first, first - 1, start_s, end_s, "decoder crashed", lost=True)]
    np.testing.assert_allclose(result.time_s, np.delete(truth["times"], range(first, first + 50)))
    assert not result.follows[first : first + 1].any()


def test_a_recording_without_any_frame_is_unreadable(awkward):
    result = join(build_index(awkward("h264_plain.mp4")[0]), [])
    assert result.status == "unreadable"
    assert [gap.reason for gap in result.gaps] == [timeline.NOT_SCANNED]
