"""A results folder, opened for reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from reelsift.errors import ReelsiftError, UsageError
from reelsift.store.catalog import Spine
from reelsift.store.layout import Layout
from reelsift.store.schemas import SCHEMAS
from reelsift.store.spines import read_spines

if TYPE_CHECKING:
    from reelsift.engine.summary import Summary
    from reelsift.evaluation.metrics import Evaluation
    from reelsift.results.scope import Scope
    from reelsift.results.verify import Verdict
    from reelsift.review.export import Exported
    from reelsift.review.report import Report
    from reelsift.review.verdicts import Imported


@dataclass(frozen=True)
class Results:
    """Each table is an attribute, `results.events`, and an item, `results["events"]`."""

    path: Path
    summary: "Summary | None" = None  # of the scan that returned this
    scope: "Scope | None" = None  # see `within`

    def __post_init__(self) -> None:
        Layout(self.path).check("a results folder")
        if not (self.path / "recordings").is_dir():
            raise UsageError(
                f"{self.path} holds no results: it is a baseline, or a scan just begun"
            )

    @property
    def format(self) -> int:
        return Layout(self.path).check("a results folder")

    def spines(self) -> list[Spine]:
        """Figures for each page of the whole folder."""
        return read_spines(Layout(self.path))

    def files_of(self, name: str) -> list[Path]:
        if name not in SCHEMAS:
            raise UsageError(f"there is no table {name!r}: choose from {', '.join(SCHEMAS)}")
        if self.scope and (own := self.scope.files_of(self, name)) is not None:
            return own
        return sorted((self.path / name).glob("*.parquet"), key=str)

    def table(
        self, name: str, columns: list[str] | None = None, filter: pc.Expression | None = None
    ) -> pa.Table:
        """A table, or only some of its columns and rows."""
        for column, values in self.scope.limits(name) if self.scope else ():
            own = pc.field(column).isin(values)
            if name == "files":  # one that has not been read may be any camera's
                own |= pc.field(column).is_null()
            filter = own if filter is None else filter & own
        while True:
            files = self.files_of(name)
            try:
                dataset = ds.dataset(list(map(str, files)), SCHEMAS[name], "parquet")
                return dataset.to_table(columns, filter, fragment_readahead=16)
            except (OSError, pa.ArrowInvalid) as error:
                if self.files_of(name) == files:  # otherwise a run has just merged some
                    cause = str(error).partition("\n")[0]
                    raise ReelsiftError(f"cannot read the {name} table: {cause}") from None

    def within(
        self,
        *,
        camera: str | Sequence[str] = (),
        from_time: str | datetime | None = None,
        to_time: str | datetime | None = None,
        recordings: Sequence[str] | None = None,
    ) -> "Results":
        """Only the recordings of these cameras that reach into this time, or those of these ids.

        Its tables and queries open only the files that hold them, however large the folder.
        """
        from reelsift.results.scope import moment_of, narrowed

        begin, end = (moment_of(self, str(t)) if t else None for t in (from_time, to_time))
        return replace(self, scope=narrowed(self, camera, begin, end, recordings))

    __getitem__ = table

    def __getattr__(self, name: str) -> pa.Table:
        if name not in SCHEMAS:
            raise AttributeError(name)
        return self.table(name)

    def find_events(
        self,
        *,
        camera: str | Sequence[str] = (),
        detector: str | Sequence[str] = (),
        from_time: str | float | datetime | None = None,
        to_time: str | float | datetime | None = None,
        min_score: float | None = None,
        threshold: float | None = None,
        sensitivity: str | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """Events, the highest score first. `sensitivity` or `threshold` groups the scores afresh.

        A time is a wall-clock time, or a number of seconds into each recording.
        """
        from reelsift.results.events import select

        if sensitivity is not None:
            from reelsift.settings import threshold_of

            if threshold is not None:
                raise UsageError("--sensitivity sets the threshold: give only one of the two")
            threshold = threshold_of(sensitivity)
        return select(self, camera, detector, from_time, to_time, min_score, threshold, limit)

    def status(self, runs: int = 10) -> dict[str, Any]:
        """The latest runs, newest first, and how each camera stands."""
        from reelsift.results.status import status

        return status(self, runs)

    def query(self, sql: str) -> pa.Table:
        from reelsift.results.sql import run_query

        return pa.concat_tables(run_query(self, sql))

    def evaluate(
        self, labels: str | Path, masks: str | Path | None = None, detector: str | None = None
    ) -> "list[Evaluation]":
        """Each detector's accuracy against frame labels and pixel masks."""
        from reelsift.evaluation.metrics import evaluate
        from reelsift.results.events import without

        for table in ("frames", "maps") if masks else ("frames",):
            if len(without(self, table)):
                raise UsageError(f"some {table} have expired: scan the labelled files on their own")
        return evaluate(self, Path(labels), Path(masks) if masks else None, detector)

    def verify(
        self,
        archive: Sequence[str | Path] = (),
        rescore: int = 0,
        weights: Path | None = None,
        skip_gone: bool = False,
    ) -> "Verdict":
        """Check the results and their sources against the hashes recorded when they were made."""
        from reelsift.results.verify import verify

        return verify(self, [Path(folder) for folder in archive], rescore, weights, skip_gone)

    def report(self, output: str | Path, **options: Any) -> "Report":
        """Write or refresh `output/index.html`. The options are `clips`, `archive` and
        those of `find_events`."""
        from reelsift.review.report import write_report

        return write_report(self, output, **options)

    def export(
        self, output: str | Path, event_ids: str | Sequence[str] = (), **options: Any
    ) -> "Exported":
        """Copy events out of the original video. See `reelsift.review.export.export`."""
        from reelsift.review.export import export

        return export(self, output, event_ids, **options)

    def similar(self, event_id: str, limit: int = 10, *, elsewhere: bool = False) -> pa.Table:
        """The events most like this one, nearest first."""
        from reelsift.review.similar import similar

        return similar(self, event_id, limit, elsewhere=elsewhere)

    def import_verdicts(self, path: str | Path) -> "Imported":
        """Merge the CSV that a report downloads into the `verdicts` table."""
        from reelsift.review.verdicts import import_verdicts

        return import_verdicts(self, path)

    def rename_camera(self, old: str, new: str) -> None:
        """Correct a camera's name in every table. Nothing is scanned again."""
        from reelsift.results.rename import rename_camera

        rename_camera(self.path, old, new)
