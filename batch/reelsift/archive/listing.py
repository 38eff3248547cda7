"""Every file under the sources, without opening any."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from reelsift.errors import UsageError
from reelsift.store.catalog import File, Stamp
from reelsift.store.layout import MARKER, OWN_NAMES, REPORT_MARKER, REPORT_NAMES

GROWING = "still being written, so left for the next run"
_OURS = {MARKER: OWN_NAMES, REPORT_MARKER: REPORT_NAMES}  # what lies beside each marker


def check_sources(sources: Sequence[Path], output: Path) -> None:
    if not sources:
        raise UsageError("give at least one file or folder to read")
    for source in sources:
        if not source.exists():
            raise UsageError(f"there is no file or folder {source}")
        if source == output:
            raise UsageError(f"{source} is both source and output: give -o a folder of its own")


def list_files(sources: Sequence[Path]) -> dict[str, File]:
    """Files by path, as "video" until they are read. Links are followed, each folder once.

    What reelsift itself wrote is left out, so results and reports may lie inside the archive.
    """
    seen: set[tuple[int, int]] = set()
    found: dict[str, File] = {}
    for source in sources:
        found.update(_walk(str(source), seen))
    if not found:
        raise UsageError(f"there are no files in {', '.join(map(str, sources))}")
    return dict(sorted(found.items()))


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def has_changed(path: Path, stamp: Stamp) -> bool:
    """Whether the file has been written to or removed. A change of owner or mode is neither."""
    try:
        return stamp_of(path.stat())[:2] != stamp[:2]
    except OSError:
        return True


def _walk(top: str, seen: set[tuple[int, int]]) -> Iterator[tuple[str, File]]:
    paths, linked = [top], list[str]()
    while paths or linked:
        # Links go last, so that a folder is listed under its own name if it can be.
        path = (paths or linked).pop()
        try:
            status = Path(path).stat()
            if stat.S_ISREG(status.st_mode):
                yield path, File("video", stamp_of(status))
            elif not stat.S_ISDIR(status.st_mode):
                yield path, File("skipped", note="not a regular file")
            elif _identity(status) not in seen:
                seen.add(_identity(status))
                with os.scandir(path) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
                ours = [names for entry in entries for names in _OURS.get(entry.name, ())]
                for entry in entries:
                    if not (ours and (entry.name in ours or entry.name.endswith(".partial"))):
                        (linked if entry.is_symlink() else paths).append(entry.path)
        except OSError as error:
            is_loop = error.errno == errno.ELOOP
            note = f"cannot be read: {error.strerror}"
            yield path, File("skipped" if is_loop else "unreadable", note=note)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
