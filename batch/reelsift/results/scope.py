"""Some of a folder's recordings, and the few files that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from reelsift.archive.clock import Clock
from reelsift.errors import UsageError
from reelsift.store.derived import BY_PAGE
from reelsift.store.layout import part_name
from reelsift.store.schemas import BY_FRAME, SCHEMAS
from reelsift.store.spines import ending_of

if TYPE_CHECKING:
    from reelsift.results.tables import Results


@dataclass(frozen=True, eq=False)
class Scope:
    pages: Sequence[str]  # how the names of their files end
    recordings: pa.Array | None = None  # if not all those of the pages
    cameras: pa.Array | None = None

    def files_of(self, results: "Results", table: str) -> list[Path] | None:
        """None if they may be any of the table's files."""
        if table in BY_PAGE and table != "files":
            names = [table + ending for ending in self.pages]
        elif table in BY_FRAME and results.format > 1:
            names = results.table("scans", ["part"])["part"].unique().to_pylist()
        else:
            return None
        files = [results.path / part_name(table, name) for name in names]
        return [file for file in files if file.exists()]

    def limits(self, table: str) -> Iterator[tuple[str, pa.Array]]:
        """The column to choose a table's rows by, with its values."""
        if self.recordings is None:
            return
        if "recording_id" in SCHEMAS[table].names:
            yield "recording_id", self.recordings
        elif "camera" in SCHEMAS[table].names:
            yield "camera", self.cameras


def narrowed(
    results: "Results",
    camera: str | Sequence[str],
    from_time: datetime | None,
    to_time: datetime | None,
    recordings: Sequence[str] | None = None,
) -> Scope:
    """Times are as the tables store them."""
    wanted = pc.scalar(True)
    if names := checked_names(results, "camera", camera):
        wanted &= pc.field("camera").isin(names)
    if recordings is not None:
        wanted &= pc.field("recording_id").isin(pa.array(recordings, pa.string()))
    if to_time:
        wanted &= pc.field("start_time") <= to_time
    if from_time:
        span = pc.coalesce(pc.field("span_s"), pc.field("duration_s"))
        late_s = pc.seconds_between(
            pc.field("start_time"), pa.scalar(from_time, pa.timestamp("us"))
        )
        wanted &= late_s.cast(pa.float64()) < span
    near = around(results, from_time, to_time)
    rows = near.table("recordings", ["recording_id", "camera", "__filename"], wanted)
    files = rows["__filename"].unique().to_pylist()
    return Scope(
        sorted(Path(file).stem.removeprefix("recordings") for file in files),
        rows["recording_id"].combine_chunks(),
        rows["camera"].unique(),
    )


def around(
    results: "Results", begin: datetime | None, end: datetime | None, best: int | None = None
) -> "Results":
    """Less the pages with nothing between these times; or all but those with the `best` events."""
    if results.scope or not (begin or end or best):
        return results
    spines = dict(enumerate(results.spines()))
    if begin or end:
        begin, end = begin or datetime.min, end or datetime.max
        pages = [
            n for n, s in spines.items() if s.times and s.times[0] <= end and s.times[1] >= begin
        ]
    else:
        least = sorted((spine.top_score for spine in spines.values()), reverse=True)[:best][-1]
        pages = [number for number, spine in spines.items() if spine.top_score >= least]
    return replace(results, scope=Scope(list(map(ending_of, pages))))


def checked_names(results: "Results", column: str, names: str | Sequence[str]) -> list[str]:
    """A misspelt camera or detector is an error, because no rows would look like a quiet night."""
    names = [names] if isinstance(names, str) else list(names)
    if names:
        if column == "detector":
            known = sorted({name for spine in results.spines() for name in spine.detectors})
        else:
            held = replace(results, scope=None).table(_cameras(results), [column])[column]
            known = sorted(held.drop_null().unique().to_pylist())
        for name in (name for name in names if name not in known):
            raise UsageError(f"there is no {column} {name!r}: the results hold {', '.join(known)}")
    return names


def moment_of(results: "Results", text: str) -> datetime:
    """A time that the user wrote, as the tables store it."""
    results, table = replace(results, scope=None), _cameras(results)
    is_timed = pc.field("last_time" if table == "cameras" else "start_time").is_valid()
    zones = results.table(table, ["time_zone"], is_timed)["time_zone"].unique().to_pylist()
    if not zones:
        raise UsageError(f"no recording has a wall-clock time, so {text!r} cannot be found")
    return Clock(zones[0] if len(zones) == 1 else "UTC").parse(text)


def _cameras(results: "Results") -> str:
    return "recordings" if results.format == 1 else "cameras"
