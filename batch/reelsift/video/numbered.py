"""The check that a decoder gives the very frames that it claims, before it is trusted."""

import tempfile
from pathlib import Path

import av
import numpy as np

from reelsift.errors import ReelsiftError
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from reelsift_kernels.arrays import on_host, to_host

_FRAMES, _BITS, _RATE = 48, 6, 12
_HEIGHT, _WIDTH = 180, 300  # above any card's least size, and not whole macroblocks
_ENCODERS = {
    "h264": ("libx264", {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
    "hevc": ("libx265", {"x265-params": "keyint=12:scenecut=0:pools=none:log-level=none"}),
}


def check_decoder(decoder: str, codec: str) -> bool:
    """Raises unless shards of a numbered clip match the CPU's. Returns whether a card made them."""
    with tempfile.TemporaryDirectory() as folder:
        _write(path := Path(folder, "numbered.mp4"), codec)
        shards = plan(build_index(path), 1, 0, 0)
        found, expected = (
            [f.colour(18, 30) for shard in shards for f in read(path, shard, name) if f.owned]
            for name in (decoder, "pyav")
        )
    pictures = np.array([to_host(picture) for picture in found]).reshape(-1, 18, 30, 3)
    numbers = (pictures[:, 9, 2 :: 30 // _BITS, 1] > 128) @ (1 << np.arange(_BITS))
    if numbers.tolist() != list(range(_FRAMES)) or not np.array_equal(pictures, expected):
        raise ReelsiftError(
            f"{decoder} gives wrong pictures of {codec}: leave out --decoder, and check the driver"
        )
    return not any(map(on_host, found))


def _write(path: Path, codec: str) -> None:
    """Each frame shows its number in bars, light for 1, on a tint that tells U from V."""
    encoder, options = _ENCODERS[codec]
    with av.open(path, "w") as video:
        stream = video.add_stream(encoder, _RATE, options | {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = _HEIGHT, _WIDTH
        for number in range(_FRAMES):
            picture = np.full((_HEIGHT, _WIDTH, 3), (200, 0, 60), np.uint8)
            picture[..., 1] = 40 + 170 * (number >> np.arange(_WIDTH) * _BITS // _WIDTH & 1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode(None))
