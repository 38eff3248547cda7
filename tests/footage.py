"""Generated footage for tests, as files and as clips."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import alexnet_stand_in
from reelsift import demo
from reelsift.features import clips
from reelsift.features.device import CPU
from reelsift.features.weights import MOBILENET

# A stand-in for AlexNet, and MobileNetV2 from the usual cache unless a folder is named.
WEIGHTS = Path(tempfile.mkdtemp(prefix="reelsift-weights-"))
atexit.register(shutil.rmtree, WEIGHTS)
alexnet_stand_in.write(WEIGHTS)
if folder := os.environ.get("REELSIFT_TEST_WEIGHTS"):
    shutil.copy(Path(folder, MOBILENET.file_name), WEIGHTS)


def pictures(seed=0, seconds=4, scene=1, extra=(), rate=demo.RATE):
    figures = [*demo.walkers(seed, seconds), *extra]
    return demo.render(demo.scene(scene), figures, seconds, rate)


def write_clip(path, **how):
    demo.write_video(path, pictures(**how))
    return path


def frames_of(rgb, times_s, owned=None):
    """What the reader would yield for these pictures."""
    for number, (picture, time_s) in enumerate(zip(rgb, times_s, strict=True)):
        yield SimpleNamespace(
            time_s=float(time_s),
            follows=number > 0,
            pixels=picture[..., 0].size,
            owned=owned is None or number in owned,
            grey=lambda *_, p=picture: np.ascontiguousarray(p[..., 1]),
            colour=lambda *_, p=picture: p,
        )


def clips_of(rgb, rate=demo.RATE, leads=(0, 0), device=CPU, weights=WEIGHTS):
    rgb = list(rgb)
    frames = frames_of(rgb, np.arange(len(rgb)) / rate)
    return list(clips.cut(frames, rgb[0].shape[:2], *leads, device, weights))
