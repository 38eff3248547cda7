"""Give cameras the regions that the user has drawn, which are part of how they are scored."""

from collections.abc import Iterable

from reelsift.archive.regions import WHOLE, parse_polygon
from reelsift.archive.rules import matches
from reelsift.engine.given import Given
from reelsift.engine.session import Session
from reelsift.engine.surveying import NO_TIME
from reelsift.errors import UsageError
from reelsift.features.regions import watched_cells
from reelsift.settings import suggestion
from reelsift.store.catalog import Camera
from reelsift.store.context import Polygon, Regions


def confine(session: Session, given: Given | None) -> None:
    """A camera for which none are given keeps the regions that it has."""
    catalog, settings, cameras = session.catalog, session.settings, session.cameras()
    if session.sees_all and not any(file.note == NO_TIME for file in catalog.files.values()):
        _check_patterns(session)
    drawn = [list(map(parse_polygon, texts)) for texts in (settings.region, settings.exclude)]
    changed = set()
    for key, camera in cameras.items():
        rule = session.rules.of(camera.name)
        include, exclude = (
            _polygons(camera, [*shared, *map(parse_polygon, own)])
            for shared, own in zip(drawn, (rule.region, rule.exclude), strict=True)
        )
        if not (include or exclude):
            continue
        regions = Regions(() if WHOLE in include else include, exclude)
        if not watched_cells(regions, *camera.shape).any():
            raise UsageError(f"the regions leave nothing of {camera.name}'s picture to watch")
        if regions != (camera.regions or Regions()):
            camera.regions = None if regions == Regions() else regions
            changed.add(key)
            if not (given and given.folder) and not (rule.baseline or rule.pinned_ids):
                camera.baselines = {}
    if given and not settings.rescan:
        _check_same(session, changed)


def _polygons(camera: Camera, drawn: Iterable[tuple[str | None, Polygon]]) -> tuple[Polygon, ...]:
    return tuple(sorted({points for to, points in drawn if matches(camera.name, to or "*")}))


def _check_patterns(session: Session) -> None:
    """A misspelt name would leave a camera scanned in a way that the user did not ask for."""
    names = sorted(camera.name for camera in session.catalog.cameras.values())
    patterns = [parse_polygon(t)[0] for t in (*session.settings.region, *session.settings.exclude)]
    patterns += [entry.name for entry in session.rules.entries if not entry.files]
    for pattern in filter(None, patterns if names else ()):
        if not any(matches(name, pattern) for name in names):
            raise UsageError(f"no camera matches {pattern!r}{suggestion(pattern, names)}")


def _check_same(session: Session, changed: set[str]) -> None:
    catalog, inputs = session.catalog, session.sources()
    differing = changed & session.folder.pages.shelved_cameras() if changed else set()
    for key, recording in catalog.recordings.items():
        if recording.camera_id and (key in inputs or recording.camera_id in changed):
            regions = catalog.cameras[recording.camera_id].regions
            if any(scan.context.regions != regions for scan in recording.scans.values()):
                differing.add(recording.camera_id)
    if differing:
        raise UsageError(
            f"the results of {min(catalog.cameras[key].name for key in differing)} in "
            f"{session.folder.layout.root} were scored with other regions: "
            "add --rescan to score them afresh"
        )
