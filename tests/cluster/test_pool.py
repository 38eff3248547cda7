"""The pool's bookkeeping, over a pretend scheduler whose workers run in this process."""

import os
import pickle
import random
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies

import reelsift
from reelsift.engine import admission, crew, link, remote
from reelsift.engine.pool import Crash, Task, open_pool
from reelsift.settings import Settings


class Scheduler:
    """Stands for `Link`. A second passes at each look at the workers."""

    def __init__(self, patch, workers=2):
        self.now, self.names = 0.0, count()
        self.listed, self.silent, self.held, self.calls = {}, set(), [], Counter()
        self.fate = lambda address, call: None  # or an outcome to use in place of the call's
        self.each_second = lambda: None
        patch.setattr(link, "Link", lambda _: self)
        patch.setattr(remote, "connect", lambda *_: None)
        patch.setattr(crew, "time", SimpleNamespace(monotonic=lambda: self.now))
        patch.setattr(crew, "_POLL_S", 0)
        patch.setattr(crew, "_POLL_S_A_WORKER", 0)
        for _ in range(workers):
            self.join()

    def join(self, memory_limit=None):
        name = f"w{next(self.names)}"
        self.listed[name] = link.Listed(name, 0, True, 1, memory_limit)

    def workers(self):
        self.now += 1
        self.each_second()
        for name in self.listed.keys() - self.silent:
            self.listed[name] = replace(self.listed[name], heartbeat=self.now)
        return dict(self.listed)

    def start(self, address, call, ended):
        future = SimpleNamespace(release=lambda: None)
        self.calls[address] += bool(call.lease)

        try:
            outcome = self.fate(address, call) or pickle.loads(pickle.dumps(call))
        except Exception as error:
            outcome = error
        if outcome == "silence":
            self.silent.add(address)
            self.held.append((address, call, partial(ended, future)))
        elif outcome == "death":
            del self.listed[address]
            self.join()
        else:
            ended(future, outcome)
        return future

    def unpack(self, outcome):
        return outcome if isinstance(outcome, Exception) else pickle.loads(outcome)


@pytest.fixture
def scheduler(monkeypatch):
    return Scheduler(monkeypatch)


def pool_in(folder, files=()):
    settings = Settings(scheduler="127.0.0.1:1", device="cpu", stall_seconds=1)
    return open_pool(settings, folder, [folder], map(str, files))


def run(pool, items, lives=2):
    results = []
    pool.run(Task(abs, [item], lambda *done: results.append(done), lives) for item in items)
    return results


@given(strategies.integers(0, 1 << 32))
def test_each_item_ends_once_and_only_a_crash_is_blamed(tmp_path_factory, seed):
    rng, mishaps = random.Random(seed), Counter()
    poison = set(rng.sample(range(20), 2))

    def fate(address, call):
        if not call.lease:
            return None
        items = call.work.args[1]
        if poison.intersection(items):
            call.lease.trace.write_text("Fatal Python error")
            return "death"
        if rng.random() < 0.3 and max(mishaps[item] for item in items) < 4:
            mishaps.update(items)
            return rng.choice(["death", "silence"])
        return None

    def come_back():
        """Only once it has been given up, which ends its lease."""
        for address, call, answer in list(scheduler.held):
            if not call.lease.folder.exists() and rng.random() < 0.2:
                scheduler.held.remove((address, call, answer))
                scheduler.silent.remove(address)
                answer(pickle.dumps(["late"] * len(call.work.args[1])))

    results = []
    with pytest.MonkeyPatch.context() as patch, pool_in(tmp_path_factory.mktemp("out")) as pool:
        scheduler = Scheduler(patch, rng.randint(1, 4))
        scheduler.fate, scheduler.each_second = fate, come_back
        packs = [list(range(first, first + 2)) for first in range(0, 20, 2)]
        pool.run(Task(abs, pack, lambda *done: results.append(done)) for pack in packs)
    assert sorted(item for item, _ in results) == list(range(20))
    assert all(isinstance(r, Crash) if item in poison else r == item for item, r in results)


@pytest.mark.parametrize("ending", ["death", "silence"])
def test_workers_that_are_always_lost_stop_the_run_and_blame_no_footage(scheduler, out, ending):
    scheduler.fate = lambda _, call: call.lease and ending
    scheduler.each_second = lambda: scheduler.now % 50 or scheduler.join()
    with pool_in(out) as pool, pytest.raises(reelsift.ReelsiftError, match="5 workers were lost"):
        run(pool, [1])


def test_an_item_that_alone_gets_workers_killed_costs_only_itself(scheduler, out):
    scheduler.fate = lambda _, call: call.lease and call.work.args[1] == [2] and "death"
    with pool_in(out) as pool:
        results = dict(run(pool, [1, 2, 3]))
    assert [isinstance(results[item], Crash) for item in (1, 2, 3)] == [False, True, False]


def test_a_late_worker_is_checked_first_and_left_out_if_it_fails(scheduler, out, capfd):
    prepared = []

    def fate(address, call):
        if call.work is os.getpid:
            prepared.append(address)
            if address == "w2":
                raise reelsift.ReelsiftError("no weights")

    scheduler.fate = fate
    with pool_in(out) as pool:
        assert pool.on_each_worker(os.getpid).keys() == {"w0", "w1"}
        scheduler.listed.clear()
        scheduler.each_second = lambda: scheduler.now in (300, 400) and scheduler.join()
        assert sorted(run(pool, [1, 2])) == [(1, 1), (2, 2)]
    assert prepared == ["w0", "w1", "w2", "w3"]
    assert +scheduler.calls == {"w3": 2}
    assert capfd.readouterr().err.count("not using worker w2: no weights") == 1


def test_the_wait_for_a_worker_ends_and_names_paused_ones(scheduler, out):
    scheduler.listed = {"w0": replace(scheduler.listed["w0"], is_running=False)}
    with pool_in(out) as pool, pytest.raises(reelsift.ReelsiftError, match=r"900 s \(1 .*paused"):
        run(pool, [1])


def test_workers_that_die_in_their_checks_are_not_tried_for_ever(scheduler, out):
    scheduler.fate = lambda *_: "death"
    with pool_in(out) as pool, pytest.raises(reelsift.ReelsiftError, match="keep dying"):
        run(pool, [1])


@pytest.mark.parametrize(
    ("check", "answer", "message"),
    [
        ("_views", pickle.dumps([None]), "cannot read .*clip.mp4"),
        ("_views", pickle.dumps([(1, 2)]), "sees a different file at .*clip.mp4"),
        ("sign", FileNotFoundError(), "does not see this"),
        ("sign", OSError(30, "Read-only file system"), "cannot write to .*Read-only"),
        ("sign", pickle.dumps(None), "does not arrive here"),
        ("software", AttributeError("no such function"), "another reelsift"),
    ],
)
def test_a_worker_that_does_not_share_our_files_is_named(
    scheduler, tmp_path, check, answer, message
):
    (tmp_path / "clip.mp4").touch()

    def fate(address, call):
        return (
            address == "w1" and getattr(call.work, "func", call.work).__name__ == check and answer
        )

    scheduler.fate = fate
    with (
        pool_in(tmp_path, [tmp_path / "clip.mp4"]) as pool,
        pytest.raises(reelsift.ReelsiftError, match=f"^worker w1: .*{message}"),
    ):
        run(pool, [1])
    assert not +scheduler.calls


def test_a_worker_with_too_little_memory_is_named(scheduler, out):
    scheduler.join(memory_limit=10**9)
    with pool_in(out) as pool, pytest.raises(reelsift.ReelsiftError, match=r"w2: .* only 1\.0 GB"):
        run(pool, [1])


def test_a_file_that_is_still_growing_is_not_held_against_a_worker(scheduler, tmp_path):
    (clip := tmp_path / "clip.mp4").touch()
    scheduler.each_second = lambda: clip.write_text("x" * int(scheduler.now))
    with pool_in(tmp_path, [clip]) as pool:
        assert run(pool, [1]) == [(1, 1)]


def test_every_source_is_sampled_however_many_folders_the_others_have():
    files = [f"/big/{n}/{m}.mp4" for n in range(5000) for m in range(2)] + ["/big2/a/b.mp4"]
    chosen = admission.sample([Path("/big"), Path("/big2")], files)
    assert "/big2/a/b.mp4" in chosen
    assert len(chosen) < 60
