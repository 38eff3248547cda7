"""What a job finds in its sources: which are away, and which files are new or still growing."""

from dataclasses import dataclass
from pathlib import Path
from time import sleep, time

from reelsift.archive.listing import GROWING, has_changed, list_files
from reelsift.archive.names import family, readable, suggested_name
from reelsift.errors import UsageError
from reelsift.jobs.reading import JobFile
from reelsift.store import finder
from reelsift.store.catalog import Catalog, File
from reelsift.store.pages import Pages

_LONGEST_WAIT_S = 10.0


@dataclass(frozen=True)
class Arrivals:
    present: list[Path]  # of the sources
    away: list[str]  # a line about each of the others
    listed: dict[str, File]  # every file
    waiting: dict[str, File]  # those that there is something to do about
    new: list[str]  # of these, the ones that no run has seen as they are now


def take_stock(job: JobFile, catalog: Catalog, pages: Pages) -> Arrivals:
    present, away, listed = [], [], dict[str, File]()
    for source in job.sources:
        files = _files_in(source, job.keys.report)
        if any(file.stamp for file in files.values()):
            present.append(source)
            listed |= files
        else:  # a mount point stays behind as an empty folder
            cause = files[str(source)].note if str(source) in files else "holds no files"
            away.append(f"Source {readable(str(source))} {cause}. Is it mounted?")
    settings = job.settings
    done = set() if settings.rescan else finder.settled(pages.finder, listed, settings.detectors)
    waiting = {path: listed[path] for path in sorted(listed.keys() - done)}
    pages.recall_where(finder.among(waiting))
    new = [path for path, file in waiting.items() if _is_new(file, catalog.files.get(path))]
    unread = new + [p for p in waiting if getattr(catalog.files.get(p), "state", "") == "growing"]
    for path in _growing({path: waiting[path] for path in unread}, job.keys.settle_seconds):
        waiting[path] = File("growing", waiting[path].stamp, note=GROWING)
    return Arrivals(present, away, listed, waiting, new)


def cameras_of(job: JobFile, catalog: Catalog, paths: list[str]) -> dict[str, str]:
    """Each file's camera's id: by its names if it has not been read, or the name it would get."""
    by_family = {key: camera_id for camera_id, c in catalog.cameras.items() for key in c.families}
    by_name = {camera.name: camera_id for camera_id, camera in catalog.cameras.items()}

    def camera_of(path: str) -> str:
        file = catalog.files.get(path)
        recording = catalog.recordings.get(file.recording_id or "") if file else None
        if recording and recording.camera_id:
            return recording.camera_id
        name = job.rules.camera_of(path) or job.settings.camera
        if not name and family(path) in by_family:
            return by_family[family(path)]
        return by_name.get(name or "", name or f"{suggested_name(path)} (new)")

    return {path: camera_of(path) for path in paths}


def _files_in(source: Path, report: Path | None) -> dict[str, File]:
    try:
        files = list_files([source])
    except UsageError:
        return {}
    return {path: f for path, f in files.items() if not (report and path.startswith(f"{report}/"))}


def _is_new(found: File, known: File | None) -> bool:
    return bool(found.stamp and not (known and known.stamp and known.stamp[:2] == found.stamp[:2]))


def _growing(files: dict[str, File], settle_s: float) -> list[str]:
    """Those written to within `settle_s`. A short wait tells a fresh copy from a live recording."""
    stamps = {path: file.stamp for path, file in files.items() if file.stamp}

    def age_s(path: str) -> float:
        return time() - stamps[path][1] / 1e9

    recent = [path for path in stamps if abs(age_s(path)) < settle_s]
    if recent:
        sleep(min(max(settle_s - min(map(age_s, recent)), 0), _LONGEST_WAIT_S))
    return [p for p in recent if has_changed(Path(p), stamps[p]) or 0 <= age_s(p) < settle_s]
