"""How a call travels to a worker, and what surrounds it there."""

import ctypes
import faulthandler
import pickle
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

from reelsift.engine.lease import Lease, confirm, holding
from reelsift.errors import ReelsiftError

# A process has one watchdog and one death, whatever its threads and however many runs share it.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Call:
    """Unpickling this makes the call, and gives its result as a pickle.

    So Dask's task is `pickle.loads` of some bytes: the scheduler needs no reelsift and unpacks
    nothing, and names that are not UTF-8 never meet msgpack.
    """

    work: Callable[[], Any]
    lease: Lease | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _perform, (self.work, self.lease)


def on_each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    results = []
    for item in items:
        confirm()
        results.append(work(item))
    return results


def _perform(work: Callable[[], Any], lease: Lease | None) -> bytes:
    _keep_freed_memory()
    with _ONE_AT_A_TIME, holding(lease) if lease else nullcontext():
        try:
            return pickle.dumps(work())
        except (MemoryError, RuntimeError) as error:  # CuPy's is the first kind, torch's the second
            if isinstance(error, MemoryError) or "out of memory" in str(error):
                cure = "resume with fewer workers"
                raise ReelsiftError(f"a worker ran out of memory: {cure}") from None
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()  # the worker may outlive the run


@cache
def _keep_freed_memory() -> None:
    """Dask has glibc return memory at once, so every temporary array would fault in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mmap_max = -1, -3, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
