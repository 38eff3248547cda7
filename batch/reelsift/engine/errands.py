"""Small jobs on the workers, whose answers the client waits for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from reelsift.engine.pool import Crash, Pool, Task, packed
from reelsift.errors import ReelsiftError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 100  # in a task


def each(
    pool: Pool, work: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> list[Result]:
    """The results, in order. This is for work that decodes nothing, so a crash ends the run."""
    results: dict[int, Result] = {}

    def done(item: tuple[int, Item], result: Result | Crash) -> None:
        if isinstance(result, Crash):
            raise ReelsiftError(f"workers keep dying while {doing}: free some memory")
        results[item[0]] = result

    if items:
        packs = packed(enumerate(items), lambda _: 1, min(len(items) / pool.size, _MOST_ITEMS))
        pool.run(Task(partial(_numbered, work), pack, done) for pack in packs)
    return [results[number] for number in range(len(items))]


def _numbered(work: Callable[[Item], Result], item: tuple[int, Item]) -> Result:
    return work(item[1])
