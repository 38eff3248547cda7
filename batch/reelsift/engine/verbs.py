"""`scan` and `fit`: the stages, in order."""

from collections.abc import Sequence
from pathlib import Path

from reelsift import detectors
from reelsift.archive.timing import clock_of
from reelsift.engine.absent import account_for_the_absent
from reelsift.engine.given import adopt, check_same_scoring, read_given
from reelsift.engine.learning import learn
from reelsift.engine.placing import forget_scans, place
from reelsift.engine.scoring import score
from reelsift.engine.session import Session, open_session, timing_of
from reelsift.engine.summary import Summary, summarise
from reelsift.engine.surveying import indexed, outdated, survey
from reelsift.engine.window import Window
from reelsift.errors import UsageError
from reelsift.settings import Settings


def scan(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    clock_of(timing_of(settings))  # refuses a bad zone or pattern before anything is written
    given = read_given(settings)
    with open_session(sources, output, "results", settings) as session:
        catalog, window = session.catalog, Window(session)
        if not settings.rescan:
            check_same_scoring(session, given)
        survey(session, window.select(outdated(session)))
        lost = account_for_the_absent(session, sources)
        if settings.rescan:
            forget_scans(session, given, window)
        adopt(session, given)
        place(session, given)

        inputs = {key: catalog.recordings[key] for key in session.readable()}
        asked = {key: r for key, r in inputs.items() if window.holds_recording(r)}
        for recording in asked.values():
            recording.wanted = sorted({*recording.wanted, *settings.detectors} - {*recording.scans})
        session.commit()

        due = {
            key: recording.camera_id
            for key, recording in asked.items()
            if recording.camera_id
            and given.can_score(catalog.cameras[recording.camera_id])
            and {*recording.wanted} & {*settings.detectors}
        }
        learn(session, set(due.values()))
        score(session, indexed(session, due), given)
        catalog.rescanning = None
        deferred = [
            k for k in inputs.keys() - asked.keys() if {*settings.detectors} - {*inputs[k].scans}
        ]
        summary = summarise(catalog, session.found, settings.detectors, deferred, lost)
        return _end(session, sources, summary)


def fit(sources: Sequence[Path], output: Path, settings: Settings) -> Summary:
    learnings = {name: detectors.get(name).learning for name in settings.detectors}
    if not any(learnings.values()):
        raise UsageError(f"{' and '.join(learnings)}: no baseline is needed, so just scan")
    for name, learning in learnings.items():
        if settings.update and learning and not learning.update:
            raise UsageError(f"{name} cannot be updated: leave out --update to learn it afresh")
    with open_session(sources, output, "baseline", settings) as session:
        catalog = session.catalog
        survey(session, outdated(session))
        account_for_the_absent(session, sources)
        place(session, None)
        camera_ids = {catalog.recordings[key].camera_id or "" for key in session.readable()}
        learn(session, camera_ids, afresh=True)
        summary = _end(session, sources, summarise(catalog, session.found))
    if not camera_ids:
        raise UsageError(f"there is no readable video in {', '.join(map(str, sources))}")
    return summary


def _end(session: Session, sources: Sequence[Path], summary: Summary) -> Summary:
    is_empty = not (summary.recording_ids or summary.problems or summary.left_for_later)
    session.end(UsageError.exit_status if is_empty else summary.exit_status)
    if is_empty:
        raise UsageError(f"there is no video in {', '.join(map(str, sources))}")
    return summary
