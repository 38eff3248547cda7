"""Check a results folder and its sources against the hashes that were recorded."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from reelsift.archive.listing import check_sources, list_files
from reelsift.archive.names import readable
from reelsift.errors import UsageError
from reelsift.store.catalog import Catalog
from reelsift.store.files import sha256
from reelsift.store.layout import OWN_FOLDERS, Layout

if TYPE_CHECKING:
    from reelsift.results.tables import Results

_READERS = 4  # hashing releases the interpreter's lock; more would only make a disk seek


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]  # none if nothing has changed
    outputs: int
    sources: int
    moved: int  # of the sources, found by content somewhere else
    rescored: int
    seal: str  # the hash of the catalogue, which holds every other hash


def verify(
    results: "Results", archive: Sequence[Path], rescore: int, weights: Path | None
) -> Verdict:
    if rescore < 0:
        raise UsageError("--rescore is a number of recordings, and cannot be negative")
    layout = Layout(results.path)
    catalog = layout.read_catalog()
    problems = list(_check_outputs(layout, catalog))
    is_intact = not problems
    expected = {
        path: catalog.recordings[file.recording_id].sha256
        for path, file in sorted(catalog.files.items())
        if file.recording_id in catalog.recordings
    }
    actual = _hashes(list(expected))
    found = {digest: path for path, digest in actual.items() if digest == expected[path]}
    absent = [path for path in expected if path not in actual]
    if absent:
        found = _search(layout, catalog, absent, archive) | found
    for path, digest in expected.items():
        if actual.get(path, digest) != digest:
            problems.append(f"source changed: {readable(path)}")
        elif digest not in found:
            problems.append(f"source missing: {readable(path)}")
    moved = sum(expected[path] in found for path in absent)
    rescored = 0
    if rescore and is_intact:
        from reelsift.results.rescore import confirm_scores

        rescored, differences = confirm_scores(results, catalog, found, rescore, weights)
        problems += differences
    seal = sha256(layout.catalog)
    return Verdict(tuple(problems), len(catalog.outputs), len(expected), moved, rescored, seal)


def _check_outputs(layout: Layout, catalog: Catalog) -> Iterator[str]:
    present = {
        str(path.relative_to(layout.root)): str(path)
        for folder in OWN_FOLDERS
        for path in (layout.root / folder).rglob("*")
        if path.is_file()
    }
    actual = _hashes(list(present.values()))
    for name, output in sorted(catalog.outputs.items()):
        if actual.get(present.get(name, "")) == output.sha256:
            continue
        if name in catalog.moves and (layout.staging / catalog.moves[name]).exists():
            yield f"result not yet in place (finish the interrupted scan): {name}"
        else:
            yield f"result {'changed' if name in present else 'missing'}: {name}"
    for name in sorted(present.keys() - catalog.outputs.keys()):
        yield f"result added: {readable(name)}"


def _search(
    layout: Layout, catalog: Catalog, absent: list[str], archive: Sequence[Path]
) -> dict[str, str]:
    """Paths by hash, of files that have moved: along with the results, or into `archive`."""
    candidates = {
        os.path.normpath(layout.root / os.path.relpath(path, output))
        for output in {run.output for run in catalog.runs}
        for path in absent
    }
    if archive:
        check_sources(archive, layout.root)
        by_size = defaultdict(list)
        for path, file in list_files(archive).items():
            by_size[file.stamp and file.stamp[0]].append(path)
        for path in absent:
            recording = catalog.recordings[catalog.files[path].recording_id or ""]
            candidates.update(by_size.pop(recording.size_bytes, []))
    return {digest: path for path, digest in _hashes(sorted(candidates)).items()}


def _hashes(paths: list[str]) -> dict[str, str]:
    """Of those files that can be read."""

    def digest(path: str) -> str | None:
        with suppress(OSError):
            return sha256(Path(path)) if Path(path).is_file() else None
        return None

    with ThreadPoolExecutor(_READERS) as threads:
        return {p: d for p, d in zip(paths, threads.map(digest, paths), strict=True) if d}
