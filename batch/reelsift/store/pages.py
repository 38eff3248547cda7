"""The catalogue in pages, so that a run loads and rewrites only what it touches.

A page stands alone: a file lives with its recording, and a part holds the recordings of one page.
Each has its own file in the small tables, and a recording never moves to another page, so no reader
sees a row twice. A page is recalled into the run's `Catalog` before anything on it is needed.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import asdict, replace

from reelsift.store import finder
from reelsift.store.catalog import Catalog, Page, Spine
from reelsift.store.derived import BY_PAGE, of_page
from reelsift.store.layout import Layout, baseline_name, encode_page, merge, page_name, part_name
from reelsift.store.schemas import BY_FRAME, SCHEMAS
from reelsift.store.spines import GUIDE, ending_of, spine_of
from reelsift.store.staging import Staged, stage_bytes, stage_rows, stage_table

PAGE_FILES = 4800  # more make each commit slower; fewer make more files for a reader to open
_NEARBY = timedelta(days=1)
_FINDER, _STRETCHES = "finder.parquet", "stretches.parquet"


class Pages:
    def __init__(self, layout: Layout, catalog: Catalog) -> None:
        self._layout, self._catalog = layout, catalog
        self._stored = len(catalog.pages)
        self._marks: dict[int, bytes] = {}  # by loaded page: a hash of all that its files show
        self._homes: dict[str, int] = {}  # by path, recording id, part or output's name
        self._stretches: dict[int, pa.Table] = {}
        self._cameras, self._names = dict(catalog.cameras), self._naming()
        if not catalog.pages:  # a new folder, or format 1, all of which becomes the first page
            catalog.pages.append(Spine())
            self._marks[0] = b""
            self._homes = dict.fromkeys([*catalog.files, *catalog.recordings, *catalog.parts], 0)

    def home(self, recording_id: str) -> int:
        """The page of a recording that has been committed."""
        return self._homes[recording_id]

    @cached_property
    def finder(self) -> pa.Table:
        """Of the pages as they were when the folder was opened, or later."""
        pieces = [self._read(page_name(number, _FINDER)) for number in range(self._stored)]
        return pa.concat_tables([finder.SCHEMA.empty_table(), *pieces]).combine_chunks()

    def shelved(self) -> list[int]:
        return [number for number in range(self._stored) if number not in self._marks]

    def shelved_cameras(self, is_present: bool = False) -> set[str]:
        """Those with recordings that are not loaded; or only with such files in the archive."""
        rows = self._shelved_rows(~pc.field("gone") if is_present else pc.scalar(True))
        return set(rows["camera_id"].drop_null().unique().to_pylist())

    def recall(self, numbers: Iterable[int]) -> bool:
        """Load these pages. Returns whether any was not loaded already."""
        wanted = sorted(set(numbers) - self._marks.keys())
        for number in wanted:
            page = self._layout.read_page(self._catalog, number)
            self._marks[number] = self._mark(encode_page(page))
            for keys in asdict(page).values():
                self._homes |= dict.fromkeys(keys, number)
            merge(self._catalog, page)
        return bool(wanted)

    def recall_where(self, condition: pc.Expression) -> bool:
        return self.recall(self._shelved_rows(condition)["page"].unique().to_pylist())

    def recall_absent(self, sources: Sequence[Path], listed: Collection[str]) -> None:
        """The pages with files that were in these folders and are there no longer."""
        if self.shelved():
            rows = self._shelved_rows(~pc.field("gone") & ~finder.among(listed))
            folders = tuple(os.fsencode(f"{source}/") for source in sources)
            absent = zip(rows["path"].to_pylist(), rows["page"].to_pylist(), strict=True)
            self.recall(page for path, page in absent if path.startswith(folders))

    def recall_content(self, recording_id: str) -> None:
        if self.shelved():
            (numbers, pages), number = self._by_content, finder.number_of(recording_id)
            self.recall(pages[slice(*numbers.searchsorted([number, number + 1]))].tolist())

    def recall_cameras(self, camera_ids: Collection[str]) -> None:
        if camera_ids:
            self.recall_where(pc.field("camera_id").isin(list(camera_ids)))

    def recall_neighbours(self, keys: Collection[str]) -> bool:
        """The pages of the recordings that these follow, and of those that follow these."""
        if not (keys and self.shelved()):
            return False
        joins = (self._catalog.recordings[key].join for key in keys)
        before = [finder.number_of(join.follows) for join in joins if join and join.follows]
        after = pc.field("follows").isin(list(map(finder.number_of, keys)))
        return self.recall_where(after | pc.field("recording").isin(pa.array(before, pa.int64())))

    def recall_nearby(self, keys: Iterable[str]) -> None:
        """Each of these recordings' cameras' footage within a day, and the last before that."""
        starts: dict[str, list[datetime]] = defaultdict(list)
        for recording in (self._catalog.recordings[key] for key in keys):
            if recording.camera_id:
                starts[recording.camera_id] += (
                    [recording.start_time] if recording.start_time else []
                )
        if not (starts and self.shelved()):
            return
        rows = self.finder.select(["camera_id", "start_time", "page"])
        camera = pc.index_in(rows["camera_id"], pa.array(list(starts))).fill_null(-1).to_numpy()
        order = np.argsort(camera, kind="stable")
        bounds = camera[order].searchsorted(np.arange(len(starts) + 1))
        times, pages = rows["start_time"].to_numpy()[order], rows["page"].to_numpy()[order]
        for own, first, stop in zip(starts.values(), bounds, bounds[1:], strict=False):
            time, page = times[first:stop], pages[first:stop]
            if not own:
                self.recall(page[-1:].tolist())
                continue
            begin, end = np.datetime64(min(own) - _NEARBY), np.datetime64(max(own) + _NEARBY)
            if (earlier := time < np.datetime64(min(own))).any():
                begin = min(begin, time[earlier].max())
            self.recall(page[(begin <= time) & (time <= end)].tolist())

    def recall_renamed(self) -> None:
        """Load what shows a camera's old name, and put back a camera that shelved pages need."""
        catalog, names = self._catalog, self._naming()
        self.recall_cameras([key for key, name in self._names.items() if names.get(key) != name])
        if dropped := self._names.keys() - names.keys():
            for key in dropped & {recording.camera_id for recording in catalog.recordings.values()}:
                catalog.cameras[key] = self._cameras[key]

    def stage(self) -> tuple[dict[str, Staged], Catalog]:
        """The files of the pages that have changed, and the head that goes with them."""
        catalog, layout, staged = self._catalog, self._layout, dict[str, Staged]()
        pages, head_outputs = self._deal()
        self._cameras, self._names = dict(catalog.cameras), self._naming()
        for number, page in pages.items():
            text = encode_page(page)
            tables = {t: part_name(t, t + ending_of(number)) for t in BY_PAGE}
            tables = tables if catalog.kind == "results" else {}
            is_whole = all((layout.root / name).exists() for name in tables.values())
            if (mark := self._mark(text)) == self._marks[number] and is_whole:
                continue
            self._marks[number], catalog.pages[number] = mark, spine_of(catalog, page)
            rows, self._stretches[number] = of_page(replace(catalog, **asdict(page)))
            staged |= {name: stage_table(layout, t, [rows[t]]) for t, name in tables.items()}
            staged |= {
                page_name(number): stage_bytes(layout, pa.compress(text, "zstd", True)),
                page_name(number, _FINDER): stage_rows(
                    layout, finder.SCHEMA, [finder.rows_of(page, number)]
                ),
                page_name(number, _STRETCHES): stage_table(
                    layout, "coverage", [self._stretches[number]]
                ),
            }
        staged[GUIDE] = stage_bytes(layout, msgspec.json.encode(catalog.pages))
        return staged, replace(catalog, **asdict(head_outputs))

    def stretches(self) -> pa.Table:
        """Of every page."""
        for number in set(range(len(self._catalog.pages))) - self._stretches.keys():
            self._stretches[number] = self._read(page_name(number, _STRETCHES))
        return pa.concat_tables([SCHEMAS["coverage"].empty_table(), *self._stretches.values()])

    def _deal(self) -> tuple[dict[int, Page], Page]:
        """Each loaded page as it now is, and the outputs that the head keeps."""
        catalog, homes, spines = self._catalog, self._homes, self._catalog.pages
        if spines[-1].files < PAGE_FILES and not catalog.files.keys() <= homes.keys():
            self.recall([len(spines) - 1])

        def with_room() -> int:
            if spines[-1].files >= PAGE_FILES or len(spines) - 1 not in self._marks:
                spines.append(Spine())
                self._marks[len(spines) - 1] = b""
            spines[-1].files += 1
            return len(spines) - 1

        pages: dict[int, Page] = defaultdict(Page, {number: Page() for number in self._marks})
        for path, file in catalog.files.items():
            key = file.recording_id or path
            home = homes.get(key, homes.get(path))
            homes[path] = homes[key] = with_room() if home is None else home
            pages[homes[path]].files[path] = file
        for key, recording in catalog.recordings.items():
            homes[key] = homes[key] if key in homes else with_room()
            pages[homes[key]].recordings[key] = recording
        for part, held in catalog.parts.items():
            homes[part] = homes[next(iter(held))] if held else homes.get(part, max(pages))
            pages[homes[part]].parts[part] = held
        # Baselines that have been revised join a page, or a year's worth would swell the head.
        current = {baseline_name(b) for c in catalog.cameras.values() for b in c.baselines.values()}
        head = Page()
        for name, output in catalog.outputs.items():
            folder, _, file_name = name.partition("/")
            home = homes.get(file_name.removesuffix(".parquet") if folder in BY_FRAME else name)
            if (
                home is None
                and pages
                and folder in ("baselines", "superseded")
                and name not in current
            ):
                home = homes[name] = max(pages)
            (head if home is None else pages[home]).outputs[name] = output
        return pages, head

    def _naming(self) -> dict[str, str]:
        return {key: camera.name for key, camera in self._catalog.cameras.items()}

    def _mark(self, text: bytes) -> bytes:
        return hashlib.sha256(text).digest() + repr(self._names).encode()

    def _shelved_rows(self, condition: pc.Expression) -> pa.Table:
        if not (shelved := self.shelved()):
            return finder.SCHEMA.empty_table()
        return self.finder.filter(pc.field("page").isin(shelved) & condition)

    @cached_property
    def _by_content(self) -> tuple[np.ndarray, np.ndarray]:
        numbers = self.finder["recording"].fill_null(-1).to_numpy()
        order = np.argsort(numbers)
        return numbers[order], self.finder["page"].to_numpy()[order]

    def _read(self, name: str) -> pa.Table:
        content = self._layout.read_checked(self._catalog, name)
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
