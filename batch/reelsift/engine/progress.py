"""Progress on standard error: a live bar on a terminal, and occasional lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from reelsift.durations import clock_face
from reelsift.journal import WARNING, journal_prefix

_LINE_EVERY_S = 15.0  # or a tenth of the stage so far, so that a night does not fill a journal

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")  # a name must not forge a line

Advance = Callable[[float, int], None]


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


def warn(message: str) -> None:
    say(f"{journal_prefix(WARNING)}Warning: {message.translate(_CONTROLS)}")


@contextmanager
def stage(title: str, total: float) -> Iterator[Advance]:
    """Yields a function to call with each amount done, out of `total`, and its frames."""
    console = Console(stderr=True)
    columns = (TextColumn(f"{title:<9}"), BarColumn(), TextColumn("{task.description}"))
    began = printed = time.monotonic()
    done, frames = 0.0, 0

    def status() -> str:
        elapsed_s = time.monotonic() - began
        speed = f", {frames / elapsed_s:,.0f} frames/s" if frames else ""
        left_s = elapsed_s * max(total - done, 0) / max(done, 1e-9)
        return f"{min(done / max(total, 1e-9), 1):.0%}{speed}, {clock_face(left_s)} left"

    def advance(amount: float, more_frames: int) -> None:
        nonlocal done, frames, printed
        done, frames = done + amount, frames + more_frames
        bar.update(task, completed=done, description=status() if done else "")
        is_due = time.monotonic() - printed > max(_LINE_EVERY_S, (printed - began) / 10)
        if not console.is_terminal and done and is_due:
            printed = time.monotonic()
            say(f"{title}: {status()}")

    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=total)
        yield advance
    elapsed_s = time.monotonic() - began
    speed = f", {frames:,} frames at {frames / elapsed_s:,.0f} frames/s" if frames else ""
    say(f"{title}: done in {elapsed_s:.1f} s{speed}")
