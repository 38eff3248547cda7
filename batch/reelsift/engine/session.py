"""One run's state: its folder, its workers and its record."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from reelsift import detectors
from reelsift.archive.listing import check_sources, list_files
from reelsift.engine import worker
from reelsift.engine.pool import Pool, open_pool
from reelsift.engine.progress import say
from reelsift.errors import ReelsiftError
from reelsift.features import weights
from reelsift.settings import Settings
from reelsift.store.catalog import Catalog, File, Run, Stamp, Timing
from reelsift.store.folder import Folder, writing
from reelsift.store.provenance import end_run, new_run

_COMMIT_SHARE = 0.05  # of the client's time, at most, goes on commits that can wait
_LEAST_COMMIT_S = 1.0


@dataclass(frozen=True)
class Source:
    """A file as it was when it was listed."""

    path: Path
    stamp: Stamp


@dataclass
class Session:
    settings: Settings
    folder: Folder
    pool: Pool
    record: Run
    found: dict[str, File]  # this run's inputs, by path
    _next_commit: float = field(default_factory=lambda: time.monotonic() + _LEAST_COMMIT_S)

    @property
    def catalog(self) -> Catalog:
        return self.folder.catalog

    @property
    def timing(self) -> Timing:
        return timing_of(self.settings)

    def sources(self) -> dict[str, Source]:
        """A file to read each of this run's recordings from, by recording id."""
        sources: dict[str, Source] = {}
        for path in self.found:
            file = self.catalog.files.get(path)
            if file and file.state == "video" and file.recording_id and file.stamp:
                sources.setdefault(file.recording_id, Source(Path(path), file.stamp))
        return sources

    def readable(self) -> dict[str, Source]:
        recordings = self.catalog.recordings
        return {k: s for k, s in self.sources().items() if recordings[k].status != "unreadable"}

    def prepare_workers(self) -> None:
        """Check the weights and each worker's device, once, and say what is in use."""
        if self.record.devices:
            return
        if not self.settings.scheduler:  # so that local workers do not all download at once
            worker.locate_weights(self.settings)
        answers = self.pool.on_each_worker(partial(worker.prepare, self.settings))
        for notice in {notice for _, notice in answers.values() if notice}:
            say(f"Note: {notice}")
        names = [name for name, _ in answers.values()]
        for name in sorted(set(names)):
            self.record.devices.append(name)
            say(f"Device: {name}, {names.count(name)} worker{'s' * (names.count(name) > 1)}")

    def commit(self) -> None:
        began = time.monotonic()
        self.folder.commit()
        now = time.monotonic()
        self._next_commit = now + max((now - began) / _COMMIT_SHARE, _LEAST_COMMIT_S)

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._next_commit:
            self.commit()

    def end(self, exit_status: int) -> None:
        end_run(self.record, exit_status)
        self.commit()
        self.folder.clear_work()


def timing_of(settings: Settings) -> Timing:
    return Timing(settings.time_zone, settings.name_pattern, settings.clock_offset)


@contextmanager
def open_session(
    sources: Sequence[Path], output: Path, kind: Literal["results", "baseline"], settings: Settings
) -> Iterator[Session]:
    check_sources(sources, output)
    found = list_files(sources)
    models = (model for name in settings.detectors for model in detectors.get(name).weights)
    used = weights.digests(models, settings.weights)
    try:
        pool = open_pool(settings, output, sources, found)  # may refuse, so before any writing
        with writing(output, kind) as folder, pool:
            record = new_run(sources, output, settings.record(), used)
            folder.catalog.runs.append(record)
            yield Session(settings, folder, pool, record, found)
    except OSError as error:
        raise ReelsiftError(
            f"cannot write to {output}: {error.strerror or error}. Finished work is kept, and the "
            "same command resumes"
        ) from error
