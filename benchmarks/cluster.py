"""Two workers against one, and what each shard costs the client and the scheduler.

    python benchmarks/cluster.py DATA [--minutes 8] [--shards 100000]

The second part deals real shards of two minutes, one to a task, through stock Dask processes over
TLS, to workers that unpack them and do nothing else. It leaves out planning and commits, which
are paid by the recording. Either part is skipped if its size is 0.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

from decoding import together
from no_work import measure_nothing
from processes import print_figures, reelsift_timed
from reelsift.archive.listing import stamp_of
from reelsift.engine.measuring import Job, Span
from reelsift.engine.pool import Task, open_pool
from reelsift.engine.session import Source
from reelsift.settings import Settings
from reelsift.store.context import Context
from reelsift.store.layout import Layout
from reelsift.video.index import build_index
from reelsift.video.shards import plan
from remux import repeat

HERE = Path(__file__).resolve().parent
SETUPS = HERE.parent / "cluster"
CLIP_S, SHARD_S = 23, 120
WORKERS = 6  # enough that the client always has a result waiting
ASSUMED_GPU_RATE = 5000  # frames a second for one card and the cores that decode for it


def two_against_one(clip: Path, minutes: float, scratch: Path) -> dict[str, object]:
    video = repeat(clip, scratch / "long.mp4", max(round(minutes * 60 / CLIP_S), 1))
    reelsift_timed("fit", clip, "-o", scratch / "baseline", "--camera", "road")
    words = ("scan", video, "--baseline", scratch / "baseline", "--camera", "road")
    one, two = (
        reelsift_timed(*words, "-o", scratch / str(count), "--workers", count, "--device", "cpu")
        for count in (1, 2)
    )
    rates = [together(video, "pyav", count) for count in (1, 2)]
    return {
        "command_s": [one.seconds, two.seconds],
        "command_gain": one.seconds / two.seconds,
        "scanning_s": [one.stage_s("Scanning"), two.stage_s("Scanning")],
        "gain_of_decoding_alone": rates[1] / rates[0],
        "scanning_gain": one.stage_s("Scanning") / two.stage_s("Scanning"),
    }


@contextmanager
def running(log: Path, *words: object) -> Iterator[psutil.Popen]:
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(log.parent)}
    for name, folder in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", HERE)):
        environment[name] = os.pathsep.join(filter(None, [str(folder), environment.get(name)]))
    with log.open("w") as file:
        process = psutil.Popen(
            list(map(str, words)),
            stderr=file,
            env=environment,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def logged(log: Path, pattern: str, times: int = 1) -> str:
    deadline = time.monotonic() + 120
    while len(found := re.findall(pattern, log.read_text())) < times:
        if time.monotonic() > deadline:
            sys.exit(log.read_text())
        time.sleep(0.1)
    return found[0]


def cost_of_a_shard(clip: Path, count: int, scratch: Path) -> dict[str, object]:
    video = repeat(clip, scratch / "shards.mp4", 5 * SHARD_S // CLIP_S)
    index, layout, tls = build_index(video), Layout(scratch / "results"), scratch / "tls"
    baselines = (("anomaly", layout.baseline("0" * 17)),)
    source = Source(video, stamp_of(video.stat()))
    job = Job(index.sha256[:17], source, (216, 384), "pyav", baselines, Context())
    shards = plan(index, SHARD_S, 1, 1)
    items = [(job, Span(s.first_packet, s.stop_packet, s.duration_s)) for s in shards]
    subprocess.run([SETUPS / "make-certificates.sh", tls], check=True, capture_output=True)
    frames = []

    with ExitStack() as stack:
        log, here = scratch / "scheduler.log", ("--host", "127.0.0.1")
        scheduler = stack.enter_context(
            running(log, SETUPS / "start-scheduler.sh", tls, *here, "--port", 0)
        )
        address = logged(log, r"Scheduler at: +(\S+)")
        words = (SETUPS / "start-worker.sh", tls, address, *here, "--nworkers", WORKERS)
        stack.enter_context(running(scratch / "workers.log", *words))
        logged(log, "Register worker", WORKERS)
        files = {"tls_ca": tls / "ca.pem", "tls_cert": tls / "client.pem"}
        settings = Settings(scheduler=address, tls_key=tls / "client.key", device="cpu", **files)
        pool = stack.enter_context(open_pool(settings, layout.root, [video], [str(video)]))

        def deal(shards: int) -> list[float]:
            """CPU milliseconds a shard, for the client and for the scheduler."""
            both = (psutil.Process(), scheduler)
            before = [sum(process.cpu_times()[:2]) for process in both]
            measure = partial(measure_nothing, layout, settings)
            pool.run(
                Task(measure, [item], lambda _, receipt: frames.append(receipt.frames))
                for item in islice(cycle(items), shards)
            )
            after = [sum(process.cpu_times()[:2]) for process in both]
            return [(b - a) * 1000 / shards for a, b in zip(before, after, strict=True)]

        deal(10 * WORKERS)  # the workers import what a shard needs
        frames.clear()
        began = time.monotonic()
        client_ms, scheduler_ms = zip(*(deal(count // 4) for _ in range(4)), strict=True)
        seconds = time.monotonic() - began
        memory_mb = [p.memory_info().rss / 1e6 for p in (psutil.Process(), scheduler)]
    shard_frames = sum(frames) / len(frames)
    card_s = shard_frames / ASSUMED_GPU_RATE
    return {
        "shards": len(frames),
        "frames_a_shard": shard_frames,
        "client_cpu_ms_by_quarter": client_ms,
        "scheduler_cpu_ms_by_quarter": scheduler_ms,
        "client_and_scheduler_mb": memory_mb,
        "shards_a_second": len(frames) / seconds,
        "assumed_frames_a_second_a_gpu": ASSUMED_GPU_RATE,
        "gpus_fed_at_the_rate_reached": len(frames) / seconds * card_s,
        "gpus_fed_with_a_core_each": card_s * 4000 / max(sum(client_ms), sum(scheduler_ms)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--shards", type=int, default=100_000)
    arguments = parser.parse_args()
    clip, figures = arguments.data / "traffic/traffic_720p.mp4", {}
    with tempfile.TemporaryDirectory() as name:
        if arguments.minutes:
            figures["two_workers"] = two_against_one(clip, arguments.minutes, Path(name))
        if arguments.shards:
            figures["dealing"] = cost_of_a_shard(clip, arguments.shards, Path(name))
    print_figures(figures)


if __name__ == "__main__":
    main()
