"""Where a worker's time goes, frame by frame."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from reelsift.archive.cameras import working_shape
from reelsift.detectors import anomaly, baseline
from reelsift.engine.worker import leads
from reelsift.features import clips
from reelsift.features.device import CPU, Device
from reelsift.features.motion import motion
from reelsift.video.index import build_index
from reelsift.video.reader import Frame, read
from reelsift.video.shards import plan

NAMES = ("decoding", "scaling", "motion", "looks and search")


def split(
    video: Path,
    results: Path,
    frames: int,
    device: Device = CPU,
    weights: Path | None = None,
    decoder: str = "pyav",
) -> dict[str, float]:
    """Milliseconds a frame over the video's first frames, with the baseline that a scan learnt."""
    index, taken = build_index(video), Counter[str]()
    learnt = baseline.load(next((results / "baselines").iterdir())).arrays
    torch.set_num_threads(1)

    @contextmanager
    def lap(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        if device.kind == "cuda" and name != "decoding":
            torch.cuda.synchronize()
        taken[name] += time.perf_counter() - began

    def decoded(count: int) -> Iterator[Frame]:
        source = read(video, plan(index, 1e9, 0, 0, 0, min(count, index.packet_count))[0], decoder)
        while True:
            with lap("decoding"):
                frame = next(source, None)
            if frame is None:
                return
            yield frame

    for count in (100, frames):  # the first pass loads the kernels and the network
        taken.clear()
        shape, done = working_shape(index.width, index.height), 0
        cutting = clips.cut(decoded(count), shape, *leads([anomaly.DETECTOR]), device, weights)
        while True:
            with lap("scaling"):
                clip = next(cutting, None)
            if clip is None:
                break
            with lap("motion"):
                motion(clip)
            with lap("looks and search"):
                anomaly.measure(clip, learnt)
            done += len(clip.core_frames)
    taken["scaling"] -= taken["decoding"]
    return {name: 1000 * taken[name] / done for name in NAMES}
