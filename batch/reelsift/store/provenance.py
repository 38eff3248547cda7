"""A run's record: what it was asked to do, and with which software."""

import platform
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from reelsift.store.catalog import Run

# PyAV's wheels each hold one build of FFmpeg.
_LIBRARIES = (
    *("reelsift", "av", "decord2", "distributed", "numba", "numpy", "pyarrow", "scipy", "torch"),
    *("cupy-cuda13x", "numba-cuda"),
)


def new_run(
    sources: Sequence[Path], output: Path, settings: dict[str, Any], weights: dict[str, str]
) -> Run:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    started = now()
    run_id = f"run-{started:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    return Run(run_id, started, list(map(str, sources)), str(output), settings, versions, weights)


def end_run(run: Run, exit_status: int) -> None:
    run.ended, run.exit_status = now(), exit_status


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
