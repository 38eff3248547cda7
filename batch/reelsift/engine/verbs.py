"""`scan` and `fit`: the stages, in order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from reelsift import detectors
from reelsift.archive.timing import clock_of
from reelsift.engine.absent import account_for_the_absent
from reelsift.engine.confining import confine
from reelsift.engine.given import Given, adopt, appoint, check_same_scoring, read_given
from reelsift.engine.learning import learn, revise
from reelsift.engine.placing import forget_scans, place
from reelsift.engine.reshaping import merge_parts, regroup
from reelsift.engine.scoring import score
from reelsift.engine.session import Session, open_session, timing_of
from reelsift.engine.summary import Summary, summarise
from reelsift.engine.surveying import indexed, outdated, survey
from reelsift.engine.window import Window
from reelsift.errors import UsageError
from reelsift.settings import Settings, threshold_of
from reelsift.store.finder import among


@dataclass(frozen=True)
class Pass:
    """What one pass through the stages left aside."""

    lost: list[tuple[str, str]]  # files that left the archive unscanned: paths and causes
    deferred: list[str]  # recordings outside the window, that were read only to learn from
    unscored: set[str]  # recordings that were due


def scan(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    clock_of(timing_of(settings))  # refuses a bad zone or pattern before anything is written
    given = read_given(settings)
    with open_session(sources, output, "results", settings) as session:
        done = scan_inputs(session, given, sources, session.found)
        regroup(session)
        merge_parts(session)
        found, names = session.found, settings.detectors
        summary = summarise(session.catalog, found, names, done.deferred, done.lost)
        return _end(session, sources, summary)


def scan_inputs(
    session: Session, given: Given, sources: Sequence[Path], listed: Collection[str]
) -> Pass:
    """`listed` are all the files in `sources`, of which the inputs may be only some."""
    catalog, settings, window = session.catalog, session.settings, Window(session)
    session.folder.pages.recall_where(among(session.found))
    if not settings.rescan:
        check_same_scoring(session, given)
    survey(session, window.select(outdated(session)))
    lost = account_for_the_absent(session, sources, listed)
    if settings.rescan:
        forget_scans(session, given, window)
    adopt(session, given)
    place(session, given)
    appoint(session, given)
    confine(session, given)
    if settings.sensitivity:
        catalog.threshold = threshold_of(settings.sensitivity)

    inputs = {key: catalog.recordings[key] for key in session.readable()}
    asked = {key: r for key, r in inputs.items() if window.holds_recording(r)}
    for recording in asked.values():
        recording.wanted = sorted({*recording.wanted, *settings.detectors} - {*recording.scans})
    due = {
        key: recording.camera_id
        for key, recording in asked.items()
        if recording.camera_id
        and given.can_score(catalog.cameras[recording.camera_id])
        and {*recording.wanted} & {*settings.detectors}
    }
    session.folder.pages.recall_neighbours(due)
    session.commit()

    learn(session, set(due.values()))
    if not given.folder:
        revise(session, (key for key in due if catalog.recordings[key].novel))
    score(session, indexed(session, due), given)
    catalog.rescanning = None

    def lacks_scans(key: str) -> bool:
        return not catalog.recordings[key].scans.keys() >= {*settings.detectors}

    deferred = list(filter(lacks_scans, inputs.keys() - asked.keys()))
    return Pass(lost, deferred, set(filter(lacks_scans, due)))


def fit(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    learnings = {name: detectors.get(name).learning for name in settings.detectors}
    if not any(learnings.values()):
        raise UsageError(f"{' and '.join(learnings)}: no baseline is needed, so just scan")
    for name, learning in learnings.items():
        if settings.update and learning and not learning.update:
            raise UsageError(f"{name} cannot be updated: leave out --update to learn it afresh")
    with open_session(sources, output, "baseline", settings) as session:
        catalog = session.catalog
        session.folder.pages.recall_where(among(session.found))
        survey(session, outdated(session))
        account_for_the_absent(session, sources, session.found)
        place(session, None)
        confine(session, None)
        camera_ids = {catalog.recordings[key].camera_id or "" for key in session.readable()}
        learn(session, camera_ids, afresh=True)
        summary = _end(session, sources, summarise(catalog, session.found))
    if not camera_ids:
        raise UsageError(f"there is no readable video in {', '.join(map(str, sources))}")
    return summary


def _end(session: Session, sources: Sequence[Path], summary: Summary) -> Summary:
    is_empty = not (summary.recording_ids or summary.problems or summary.left_for_later)
    session.end(summary, UsageError.exit_status if is_empty else None)
    session.folder.clear_work()
    if is_empty:
        raise UsageError(f"there is no video in {', '.join(map(str, sources))}")
    return summary
