"""Thirty nights of a drifting scene with an event planted in each, with and without updates.

    python benchmarks/nights.py [--nights 30] [--detector anomaly]

The footage is generated. Night by night people walk faster, their path creeps up the picture and
the light fades. The first night has no event. Two jobs scan the same files, and one has its
baseline pinned. The workers stay up, so that starting them does not hide a growing cost.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import reelsift
from processes import print_figures, warm_workers
from reelsift import demo

RATE, SECONDS, EVENT_S = 10, 40, 3.0
FASTER, HIGHER_PX, DIMMER = 1.02, 1.0, 0.99  # each night


def deliver(folder: Path, night: int) -> tuple[Path, float]:
    """The night's file, and when its event begins: someone runs, somewhere else each night."""
    rng, pace = np.random.default_rng(night), FASTER**night
    figures = [
        replace(
            f,
            start_s=f.start_s / pace,
            px_per_s=f.px_per_s * pace,
            y=f.y - round(night * HIGHER_PX),
        )
        for f in demo.walkers(night, SECONDS * pace)
    ]
    runner = demo.runner(rng.uniform(5, SECONDS - 10))
    speed = runner.px_per_s * pace * rng.uniform(0.7, 1) * rng.choice([-1, 1])
    x, y = 20 if speed > 0 else demo.WIDTH - 34, int(rng.integers(95, 165))
    figures += [replace(runner, x=x, y=y, px_per_s=speed, lasts_s=EVENT_S)] if night else []
    pictures = demo.render(demo.scene(1), figures, SECONDS, RATE)
    path = folder / f"ch01/{datetime(2027, 1, 1, 22) + timedelta(night):%Y%m%d_%H%M%S}.mp4"
    demo.write_video(path, ((p * DIMMER**night).astype(np.uint8) for p in pictures), RATE)
    return path, runner.start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--detector", default="anomaly")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        warm_workers() as scheduler,
    ):
        scratch, nights = Path(name), {"updated": [], "pinned": []}
        for job in nights:
            (scratch / f"{job}.toml").write_text(
                f'sources = "nvr"\noutput = "{job}"\npin = {str(job == "pinned").lower()}\n'
                f'detectors = "{arguments.detector}"\nsettle_seconds = 0\n'
                f'scheduler = "{scheduler}"\n'
            )
        for night in range(arguments.nights + 1):
            path, start_s = deliver(scratch / "nvr", night)
            for job, rows in nights.items():
                began = time.monotonic()
                results = reelsift.run(scratch / f"{job}.toml")
                seconds = time.monotonic() - began
                own = [e for e in results.events.to_pylist() if e["path"].endswith(path.name)]
                # Found by its peak. An alarm that lasts all night shows in `false_alarm_s`.
                hits = [e for e in own if -0.5 < e["peak_s"] - start_s < EVENT_S + 0.5]
                spans = ((e["start_s"], e["end_s"]) for e in own)
                false_s = sum(
                    b - a - max(min(b, start_s + EVENT_S + 0.5) - max(a, start_s - 0.5), 0)
                    for a, b in spans
                )
                rows += [(bool(hits), len(own) - len(hits), false_s, seconds)] if night else []
    figures = {}
    for job, rows in nights.items():
        found, false, false_s, seconds = zip(*rows, strict=True)
        figures[job] = {
            "events_found": f"{sum(found)} of {len(found)}",
            "missed_on_nights": " ".join(str(n) for n, hit in enumerate(found, 1) if not hit),
            "false_events": sum(false),
            "false_events_by_night": " ".join(map(str, false)),
            "false_alarm_s": sum(false_s),
            "night_2_s": seconds[1],
            "last_night_s": seconds[-1],
            "last_over_night_2": seconds[-1] / seconds[1],
            "last_5_over_2_to_6": statistics.median(seconds[-5:]) / statistics.median(seconds[1:6]),
        }
    print_figures(figures)


if __name__ == "__main__":
    main()
