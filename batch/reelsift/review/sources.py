"""Open the originals behind some events, and work on the events on every core."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import av

from reelsift.engine.progress import stage
from reelsift.errors import UsageError
from reelsift.review.reasons import LASTING
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.excerpts import Excerpt, Footage
from reelsift.video.index import build_index

if TYPE_CHECKING:
    from reelsift.results.tables import Results

Row = dict[str, Any]
T = TypeVar("T")
_MAX_THREADS = 8  # each holds a decoder and an encoder, and they share one interpreter


@dataclass(frozen=True)
class Refused:
    cause: str


@dataclass(frozen=True)
class Original:
    """A recording's file, whose hash has just been checked."""

    results: "Results"  # narrowed to the recording
    footage: Footage
    recording: Row
    gaps: list[Row]

    def excerpt(self, event: Row, pad_s: float, longest_s: float) -> Excerpt:
        """The event with its padding, up to any gap. Of a longer one, the part that matters."""
        frame, time_s = event["peak_frame"], event["peak_s"]
        if event["reason"] in LASTING:
            frame, time_s = event["first_frame"], event["start_s"]
        before_s, after_s = time_s - event["start_s"] + pad_s, event["end_s"] - time_s + pad_s
        before_s = min(before_s, max(longest_s / 2, longest_s - after_s))
        after_s = min(after_s, longest_s - before_s)
        first = max((g["last_frame"] + 1 for g in self.gaps if g["last_frame"] < frame), default=0)
        stops = (gap["first_frame"] for gap in self.gaps if gap["first_frame"] > frame)
        last = min(stops, default=self.recording["frame_count"]) - 1
        return self.footage.around(frame, time_s, before_s, after_s).part(first, last)


def each_event(
    results: "Results",
    events: Sequence[Row],
    archive: Sequence[Path],
    title: str,
    work: Callable[[Original, Row], T],
) -> dict[str, T | Refused]:
    """What `work` gives for each event, by id. Each source is hashed and indexed once."""
    for folder in archive:
        if not folder.is_dir():
            raise UsageError(f"--archive {folder} is not a folder")
    if not events:
        return {}
    wanted = _by_recording(events)
    results = results.within(recordings=list(wanted))
    recordings, files, gaps = (
        _by_recording(results.table(name).to_pylist()) for name in ("recordings", "files", "gaps")
    )
    by_size = _by_size(archive)

    def attempt(original: Original, event: Row) -> T | Refused:
        try:
            return work(original, event)
        except (Unreadable, NotVideo) as error:
            return Refused(str(error))
        except av.FFmpegError as error:
            if isinstance(error, OSError):  # such as a full disk, which is no fault of the event's
                raise
            return Refused(f"FFmpeg cannot write it: {error.strerror}")

    def whole_recording(key: str) -> list[T | Refused]:
        (recording,) = recordings[key]
        named = [Path(os.fsdecode(file["path_bytes"] or file["path"])) for file in files[key]]
        named = named or [Path(recording["path"])]
        footage = _open(recording, named, [*_beside(results.path, named)], by_size)
        if isinstance(footage, Refused):
            return [footage] * len(wanted[key])
        original = Original(results.within(recordings=[key]), footage, recording, gaps[key])
        return list(inner.map(lambda event: attempt(original, event), wanted[key]))

    # The outer threads hash and then wait, so that one long file's events use every core too.
    threads = min(len(os.sched_getaffinity(0)), _MAX_THREADS)
    inner, outer = ThreadPoolExecutor(threads), ThreadPoolExecutor(threads)
    done: dict[str, T | Refused] = {}
    try:
        with stage(title, len(events)) as advance:
            for key, made in zip(wanted, outer.map(whole_recording, wanted), strict=True):
                done |= zip((event["event_id"] for event in wanted[key]), made, strict=True)
                advance(len(made), 0)
    finally:
        outer.shutdown(wait=False, cancel_futures=True)
        inner.shutdown(cancel_futures=True)
    return done


def _by_recording(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["recording_id"]].append(row)
    return grouped


def _by_size(archive: Sequence[Path]) -> dict[int, list[Path]]:
    found = defaultdict(list)
    for path in (path for folder in archive for path in sorted(folder.rglob("*"))):
        found[_size(path)].append(path)
    return dict(found)


def _beside(results: Path, paths: list[Path]) -> Iterator[Path]:
    """Where files would be that moved along with the results, in them or next to them."""
    for path in paths:
        for depth in range(1, len(path.parts)):
            yield from (root.joinpath(*path.parts[depth:]) for root in (results, results.parent))


def _open(
    recording: Row, named: list[Path], beside: list[Path], by_size: dict[int, list[Path]]
) -> Footage | Refused:
    size = recording["size_bytes"]
    same_name_first = sorted(by_size.get(size, []), key=lambda path: path.name != named[0].name)
    cause = "is missing: if it has moved, give --archive DIR"
    if any(_size(path) >= 0 for path in named):
        cause = "has changed since it was scanned"
    for path in dict.fromkeys([*named, *beside, *same_name_first]):
        if _size(path) == size:
            with suppress(Unreadable, NotVideo):
                if (index := build_index(path)).sha256 == recording["sha256"]:
                    return Footage(path, index, recording["frame_count"])
            if not os.access(path, os.R_OK):
                cause = "cannot be read: permission denied"
    return Refused(f"the source {cause}")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size if path.is_file() else -1
    except OSError:
        return -1
