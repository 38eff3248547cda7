"""What a run did and did not scan, which decides its exit status."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from reelsift.archive.names import readable
from reelsift.store.catalog import Catalog, Recording

INCOMPLETE = 3


@dataclass(frozen=True)
class Summary:
    """Of one run's inputs, those that earlier runs scanned included."""

    recording_ids: tuple[str, ...]
    cameras: int
    frames: int
    scanned_s: float
    unscanned_s: float  # as far as it is known: an unreadable file has no length
    problems: tuple[tuple[str, str], ...]  # path and cause, wherever footage was not scanned
    notes: tuple[tuple[str, str], ...]  # path and remark
    other_files: dict[str, int]  # by state: skipped, growing, deferred
    backlog: tuple[str, ...] = ()  # the paths that a job had no time left for
    alarms: tuple[str, ...] = ()  # a job's missing sources and silent cameras
    warnings: tuple[str, ...] = ()  # what else its operator should know
    report: Path | None = None  # its page, if a job refreshed one

    @property
    def left_for_later(self) -> int:
        return self.other_files.get("growing", 0) + self.other_files.get("deferred", 0)

    @property
    def exit_status(self) -> int:
        return INCOMPLETE if self.problems or self.backlog or self.alarms else 0


def summarise(
    catalog: Catalog,
    paths: Iterable[str],
    detectors: Collection[str] = (),
    deferred: Collection[str] = (),
    lost: Iterable[tuple[str, str]] = (),
    backlog: Collection[str] = (),
) -> Summary:
    """`deferred` are recordings that were read only to learn from; `lost` are paths and causes."""
    files = {path: catalog.files[path] for path in paths if path not in backlog}
    held = {f.recording_id for f in files.values() if f.state == "video" and f.recording_id}
    keys = sorted(held - set(deferred), key=lambda key: catalog.recordings[key].path)
    recordings = [catalog.recordings[key] for key in keys]
    others = Counter(f.state for f in files.values() if f.state not in ("video", "unreadable"))
    others.update(["deferred"] * len(deferred))
    problems = [(path, f.note or "") for path, f in files.items() if f.state == "unreadable"]
    problems, notes = [*problems, *lost], []
    scanned_s = unscanned_s = 0.0
    for recording in recordings:
        lost_s = sum(gap.end_s - gap.start_s for gap in recording.gaps if gap.lost)
        is_unscored = any(name not in recording.scans for name in detectors)
        if problem := _problem(recording, is_unscored):
            problems.append((recording.path, problem))
        elif recording.note:
            notes.append((recording.path, recording.note))
        if is_unscored or recording.status == "unreadable":
            unscanned_s += recording.duration_s
        else:
            unscanned_s += lost_s
            scanned_s += _scanned_s(recording)
    return Summary(
        recording_ids=tuple(keys),
        cameras=len({recording.camera_id for recording in recordings} - {None}),
        frames=sum(recording.frame_count or 0 for recording in recordings),
        scanned_s=scanned_s,
        unscanned_s=unscanned_s,
        problems=tuple((readable(path), cause) for path, cause in problems),
        notes=tuple((readable(path), note) for path, note in notes),
        other_files={str(state): count for state, count in others.items()},
        backlog=tuple(sorted(map(readable, backlog))),
    )


def _scanned_s(recording: Recording) -> float:
    if recording.status != "partial":
        return recording.duration_s
    suspect = sum(gap.last_frame - gap.first_frame + 1 for gap in recording.gaps)
    return min(
        ((recording.frame_count or 0) - suspect) / (recording.rate_hz or 1), recording.duration_s
    )


def _problem(recording: Recording, is_unscored: bool) -> str | None:
    if recording.status == "unreadable":
        return f"unreadable: {recording.note}"
    if is_unscored:
        return recording.note or "not scanned"
    if recording.status == "partial":
        return ", ".join(dict.fromkeys(gap.reason for gap in recording.gaps if gap.lost))
    return None
