"""A remote worker's right to work for one run, kept as a folder among the run's work files.

The client makes the folder, and removes it when it gives the worker up, so a worker that was cut
off stops before it stores anything more. A fatal signal or the watchdog leaves its trace there,
which is how the client tells a crash from a lost connection.
"""

import faulthandler
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path


class Dismissed(Exception):
    """This process holds no lease from the run whose task it has."""


@dataclass(frozen=True)
class Lease:
    folder: Path

    @classmethod
    def grant(cls, parent: Path) -> "Lease":
        (folder := parent / uuid.uuid4().hex).mkdir(parents=True)
        return cls(folder)

    @property
    def trace(self) -> Path:
        """In a folder that the worker makes, as it will make those of its results."""
        return self.folder / "worker" / "trace"

    def sign(self) -> None:
        self.trace.parent.mkdir(exist_ok=True)
        self.trace.touch()
        _signed.add(self)

    def revoke(self) -> bool:
        """Returns whether the worker had crashed or hung."""
        crashed = False
        with suppress(OSError):
            crashed = bool(self.trace.read_bytes())
        shutil.rmtree(self.folder, ignore_errors=True)
        return crashed

    def open(self) -> int:
        """Opened rather than looked for, because NFS answers a look from its cache."""
        if self in _signed:  # a successor at the same address is sent its forerunner's task
            with suppress(FileNotFoundError):
                return os.open(self.trace, os.O_WRONLY | os.O_APPEND)
        raise Dismissed


_signed: set[Lease] = set()
_held: tuple[Lease, int] | None = None


@contextmanager
def holding(lease: Lease) -> Iterator[None]:
    global _held
    _held, was_enabled = (lease, trace := lease.open()), faulthandler.is_enabled()
    faulthandler.enable(trace, all_threads=False)
    try:
        yield
    finally:
        _held = None
        faulthandler.disable()
        if was_enabled:
            faulthandler.enable(2)
        os.close(trace)


def confirm() -> None:
    """Raise `Dismissed` if the task in hand is no longer wanted."""
    if _held:
        os.close(_held[0].open())


def trace_file() -> int:
    return _held[1] if _held else _nowhere()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)
