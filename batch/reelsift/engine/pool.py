"""A sliding window of tasks over the workers, and what becomes of a task whose worker is lost."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from reelsift.engine.admission import Admission
from reelsift.engine.calls import on_each
from reelsift.engine.crew import Crew, Lost
from reelsift.errors import ReelsiftError
from reelsift.settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

_NO_LOCAL_WORKER_S = 120.0
_MOST_LOSSES = 5  # of workers, one after another and with no trace of a crash, on one item


class Crash:
    """Stands for the result of an item that kept killing its worker."""


@dataclass(frozen=True)
class Task(Generic[Item, Result]):
    """`work` runs on a worker for each item; `done` runs here, once, with each result."""

    work: Callable[[Item], Result]
    items: Sequence[Item]
    done: Callable[[Item, Result | Crash], None]
    lives: int = 2
    losses: tuple[Lost, ...] = field(default=(), kw_only=True)


class Pool:
    """Workers start on first use, so a run with nothing to do starts none, nor imports Dask."""

    def __init__(self, settings: Settings, admission: Callable[[], Admission]) -> None:
        self._settings, self._admission = settings, admission
        self._stack = ExitStack()
        self._urgent: deque[Task[Any, Any]] = deque()
        self._running: dict[object, Task[Any, Any]] = {}
        self._ended: deque[tuple[object, Any]] = deque()
        self._has_succeeded = False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def size(self) -> int:
        return max(self._crew.size, 1)

    def push(self, task: Task[Any, Any]) -> None:
        """Run this before any task that `run` has not yet drawn."""
        self._urgent.append(task)

    def run(self, tasks: Iterable[Task[Any, Any]] = ()) -> None:
        """Until all tasks, and all that their callbacks push, are done.

        Each worker holds one task at a time, so that its death has one suspect. It is sent the
        next before the callbacks of its last are run, so that it does not wait for a commit.
        """
        waiting, self._has_succeeded = iter(tasks), False
        try:
            while self._has_task(waiting) or self._running:
                while self._has_task(waiting) and self._crew.has_idle():
                    task = self._running[ticket := object()] = self._urgent.popleft()
                    self._crew.start(partial(on_each, task.work, task.items), ticket)
                if not self._ended:
                    self._ended.extend(self._crew.collect())
                    continue
                while self._ended:
                    ticket, outcome = self._ended.popleft()
                    if ticket in self._running:
                        self._settle(self._running.pop(ticket), outcome)
        except BaseException:
            self._running.clear()  # a later `run` ignores their results
            raise

    def on_each_worker(self, work: Callable[[], Result]) -> dict[str, Result]:
        """The results by address. A worker that joins later must also do this before any task."""
        return self._crew.muster(work)

    def _has_task(self, waiting: Iterator[Task[Any, Any]]) -> bool:
        if not self._urgent and (task := next(waiting, None)):
            self._urgent.append(task)
        return bool(self._urgent)

    def _settle(self, task: Task[Any, Any], outcome: list[Any] | Exception | Lost) -> None:
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, Lost):
            retry = self._after(task, outcome)
            for item in task.items:
                if retry.lives > 0:
                    self.push(replace(retry, items=[item]))
                else:
                    task.done(item, Crash())
            return
        self._has_succeeded = True
        for item, result in zip(task.items, outcome, strict=True):
            task.done(item, result)

    def _after(self, task: Task[Any, Any], loss: Lost) -> Task[Any, Any]:
        """Only a crash costs a life. A kill for memory leaves no trace, but it repeats."""
        if loss.crashed:
            return replace(task, lives=task.lives - 1)
        losses = (*task.losses, loss)
        if len(losses) < _MOST_LOSSES:
            return replace(task, losses=losses)
        if self._has_succeeded and not any(loss.was_silent for loss in losses):
            return replace(task, lives=0)
        raise ReelsiftError(
            f"{len(losses)} workers were lost on one task, the last being {loss.worker}: check "
            "their memory limit and the network. The same command resumes"
        )

    @cached_property
    def _crew(self) -> Crew:
        from reelsift.engine import cluster, remote
        from reelsift.engine.link import Link

        settings, stack = self._settings, self._stack
        stack.enter_context(cluster.few_logs())
        silence_s = cluster.silence_s(settings)
        if settings.scheduler:
            link = Link(remote.connect(settings, stack))
            stack.callback((admission := self._admission()).close)
            crew = Crew(link, admission, silence_s, remote.no_worker_s())
        else:
            crew = Crew(Link(cluster.start(settings, stack)), None, silence_s, _NO_LOCAL_WORKER_S)
        crew.muster()
        return crew


def open_pool(
    settings: Settings,
    output: Path | None = None,
    sources: Sequence[Path] = (),
    files: Iterable[str] = (),
) -> Pool:
    """A pool to use in `with`. The paths are those that another machine's workers must see.

    An unsafe or malformed scheduler address is refused here, before any connection.
    """
    if settings.scheduler:
        from reelsift.engine import remote

        remote.route(settings)
    return Pool(settings, partial(Admission, settings.device, output, sources, files))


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
