"""Give this run's recordings their cameras and wall-clock starts, or take them back to rescan."""

from collections import defaultdict

from reelsift.archive import cameras, joins, views
from reelsift.archive.timing import correct_clocks, set_starts, timings
from reelsift.engine.given import Given
from reelsift.engine.session import Session
from reelsift.engine.surveying import outdated, survey
from reelsift.engine.window import Window
from reelsift.store.joins import Join


def place(session: Session, given: Given | None) -> None:
    catalog, pages = session.catalog, session.folder.pages
    fixed = given.serving(catalog) if given else None
    # Recordings that a run without --baseline grouped must now be matched against it.
    strays = {
        key: camera_id
        for key in (session.readable() if given and given.learners and fixed else ())
        if (camera_id := catalog.recordings[key].camera_id) and camera_id not in (fixed or ())
    }
    for key in strays:
        catalog.recordings[key].camera_id = None
    survey(session, [path for path in outdated(session) if _state(session, path) == "video"])

    inputs = list(session.readable())
    new = {key: r.view for key in inputs if not (r := catalog.recordings[key]).camera_id}
    learnt = {key: list(c.views) for key, c in catalog.cameras.items() if c.baselines}
    for name, keys in _named(session, inputs).items():
        # Renaming and merging depend on what else a camera holds.
        held = {catalog.recordings[key].camera_id or "" for key in keys} - {""}
        held |= set(() if cameras.named(catalog, name) else fixed or ())
        pages.recall_cameras([key for key in held if catalog.cameras[key].name != name])
        cameras.assign(catalog, keys, name, fixed)
    ungrouped = [key for key in inputs if not catalog.recordings[key].camera_id]
    cameras.group(catalog, ungrouped, fixed, timings(catalog, session.timing))
    for key, camera_id in strays.items():
        catalog.recordings[key].camera_id = catalog.recordings[key].camera_id or camera_id
    corrected = correct_clocks(catalog, session.sources(), session.timing)
    pages.recall_cameras(corrected)
    set_starts(catalog, session.sources(), session.timing, corrected)
    pages.recall_nearby(new)
    joins.link(catalog, inputs)
    for key, view in new.items():
        if (known := learnt.get((recording := catalog.recordings[key]).camera_id or "")) and view:
            recording.novel = _is_novel(recording.join or Join(), view, known)


def _is_novel(join: Join, view: bytes, known: list[bytes]) -> bool:
    """Not every turn: a camera turns at each dusk, and that night must be scored before it teaches.

    One that nothing explains counts even if the view is known, as it may be only from straying.
    """
    is_unseen = not any(views.is_same(view, each) for each in known)
    return not join.astray and (is_unseen or (join.turned and not join.explained))


def _named(session: Session, inputs: list[str]) -> dict[str, list[str]]:
    """The recordings whose camera the user has named, by that name."""
    named = defaultdict(list)
    for key in inputs:
        path = session.catalog.recordings[key].path
        if name := session.rules.camera_of(path) or session.settings.camera:
            named[name].append(key)
    return named


def forget_scans(session: Session, given: Given, window: Window) -> None:
    """For --rescan: the inputs are placed and scored as if they were new."""
    catalog, settings = session.catalog, session.settings
    asked = (session.record.sources, settings.from_time, settings.to_time, settings.camera)
    drawn = (settings.region, settings.exclude, session.rules.entries)
    command = repr((asked, drawn, given.scoring, sorted(given.baseline_ids)))
    if catalog.rescanning == command:
        return  # this very command was interrupted, and is resuming
    catalog.rescanning, touched = command, set()
    for key in session.sources():
        if window.holds_recording(recording := catalog.recordings[key]):
            session.folder.retire(key)
            touched.add(recording.camera_id)
            recording.camera_id, recording.wanted, recording.status = None, [], "pending"
    # A camera learns again only from all its footage: one clip must not replace its normal.
    present = {file.recording_id for file in catalog.files.values() if file.state == "video"}
    others = {r.camera_id for key, r in catalog.recordings.items() if r.scans and key in present}
    others |= session.folder.pages.shelved_cameras(is_present=True)
    for camera_id, camera in catalog.cameras.items():
        for name in given.learners if camera_id in touched else ():
            if camera_id not in others or catalog.scoring.get(name) != given.scoring[name]:
                camera.baselines.pop(name, None)


def _state(session: Session, path: str) -> str | None:
    return file.state if (file := session.catalog.files.get(path)) else None
