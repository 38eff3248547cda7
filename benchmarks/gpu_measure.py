"""The measuring half of gpu_check.py. It writes its figures as it goes, and fails on a mismatch."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT

import reelsift
import stages
from decoding import together
from processes import reelsift_timed
from reelsift import demo
from reelsift.engine.worker import choose_device
from reelsift.features import mobilenet
from reelsift.features.weights import MOBILENET, locate
from remux import repeat

SCORE_TOLERANCE, AUC_TOLERANCE = 0.02, 0.002
REPEATS_A_CORE = {"360x240": 40, "1920x1080": 60}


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


def half_precision(weights: Path | None, kind: str) -> dict[str, float]:
    """What MobileNetV2 would gain and lose in 16 bits, which scans do not use."""
    network = mobilenet.load(locate(MOBILENET, weights), kind)
    pictures = np.array(list(demo.render(demo.scene(1), demo.walkers(1, 1), 16 / demo.RATE)))
    rgb, outputs, times_s = torch.from_numpy(pictures).to(kind), [], []
    for is_half in (False, False, True, True):
        began = time.perf_counter()
        with torch.autocast(kind, torch.float16, enabled=is_half):
            outputs.append(network(rgb).float().cpu())
        times_s.append(time.perf_counter() - began)
    error = (outputs[3] - outputs[1]).norm() / outputs[1].norm()
    return {"times_as_fast": times_s[1] / times_s[3], "relative_error": float(error)}


def whole_job(video: Path, device: str, decoder: str, weights: Path | None) -> dict[str, Any]:
    out = video.with_suffix(f".{device}-{decoder}")
    options = [
        "--device",
        device,
        "--decoder",
        decoder,
        *(["--weights", weights] if weights else []),
    ]
    run = reelsift_timed("scan", video, "-o", out, *options)
    results = reelsift.open(out)
    frames = len(results.frames)
    return {
        "ran_on": results.scans["device"][0].as_py(),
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
    yield "half_precision", half_precision(weights, device)
    on = choose_device(device, weights).device
    for video in (small, large):
        times = REPEATS_A_CORE[video.stem] * CPU_COUNT
        long = repeat(video, scratch / f"long-{video.name}", times)
        for decoder in ("pyav", "nvdec") if device == "cuda" else ("pyav",):
            name = f"{video.stem} {decoder}"
            yield f"whole_job {name}", whole_job(long, device, decoder, weights)
            results = long.with_suffix(f".{device}-{decoder}")
            yield f"ms_a_frame {name}", stages.split(long, results, 500, on, weights, decoder)
            yield f"decoding_ceiling {name}", round(together(long, decoder, CPU_COUNT))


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
