"""Check a results folder and its sources against the hashes that were recorded."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
    seal: str  # the hash of the catalogue's head, which leads to every other hash
    notes: tuple[str, ...] = ()  # what was not checked, and why


class Expected(NamedTuple):
    sha256: str
    size_bytes: int


def verify(
    results: "Results", archive: Sequence[Path], rescore: int, weights: Path | None, skip_gone: bool
) -> Verdict:
    if rescore < 0:
        raise UsageError("--rescore is a number of recordings, and cannot be negative")
    layout = Layout(results.path)
    if layout.is_busy():  # its commits would look like changes
        raise layout.refusal()
    catalog = layout.read_head()
    expected: dict[str, Expected] = {}
    gone = expired = 0
    for page in layout.read_pages(catalog):
        catalog.outputs |= page.outputs
        expired += sum(any(s.expired for s in r.scans.values()) for r in page.recordings.values())
        for path, file in page.files.items():
            if skip_gone and file.state == "gone":
                gone += 1
            elif recording := page.recordings.get(file.recording_id or ""):
                expected[path] = Expected(recording.sha256, recording.size_bytes)
    problems = list(_check_outputs(layout, catalog))
    is_intact = not problems
    actual = _hashes(sorted(expected))
    found = {digest: path for path, digest in actual.items() if digest == expected[path].sha256}
    absent = {path: known for path, known in expected.items() if path not in actual}
    if absent:
        found = _search(layout, catalog, absent, archive) | found
    for path, (digest, _) in sorted(expected.items()):
        if actual.get(path, digest) != digest:
            problems.append(f"source changed: {readable(path)}")
        elif digest not in found:
            problems.append(f"source missing: {readable(path)}")
    moved = sum(known.sha256 in found for known in absent.values())
    notes = [f"Sources that a run saw leave the archive, not looked for: {gone:,}"] * bool(gone)
    notes += [f"Recordings whose maps or frames have expired: {expired:,}"] * bool(expired)
    rescored = 0
    if rescore and is_intact:
        from reelsift.results.rescore import confirm_scores

        rescored, differences, remarks = confirm_scores(results, catalog, found, rescore, weights)
        problems, notes = problems + differences, notes + remarks
    counts = (len(catalog.outputs), len(expected), moved, rescored)
    return Verdict(tuple(problems), *counts, sha256(layout.catalog), tuple(notes))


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
    leaving = {name for names in catalog.removals.values() for name in names}
    for name in sorted(present.keys() - catalog.outputs.keys()):
        what = "not yet removed (finish the interrupted scan)" if name in leaving else "added"
        yield f"result {what}: {readable(name)}"


def _search(
    layout: Layout, catalog: Catalog, absent: dict[str, Expected], archive: Sequence[Path]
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
        for known in absent.values():
            candidates.update(by_size.pop(known.size_bytes, []))
    return {digest: path for path, digest in _hashes(sorted(candidates)).items()}


def _hashes(paths: list[str]) -> dict[str, str]:
    """Of those files that can be read."""

    def digest(path: str) -> str | None:
        with suppress(OSError):
            return sha256(Path(path)) if Path(path).is_file() else None
        return None

    with ThreadPoolExecutor(_READERS) as threads:
        return {p: d for p, d in zip(paths, threads.map(digest, paths), strict=True) if d}
