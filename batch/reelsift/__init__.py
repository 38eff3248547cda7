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
    from reelsift.results.tables import Results
    from reelsift.training.run import Trained

__all__ = ["ReelsiftError", "UsageError", "fit", "open", "scan", "train"]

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


def train(paths: PathLike | Iterable[PathLike], output: PathLike, **options: Any) -> "Trained":
    """Teach `violence` from a CSV, or from a folder of violent clips and one of others.

    The options are `fine_tune`, `weights` and `device`.
    """
    from reelsift.training import run

    return run.train(_sources(paths), Path(output), **options)


def open(results: PathLike) -> "Results":
    """A results folder, whose tables are Arrow tables."""
    from reelsift.results.tables import Results
    from reelsift.settings import absolute

    return Results(absolute(results))


def _sources(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    from reelsift.settings import absolute

    many = [paths] if isinstance(paths, str | os.PathLike) else paths
    # A link to a file keeps its own name, which may hold the time or the channel.
    named = (Path(path).expanduser() for path in many)
    return [absolute(p.parent) / p.name if p.is_file() else absolute(p) for p in named]
