"""reelsift against DVR-Scan on ten minutes of the motorway, and memory at ten times that.

    python benchmarks/speed.py DATA --dvr-scan PATH [--keep DIR]

Needs the ffmpeg command. Install DVR-Scan in an environment of its own.
"""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

import reelsift
from processes import Timed, print_figures, reelsift_timed, timed
from remux import repeat

MINUTES, RATE, CLIP_S = 10, 25, 23


def motorway(data: Path, folder: Path) -> Path:
    """The clip repeated, each time with other noise, gain and speed."""
    if (target := folder / "motorway.mp4").exists():
        return target
    rng, parts, seconds = random.Random(0), [], 0.0
    while seconds < MINUTES * 60 + 2:
        speed, gain = rng.uniform(0.9, 1.1), rng.uniform(0.9, 1.1)
        filters = (
            f"setpts=PTS/{speed},fps={RATE},lutyuv=y=val*{gain},"
            f"noise=c0s=4:c0f=t:all_seed={rng.randrange(1 << 20)}"
        )
        parts.append(folder / f"part{len(parts)}.mp4")
        encoding = ["-an", "-c:v", "libx264", "-preset", "veryfast", "-g", 2 * RATE]
        ffmpeg("-i", data / "traffic/traffic_720p.mp4", "-vf", filters, *encoding, parts[-1])
        seconds += CLIP_S / speed
    (folder / "parts.txt").write_text("".join(f"file {part.name}\n" for part in parts))
    ffmpeg("-f", "concat", "-i", folder / "parts.txt", "-c", "copy", "-t", MINUTES * 60, target)
    return target


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def describe(run: Timed, frames: int) -> dict[str, float]:
    return {"seconds": run.seconds, "frames_a_second": frames / run.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dvr-scan", default="dvr-scan")
    parser.add_argument("--keep", type=Path, help="where to keep the footage for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        video = motorway(arguments.data, arguments.keep or scratch)
        short = arguments.data / "traffic/traffic_720p.mp4"
        reelsift_timed("scan", short, "-o", scratch / "warm")  # compiles the kernels, once ever
        clip = reelsift_timed("scan", short, "-o", scratch / "clip")
        ours = reelsift_timed("scan", video, "-o", scratch / "ten")
        theirs = timed(arguments.dvr_scan, "-i", video, "--scan-only", "--quiet")
        decoding = timed("ffmpeg", "-i", video, "-f", "null", "-")
        longer = repeat(video, scratch / "longer.mp4", 10)
        tenfold = reelsift_timed("scan", longer, "-o", scratch / "hundred")
        results = reelsift.open(scratch / "ten")
        frames = len(results.frames)
        print_figures(
            {
                "reelsift": describe(ours, frames),
                "stages_s": {s: ours.stage_s(s) for s in ("Indexing", "Learning", "Scanning")},
                "events": len(results.events),
                "dvr_scan": describe(theirs, frames),
                "ffmpeg_decoding": describe(decoding, frames),
                "times_dvr_scan": theirs.seconds / ours.seconds,
                "tenfold": describe(tenfold, 10 * frames),
                "worker_mb": [ours.worker_mb, tenfold.worker_mb],
                "command_mb": [ours.command_mb, tenfold.command_mb],
                "clip_of_23_s": clip.seconds,
                "help_s": reelsift_timed("--help").seconds,
                "events_s": reelsift_timed("events", results.path).seconds,
                "query_s": reelsift_timed("query", results.path, "FROM frames LIMIT 9").seconds,
            }
        )


if __name__ == "__main__":
    main()
