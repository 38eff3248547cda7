"""`dask scheduler` and `dask worker` with their default options, on loopback."""

import ctypes
import logging
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import reelsift
from driving import assert_same_tables
from reelsift.engine.crew import Crew
from reelsift.engine.pool import Crash, Task, open_pool
from reelsift.engine.worker import Watchdog
from reelsift.settings import Settings

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
NO_REELSIFT = """
import sys
class Nowhere:
    def find_spec(self, name, *_):
        if name == "reelsift":
            raise ModuleNotFoundError("No module named 'reelsift'", name=name)
sys.meta_path.insert(0, Nowhere())
"""


@pytest.fixture(scope="module")
def stock(start_shared):
    """A scheduler that has no reelsift, and one worker of four threads."""
    scheduler = start_shared("dask", "scheduler", *LOOPBACK, "--port", 0, "--preload", NO_REELSIFT)
    scheduler.address = scheduler.says(r"Scheduler at: +(\S+)")[1]
    start_shared("dask", "worker", scheduler.address, *LOOPBACK, "--nthreads", 4)
    return scheduler


def test_only_an_item_that_crashes_or_hangs_is_blamed_and_it_is_not_run_four_times(
    stock, tmp_path, capfd
):
    def work(item):
        with (tmp_path / item).open("a") as tries:
            tries.write("x")
        with Watchdog(0.1 if item == "hang" else 600):
            if item == "crash":
                ctypes.string_at(0)
            if item == "hang":
                ctypes.PyDLL(None).sleep(999)
            if item == "killed" and (tmp_path / item).read_text() == "x":
                os.kill(os.getpid(), 9)
        return item

    results = {}
    with open_pool(Settings(scheduler=stock.address), tmp_path) as pool:
        items = ("crash", "killed", "hang", "fine")
        pool.run(Task(work, [item], results.__setitem__, lives=1) for item in items)
    assert {item for item in items if isinstance(results[item], Crash)} == {"crash", "hang"}
    assert [len((tmp_path / item).read_text()) for item in items] == [1, 2, 1, 1]
    assert capfd.readouterr().err.count("--nthreads 1") == 1


def test_two_runs_take_turns_in_a_worker_of_many_threads(stock, tmp_path):
    def work(item):
        (tmp_path / "busy").touch(exist_ok=False)
        time.sleep(0.05)
        (tmp_path / "busy").unlink()

    done = []

    def run(name):
        with open_pool(Settings(scheduler=stock.address), tmp_path / name) as pool:
            pool.run(Task(work, [n], lambda *ended: done.append(ended)) for n in range(8))

    with ThreadPoolExecutor() as threads:
        list(threads.map(run, "ab"))
    assert sorted(done) == sorted([(n, None) for n in range(8)] * 2)


@pytest.mark.parametrize("fault", ["no reelsift", r"reelsift .*\(code \w+\), not"])
def test_a_worker_without_this_reelsift_is_named(stock, start, eventful, out, tmp_path, fault):
    shutil.copytree(Path(reelsift.__file__).parent, tmp_path / "reelsift")
    with (tmp_path / "reelsift/errors.py").open("a") as file:
        file.write("# edited\n")
    edited = f"import sys\nsys.path.insert(0, {str(tmp_path)!r})"
    preload = NO_REELSIFT if fault == "no reelsift" else edited
    words = ("--no-nanny", "--name", "odd", "--preload", preload)
    start("dask", "worker", stock.address, *LOOPBACK, *words).says("Registered to")
    with pytest.raises(reelsift.ReelsiftError, match=rf"^worker odd \(tcp://.*\): it has {fault}"):
        reelsift.scan(eventful, out, scheduler=stock.address)


def test_a_lost_scheduler_is_a_clear_error_and_the_scan_resumes(
    stock, scan, eventful, baseline, scanned, out, monkeypatch, caplog
):
    start_call = Crew.start
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])

    def fatal(crew, *call):
        start_call(crew, *call)
        if any(out.glob(".work/indexes/*")):
            stock.end()

    with monkeypatch.context() as patch:
        patch.setattr(Crew, "start", fatal)
        with pytest.raises(reelsift.ReelsiftError, match=r"lost the scheduler tcp:.*resumes"):
            scan(eventful, out, baseline=baseline, scheduler=stock.address)
    assert "Traceback" not in caplog.text
    assert_same_tables(scan(eventful, out, baseline=baseline), scanned)
