"""After scanning, with no decoding: regroup stored events, and merge each day's parts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from reelsift.detectors.events import find_events
from reelsift.engine.errands import each
from reelsift.engine.pool import packed
from reelsift.engine.session import Session
from reelsift.errors import ReelsiftError
from reelsift.store import minutes
from reelsift.store.catalog import Event
from reelsift.store.files import sha256
from reelsift.store.folder import rows_of
from reelsift.store.layout import Layout, part_name
from reelsift.store.parts import GROUPED, UNDATED, add_part, by_scan, scans_by_part, slot_of
from reelsift.store.schemas import BY_FRAME
from reelsift.store.staging import Staged, stage_table

_FULL_S = 86_400.0  # of footage in a merged part, which bounds those of undated recordings


@dataclass(frozen=True)
class _Stored:
    """A committed file. Workers check it, because passing on a change would hide it."""

    path: Path
    sha256: str

    def is_intact(self) -> bool:
        return self.path.is_file() and sha256(self.path) == self.sha256


@dataclass(frozen=True)
class _Merger:
    held: dict[str, str]
    files: dict[str, list[_Stored]]  # by table


def regroup(session: Session) -> None:
    """Bring events to the folder's sensitivity, and give format 1's scans their minutes."""
    catalog, threshold = session.catalog, session.catalog.threshold
    spines = enumerate(catalog.pages)
    session.folder.pages.recall(n for n, spine in spines if {*spine.thresholds} - {threshold})
    stale = {
        file: scans
        for part, scans in scans_by_part(catalog).items()
        if any(scan.threshold != threshold or scan.minutes is None for scan in scans.values())
        for file in _stored(session, "frames", [part])
    }
    answers = each(session.pool, partial(_regrouped, threshold), list(stale), "regrouping")
    for scans, answer in zip(stale.values(), answers, strict=True):
        for key, scan in scans.items():
            if "frames" not in scan.expired:
                scan.threshold, (scan.events, scan.minutes) = threshold, answer.get(key, ([], b""))
    if stale:
        session.commit()


def merge_parts(session: Session) -> None:
    """One part for each camera and day. A day that may yet grow has one for each run."""
    folder, scans = session.folder, scans_by_part(session.catalog)
    groups, mergers = list(_groups(session)), []
    for parts in groups:
        held = {key: name for part in parts for key, name in folder.catalog.parts[part].items()}
        mergers.append(_Merger(held, {table: _stored(session, table, parts) for table in BY_FRAME}))
    answers = each(session.pool, partial(_merged, folder.layout), mergers, "merging results")
    for parts, merger, staged in zip(groups, mergers, answers, strict=True):
        if staged is None:
            continue  # left as it is, for `verify` to report
        name = add_part(folder, merger.held, staged)
        for table in staged:
            folder.remove((part_name(table, part) for part in parts), part_name(table, name))
        for part in parts:
            del folder.catalog.parts[part]
            for scan in scans[part].values():
                scan.part = name


def _groups(session: Session) -> Iterator[list[str]]:
    catalog, by_slot, latest = session.catalog, defaultdict(list), dict[str, str]()
    scans = scans_by_part(catalog)
    for part, own in scans.items():
        slot, *others = {slot_of(session.folder, key) for key, _ in own}
        if not others and not any(scan.expired for scan in own.values()):
            by_slot[slot].append(part)
        if slot.day != UNDATED:
            latest[slot.camera_id] = max(slot.day, latest.get(slot.camera_id, ""))

    def is_fresh(part: str) -> bool:
        return any(scan.run_id == session.record.run_id for scan in scans[part].values())

    def footage_s(part: str) -> float:
        return sum(catalog.recordings[key].duration_s for key in catalog.parts[part])

    # Only cameras with new rows, so that a run with nothing to scan starts no worker.
    busy = {slot.camera_id for slot, parts in by_slot.items() if any(map(is_fresh, parts))}
    for slot, parts in by_slot.items():
        is_over = slot.camera_id in busy and slot.day < latest.get(slot.camera_id, "")
        parts = [part for part in parts if is_over or is_fresh(part)]
        packs = packed(parts, footage_s, _FULL_S) if slot.day == UNDATED else [parts]
        yield from (pack for pack in packs if len(pack) > 1)


def _stored(session: Session, table: str, parts: Sequence[str]) -> list[_Stored]:
    root, outputs = session.folder.layout.root, session.catalog.outputs
    names = (part_name(table, part) for part in parts)
    return [_Stored(root / name, outputs[name].sha256) for name in names if name in outputs]


def _regrouped(threshold: float, file: _Stored) -> dict[tuple[str, str], tuple[list[Event], bytes]]:
    if not file.is_intact():
        raise ReelsiftError(f"{file.path} has changed: restore it, or scan into a new folder")
    with file.path.open("rb") as content:
        frames = pq.ParquetFile(content).read([*GROUPED, "activity"])
    return {
        k: (find_events(rows, threshold), minutes.summarise(rows)) for k, rows in by_scan(frames)
    }


def _merged(layout: Layout, merger: _Merger) -> dict[str, Staged] | None:
    if not all(file.is_intact() for files in merger.files.values() for file in files):
        return None
    return {
        table: stage_table(layout, table, (r for f in files for r in rows_of(f.path, merger.held)))
        for table, files in merger.files.items()
        if files
    }
