"""The measuring half of gpu_check.py. It writes its figures as it goes, and fails on a mismatch."""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT

import reelsift
from processes import reelsift_timed
from reelsift import demo
from reelsift.detectors import anomaly, baseline
from reelsift.engine.worker import choose_device
from reelsift.features import appearance, clips
from reelsift.features.motion import motion
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from remux import repeat

SHAPE = (demo.HEIGHT, demo.WIDTH)
SCORE_TOLERANCE, AUC_TOLERANCE = 0.02, 0.002
REPEATS_A_CORE = {"360x240": 12, "1920x1080": 20}


def stages(video: Path, learnt: Path, device_name: str, weights: Path | None) -> dict[str, float]:
    """Milliseconds a frame in one worker, on the second pass: the first compiles."""
    device, arrays = choose_device(device_name, weights).device, baseline.load(learnt).arrays
    shard, taken = plan(build_index(video), 1e9, 0, 0)[0], {}
    torch.set_num_threads(1)

    def lap(name: str, work: Callable[[], Any]) -> Any:
        began, result = time.perf_counter(), work()
        if device.kind == "cuda":
            torch.cuda.synchronize()
        taken[name] = time.perf_counter() - began
        return result

    def one_pass() -> int:
        cutting = clips.cut(read(video, shard), SHAPE, 0, 0, device, weights)
        clip = lap("decode_and_scale", lambda: next(cutting))
        lap("upload", lambda: (clip.grey, clip.colour))
        lap("block_matching", lambda: motion(clip))
        lap("mobilenet", lambda: appearance.describe(clip, np.arange(len(clip.colour_frames))))
        lap("mobilenet_search_and_maps", lambda: anomaly.measure(clip, arrays))
        return len(clip.time_s)

    one_pass()
    frames = one_pass()
    return {name: round(1000 * seconds / frames, 4) for name, seconds in taken.items()}


def compare(
    archive: Path, normal: Path, out: Path, device: str, weights: Path | None, labels: Path | None
) -> dict[str, Any]:
    """Whole scans on the CPU and on the device, against one baseline that the device learnt."""
    few = {"weights": weights, "workers": min(CPU_COUNT, 4)}
    reelsift.fit(normal, out / "baseline", device=device, **few)
    both = [
        reelsift.scan(archive, out / name, baseline=out / "baseline", device=kind, **few)
        for name, kind in (("cpu", "cpu"), ("device", device))
    ]
    order = [("recording_id", "ascending"), ("frame", "ascending")]
    ours, theirs = (results.frames.sort_by(order)["score"].to_numpy() for results in both)
    figures = {
        "ran_on": both[1].runs["device"][0].as_py(),
        "largest_difference": float((abs(ours - theirs) / np.maximum(ours, 1)).max()),
        "events": [len(results.events) for results in both],
        "auc": [results.evaluate(labels)[0].frame_auc for results in both] if labels else [],
    }
    figures["agree"] = bool(
        figures["largest_difference"] <= SCORE_TOLERANCE
        and figures["events"][0] == figures["events"][1] > 0
        and np.ptp(figures["auc"] or [0]) <= AUC_TOLERANCE
    )
    return figures


def whole_job(video: Path, device: str, weights: Path | None) -> dict[str, float]:
    out = video.with_suffix(f".{device}")
    options = ["--weights", weights] if weights else []
    run = reelsift_timed("scan", video, "-o", out, "--device", device, *options)
    frames = len(reelsift.open(out).frames)
    return {
        "frames": frames,
        "seconds": round(run.seconds, 1),
        "frames_a_second": round(frames / run.seconds),
        "frames_a_second_while_scanning": round(frames / run.stage_s("Scanning")),
        "worker_mb": round(run.worker_mb),
    }


def measure(device: str, pack: Path, scratch: Path) -> Iterator[tuple[str, Any]]:
    weights = pack / "weights" if (pack / "weights").exists() else None
    yield "cores", CPU_COUNT
    walkers, small, large = demo.walkers(1, 20), scratch / "360x240.mp4", scratch / "1920x1080.mp4"
    demo.write_video(small, demo.render(demo.scene(1), walkers, 20))
    enlarged = (
        picture.repeat(9, axis=0)[::2].repeat(16, axis=1)[:, ::3]
        for picture in demo.render(demo.scene(1), walkers, 2)
    )
    demo.write_video(large, map(np.ascontiguousarray, enlarged))
    if (ped2 := pack / "ped2").exists():
        footage = (ped2 / "test", ped2 / "train", scratch, device, weights, ped2 / "labels.csv")
    else:
        figures = [*demo.walkers(2, 20), demo.runner(3), demo.crate(12)]
        demo.write_video(scratch / "events.mp4", demo.render(demo.scene(1), figures, 20))
        footage = (scratch / "events.mp4", small, scratch, device, weights, None)
    yield "comparison", compare(*footage)
    learnt = next((scratch / "baseline/baselines").iterdir())
    for video in (small, large):
        yield f"ms_a_frame {video.stem}", stages(video, learnt, device, weights)
        times = REPEATS_A_CORE[video.stem] * CPU_COUNT
        long = repeat(video, scratch / f"long-{video.name}", times)
        for kind in dict.fromkeys([device, "cpu"] if video is small else [device]):
            yield f"whole_job {video.stem} {kind}", whole_job(long, kind, weights)


def main() -> None:
    device, pack, out = sys.argv[1:]
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in measure(device, Path(pack), Path(scratch)):
            figures[name] = value
            Path(out).write_text(json.dumps(figures))
    sys.exit(not figures["comparison"]["agree"])


if __name__ == "__main__":
    main()
