"""`scan` and `fit`: the stages, in order."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from reelsift import detectors
from reelsift.archive import cameras
from reelsift.archive.timing import clock_of, set_starts
from reelsift.engine.given import Given, adopt, check_same_scoring, read_given
from reelsift.engine.learning import learn
from reelsift.engine.scoring import score
from reelsift.engine.session import Session, Source, open_session
from reelsift.engine.summary import Summary, summarise
from reelsift.engine.surveying import indexed, is_current, survey
from reelsift.engine.window import Window
from reelsift.errors import UsageError
from reelsift.settings import Settings
from reelsift.store.catalog import Timing


def scan(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    clock_of(Timing(settings.time_zone, settings.name_pattern, settings.clock_offset))
    given = read_given(settings)
    with open_session(sources, output, "results", settings) as session:
        catalog, window = session.catalog, Window(session)
        if not settings.rescan:
            check_same_scoring(session, given)
        survey(session, window.select([p for p in session.found if not is_current(session, p)]))
        _account_for_the_absent(session, sources)
        if settings.rescan and catalog.rescanning != _scoring_key(settings, given):
            catalog.rescanning = _scoring_key(settings, given)
            _forget_scans(session, window)
        adopt(session, given)
        if given.cameras and given.learners and not settings.camera:
            _unplace(session, given.cameras)
        _place(session, given.cameras)

        inputs = _readable(session)
        deferred = {key for key in inputs if not _is_in(window, session, key)}
        for key in inputs.keys() - deferred:
            recording = catalog.recordings[key]
            recording.wanted = sorted({*recording.wanted, *settings.detectors} - {*recording.scans})
        session.commit()

        due = {
            key
            for key in inputs.keys() - deferred
            if catalog.recordings[key].camera_id
            and {*catalog.recordings[key].wanted} & {*settings.detectors}
        }
        learn(session, {catalog.recordings[key].camera_id or "" for key in due})
        score(session, indexed(session, due), given.presets)
        catalog.rescanning = None
        unscanned = [key for key in deferred if not catalog.recordings[key].scans]
        return _end(session, sources, unscanned)


def fit(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    learnings = {name: detectors.get(name).learning for name in settings.detectors}
    if not any(learnings.values()):
        raise UsageError(f"{' and '.join(learnings)}: no baseline is needed, so just scan")
    for name, learning in learnings.items():
        if settings.update and learning and not learning.update:
            raise UsageError(f"{name} cannot be updated: leave out --update to learn it afresh")
    with open_session(sources, output, "baseline", settings) as session:
        catalog = session.catalog
        survey(session, [path for path in session.found if not is_current(session, path)])
        _account_for_the_absent(session, sources)
        _place(session, None)
        camera_ids = {catalog.recordings[key].camera_id or "" for key in _readable(session)}
        learn(session, camera_ids, afresh=True)
        summary = _end(session, sources, [])
    if not camera_ids:
        raise UsageError("nothing to learn from: {}: {}".format(*summary.problems[0]))
    return summary


def _account_for_the_absent(session: Session, sources: Sequence[Path]) -> None:
    """A file that has left keeps its results. Content that has been replaced is set aside."""
    catalog = session.catalog
    folders = tuple(f"{source}/" for source in sources)
    for path in [path for path in catalog.files if path not in session.found]:
        if path.startswith(folders) and catalog.files[path].recording_id:
            catalog.files[path].state, catalog.files[path].note = "gone", "no longer there"
        elif path.startswith(folders):
            del catalog.files[path]
    paths = {file.recording_id: path for path, file in sorted(catalog.files.items(), reverse=True)}
    for key, recording in list(catalog.recordings.items()):
        if key not in paths:
            session.folder.retire(key)
            del catalog.recordings[key]
        elif getattr(catalog.files.get(recording.path), "recording_id", None) != key:
            recording.path = paths[key]


def _forget_scans(session: Session, window: Window) -> None:
    """For --rescan: the inputs are placed, learnt from and scored as if they were new."""
    catalog, sources = session.catalog, session.sources()
    keys = [key for key in sources if _is_in(window, session, key)]
    for key in keys:
        recording = catalog.recordings[key]
        session.folder.retire(key)
        if recording.camera_id:
            catalog.cameras[recording.camera_id].baselines = {}
        recording.camera_id, recording.wanted = None, []
        if recording.status == "unreadable":
            del catalog.recordings[key]
    survey(session, [str(sources[key].path) for key in keys if not _has_view(session, key)])


def _unplace(session: Session, given: Collection[str]) -> None:
    """Recordings that a run without --baseline grouped must now be matched against it."""
    recordings, sources = session.catalog.recordings, _readable(session)
    strays = [key for key in sources if recordings[key].camera_id not in (None, *given)]
    for key in strays:
        recordings[key].camera_id = None
    survey(session, [str(sources[key].path) for key in strays])


def _place(session: Session, given: Collection[str] | None) -> None:
    """Give this run's recordings their cameras and wall-clock starts."""
    catalog, name, inputs = session.catalog, session.settings.camera, _readable(session)
    if name:
        cameras.assign(catalog, list(inputs), name, next(iter(given)) if given else None)
    else:
        unplaced = [key for key in inputs if catalog.recordings[key].camera_id is None]
        cameras.group(catalog, unplaced, given)
    set_starts(catalog, session.sources(), session.timing)


def _end(session: Session, sources: Sequence[Path], deferred: Collection[str]) -> Summary:
    summary = summarise(session.catalog, session.found, deferred)
    is_empty = not (
        summary.recording_ids or summary.problems or summary.other_files.keys() - {"skipped"}
    )
    session.end(UsageError.exit_status if is_empty else summary.exit_status)
    if is_empty:
        raise UsageError(f"there is no video in {', '.join(map(str, sources))}")
    return summary


def _readable(session: Session) -> Mapping[str, Source]:
    recordings = session.catalog.recordings
    return {k: s for k, s in session.sources().items() if recordings[k].status != "unreadable"}


def _is_in(window: Window, session: Session, key: str) -> bool:
    recording = session.catalog.recordings[key]
    return window.holds(recording.start_time, recording.span_s)


def _has_view(session: Session, key: str) -> bool:
    return key in session.catalog.recordings and bool(session.catalog.recordings[key].view)


def _scoring_key(settings: Settings, given: Given) -> str:
    return repr((given.scoring, str(settings.baseline), settings.camera))
