"""Many short files and one long one, each at a tenth of the size too.

    python benchmarks/scale.py [--files 10000] [--hours 10]

The footage is small and mostly still, so that bookkeeping shows rather than decoding.
"""

import argparse
import tempfile
import time
from pathlib import Path

import reelsift
from processes import print_figures, reelsift_timed
from reelsift import demo
from reelsift.video.index import build_index
from reelsift.video.shards import plan
from remux import repeat

RATE = 10


def source(path: Path, seconds: int) -> Path:
    walker = demo.Figure(demo.runner(0).sprite, 0, 100, 150, 32, lasts_s=seconds / 10)
    demo.write_video(path, demo.render(demo.scene(1), [walker], seconds, RATE), RATE)
    return path


def measure(archive: Path, output: Path) -> dict[str, float]:
    first = reelsift_timed("scan", archive, "-o", output)
    return {
        "frames": reelsift.open(output).runs["frames"][0].as_py(),
        "scan_s": first.seconds,
        "indexing_s": first.stage_s("Indexing"),
        "command_mb": first.command_mb,
        "worker_mb": first.worker_mb,
        "rerun_s": reelsift_timed("scan", archive, "-o", output).seconds,
        "verify_s": reelsift_timed("verify", output).seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--hours", type=int, default=10)
    arguments = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        short, minute = source(scratch / "short.mp4", 2), source(scratch / "minute.mp4", 60)
        for count in (arguments.files // 10, arguments.files):
            for number in range(count):
                (folder := scratch / f"{count}/ch{number % 4}").mkdir(parents=True, exist_ok=True)
                repeat(short, folder / f"{1_800_000_000 + number // 4 * 2}.mp4", 1, str(number))
            figures[f"{count} files"] = measure(scratch / str(count), scratch / f"{count}.out")
        for minutes in (arguments.hours * 6, arguments.hours * 60):
            video = repeat(minute, scratch / f"{minutes}.mp4", minutes)
            index, began = build_index(video), time.monotonic()
            plan(index, 120, 1, 1)
            planning = {"planning_s": time.monotonic() - began}
            figures[f"{minutes} minutes"] = measure(video, scratch / f"{minutes}.long") | planning
    print_figures(figures)


if __name__ == "__main__":
    main()
