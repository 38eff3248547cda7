"""A sliding window of tasks over Dask's workers. Only this and `cluster` know Dask."""

import ctypes
import platform
import queue
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from distributed import Client, Future, KilledWorker

from reelsift.engine.cluster import connect
from reelsift.errors import ReelsiftError
from reelsift.settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_S = 0.5
_NO_WORKER_S = 120.0


class Crash:
    """Stands for the result of an item that kept killing its worker."""


@dataclass(frozen=True)
class Task(Generic[Item, Result]):
    """`work` runs on a worker for each item; `done` runs here with each result."""

    work: Callable[[Item], Result]
    items: Sequence[Item]
    done: Callable[[Item, Result | Crash], None]
    lives: int = 2


@dataclass(frozen=True)
class _Results:
    """Wrapped, so that Dask pickles them rather than trying msgpack on names that are not UTF-8."""

    values: list[Any]


class Pool:
    """Workers start on first use, so a run with nothing to do starts none."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stack = ExitStack()
        self._urgent: deque[Task[Any, Any]] = deque()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def size(self) -> int:
        return max(len(self._workers()), 1)

    def push(self, task: Task[Any, Any]) -> None:
        """Run this before any task that `run` has not yet drawn."""
        self._urgent.append(task)

    def run(self, tasks: Iterable[Task[Any, Any]] = ()) -> None:
        """Until all tasks, and all that their callbacks push, are done.

        Each worker holds one task at a time, because Dask blames a death on all that it held.
        """
        waiting = iter(tasks)
        running: dict[Future[Any], tuple[Task[Any, Any], str]] = {}
        finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        idle: list[str] = []
        looked_at, staffed_at = 0.0, time.monotonic()
        while True:
            if not self._urgent and (task := next(waiting, None)):
                self._urgent.append(task)
            if not self._urgent and not running:
                return
            if time.monotonic() - looked_at > _POLL_S:
                workers, looked_at = self._workers(), time.monotonic()
                idle = sorted(set(workers) - {worker for _, worker in running.values()})
                staffed_at = looked_at if workers else staffed_at
                if looked_at - staffed_at > _NO_WORKER_S:
                    raise ReelsiftError(f"there has been no worker for {_NO_WORKER_S:.0f} s")
            if idle and self._urgent:
                task, worker = self._urgent.popleft(), idle.pop()
                future = self._submit(task, worker)
                running[future] = task, worker
                future.add_done_callback(finished.put)
                continue
            with suppress(queue.Empty):
                future = finished.get(timeout=_POLL_S)
                task, worker = running.pop(future)
                if self._settle(task, future):
                    idle.append(worker)

    def on_each_worker(self, work: Callable[[], Result]) -> dict[str, Result]:
        results: dict[str, Result] = {}
        futures = {w: self._submit(Task(_call, [work], print), w) for w in self._workers()}
        for worker, future in futures.items():
            try:
                results[worker] = future.result().values[0]
            except KilledWorker:
                continue
            except ReelsiftError as error:
                if self._settings.scheduler:
                    raise type(error)(f"worker {worker}: {error}") from None
                raise
        return results

    def _submit(self, task: Task[Any, Any], worker: str) -> Future[Any]:
        future: Future[Any] = self._client.submit(
            partial(_work_on, task.work, task.items),
            workers=[worker],
            allow_other_workers=True,
            pure=False,
        )
        return future

    def _settle(self, task: Task[Any, Any], future: Future[Any]) -> bool:
        """Hand on a task's results, or retry it. Returns whether its worker survived."""
        try:
            results = future.result().values
        except CancelledError:
            raise ReelsiftError(
                "the scheduler went away: run the command again to resume"
            ) from None
        except KilledWorker:
            for item in task.items:
                if task.lives > 1:
                    self.push(replace(task, items=[item], lives=task.lives - 1))
                else:
                    task.done(item, Crash())
            return False
        for item, result in zip(task.items, results, strict=True):
            task.done(item, result)
        return True

    def _workers(self) -> list[str]:
        return list(self._client.nthreads())

    @cached_property
    def _client(self) -> Client:
        return connect(self._settings, self._stack)


def open_pool(
    settings: Settings,
    output: Path | None = None,
    sources: Sequence[Path] = (),
    files: Iterable[str] = (),
) -> Pool:
    """A pool to use in `with`. The paths are those that another machine's workers must see."""
    return Pool(settings)


def packed(
    items: Iterable[Item], cost: Callable[[Item], float], limit: float
) -> Iterator[list[Item]]:
    """Consecutive items in lists that cost about `limit`, so that small ones share a task."""
    pack, total = [], 0.0
    for item in items:
        pack.append(item)
        total += cost(item)
        if total >= limit:
            yield pack
            pack, total = [], 0.0
    if pack:
        yield pack


@cache
def _keep_freed_memory() -> None:
    """Dask has glibc return memory at once, so every temporary array would fault in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def _call(work: Callable[[], Result]) -> Result:
    return work()


def _work_on(work: Callable[[Any], Any], items: Sequence[Any]) -> _Results:
    _keep_freed_memory()
    try:
        return _Results([work(item) for item in items])
    except (MemoryError, RuntimeError) as error:  # CuPy's is the first kind, and torch's the second
        if isinstance(error, MemoryError) or "out of memory" in str(error):
            raise ReelsiftError("a worker ran out of memory: resume with fewer --workers") from None
        raise
