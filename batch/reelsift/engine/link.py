"""All that a run asks of Dask: who the workers are, and one call on one of them."""

import asyncio
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.protocol.pickle import dumps

from reelsift.engine.calls import Call
from reelsift.engine.lease import Dismissed
from reelsift.errors import ReelsiftError

_ANSWER_S = 120.0  # a scheduler that is silent for this long is taken to be lost


@dataclass(frozen=True)
class Listed:
    """A worker as the scheduler sees it."""

    name: str
    heartbeat: float  # by the scheduler's clock, so only a change means anything
    is_running: bool  # and not paused or retiring
    threads: int
    memory_limit: int | None


class Link:
    def __init__(self, client: Client) -> None:
        self._client: Any = client
        self._address = getattr(client.scheduler, "address", "")

    def workers(self) -> dict[str, Listed]:
        with self._connected():
            about = self._client.sync(self._client.scheduler.identity, callback_timeout=_ANSWER_S)
        return {
            address: Listed(
                address if w["name"] == address else f"{w['name']} ({address})",
                w["last_seen"],
                w["status"] == "running",
                w["nthreads"],
                w["memory_limit"],
            )
            for address, w in about["workers"].items()
        }

    def start(
        self, address: str, call: Call, ended: Callable[[Future[bytes], Any], None]
    ) -> Future[bytes]:
        """`ended` is called in another thread, with what `unpack` takes.

        The task is bound to its worker, so Dask neither steals it nor tries it on an unchecked one.
        If the worker is lost it may never end: release the future.
        """

        async def fetch() -> None:  # in the background, for a lost worker would hold it up
            try:
                ended(future, await future)
            except Exception as error:
                ended(future, error)

        payload = dumps(call)
        with self._connected():
            future: Future[bytes] = self._client.submit(
                pickle.loads, payload, workers=[address], pure=False
            )
            asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        return future

    def unpack(self, outcome: bytes | Exception) -> Any:
        """A call's result or its error, which is `Dismissed` if its worker died."""
        if isinstance(outcome, CancelledError) or self._client.status != "running":
            raise self._lost()
        if isinstance(outcome, KilledWorker):
            return Dismissed()
        return outcome if isinstance(outcome, Exception) else pickle.loads(outcome)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise self._lost() from None
            raise

    def _lost(self) -> ReelsiftError:
        return ReelsiftError(
            f"lost the scheduler {self._address}. Finished work is kept, and the same command "
            "resumes"
        )
