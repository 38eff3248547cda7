"""Parts: the files of the tables by frame. Each holds one camera's footage of one day."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelsift.store.catalog import Catalog, Scan
from reelsift.store.layout import part_name
from reelsift.store.schemas import BOX
from reelsift.store.staging import Staged

if TYPE_CHECKING:
    from reelsift.store.folder import Folder

UNDATED = "undated"
GROUPED = ["recording_id", "detector", "frame", "time_s", "score", "reason", *BOX, "stretch"]
"""The columns of `frames` that events are made from."""


class Slot(NamedTuple):
    """Recordings that agree in this may share a part."""

    page: int
    camera_id: str
    day: str


def slot_of(folder: "Folder", recording_id: str) -> Slot:
    recording = folder.catalog.recordings[recording_id]
    day = f"{recording.start_time:%Y%m%d}" if recording.start_time else UNDATED
    return Slot(folder.pages.home(recording_id), recording.camera_id or "", day)


def add_part(folder: "Folder", held: dict[str, str], staged: Mapping[str, Staged]) -> str:
    """Enter a new part, given the camera's name in each recording's rows. Returns its name."""
    catalog, slot = folder.catalog, slot_of(folder, next(iter(held)))
    catalog.parts_made += 1
    name = f"part-{slot.camera_id}-{slot.day}-{catalog.parts_made}"
    catalog.parts[name] = held
    for table, file in staged.items():
        folder.add(part_name(table, name), file)
    return name


def scans_by_part(catalog: Catalog) -> dict[str, dict[tuple[str, str], Scan]]:
    """Within each part, by recording id and detector."""
    parts: dict[str, dict[tuple[str, str], Scan]] = defaultdict(dict)
    for key, recording in catalog.recordings.items():
        for detector, scan in recording.scans.items():
            parts[scan.part][key, detector] = scan
    return parts


def expire(folder: "Folder", table: str, before: datetime) -> None:
    """Delete a table's parts whose every row was scored before then."""
    catalog = folder.catalog
    spines = enumerate(catalog.pages)
    folder.pages.recall(n for n, spine in spines if spine.oldest.get(table, before) < before)
    old = {run.run_id for run in catalog.runs if run.started < before}
    for part, scans in scans_by_part(catalog).items():
        if all(scan.run_id in old for scan in scans.values()):
            folder.remove([part_name(table, part)])
            for scan in scans.values():
                scan.expired = sorted({*scan.expired, table})


def by_scan(frames: pa.Table) -> Iterator[tuple[tuple[str, str], dict[str, np.ndarray]]]:
    """Frame rows in order, for each recording and detector."""
    if not len(frames):
        return
    keys = GROUPED[:2]
    frames = frames.sort_by([(name, "ascending") for name in GROUPED[:3]]).combine_chunks()
    columns = {name: frames[name].to_numpy() for name in frames.column_names if name not in keys}
    changes = [pc.not_equal(frames[key][1:], frames[key][:-1]).to_numpy() for key in keys]
    for first, stop in pairwise([0, *np.flatnonzero(changes[0] | changes[1]) + 1, len(frames)]):
        key, detector = (frames[name][first].as_py() for name in keys)
        yield (key, detector), {name: column[first:stop] for name, column in columns.items()}
