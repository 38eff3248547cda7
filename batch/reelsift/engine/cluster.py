"""Start Dask workers on this machine."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from itertools import cycle
from multiprocessing import resource_tracker
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, Nanny, Scheduler, SpecCluster
from distributed.system import MEMORY_LIMIT

from reelsift.features.device import Card, GpuUnusable, visible_cards
from reelsift.settings import Settings

_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_WORKER_BYTES = 3 << 29  # what a worker is expected to use, of RAM or of a card
_WORKER_LIMIT_BYTES = {"cpu": 4 << 30, "cuda": 8 << 30}  # past this it is restarted
_CONFIG = {
    "distributed.scheduler.allowed-failures": 0,  # `Pool` retries, and knows what is to blame
    "distributed.scheduler.work-stealing": False,
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    # Only glibc's main arena can keep a block as large as a clip for the next one.
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
    "distributed.scheduler.http.routes": [],  # Dask's pages take no password
    "distributed.worker.http.routes": [],
}
_PLAIN = {"distributed.comm.require-encryption": False, "distributed.comm.default-scheme": "tcp"}


def start(settings: Settings, stack: ExitStack) -> Client:
    """A client and local workers that last as long as `stack`."""
    enter = stack.enter_context
    enter(dask.config.set(_CONFIG | {"distributed.scheduler.worker-ttl": silence_s(settings)}))
    if not all(dask.config.get(f"distributed.comm.tls.{r}.cert") for r in ("scheduler", "worker")):
        enter(dask.config.set(_PLAIN))  # Dask's settings are then those of a client elsewhere
    enter(_spawning())
    scratch = enter(tempfile.TemporaryDirectory(prefix="reelsift-", ignore_cleanup_errors=True))
    workers = dict(enumerate(_worker_specs(settings, scratch)))
    with _uninterrupted():
        cluster = enter(
            SpecCluster(
                workers,
                scheduler={"cls": Scheduler, "options": _LOOPBACK},
                silence_logs=logging.CRITICAL,
            )
        )
        stack.callback(_kill_workers, cluster)
        return enter(Client(cluster, set_as_default=False))


def silence_s(settings: Settings) -> float:
    """How long a worker may go unheard. A hung decoder silences it, and the watchdog acts first."""
    return 4 * settings.stall_seconds + 30


def local_cards(settings: Settings, cards: Sequence[Card]) -> list[Card | None]:
    """A card, or none, for each local worker. Workers share cards so that every core decodes."""
    room = [MEMORY_LIMIT, *([sum(card.free_bytes for card in cards)] if cards else [])]
    count = settings.workers or max(min(max(CPU_COUNT, len(cards)), min(room) // _WORKER_BYTES), 1)
    return [card for _, card in zip(range(count), cycle(cards or [None]), strict=False)]


def _worker_specs(settings: Settings, scratch: str) -> Iterator[dict[str, Any]]:
    cards: list[Card] = []
    with suppress(GpuUnusable):  # the workers meet the same error, and report it
        cards = [] if settings.device == "cpu" else visible_cards()
    for card in local_cards(settings, cards):
        options = {
            "nthreads": 1,
            "env": {"CUDA_VISIBLE_DEVICES": card.uuid} if card else {},
            "memory_limit": _WORKER_LIMIT_BYTES["cuda" if card else "cpu"],
            "local_directory": scratch,
            "silence_logs": logging.CRITICAL,
        }
        yield {"cls": Nanny, "options": _LOOPBACK | options}


def _kill_workers(cluster: SpecCluster) -> None:
    """Workers hold nothing that needs saving, and asking a busy one to stop takes seconds."""
    for nanny in cluster.workers.values():
        nanny.close_gracefully()  # or it would start another
        with suppress(psutil.NoSuchProcess):
            if nanny.pid:
                psutil.Process(nanny.pid).kill()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, since a half-started cluster cannot be closed, and keep it from the workers.

    It reaches the whole process group. Dask's threads inherit the block, and so does each worker
    that they ever start, from its first instruction.
    """
    caught: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, lambda number, _: caught.append(number))
    resource_tracker.ensure_running()  # starting it lifts the block
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def _spawning() -> Iterator[None]:
    """Keep workers from running the user's script again, and Dask from changing its environment."""
    main, environment = sys.modules["__main__"], dict(os.environ)
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)  # multiprocessing never re-imports this name
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in dask.config.get("distributed.nanny.pre-spawn-environ").keys() | {
            "PYTHONHASHSEED"
        }:
            os.environ.pop(name, None)
        os.environ.update(environment)


@contextmanager
def few_logs() -> Iterator[None]:
    """Failures are rows in the results or errors of ours, which Dask's log would only repeat."""
    with ExitStack() as stack:
        # Or each connection keeps its last 1,000 messages, some of which hold indexes.
        stack.enter_context(dask.config.set({"distributed.admin.low-level-log-length": 10}))
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
