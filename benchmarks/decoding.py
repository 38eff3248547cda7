"""Decoding and nothing else: the most that a machine can give a scan."""

import multiprocessing
import time
from functools import partial
from pathlib import Path

from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan

_ALL_STARTED_S, _TIMED_S = 3.0, 4.0


def together(video: Path, decoder: str, processes: int) -> float:
    """Frames a second in all."""
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        return sum(pool.map(partial(_rate, video), [decoder] * processes, 1))


def _rate(video: Path, decoder: str) -> float:
    """Frames a second, once its fellows have had time to start."""
    if decoder == "nvdec":
        import cupy  # noqa: F401  # whose context the decoder uses
    (shard,), began, count = plan(build_index(video), 1e9, 0, 0), time.monotonic(), 0
    while True:
        for _ in read(video, shard, decoder):
            if (elapsed_s := time.monotonic() - began) > _ALL_STARTED_S + _TIMED_S:
                return count / _TIMED_S
            count += elapsed_s > _ALL_STARTED_S
