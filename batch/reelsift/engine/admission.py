"""What another machine's worker must show before it is given a task."""

import hashlib
import os
import shutil
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import reelsift
import reelsift_kernels
from reelsift.engine.lease import Lease
from reelsift.engine.worker import take_card
from reelsift.errors import ReelsiftError
from reelsift.store.layout import Layout

_SAMPLED_FOLDERS = 50  # besides one for each source and each file system
_LEAST_MEMORY = 1_500_000_000  # Dask pauses a worker at 80% of its limit, and ours reach 1.2 GB

# Yields what to call on the worker, and is sent the result or thrown the error.
Interview = Generator[Callable[[], Any], Any, None]
View = tuple[int, int] | None  # a file's size and time, if it can be read


class Admission:
    """One run's checks. Make it under the output's lock: it ends the leases of earlier runs."""

    def __init__(
        self, device: str, output: Path | None, sources: Sequence[Path], files: Iterable[str]
    ) -> None:
        self._device, self._output = device, output
        self._leases = output and Layout(output).work / "workers"
        self._views = {path: view for path in sample(sources, files) if (view := _view(path))}
        self.close()

    def close(self) -> None:
        if self._leases:
            shutil.rmtree(self._leases, ignore_errors=True)

    def lease(self) -> Lease | None:
        return Lease.grant(self._leases) if self._leases else None

    def interview(self, lease: Lease | None, memory_limit: int | None) -> Interview:
        yield from _same_software()
        if memory_limit and memory_limit < _LEAST_MEMORY:
            raise ReelsiftError(
                f"it may use only {memory_limit / 1e9:.1f} GB: start it with --memory-limit 4GB"
            )
        theirs = yield partial(_views, list(self._views))
        for (path, ours), view in zip(self._views.items(), theirs, strict=True):
            if view != ours and _view(path) == ours:  # and not merely still being written
                fault = "sees a different file at" if view else "cannot read"
                raise ReelsiftError(f"it {fault} {path}: mount the sources at the same path there")
        if lease:
            yield from self._same_output(lease)
        if self._device != "cpu":
            yield take_card

    def _same_output(self, lease: Lease) -> Interview:
        cure = "mount the same folder, writable, at the same path there"
        try:
            yield lease.sign
        except FileNotFoundError:
            raise ReelsiftError(f"it does not see this {self._output}: {cure}") from None
        except OSError as error:
            raise ReelsiftError(
                f"it cannot write to {self._output} ({error.strerror}): {cure}"
            ) from None
        if not lease.trace.exists():
            raise ReelsiftError(f"what it writes to {self._output} does not arrive here: {cure}")
        if not os.access(lease.trace.parent, os.W_OK):
            raise ReelsiftError(
                f"what it writes to {self._output} cannot be moved from here: run both as one user"
            )


def sample(sources: Sequence[Path], files: Iterable[str]) -> list[str]:
    """Few files, but one from each place that may be mounted on its own."""
    by_folder = {path.rpartition("/")[0] + "/": path for path in files}
    folders = sorted(by_folder)
    chosen = set(folders[:: len(folders) // _SAMPLED_FOLDERS + 1])
    for source in sources:
        place = bisect_left(folders, f"{source.parent if source.is_file() else source}/")
        chosen.update(folders[place : place + 1])
    by_device = {}
    for folder in folders:
        with suppress(OSError):
            by_device[Path(folder).stat().st_dev] = folder
    return sorted(by_folder[folder] for folder in chosen.union(by_device.values()))


@cache
def software() -> dict[str, str]:
    """Cached, since a worker keeps the code that it loaded when the files are upgraded under it.

    PyAV counts because one worker reads packets by the index that another made.
    """
    code = hashlib.sha256()
    for package in (reelsift, reelsift_kernels):
        root = Path(package.__path__[0])
        for file in sorted(f for f in root.rglob("*") if f.suffix in (".py", ".safetensors")):
            code.update(f"{file.relative_to(root)}\0".encode() + file.read_bytes())
    release = "of no release"
    with suppress(PackageNotFoundError):
        release = version("reelsift")
    return {"reelsift": f"{release} (code {code.hexdigest()[:10]})", "PyAV": version("av")}


def _same_software() -> Interview:
    cure = "install the same there, and restart the worker"
    try:
        theirs = yield software
    except Exception as error:  # other code may fail in any way
        if isinstance(error, ModuleNotFoundError) and error.name == "reelsift":
            raise ReelsiftError(f"it has no reelsift: {cure}") from None
        raise ReelsiftError(f"it has another reelsift ({error}): {cure}") from None
    for name, ours in software().items():
        if theirs.get(name) != ours:
            raise ReelsiftError(f"it has {name} {theirs.get(name)}, not {ours}: {cure}")


def _views(paths: list[str]) -> list[View]:
    return [_view(path) for path in paths]


def _view(path: str) -> View:
    with suppress(OSError):
        status = Path(path).stat()
        return (status.st_size, status.st_mtime_ns) if os.access(path, os.R_OK) else None
    return None
