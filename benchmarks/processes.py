"""Time whole commands, and watch their memory."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_WATCH_S = 0.2


@dataclass(frozen=True)
class Timed:
    seconds: float
    command_mb: float  # peak resident memory of the command itself
    worker_mb: float  # and of its largest child
    errors: str

    def stage_s(self, title: str) -> float:
        """The time that reelsift printed for one of its stages."""
        lines = self.errors.split(f"{title}: done in ")[1:]
        return sum(float(line.split()[0]) for line in lines)


def timed(*words: object, allowed: Collection[int] = (0,)) -> Timed:
    with tempfile.TemporaryFile("w+") as errors:
        began, peaks = time.monotonic(), {}
        process = psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                for each in (process, *process.children(recursive=True)):
                    peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e6)
                process.wait(_WATCH_S)
        seconds = time.monotonic() - began
        errors.seek(0)
        if process.returncode not in allowed:
            sys.exit(f"{words} ended with status {process.returncode}:\n{errors.read()}")
        own = peaks.pop(process.pid, 0)
        return Timed(seconds, own, max(peaks.values(), default=0), errors.read())


def reelsift_timed(*words: object) -> Timed:
    return timed(sys.executable, "-m", "reelsift", *words)


@contextmanager
def warm_workers() -> Iterator[str]:
    """The address of workers that many small scans can share, where time is not the point."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster:
        yield cluster.scheduler_address


def print_figures(figures: dict[str, Any]) -> None:
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.5g}"))
    print(json.dumps(rounded, indent=1))


def bytes_in(folder: Path, but: str = "") -> int:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sum(file.stat().st_size for file in files if file.parent.name != but)
