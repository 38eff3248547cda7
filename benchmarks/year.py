"""Reading from 100 million frame rows, and from a year of 200 cameras; and a night on top of it.

    python benchmarks/year.py [--rows 100000000] [--cameras 200] [--days 365]

Nothing is decoded to fill the folders: made-up recordings of an hour, with an event each, go
through the store's own commits. In the year's folder the catalogue and the small tables are whole.
`frames`, `maps` and `descriptors` have all their files, but only the camera and day that are
asked for have all their rows. Times are of whole commands, the best of three, with a warm cache.
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

import reelsift
from processes import bytes_in, print_figures, reelsift_timed
from reelsift import demo
from reelsift.store import minutes
from reelsift.store.catalog import Camera, Event, File, Recording, Scan, recording_id
from reelsift.store.folder import Folder, writing
from reelsift.store.pages import PAGE_FILES
from reelsift.store.provenance import end_run, new_run
from reelsift.store.schemas import BOX, BY_FRAME
from reelsift.store.staging import Staged, stage_table

FIRST_DAY, HOURS, FRAMES = datetime(2026, 1, 1), 24, 3600 * 25
PAGES_A_COMMIT = 10
RNG = np.random.default_rng(0)
HOUR = {
    "frame": np.arange(FRAMES),
    "time_s": np.arange(FRAMES) / 25,
    "score": RNG.random(FRAMES, np.float32) / 2,
    "activity": RNG.random(FRAMES, np.float32) / 9,
    "stretch": np.zeros(FRAMES, np.int32),
}


def frames_of(held: dict[str, str], count: int) -> Iterator[pa.Table]:
    for key, camera in held.items():
        texts = {"recording_id": key, "camera": camera, "detector": "anomaly"}
        texts |= {"baseline_id": "b0", "reason": "motion"}
        columns = {name: pa.repeat(text, count) for name, text in texts.items()}
        columns |= dict.fromkeys(BOX, pa.nulls(count, pa.float32()))
        yield pa.table(columns | {name: values[:count] for name, values in HOUR.items()})


def add_day(folder: Folder, day: int, cameras: int, whole: set[tuple[int, int]]) -> None:
    catalog, layout, summary = folder.catalog, folder.layout, minutes.summarise(HOUR)
    catalog.runs.append(run := new_run([], layout.root, {}, {}))
    end_run(run, 0)
    stubs = {table: stage_table(layout, table, []) for table in BY_FRAME}
    starts = [FIRST_DAY + timedelta(day, hours=hour) for hour in range(HOURS)]
    names = [f"{start:%Y%m%d_%H%M%S}.mp4" for start in starts]
    for number in range(cameras):
        camera, held, part = f"cam{number:03}", {}, f"part-{number}-{day}"
        catalog.cameras.setdefault(camera, Camera(camera, (240, 360), number))
        for start, name, score in zip(starts, names, RNG.pareto(3, HOURS).tolist(), strict=True):
            path = f"/mnt/nvr/{camera}/{name}"
            digest = hashlib.sha256(path.encode()).hexdigest()
            event = Event(250, 300, 275, 10, 12, 11, 1 + score, "motion", 0.1, 0.1, 0.2, 0.2)
            scan = Scan(part, run.run_id, "", "b0", (240, 360), "pyav", ["CPU"], [event])
            scan.minutes, held[key := recording_id(digest)] = summary, camera
            catalog.files[path] = File("gone", (1 << 30, 0, 0), key)
            catalog.recordings[key] = Recording(
                *(digest, path, 1 << 30, "complete"),
                duration_s=3600,
                span_s=3600,
                camera_id=camera,
                start_time=start,
                scans={"anomaly": scan},
                frame_count=FRAMES,
            )
        catalog.parts[part] = held
        for table, stub in stubs.items():
            if table == "frames" and (number, day) in whole:
                staged = stage_table(layout, table, frames_of(held, FRAMES))
            else:
                staged = Staged(uuid.uuid4().hex, stub.sha256)
                (layout.staging / staged.name).hardlink_to(layout.staging / stub.name)
            folder.add(f"{table}/{part}.parquet", staged)


def build(root: Path, cameras: int, days: int, whole: set[tuple[int, int]]) -> None:
    step = max(PAGES_A_COMMIT * PAGE_FILES // (cameras * HOURS), 1)
    for first in range(0, days, step):
        with writing(root, "results") as folder:
            for day in range(first, min(first + step, days)):
                add_day(folder, day, cameras, whole)
            folder.commit()
            folder.clear_work()


def best_s(*words: object, expect: str) -> float:
    times = []
    for _ in range(3):
        began, command = time.monotonic(), [sys.executable, "-m", "reelsift", *map(str, words)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times.append(time.monotonic() - began)
        if expect not in printed:
            sys.exit(f"{words} did not print {expect!r}:\n{printed}")
    return min(times)


def reading(root: Path, day: int) -> dict[str, float]:
    begin, end = (str(FIRST_DAY + timedelta(day, hours=h)) for h in (2, 2.999))
    hour = ["--camera", "cam000", "--from", begin, "--to", end]
    count = "SELECT 'n=' || count(*), max({}) FROM {}"
    by_minute = f"minutes WHERE camera = 'cam000' AND start_time BETWEEN '{begin}' AND '{end}'"
    top = "SELECT event_id, reason FROM events ORDER BY peak_score DESC LIMIT 10"
    return {
        "recordings": len(reelsift.open(root).table("recordings", [])),
        "files": sum(1 for _ in root.glob("*/*")),
        "gb": bytes_in(root) / 1e9,
        "top_events_s": best_s("events", root, "--limit", 10, expect="motion"),
        "top_events_in_sql_s": best_s("query", root, top, expect="motion"),
        "hour_of_events_s": best_s("events", root, *hour, expect="motion"),
        "hour_of_frames_s": best_s(
            "query", root, count.format("score", "frames"), *hour, expect=f"n={FRAMES}"
        ),
        "hour_of_minutes_s": best_s(
            "query", root, count.format("max_score", by_minute), expect="n=60"
        ),
        "status_s": best_s("status", root, expect="ok"),
    }


def night(scratch: Path, output: str) -> dict[str, float]:
    """One short file, so that what shows is the cost of the folder."""
    (job := scratch / "job.toml").write_text(
        f'sources = "nvr"\noutput = "{output}"\ndetectors = "fleeing"\nsettle_seconds = 0\n'
    )
    timed = reelsift_timed("run", job)
    return {"seconds": timed.seconds, "command_mb": timed.command_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--cameras", type=int, default=200)
    parser.add_argument("--days", type=int, default=365)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, days = Path(name), -(-arguments.rows // (2 * HOURS * FRAMES))
        build(scratch / "rows", 2, days, {(c, day) for c in range(2) for day in range(days)})
        rows = len(reelsift.open(scratch / "rows").table("frames", []))
        figures = {f"{rows:,} frame rows": reading(scratch / "rows", days // 2)}
        build(scratch / "year", arguments.cameras, arguments.days, {(0, arguments.days // 2)})
        title = f"{arguments.cameras} cameras, {arguments.days} days"
        figures[title] = reading(scratch / "year", arguments.days // 2)
        pictures = demo.render(demo.scene(1), demo.walkers(0, 2), 2)
        demo.write_video(scratch / "nvr/gate/20270101_220000.mp4", pictures)
        night(scratch, "warm-up")
        figures["a night into an empty folder"] = night(scratch, "empty")
        figures["a night into that year's"] = night(scratch, "year")
    print_figures(figures)


if __name__ == "__main__":
    main()
