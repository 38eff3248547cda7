"""Write small, awkward video files of the kinds found in CCTV archives.

Every picture carries its own frame number, which `read_frame_number` reads back from a
decoded frame of any size.

`make_files` returns a dictionary that maps each file name to:

    about         what is awkward about the file
    state         "sound", "damaged" (some frames are lost) or "unreadable"
    frame_count   pictures recorded, before any damage
    numbers       the number drawn on each picture, in presentation order
    times         each picture's true time in seconds after the first picture
    times_stored  false when the file does not hold a time for every picture (raw
                  streams, program streams, B-frames in AVI), so a reader must infer
    intact        the numbers that must still decode exactly. In a damaged file
                  the others may be missing, spoilt, or concealed with the picture
                  before (and so show that picture's number)
    sizes         [width, height] of the stored pictures, in order of appearance
    rotation      degrees counter-clockwise by which a player turns the picture

The values come from what was handed to the encoder, never from decoding. They
are the same on every run; the files' bytes are not.
"""

from __future__ import annotations

import io
import os
import tempfile
import wave
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

FPS = 25
COUNT = 250
GOP = 25
SIZE = (320, 240)
CLOCK = Fraction(1, 90_000)
TS_PACKET = 188

NUMBER_BITS = 12
CELLS = NUMBER_BITS + 4
DARK, LIGHT = 32, 224


# Pictures


def _cells(number: int) -> np.ndarray:
    """The number's bits followed by four check bits."""
    check = (number + (number >> 4) * 3 + (number >> 8) * 5 + 6) & 0xF
    word = number << 4 | check
    return np.array([word >> (CELLS - 1 - i) & 1 for i in range(CELLS)], bool)


def draw_frame(number: int, width: int, height: int) -> np.ndarray:
    """A gray picture: the number on top, its inverse below, a moving box between."""
    if not 0 <= number < 1 << NUMBER_BITS:
        raise ValueError(f"frame number {number} does not fit in {NUMBER_BITS} bits")
    y, x = np.ogrid[:height, :width]
    image = (110 + 30 * np.sin(x / 9) * np.cos(y / 7)).astype(np.uint8)
    left = number * 3 % (width - width // 8)
    image[height * 2 // 5 : height * 3 // 5, left : left + width // 8] = 200
    row = _cells(number)[np.arange(width) * CELLS // width]
    band = height // 5
    image[:band] = np.where(row, LIGHT, DARK)
    image[-band:] = np.where(row, DARK, LIGHT)
    return image


def read_frame_number(image: np.ndarray) -> int | None:
    """The number on an 8-bit (H, W) or (H, W, C) picture, or None if it is spoilt.

    The picture may be scaled, but must be the way up that it was stored: undo a
    decoder's rotation first, with `np.rot90(image, -rotation // 90)`.
    """
    image = np.asarray(image)
    if image.ndim == 3:
        image = image[..., image.shape[2] // 2]
    height, width = image.shape
    columns = ((np.arange(CELLS) + 0.5) * width / CELLS).astype(int)
    top = image[height // 20 : height * 3 // 20 + 1, columns].mean(axis=0)
    bottom = image[height * 17 // 20 : height * 19 // 20 + 1, columns].mean(axis=0)
    if np.any(np.abs(top - bottom) < (LIGHT - DARK) / 2):
        return None
    bits = top > bottom
    number = sum(int(bit) << i for i, bit in enumerate(bits[:NUMBER_BITS][::-1]))
    return number if np.array_equal(bits, _cells(number)) else None


# Encoding


@dataclass(frozen=True)
class Clip:
    """A file's bytes and the truth about them."""

    data: bytes
    state: str = "unreadable"
    numbers: list[int] = field(default_factory=list)
    times: list[Fraction] = field(default_factory=list)
    times_stored: bool = False
    intact: list[int] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    rotation: int = 0
    stored_order: list[int] = field(default_factory=list)


def steady(count: int = COUNT, start: Fraction | int = 0) -> list[Fraction]:
    return [start + Fraction(i, FPS) for i in range(count)]


def with_gap(seconds: int) -> list[Fraction]:
    return [t + seconds * (i >= 110) for i, t in enumerate(steady())]


def uneven() -> list[Fraction]:
    """25 fps, then 5 fps, then jittering intervals."""
    steps = [40] * 80 + [200] * 70 + [(20, 70, 33, 110)[i % 4] for i in range(COUNT - 151)]
    return [Fraction(int(ms), 1000) for ms in np.cumsum([0, *steps])]


def x264(bframes: int = 0, gop: int = GOP, extra: str = "") -> dict:
    params = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={bframes}:b-adapt=0:{extra}"
    options = {"preset": "veryfast", "crf": "23", "x264-params": params.rstrip(":")}
    return {"codec": "libx264", "options": options}


def x265(bframes: int = 3, open_gop: bool = False) -> dict:
    params = (
        f"keyint={GOP}:min-keyint={GOP}:scenecut=0:bframes={bframes}:b-adapt=0"
        f":open-gop={int(open_gop)}:log-level=none:pools=none:frame-threads=1"
    )
    return {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": params}}


def classic(codec: str, bframes: int = 0) -> dict:
    options = {"g": str(GOP), "bf": str(bframes), "qmin": "4", "qmax": "4"}
    if codec != "mjpeg":
        options["sc_threshold"] = "1000000000"
    return {"codec": codec, "options": options, "clock": Fraction(1, FPS)}


def encode(
    container: str,
    codec: str,
    options: dict[str, str],
    *,
    times: list[Fraction] | None = None,
    first: int = 0,
    size: tuple[int, int] = SIZE,
    pix_fmt: str = "yuv420p",
    clock: Fraction = CLOCK,
    rotation: int = 0,
    pixel_aspect: Fraction | None = None,
    audio: bool = False,
    pair_times: bool = False,
    muxer: dict[str, str] | None = None,
) -> Clip:
    """Encode one picture per entry of `times`, numbered from `first`.

    With `pair_times`, every tenth picture is stored with the time of the one
    before it (use it without B-frames).
    """
    times = list(times or steady())
    numbers = list(range(first, first + len(times)))
    ticks = [round(t / clock) for t in times]
    number_at = dict(zip(ticks, numbers, strict=True))
    stored_order = []
    converter = VideoReformatter()

    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch, "clip"))  # moving an mp4 index needs a real file
        with av.open(path, "w", format=container, options=muxer or {}) as out:
            video = out.add_stream(codec, rate=FPS, options=options)
            encoder = video.codec_context
            encoder.width, encoder.height = size
            encoder.pix_fmt = pix_fmt
            encoder.thread_count = 1
            video.time_base = encoder.time_base = clock
            if pixel_aspect:
                encoder.sample_aspect_ratio = pixel_aspect
            if rotation:
                video.set_display_rotation(rotation)
            sound = out.add_stream("aac", rate=8000, layout="mono") if audio else None

            def write(packets: Iterable[av.Packet]) -> None:
                for packet in packets:
                    number = number_at[packet.pts]
                    stored_order.append(number)
                    i = number - first
                    if pair_times and i % 10 == 9:
                        packet.pts = packet.dts = ticks[i - 1]
                        times[i] = times[i - 1]
                    packet.duration = round(Fraction(1, FPS) / clock)
                    out.mux(packet)

            for number, tick in zip(numbers, ticks, strict=True):
                rgb = np.dstack([draw_frame(number, *size)] * 3)
                frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
                frame = converter.reformat(frame, format=pix_fmt)
                frame.pts, frame.time_base = tick, clock
                write(video.encode(frame))
                if sound:
                    silence = np.zeros((1, 8000 // FPS), np.float32)
                    chunk = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
                    chunk.sample_rate, chunk.pts = 8000, (number - first) * chunk.samples
                    out.mux(sound.encode(chunk))
            write(video.encode(None))
            if sound:
                out.mux(sound.encode(None))
        data = Path(path).read_bytes()

    reordered_avi = container == "avi" and stored_order != numbers
    return Clip(
        data=data,
        state="sound",
        numbers=numbers,
        times=times,
        times_stored=container not in ("h264", "hevc", "vob") and not reordered_avi,
        intact=numbers,
        sizes=[size],
        rotation=rotation,
        stored_order=stored_order,
    )


# Joining and spoiling


def join(a: Clip, b: Clip) -> Clip:
    """One recording appended to another, byte for byte."""
    return replace(
        a,
        data=a.data + b.data,
        numbers=a.numbers + b.numbers,
        times=a.times + b.times,
        intact=a.intact + b.intact,
        sizes=list(dict.fromkeys(a.sizes + b.sizes)),
        stored_order=a.stored_order + b.stored_order,
    )


def _layout(clip: Clip) -> list[tuple[int, bool]]:
    """Byte position and keyframe flag of each stored picture, in stored order."""
    with av.open(io.BytesIO(clip.data)) as source:
        layout = [(p.pos, p.is_keyframe) for p in source.demux(video=0) if p.size]
    if len(layout) != len(clip.stored_order):
        raise RuntimeError("the file does not hold one packet per picture")
    return layout


def _inside(clip: Clip, packet: int) -> int:
    """A byte position halfway through the given packet."""
    layout = _layout(clip)
    return (layout[packet][0] + layout[packet + 1][0]) // 2


def _from_next_keyframe(clip: Clip, packet: int) -> list[int]:
    layout = _layout(clip)
    key = next(i for i in range(packet + 1, len(layout)) if layout[i][1])
    return clip.stored_order[key:]


def cut_tail(clip: Clip, packet: int = 160) -> Clip:
    """The file ends halfway through a packet."""
    data = clip.data[: _inside(clip, packet)]
    return replace(clip, data=data, state="damaged", intact=sorted(clip.stored_order[:packet]))


def cut_head(clip: Clip, packet: int = 10) -> Clip:
    """A transport stream that begins between two keyframes."""
    data = clip.data[_layout(clip)[packet][0] // TS_PACKET * TS_PACKET :]
    intact = sorted(_from_next_keyframe(clip, packet))
    return replace(clip, data=data, state="damaged", intact=intact)


def blank_middle(clip: Clip, first: int = 110, last: int = 135) -> Clip:
    """A run of zero bytes, as unreadable sectors leave in a disk image."""
    start, stop = _inside(clip, first), _inside(clip, last)
    data = clip.data[:start] + bytes(stop - start) + clip.data[stop:]
    intact = sorted(clip.stored_order[:first] + _from_next_keyframe(clip, last))
    return replace(clip, data=data, state="damaged", intact=intact)


def lose_index(clip: Clip) -> Clip:
    return replace(cut_tail(clip), state="unreadable", intact=[])


def hide_head(clip: Clip, count: int) -> Clip:
    """The truth for an mp4 whose edit list hides the first `count` pictures."""
    shown = clip.numbers[count:]
    return replace(clip, numbers=shown, intact=shown, times=clip.times[count:])


def audio_only() -> Clip:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(bytes(16_000))
    return Clip(buffer.getvalue())


# The files


def catalogue() -> dict[str, tuple[str, Callable[[], Clip]]]:
    """File name -> (description, function that builds it)."""

    def clip(container: str, encoder: dict, **more) -> Callable[[], Clip]:
        return partial(encode, container, **encoder, **more)

    def spoil(how: Callable[[Clip], Clip], build: Callable[[], Clip]) -> Callable[[], Clip]:
        return lambda: how(build())

    def halves(container: str, start_a, start_b, size_b=SIZE) -> Callable[[], Clip]:
        half = COUNT // 2
        return lambda: join(
            encode(container, **x264(), times=steady(half, start_a)),
            encode(container, **x264(), times=steady(half, start_b), first=half, size=size_b),
        )

    plain, bframes = x264(), x264(3)
    av1 = {"codec": "libsvtav1", "options": {"preset": "12", "g": str(GOP)}}
    vp9 = {
        "codec": "libvpx-vp9",
        "options": {"deadline": "realtime", "cpu-used": "8", "g": str(GOP), "b": "400k"},
    }
    per_frame = Fraction(1, FPS)
    mp4, ts, mkv = clip("mp4", plain), clip("mpegts", plain), clip("matroska", plain)
    index_first = clip("mp4", plain, muxer={"movflags": "faststart"})
    fragments = clip("mp4", plain, muxer={"movflags": "frag_keyframe+empty_moov"})
    avi = clip("avi", classic("mpeg4"))
    before_wrap = 2**33 // 90_000 - 4

    return {
        "h264_plain.mp4": ("H.264, no B-frames", mp4),
        "h264_bframes.mp4": ("H.264 with B-frames", clip("mp4", bframes)),
        "h264_open_gop.mp4": ("H.264, open GOP", clip("mp4", x264(3, 26, "open-gop=1"))),
        "h264_long_gop.mp4": ("one keyframe in all", clip("mp4", x264(3, 1000))),
        "h264_intra_refresh.mp4": ("rolling refresh", clip("mp4", x264(extra="intra-refresh=1"))),
        "h264_fragmented.mp4": ("fragmented mp4", fragments),
        "h264_audio.mp4": ("with a sound track", clip("mp4", bframes, audio=True)),
        "h264_edit_list.mp4": (
            "an edit list hides the first 10 pictures",
            lambda: hide_head(encode("mp4", **plain, times=steady(start=-10 * per_frame)), 10),
        ),
        "h264.mkv": ("H.264 in Matroska", clip("matroska", bframes)),
        "h264.ts": ("H.264 in a transport stream", clip("mpegts", bframes)),
        "h264.flv": ("H.264 in FLV", clip("flv", bframes)),
        "h264.avi": ("H.264 in AVI", clip("avi", plain, clock=per_frame)),
        "h264_bframes.avi": ("B-frames in AVI", clip("avi", bframes, clock=per_frame)),
        "h264_ps.mpg": ("H.264 in a program stream", clip("vob", plain)),
        "hevc.mp4": ("HEVC", clip("mp4", x265())),
        "hevc_open_gop.mp4": ("HEVC, open GOP", clip("mp4", x265(open_gop=True))),
        "hevc.ts": ("HEVC in a transport stream", clip("mpegts", x265(0))),
        "av1.mp4": ("AV1", clip("mp4", av1, clock=per_frame)),
        "vp9.webm": ("VP9", clip("webm", vp9)),
        "mjpeg.avi": ("Motion JPEG", clip("avi", classic("mjpeg"), pix_fmt="yuvj420p")),
        "mpeg4.avi": ("MPEG-4 part 2", avi),
        "mpeg2.ts": ("MPEG-2, transport stream", clip("mpegts", classic("mpeg2video", 2))),
        "mpeg2.mpg": ("MPEG-2, program stream", clip("vob", classic("mpeg2video", 2))),
        "wmv2.wmv": ("WMV in ASF", clip("asf", classic("wmv2"))),
        "sorenson.flv": ("Sorenson H.263 in FLV", clip("flv", classic("flv"))),
        "raw.h264": ("no container, no times", clip("h264", plain, clock=per_frame)),
        "raw_bframes.h264": ("no container, B-frames", clip("h264", bframes, clock=per_frame)),
        "raw.h265": ("no container, HEVC", clip("hevc", x265(0), clock=per_frame)),
        "vfr.mp4": ("variable frame rate", clip("mp4", bframes, times=uneven())),
        "vfr.mkv": ("variable frame rate", clip("matroska", plain, times=uneven())),
        "gap.mp4": ("10 minutes not recorded", clip("mp4", plain, times=with_gap(600))),
        "gap.ts": ("10 minutes not recorded", clip("mpegts", plain, times=with_gap(600))),
        "gap.avi": ("4 seconds of empty chunks", clip("avi", classic("mpeg4"), times=with_gap(4))),
        "gap_week.mkv": ("a week not recorded", clip("matroska", plain, times=with_gap(604_800))),
        "start_offset.mp4": ("starts at 1 h", clip("mp4", bframes, times=steady(start=3600))),
        "start_offset.ts": ("starts at 20 h", clip("mpegts", plain, times=steady(start=72_000))),
        "start_epoch.mkv": (
            "times are Unix times",
            clip("matroska", plain, times=steady(start=1_700_000_000)),
        ),
        "wrap.ts": ("33-bit clock wraps", clip("mpegts", plain, times=steady(start=before_wrap))),
        "clock_reset.ts": ("the clock steps back 3 seconds", halves("mpegts", 100, 102)),
        "repeated_times.mkv": ("pictures share a time", clip("matroska", plain, pair_times=True)),
        "rotated.mp4": ("rotation metadata", clip("mp4", plain, rotation=90)),
        "interlaced.ts": ("interlaced H.264", clip("mpegts", x264(2, extra="tff=1"))),
        "odd_size.mp4": ("odd size, 4:4:4", clip("mp4", plain, size=(323, 241), pix_fmt="yuv444p")),
        "unaligned.mp4": ("size not a multiple of 4", clip("mp4", plain, size=(350, 238))),
        "gray.mp4": ("no chroma", clip("mp4", plain, pix_fmt="gray")),
        "ten_bit.mp4": ("10-bit HEVC", clip("mp4", x265(), pix_fmt="yuv420p10le")),
        "size_change.ts": ("the size doubles halfway", halves("mpegts", 10, 15, (640, 480))),
        "size_change.h264": ("the size halves halfway", halves("h264", 0, 5, (160, 120))),
        "カメラ 1 – entrée.mp4": ("non-ASCII name", mp4),  # noqa: RUF001
        "cut_with_index.mp4": ("cut short, index at the front", spoil(cut_tail, index_first)),
        "cut_fragmented.mp4": ("cut short, fragmented", spoil(cut_tail, fragments)),
        "cut.ts": ("cut short", spoil(cut_tail, ts)),
        "cut.mkv": ("cut short", spoil(cut_tail, mkv)),
        "cut.avi": ("cut short", spoil(cut_tail, avi)),
        "starts_mid_gop.ts": ("begins between keyframes", spoil(cut_head, ts)),
        "hole.mp4": ("zeros in the middle", spoil(blank_middle, mp4)),
        "hole.ts": ("zeros in the middle", spoil(blank_middle, ts)),
        "hole.mkv": ("zeros in the middle", spoil(blank_middle, mkv)),
        "hole.avi": ("zeros in the middle", spoil(blank_middle, avi)),
        "cut_no_index.mp4": ("cut short, index lost", spoil(lose_index, mp4)),
        "audio_only.wav": ("no video stream", audio_only),
        "empty.mp4": ("zero bytes", lambda: Clip(b"")),
    }


def make_files(folder: str | Path, names: Iterable[str] | None = None) -> dict[str, dict]:
    """Write the named files (default: all) and return the truth about each."""
    os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints errors only
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    recipes = catalogue()
    expected = {}
    for name in names or recipes:
        about, build = recipes[name]
        clip = build()
        (folder / name).write_bytes(clip.data)
        expected[name] = {
            "about": about,
            "state": clip.state,
            "frame_count": len(clip.numbers),
            "numbers": clip.numbers,
            "times": [float(t - clip.times[0]) for t in clip.times],
            "times_stored": clip.times_stored,
            "intact": clip.intact,
            "sizes": [list(size) for size in clip.sizes],
            "rotation": clip.rotation,
        }
    return expected
