import io
import os
from datetime import UTC, datetime

import av
import pytest

from awkward_videos import classic, encode, join, steady, x264
from reelsift.video import container, demux
from reelsift.video.container import NotVideo, Unreadable, probe
from reelsift.video.index import Index, build_index

ODD_NAMES = ["a.dav", "A.MP4", "bare", "a.txt", "file:a.mp4", "a%03d.jpg", os.fsdecode(b"\xff.264")]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("original", ["h264_plain.mp4", "raw.h264"])
def test_video_is_found_by_content_under_any_name(awkward, write, name, original):
    assert build_index(write(name, awkward(original)[0].read_bytes())).packet_count == 250


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile clip.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n{clip}\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("disguise", ["", "#\x01\n"])
def test_playlists_are_not_followed(awkward, write, text, disguise):
    clip = write("clip.ts", awkward("h264.ts")[0].read_bytes())
    data = (text.format(clip=clip) + disguise).encode()
    with pytest.raises(NotVideo):
        probe(write("list.m3u8", data))
    with pytest.raises(Unreadable):
        probe(write("list.mp4", data))


def jpegs(count):
    return encode("mjpeg", **classic("mjpeg"), pix_fmt="yuvj420p", times=steady(count)).data


def test_a_photograph_is_skipped_but_motion_jpeg_is_read(write):
    with pytest.raises(NotVideo, match="still image"):
        probe(write("one", jpegs(1)))
    assert build_index(write("many", jpegs(10))).packet_count == 10


@pytest.mark.parametrize(
    ("name", "start", "size", "verdict"),
    [
        ("notes.txt", b"camera 3 is broken\n" * 300, 9 << 20, NotVideo),
        ("report.pdf", b"%PDF-1.7", 9 << 20, NotVideo),
        ("empty", b"", 0, NotVideo),
        ("small.bin", b"\x02\x07", 5000, NotVideo),
        ("large.bin", b"\x02\x07", 9 << 20, Unreadable),
        ("small.DAV", b"\x02\x07", 5000, Unreadable),
        ("headless", b"\x00\x00\x00\x14ftypisom", 5000, Unreadable),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_skipped_unless_they_may_be_footage(write, name, start, size, verdict):
    for attempt in (probe, build_index):
        with pytest.raises(verdict):
            attempt(write(name, start.ljust(size, b"\x00")))


def test_a_pipe_is_skipped_and_a_missing_file_is_unreadable(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(NotVideo):
        probe(tmp_path / "pipe.mp4")
    with pytest.raises(Unreadable):
        probe(tmp_path / "gone.mp4")


def test_the_date_survives_probing_indexing_and_saving(awkward, write, tmp_path):
    buffer = io.BytesIO()
    with av.open(awkward("h264_plain.mp4")[0]) as source, av.open(buffer, "w", "mp4") as out:
        out.metadata["creation_time"] = "2024-03-05T22:10:00Z"
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    path = write("dated.mp4", buffer.getvalue())
    created = datetime(2024, 3, 5, 22, 10, tzinfo=UTC)
    assert probe(path) == container.Probe(created, 10.0)

    index = build_index(path)
    with (tmp_path / "index").open("wb") as file:
        index.save(file)
    loaded = Index.load(tmp_path / "index")
    assert (loaded, loaded.created) == (index, created)
    assert (loaded.packets == index.packets).all()


@pytest.mark.parametrize("name", ["h264_plain.mp4", "h264.ts"])
def test_a_picture_past_the_limit_is_refused(awkward, monkeypatch, name):
    monkeypatch.setattr(container, "MAX_PIXELS", 10_000)
    with pytest.raises(Unreadable, match="pixels"):
        build_index(awkward(name)[0])


def test_growing_past_the_limit_mid_stream_is_a_gap(write, scan, monkeypatch):
    small = encode("mpegts", **x264(), times=steady(25))
    large = encode("mpegts", **x264(), times=steady(25, 1), size=(640, 480))
    monkeypatch.setattr(container, "MAX_PIXELS", 100_000)
    result = scan(write("grows.ts", join(small, large).data)).timeline
    assert (result.status, len(result.time_s)) == ("partial", 25)


def test_too_many_packets_are_refused(awkward, monkeypatch):
    monkeypatch.setattr(demux, "MAX_PACKETS", 100)
    with pytest.raises(Unreadable, match="100 packets"):
        build_index(awkward("h264.ts")[0])


def test_tags_that_are_not_utf8_do_not_make_a_file_unreadable(awkward, write):
    content = awkward("h264_plain.mp4")[0].read_bytes()
    assert b"VideoHandler" in content
    spoilt = write("tags.mp4", content.replace(b"VideoHandler", b"Vid\xe9oH\xe4ndler"))
    assert probe(spoilt).duration_s == pytest.approx(10)
