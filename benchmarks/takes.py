"""Real clips in memory, to alter and encode again."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_WIDEST = 640  # larger clips are shrunk, to save time


@dataclass(frozen=True)
class Take:
    pictures: np.ndarray  # (frames, height, width, 3) uint8
    numbers: np.ndarray  # (frames,) in the original clip, which give times and labels
    rate: int  # of the original
    crf: int = 20
    keyframe_s: float = 2.0

    @property
    def time_s(self) -> np.ndarray:
        return self.numbers / self.rate

    def __getitem__(self, which: slice | np.ndarray) -> "Take":
        return replace(self, pictures=self.pictures[which], numbers=self.numbers[which])


def read(path: Path, stop: int | None = None) -> Take:
    with av.open(path) as video:
        stream = video.streams.video[0]
        scale = min(_WIDEST / stream.width, 1)
        size = {"width": round(stream.width * scale), "height": round(stream.height * scale)}
        frames = zip(range(stop or stream.frames), video.decode(stream), strict=False)
        pictures = np.array([frame.to_ndarray(format="rgb24", **size) for _, frame in frames])
        return Take(pictures, np.arange(len(pictures)), round(stream.average_rate))


def write(path: Path, take: Take) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    keyframes = round(take.keyframe_s * take.rate / np.diff(take.numbers).mean())
    options = {"preset": "veryfast", "crf": str(take.crf), "g": str(keyframes), "threads": "1"}
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", rate=take.rate, options=options)
        stream.height, stream.width = take.pictures.shape[1:3]
        for picture, number in zip(take.pictures, take.numbers - take.numbers[0], strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts, frame.time_base = int(number), Fraction(1, take.rate)
            video.mux(stream.encode(frame))
        video.mux(stream.encode(None))
    return path
