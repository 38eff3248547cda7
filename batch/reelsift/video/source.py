"""The bytes of one file, as FFmpeg sees them: read-only, nameless and optionally hashed."""

import hashlib
import os
from collections.abc import Callable

Tick = Callable[[], None]

_CHUNK_BYTES = 1 << 20
# A demuxer that skips further than this is visiting an index at the end, and will come back.
_CATCH_UP_BYTES = 4 << 20


def no_tick() -> None:
    """The default for callers that have no watchdog to re-arm."""


class Source:
    """A file object without a name, so that FFmpeg can take nothing in it for a URL or pattern.

    The size is fixed on opening: the hash and the index of a growing file cover the same bytes.
    """

    def __init__(self, descriptor: int, tick: Tick) -> None:
        self.size = os.fstat(descriptor).st_size
        self._descriptor = descriptor
        self._tick = tick
        self._position = 0

    def read_at(self, position: int, count: int) -> bytes:
        self._tick()
        count = min(count, self.size - position)
        return os.pread(self._descriptor, count, position) if count > 0 <= position else b""

    def read(self, count: int) -> bytes:
        data = self.read_at(self._position, count)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


class HashedSource(Source):
    """Hashes the bytes as the demuxer passes over them, so that the disk is read once."""

    def __init__(self, descriptor: int, tick: Tick) -> None:
        super().__init__(descriptor, tick)
        self._hash = hashlib.sha256()
        self._hashed = 0

    def read(self, count: int) -> bytes:
        start = self.tell()
        if start - self._hashed <= _CATCH_UP_BYTES:
            self._hash_up_to(start)
        data = super().read(count)
        if start <= self._hashed < start + len(data):
            self._hash.update(memoryview(data)[self._hashed - start :])
            self._hashed = start + len(data)
        return data

    def sha256(self) -> str:
        """The digest of the whole file, reading whatever the demuxer left out."""
        self._hash_up_to(self.size)
        return self._hash.hexdigest()

    def _hash_up_to(self, stop: int) -> None:
        while data := self.read_at(self._hashed, min(_CHUNK_BYTES, stop - self._hashed)):
            self._hash.update(data)
            self._hashed += len(data)
