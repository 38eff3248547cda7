"""Hours of footage from seconds of a real scene, at little cost of encoding.

Twenty seconds are encoded with sensor noise at a recorder's bit rate, and repeated. Every repeat of
a GOP gets a keyframe of its own, with fresh noise, so no two decode to the same pictures.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np

RATE, GOP = 25, 50
_MOVING_GOPS, _STILL_GOPS = 10, 4
_NOISE = 2.5  # grey levels, in grains of two pixels
_KEYFRAME_SHARE = 10  # times the bits of an average frame
SCENES = {
    "motorway": "traffic/traffic_720p.mp4",
    "walkway": "ped1/test/*",
    "hall": "umn/test/*indoor*",
}
_MBIT_S = {360: 0.75, 720: 2, 1080: 4}  # for H.264, and half as much for HEVC
_ENCODERS = {
    "h264": ("libx264", "veryfast", "x264-params", "stitchable=1:scenecut=0"),
    "hevc": ("libx265", "ultrafast", "x265-params", "scenecut=0:open-gop=0:log-level=error"),
}


@dataclass(frozen=True)
class Kind:
    scene: str
    is_busy: bool  # or else it moves a tenth of the time
    height: int
    codec: str

    @property
    def name(self) -> str:
        return f"{'busy' if self.is_busy else 'still'} {self.height}p {self.codec} {self.scene}"

    @property
    def size(self) -> dict[str, int]:
        return {"width": self.height * 16 // 9, "height": self.height}


def gops(data: Path, kind: Kind, seconds: int) -> tuple[bytes, list[list[bytes]]]:
    """The stream's header, and each GOP's packets."""
    rng, count = np.random.default_rng(0), seconds * RATE // GOP
    moving = list(islice(_pictures(data, kind), _MOVING_GOPS * GOP))
    empty = np.median(moving[::33], axis=0).astype(np.uint8)
    pictures = moving + [empty] * (0 if kind.is_busy else _STILL_GOPS * GOP)
    order = np.arange(count) % _MOVING_GOPS
    if not kind.is_busy:
        is_still = np.arange(count) // _MOVING_GOPS % 10 != 1
        order[is_still] = _MOVING_GOPS + rng.integers(_STILL_GOPS, size=is_still.sum())
    header, packets = _encode(kind, _noisy(pictures, kind, rng), are_keyframes=False)
    firsts = _noisy((pictures[number * GOP] for number in order), kind, rng)
    keyframes = _encode(kind, firsts, are_keyframes=True)[1]
    rests = (packets[number * GOP + 1 : (number + 1) * GOP] for number in order)
    return header, [[key, *rest] for key, rest in zip(keyframes, rests, strict=True)]


def write(path: Path, kind: Kind, header: bytes, some: Iterable[list[bytes]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        stream = video.add_mux_stream(kind.codec, rate=RATE, **kind.size)
        for number, content in enumerate(chain.from_iterable(some)):
            packet = av.Packet(content if number else header + content)
            packet.pts = packet.dts = number
            packet.stream, packet.time_base, packet.duration = stream, Fraction(1, RATE), 1
            packet.is_keyframe = number % GOP == 0
            video.mux(packet)
    return path


def _pictures(data: Path, kind: Kind) -> Iterator[np.ndarray]:
    for file in sorted(data.glob(SCENES[kind.scene])):
        with av.open(file) as video:
            for frame in video.decode(video=0):
                yield frame.to_ndarray(format="yuv420p", **kind.size)


def _noisy(
    pictures: Iterable[np.ndarray], kind: Kind, rng: np.random.Generator
) -> Iterator[av.VideoFrame]:
    width, height = kind.size.values()
    grains = np.rint(rng.normal(0, _NOISE, (height, width))).astype(np.int16)
    grains = grains.repeat(2, axis=0).repeat(2, axis=1)
    for picture in pictures:
        noisy, (top, left) = picture.copy(), rng.integers([height, width])
        noisy[:height] = (picture[:height] + grains[top:, left:][:height, :width]).clip(16, 235)
        yield av.VideoFrame.from_numpy_buffer(noisy, "yuv420p")


def _encode(
    kind: Kind, frames: Iterable[av.VideoFrame], are_keyframes: bool
) -> tuple[bytes, list[bytes]]:
    name, preset, option, own = _ENCODERS[kind.codec]
    encoder = av.CodecContext.create(name, "w")
    encoder.width, encoder.height = kind.size.values()
    encoder.pix_fmt, encoder.framerate, encoder.time_base = "yuv420p", RATE, Fraction(1, RATE)
    bit_rate = _MBIT_S[kind.height] * (1e6 if kind.codec == "h264" else 5e5)
    encoder.bit_rate = round(bit_rate * (_KEYFRAME_SHARE if are_keyframes else 1))
    encoder.flags |= av.codec.context.Flags.global_header
    encoder.thread_type = "FRAME"
    encoder.options = {"preset": preset, "forced-idr": "1", option: f"{own}:keyint={GOP}:bframes=0"}
    packets = []
    for number, frame in enumerate(frames):
        frame.pts = number
        if are_keyframes or number % GOP == 0:
            frame.pict_type = av.video.frame.PictureType.I
        packets += encoder.encode(frame)
    return encoder.extradata, [bytes(packet) for packet in packets + encoder.encode(None)]
