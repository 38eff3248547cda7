"""One run's state: its folder, its workers and its record."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from reelsift import detectors
from reelsift.archive.listing import check_sources, list_files
from reelsift.archive.rules import Rules
from reelsift.archive.timing import overlaid
from reelsift.engine import worker
from reelsift.engine.pool import Pool, open_pool
from reelsift.engine.progress import say
from reelsift.engine.summary import Summary
from reelsift.errors import ReelsiftError, outcome_of
from reelsift.features import weights
from reelsift.settings import Settings
from reelsift.store.catalog import Camera, Catalog, File, Run, Stamp, Timing
from reelsift.store.folder import Folder, writing
from reelsift.store.provenance import end_run, new_run

Kind = Literal["results", "baseline"]

_COMMIT_SHARE = 0.05  # of the client's time, at most, goes on commits that can wait
_LEAST_COMMIT_S = 1.0
_PROBLEMS_KEPT = 20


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
    rules: Rules = field(default_factory=Rules)
    deadline: float = math.inf  # by the monotonic clock
    sees_all: bool = True  # false if a source is away, and with it perhaps some cameras
    _next_commit: float = field(default_factory=lambda: time.monotonic() + _LEAST_COMMIT_S)

    @property
    def catalog(self) -> Catalog:
        return self.folder.catalog

    @property
    def has_budget(self) -> bool:
        return self.deadline < math.inf

    def timing(self, camera: str) -> Timing:
        """What this run has been told of a camera's clock."""
        rule = self.rules.of(camera)
        own = Timing(rule.time_zone, rule.name_pattern, rule.clock_offset)
        return overlaid(timing_of(self.settings), own)

    def stop_after(self, share: float) -> float:
        """When this share of the time that is left will have gone."""
        return time.monotonic() + (self.deadline - time.monotonic()) * share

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

    def cameras(self) -> dict[str, Camera]:
        """Those of this run's inputs, by id."""
        own = {self.catalog.recordings[key].camera_id for key in self.readable()}
        return {key: camera for key, camera in self.catalog.cameras.items() if key in own}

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

    def commit_if_due(self) -> bool:
        if is_due := time.monotonic() >= self._next_commit:
            self.commit()
        return is_due

    def end(self, summary: Summary, exit_status: int | None = None) -> None:
        problems = [*summary.alarms, *(f"{path}: {cause}" for path, cause in summary.problems)]
        self.record.failures, self.record.problems = len(problems), problems[:_PROBLEMS_KEPT]
        self.record.backlog_files = len(summary.backlog)
        end_run(self.record, exit_status or summary.exit_status)
        self.commit()


def timing_of(settings: Settings) -> Timing:
    return Timing(settings.time_zone, settings.name_pattern, settings.clock_offset)


def weights_used(settings: Settings) -> dict[str, str]:
    models = (model for name in settings.detectors for model in detectors.get(name).weights)
    return weights.digests(models, settings.weights)


@contextmanager
def open_session(
    sources: Sequence[Path], output: Path, kind: Kind, settings: Settings
) -> Iterator[Session]:
    check_sources(sources, output)
    found = list_files(sources)
    record = new_run(sources, output, settings.record(), weights_used(settings))
    pool = open_pool(settings, output, sources, found)  # may refuse, so before any writing
    with recorded(output, kind, record) as folder, pool:
        yield Session(settings, folder, pool, record, found)


@contextmanager
def recorded(output: Path, kind: Kind, record: Run) -> Iterator[Folder]:
    """The folder, locked, with this run in it. If the run fails after a commit, it says why."""
    try:
        with writing(output, kind) as folder:
            folder.catalog.runs.append(record)
            try:
                yield folder
            except (Exception, KeyboardInterrupt) as error:
                with suppress(ReelsiftError, OSError):
                    _note_failure(folder.reopened(), record.run_id, error)
                raise
    except OSError as error:
        raise ReelsiftError(
            f"cannot write to {output}: {error.strerror or error}. Finished work is kept, and the "
            "same command resumes"
        ) from error


def _note_failure(folder: Folder, run_id: str, error: BaseException) -> None:
    for run in folder.catalog.runs[-1:]:
        if run.run_id == run_id and run.exit_status is None:
            run.exit_status, cause = outcome_of(error)
            run.problems, run.failures = [cause], 1
            folder.commit()
