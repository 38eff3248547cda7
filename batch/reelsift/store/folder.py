"""The one writer of a folder.

A commit has three steps: stage every new file, write the catalogue that lists their hashes, and
rename them into place. The catalogue is the point of no return. A run that dies before it leaves
only work files; after it, the next run completes the renames.
"""

import hashlib
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from reelsift.errors import ReelsiftError, UsageError
from reelsift.store.catalog import FORMAT, Catalog, Output
from reelsift.store.derived import of_folder
from reelsift.store.files import sha256, sync_folder, whole_file
from reelsift.store.incidents import link_incidents
from reelsift.store.layout import OWN_FOLDERS, OWN_NAMES, Layout, encode_catalog, part_name
from reelsift.store.pages import Pages
from reelsift.store.schemas import BY_FRAME, NEW_IN_FORMAT_2, SCHEMAS
from reelsift.store.staging import Staged, stage_bytes, stage_table

_ROWS_AT_A_TIME = 4096
_PATIENCE_S = 0.3  # `Layout.is_busy` holds the lock for an instant


class Folder:
    """Change `catalog` and `add` staged files, then `commit`.

    The catalogue holds files and recordings only of the pages that `pages` has been asked for.
    """

    def __init__(self, layout: Layout, catalog: Catalog) -> None:
        self.layout = layout
        self.catalog = catalog
        self.pages = Pages(layout, catalog)
        self._added: dict[str, Staged] = {}
        self._removed: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str, staged: Staged) -> None:
        self._added[name] = staged

    def remove(self, names: Iterable[str], successor: str = "") -> None:
        """Delete committed files, just before the one that takes over their rows appears."""
        for name in names:
            if self.catalog.outputs.pop(name, None):
                self._removed[successor].append(name)

    def reopened(self) -> "Folder":
        """The folder as it was last committed."""
        return _open(self.layout, self.catalog.kind)

    def retire(self, recording_id: str) -> None:
        """Take a recording's scans out of the tables. The next commit moves the rows aside."""
        recording = self.catalog.recordings[recording_id]
        if recording.scans:
            record = json.dumps(msgspec.to_builtins(recording), indent=1).encode()
            staged = stage_bytes(self.layout, record)
            self.add(f"superseded/recordings/{recording_id}-{staged.sha256[:8]}.json", staged)
            recording.scans, recording.gaps, recording.frame_count = {}, [], None
            recording.status = "pending"

    def commit(self) -> None:
        catalog, layout = self.catalog, self.layout
        self.pages.recall_renamed()
        while self.pages.recall_neighbours(link_incidents(catalog)):
            pass
        if catalog.kind == "results":
            self._restate_parts()
        self._enter(self._added)
        derived, head = self.pages.stage()
        if catalog.kind == "results":
            for table in BY_FRAME:  # so that a table with no rows can still be read
                if part_name(table, "empty") not in catalog.outputs:
                    derived[part_name(table, "empty")] = stage_table(layout, table, [])
            for table, rows in of_folder(catalog, self.pages.stretches()).items():
                derived[part_name(table, table)] = stage_table(layout, table, [rows])
        self._enter(derived)
        head.outputs |= {name: catalog.outputs[name] for name in derived}
        head.moves = {name: staged.name for name, staged in (self._added | derived).items()}
        head.removals = dict(self._removed)
        if head.moves:
            sync_folder(layout.staging)
        if layout.check("a reelsift folder") < FORMAT:
            _mark(layout)  # first, so that an earlier release never sees a head without its pages
        with whole_file(layout.catalog) as file:
            file.write(encode_catalog(head))
        sync_folder(layout.root)
        _publish(layout, head)
        self._added, self._removed = {}, defaultdict(list)

    def clear_work(self) -> None:
        shutil.rmtree(self.layout.work, ignore_errors=True)

    def _enter(self, files: dict[str, Staged]) -> None:
        outputs, runs = self.catalog.outputs, self.catalog.runs
        for name, (_, digest) in files.items():
            if name not in outputs or outputs[name].sha256 != digest:
                outputs[name] = Output(digest, runs[-1].run_id if runs else "")

    def _restate_parts(self) -> None:
        """Rewrite each part that holds a retired recording or an outdated camera name."""
        catalog = self.catalog
        wanted: dict[str, dict[str, str]] = defaultdict(dict)
        for key, recording in catalog.recordings.items():
            for scan in recording.scans.values():
                wanted[scan.part][key] = catalog.camera_name(recording) or ""
        for part, held in catalog.parts.items():
            cameras = wanted[part]
            if held == cameras:
                continue
            leaving = sorted(held.keys() - cameras.keys())
            for table in BY_FRAME if leaving else ("frames",):
                name = part_name(table, part)
                if name not in catalog.outputs and name not in self._added:
                    continue  # it had no rows, or they have expired
                source = self._intact(name)
                if leaving:
                    tag = hashlib.sha256(" ".join(leaving).encode()).hexdigest()[:8]
                    rows = rows_of(source, {key: held[key] for key in leaving})
                    aside = f"superseded/{part_name(table, f'{part}-{tag}')}"
                    self.add(aside, stage_table(self.layout, table, rows))
                self.add(name, stage_table(self.layout, table, rows_of(source, cameras)))
            catalog.parts[part] = cameras

    def _intact(self, name: str) -> Path:
        """A part's file, checked, because rewriting it would hide a change from `verify`."""
        if name in self._added:
            return self.layout.staging / self._added[name].name
        path = self.layout.root / name
        if not path.is_file() or sha256(path) != self.catalog.outputs[name].sha256:
            raise ReelsiftError(f"{path} has changed: restore it, or scan into a new folder")
        return path


@contextmanager
def writing(root: Path, kind: Literal["results", "baseline"]) -> Iterator[Folder]:
    """Create or reopen a folder, locked against other runs."""
    layout = claim(root)
    try:
        lock = FileLock(layout.lock).acquire(_PATIENCE_S)
    except Timeout:
        raise layout.refusal() from None
    with lock:
        yield _open(layout, kind)


def _open(layout: Layout, kind: Literal["results", "baseline"]) -> Folder:
    root = layout.root
    is_new = not layout.catalog.exists() and not any((root / n).exists() for n in OWN_FOLDERS)
    catalog = Catalog(kind) if is_new else layout.read_head()
    if catalog.kind != kind:
        raise UsageError(f"{root} is a {catalog.kind} folder: give -o another")
    for name in () if catalog.pages else (*NEW_IN_FORMAT_2, "catalog"):
        if (root / name).exists():
            raise UsageError(f"{root} holds a '{name}' that is not reelsift's: move it elsewhere")
    _publish(layout, catalog)
    shutil.rmtree(layout.staging, ignore_errors=True)
    for partial in root.glob(".*.partial"):
        partial.unlink()
    return Folder(layout, catalog)


def claim(root: Path) -> Layout:
    """Mark a folder as ours, making it if need be."""
    layout = Layout(root)
    if not layout.marker.exists():
        blocker = next(path for path in (root, *root.parents) if path.exists())
        if not blocker.is_dir():
            raise UsageError(f"cannot make the folder {root}: {blocker} is a file")
        for name in OWN_NAMES:
            if (root / name).exists() and not layout.marker.exists():
                raise UsageError(f"{root} holds a '{name}' that is not reelsift's: give -o another")
        _mark(layout)
    layout.check("a reelsift folder")
    return layout


def _mark(layout: Layout) -> None:
    with whole_file(layout.marker) as file:
        file.write(json.dumps({"format": FORMAT}).encode() + b"\n")


def _publish(layout: Layout, head: Catalog) -> None:
    """Make those of the moves that are still to be made, the `recordings` table last."""
    rank = {table: place for place, table in enumerate(SCHEMAS)}
    names = [name for name, staged in head.moves.items() if (layout.staging / staged).exists()]
    for name in sorted(names, key=lambda name: rank.get(name.partition("/")[0], -1)):
        (layout.root / name).parent.mkdir(parents=True, exist_ok=True)
        for old in head.removals.get(name, ()):
            (layout.root / old).unlink(missing_ok=True)
        (layout.staging / head.moves[name]).replace(layout.root / name)
    for old in (expired := head.removals.get("", [])):
        (layout.root / old).unlink(missing_ok=True)
    for parent in {(layout.root / name).parent for name in names + expired}:
        if parent.exists():
            sync_folder(parent)


def rows_of(source: Path, cameras: dict[str, str]) -> Iterator[pa.Table]:
    """The rows of these recordings, under these camera names."""
    keys, names = (pa.array(list(side), pa.string()) for side in (cameras, cameras.values()))
    with source.open("rb") as file:
        for batch in pq.ParquetFile(file).iter_batches(_ROWS_AT_A_TIME):
            place = pc.index_in(batch["recording_id"], keys)
            rows = pa.table(batch).filter(place.is_valid())
            if (column := rows.schema.get_field_index("camera")) >= 0:
                rows = rows.set_column(column, "camera", names.take(place.drop_null()))
            yield rows
