"""reelsift scans archives of surveillance footage for unusual events.

Each verb imports what it needs when it is called, so that reading results stays quick.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reelsift.errors import ReelsiftError, UsageError

if TYPE_CHECKING:
    from reelsift.engine.summary import Summary
    from reelsift.jobs.outlook import Outlook
    from reelsift.results.tables import Results
    from reelsift.training.run import Trained

__all__ = ["ReelsiftError", "UsageError", "dry_run", "fit", "open", "run", "scan", "train"]

PathLike = str | os.PathLike[str]


def scan(paths: PathLike | Iterable[PathLike], output: PathLike, **settings: Any) -> "Results":
    """Scan files and folders into the folder `output`. See `reelsift.settings.Settings`.

    Footage that could not be scanned raises nothing: it is in the result's `summary`.
    """
    from reelsift.settings import Settings, absolute

    checked = Settings.of(settings)

    from reelsift.engine import verbs
    from reelsift.results.tables import Results

    return Results(absolute(output), verbs.scan(_sources(paths), absolute(output), checked))


def fit(paths: PathLike | Iterable[PathLike], output: PathLike, **settings: Any) -> "Summary":
    """Learn from footage known to be normal, into a folder to pass to `scan` as `baseline`."""
    from reelsift.settings import Settings, absolute

    checked = Settings.of(settings, "fit")

    from reelsift.engine import verbs

    return verbs.fit(_sources(paths), absolute(output), checked)


def run(job: PathLike, rescan: bool = False) -> "Results":
    """Do what a job file says. The result's `summary` is of the files that were new or waiting."""
    from reelsift.jobs.reading import read_job

    checked = read_job(Path(job), rescan)

    from reelsift.jobs.running import run_job

    return run_job(checked)


def dry_run(job: PathLike, rescan: bool = False) -> "Outlook":
    """What `run` would read. Nothing is written."""
    from reelsift.jobs.outlook import outlook
    from reelsift.jobs.reading import read_job

    return outlook(read_job(Path(job), rescan))


def train(paths: PathLike | Iterable[PathLike], output: PathLike, **options: Any) -> "Trained":
    """Teach `violence` from a CSV, or from a folder of violent clips and one of others.

    The options are `fine_tune`, `weights` and `device`.
    """
    from reelsift.training.run import train

    return train(_sources(paths), Path(output), **options)


def open(results: PathLike) -> "Results":
    """A results folder, whose tables are Arrow tables."""
    from reelsift.results.tables import Results
    from reelsift.settings import absolute

    return Results(absolute(results))


def _sources(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    from reelsift.settings import source_path

    return list(map(source_path, [paths] if isinstance(paths, str | os.PathLike) else paths))
