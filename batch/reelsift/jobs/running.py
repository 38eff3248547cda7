"""One run of a job."""

import math
import shutil
import sys
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import Any

from reelsift.engine.given import Given, read_given
from reelsift.engine.learning import revise
from reelsift.engine.pool import open_pool
from reelsift.engine.progress import say, warn
from reelsift.engine.reshaping import merge_parts, regroup
from reelsift.engine.session import Session, recorded, weights_used
from reelsift.engine.summary import Summary, summarise
from reelsift.engine.surveying import NO_TIME
from reelsift.engine.verbs import Pass, scan_inputs
from reelsift.errors import outcome_of
from reelsift.jobs import webhook
from reelsift.jobs.arrivals import Arrivals, take_stock
from reelsift.jobs.reading import JobFile
from reelsift.jobs.standing import take_standing
from reelsift.results.status import outcome
from reelsift.results.tables import Results
from reelsift.store.catalog import Run
from reelsift.store.folder import Folder
from reelsift.store.layout import Layout
from reelsift.store.parts import expire
from reelsift.store.provenance import new_run, now

_SCANNING_SHARE = 0.9  # of a budget. The rest is for baselines, or a busy site's would never follow
_EVENTS_POSTED = 10


def run_job(job: JobFile) -> Results:
    record = new_run(job.sources, job.keys.output, job.record(), {})
    record.job = str(job.path)
    try:
        with recorded(job.keys.output, "results", record) as folder:
            folder.commit()  # so that `status` shows the run, however it ends
            summary = _night(job, folder, record)
    except (Exception, KeyboardInterrupt) as error:
        status, cause = outcome_of(error)
        run = {"run_id": record.run_id, "started": record.started, "exit_status": status}
        run |= {"outcome": outcome(status), "failures": 1, "problems": [cause]}
        _post(job, {"run": run, "cameras": [], "events": [], "warnings": []})
        raise
    summary = _with_report(job, summary)
    results = Results(job.keys.output, summary)
    if not sys.stderr.isatty():  # a log needs them, and a person reads them in the summary
        for line in (*summary.alarms, *summary.warnings):
            warn(line)
    if job.webhook:
        _post(job, _posted(results, record, summary))
    return results


def _night(job: JobFile, folder: Folder, record: Run) -> Summary:
    began, settings, keys = time.monotonic(), job.settings, job.keys
    budget_s = 60 * keys.budget_minutes if keys.budget_minutes and not settings.rescan else math.inf
    given, record.weights = read_given(settings), weights_used(settings)
    stock = take_stock(job, folder.catalog, folder.pages)
    say(f"Job {record.run_id}: {len(stock.waiting):,} of {len(stock.listed):,} files to look at")
    with open_pool(settings, keys.output, stock.present, stock.waiting) as pool:
        session = Session(settings, folder, pool, record, stock.waiting, job.rules)
        session.deadline, session.sees_all = began + budget_s * _SCANNING_SHARE, not stock.away
        done, backlog = _scan(session, given, stock)
        if not given.folder:  # only now, so that a night's own event is scored before it can teach
            session.deadline = began + budget_s
            revise(session, _scored(session), share=1)
        regroup(session)
        merge_parts(session)
        session.commit()
    for table, days in (("maps", keys.keep_maps_days), ("frames", keys.keep_frames_days)):
        if days:
            expire(folder, table, record.started - timedelta(days))
    catalog = folder.catalog
    alarms, warnings = take_standing(job, catalog, record, stock.new, backlog)
    summary = summarise(
        catalog, stock.waiting, settings.detectors, done.deferred, done.lost, set(backlog)
    )
    summary = replace(summary, alarms=(*stock.away, *alarms), warnings=tuple(warnings))
    session.end(summary)
    if backlog:
        _keep_only(folder.layout, done.unscored)
    else:
        folder.clear_work()
    return summary


def _scan(session: Session, given: Given, stock: Arrivals) -> tuple[Pass, list[str]]:
    """Returns the paths that there was no time for.

    A pass indexes only for a while before it scans, so a large backlog can take several.
    """
    files, lost, before = session.catalog.files, [], None
    while True:
        done = scan_inputs(session, given, stock.present, stock.listed)
        lost += done.lost
        unread = [path for path in stock.waiting if files[path].note == NO_TIME]
        read = (path for path in stock.waiting if files[path].state == "video")
        backlog = unread + [path for path in read if files[path].recording_id in done.unscored]
        progress = (len(unread), session.record.recordings)
        is_late = time.monotonic() >= session.deadline
        if is_late or not (backlog and session.has_budget) or progress == before:
            return replace(done, lost=lost), backlog if is_late else unread
        before = progress


def _scored(session: Session) -> list[str]:
    run_id, recordings = session.record.run_id, session.catalog.recordings
    scans = {key: recordings[key].scans.values() for key in session.readable()}
    return [key for key, own in scans.items() if any(scan.run_id == run_id for scan in own)]


def _keep_only(layout: Layout, recording_ids: Collection[str]) -> None:
    """The next run carries on from these recordings' indexes and finished shards."""
    for path in layout.work.glob("*/*"):
        if path.stem not in recording_ids:
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


def _with_report(job: JobFile, summary: Summary) -> Summary:
    """The results are committed by now, so whatever goes wrong here is only a warning."""
    if not job.keys.report:
        return summary
    try:
        results, since = Results(job.keys.output), None
        latest = max(results.cameras["last_time"].drop_null().to_pylist(), default=None)
        if job.keys.report_days and latest:  # a recorder's clock may be years ahead
            since = str((min(latest, now()) - timedelta(job.keys.report_days)).date())
            results = results.within(from_time=since)
        return replace(summary, report=results.report(job.keys.report, from_time=since).path)
    except Exception as error:
        failure = f"The report was not refreshed: {outcome_of(error)[1]}"
        return replace(summary, warnings=(*summary.warnings, failure))


def _posted(results: Results, record: Run, summary: Summary) -> dict[str, Any]:
    status = results.status()
    events = results.within(recordings=summary.recording_ids).find_events(limit=_EVENTS_POSTED)
    run = next(run for run in status["runs"] if run["run_id"] == record.run_id)
    return {
        "run": run,
        "cameras": status["cameras"],
        "events": events.to_pylist(),
        "warnings": summary.warnings,
    }


def _post(job: JobFile, summary: dict[str, Any]) -> None:
    if job.webhook and (cause := webhook.post(job.webhook, {"job": str(job.path)} | summary)):
        warn(f"The webhook was not told ({cause}). 'reelsift status' has the same summary")
