"""Kills, crashes, hangs and full disks, with real processes."""

import os
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import reelsift
from driving import assert_same_tables, by_name, command, run
from footage import write_clip
from reelsift import demo
from reelsift.store.schemas import SCHEMAS

# Loaded by every process of a command. It makes the decoder slow, and fatal at one packet.
SABOTAGE = """
import ctypes, os, time
from reelsift.video import reader
decode = reader.DECODERS["pyav"]
def sabotaged(path, shard, tick):
    for decoded in decode(path, shard, tick):
        time.sleep(float(os.environ.get("DELAY_S", 0)))
        if path.name == "runner.mp4" and decoded.slot == 110 and "FAULT" in os.environ:
            ctypes.string_at(0) if os.environ["FAULT"] == "crash" else ctypes.PyDLL(None).sleep(999)
        yield decoded
reader.DECODERS["pyav"] = sabotaged
"""


@pytest.fixture
def sabotage(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@pytest.fixture
def words(eventful, baseline, out):
    options = ["--baseline", baseline, "--shard-seconds", 2, "--workers", 2, "--device", "cpu"]
    return ["scan", eventful, "-o", out, *options]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def assert_readable_and_single(out):
    for file in out.glob("[!.]*/*.parquet"):
        pq.read_table(file)
    rows = reelsift.open(out).table("frames", ["recording_id", "frame"]).to_pylist()
    assert len({tuple(row.values()) for row in rows}) == len(rows)


@pytest.fixture
def underway(words, sabotage, out):
    """A scan that has finished two shards, and its child processes."""
    process = subprocess.Popen(
        command(*words),
        env=sabotage | {"DELAY_S": "0.01"},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        wait_for(lambda: len(list(out.glob(".work/shards/*/[!.]*"))) >= 2)
        yield process, psutil.Process(process.pid).children(recursive=True)
    finally:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_leaves_no_worker_and_resumes_from_its_shards(
    underway, how, scan, eventful, baseline, scanned, out, capfd
):
    process, children = underway
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    errors = process.communicate(timeout=30)[1]
    wait_for(lambda: not any(map(is_alive, children)), 10)
    if how != signal.SIGKILL:
        assert process.returncode == 130
        assert "Traceback" not in errors
    assert_readable_and_single(out)
    assert_same_tables(scan(eventful, out, baseline=baseline), scanned)
    decoded = capfd.readouterr().err.partition("Scanning: done")[2].split()[3]
    assert int(decoded) <= len(scanned.frames) - 4 * demo.RATE
    assert not reelsift.open(out).verify().problems


def test_a_killed_worker_costs_nothing(underway, scanned, out):
    process, children = underway
    next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
    assert process.wait(200) == 0
    assert_same_tables(out, scanned)


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fatal_packet_costs_only_its_own_shard(words, sabotage, out, fault):
    done = run(*words, "--stall-seconds", 3, env=sabotage | {"FAULT": fault})
    assert done.returncode == 3, done.stderr
    assert "runner.mp4: the decoder crashed or hung" in done.stdout
    results = reelsift.open(out)
    (gap,) = results.gaps.to_pylist()
    assert (gap["start_s"], gap["end_s"]) == pytest.approx((4, 6))
    assert by_name(results)["runner.mp4"]["status"] == "partial"
    assert len(results.frames) == 20 * demo.RATE


def test_a_full_disk_is_one_line_and_the_scan_resumes(
    words, scan, eventful, baseline, scanned, out
):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = run(*words, preexec_fn=small_files)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"reelsift: cannot write to {out}")
    assert_same_tables(scan(eventful, out, baseline=baseline), scanned)


class Death(BaseException):
    pass


def test_dying_at_any_rename_of_any_commit_loses_and_doubles_nothing(scan, tmp_path, monkeypatch):
    """The second scan replaces a file and renames its camera, so that parts are rewritten too."""
    for seed in range(2):
        write_clip(tmp_path / f"in/{seed}.mp4", seed=seed, seconds=0.4)
    scan(tmp_path / "in", tmp_path / "first")
    write_clip(tmp_path / "in/1.mp4", seed=5, seconds=0.4)
    scan(
        tmp_path / "in",
        whole := shutil.copytree(tmp_path / "first", tmp_path / "whole"),
        camera="c",
    )
    replace, deaths = Path.replace, 0
    while True:
        out, renames = shutil.copytree(tmp_path / "first", tmp_path / f"out{deaths}"), 0

        def mortal(source, target, deaths=deaths):
            nonlocal renames
            renames += ".work" not in target.parts
            if renames > deaths:
                raise Death
            return replace(source, target)

        with monkeypatch.context() as patch, suppress(Death):
            patch.setattr(Path, "replace", mortal)
            scan(tmp_path / "in", out, camera="c")
            break
        assert_readable_and_single(out)
        assert not scan(tmp_path / "in", out, camera="c").verify().problems
        assert_same_tables(out, whole)
        assert pq.read_table(out / "superseded/frames").num_rows == 10
        deaths += 1
    assert deaths > 2 * len(SCHEMAS)
