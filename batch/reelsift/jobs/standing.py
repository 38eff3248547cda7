"""How each camera stands after a job: a camera that has gone silent is not a quiet night."""

from collections import Counter, defaultdict
from datetime import timedelta

from reelsift.archive.names import undated_folder
from reelsift.jobs.arrivals import cameras_of
from reelsift.jobs.reading import JobFile
from reelsift.store.catalog import Catalog, Run, Standing

_NAMES_SHOWN = 10


def take_standing(
    job: JobFile, catalog: Catalog, run: Run, new: list[str], backlog: list[str]
) -> tuple[list[str], list[str]]:
    """Update `catalog.standing`. Returns alarms and warnings, in words."""
    footage = [path for path in new if catalog.files[path].state != "skipped"]
    arrived, waiting = Counter(cameras_of(job, catalog, footage).values()), defaultdict(list)
    for path, key in cameras_of(job, catalog, backlog).items():
        recording = catalog.recordings.get(catalog.files[path].recording_id or "")
        waiting[key].append(recording.duration_s if recording else 0.0)
    earlier = catalog.standing
    catalog.standing = {key: earlier[key] for key in earlier.keys() & catalog.cameras.keys()}
    alarms, warnings, idle = [], [], []
    for key in sorted({*_served(job, catalog), *arrived, *waiting}):
        name = catalog.cameras[key].name if key in catalog.cameras else key
        since = earlier[key].delivered if key in earlier and not arrived[key] else run.started
        own = Standing("ok", since, arrived[key], len(waiting[key]), sum(waiting[key]))
        hours = job.rules.of(name).silent_hours
        if own.backlog_files:
            own.state = "behind"
            known = f", at least {timedelta(0, round(own.backlog_s))}" if own.backlog_s else ""
            warnings.append(f"Backlog of camera {name}: {own.backlog_files:,} to scan{known}")
        if hours and run.started - since > timedelta(hours=hours):
            own.state = "silent"
            alarms.append(f"Camera {name} has delivered nothing since {since:%Y-%m-%d %H:%M} UTC")
        elif not (own.new_files or own.backlog_files):
            own.state = "nothing new"
            idle += [name] if hours else []
        catalog.standing[key] = own
    if idle:
        more = f" and {len(idle) - _NAMES_SHOWN:,} more" if len(idle) > _NAMES_SHOWN else ""
        warnings.append(f"No new footage from {', '.join(sorted(idle)[:_NAMES_SHOWN])}{more}")
    return sorted(alarms), sorted(warnings)


def _served(job: JobFile, catalog: Catalog) -> list[str]:
    """The cameras whose footage has come from this job's sources. Another job may have others."""
    folders = [source.parent if source.is_file() else source for source in job.sources]
    starts = tuple(undated_folder(f"{folder}/") + end for folder in folders for end in "/#")
    return [
        key
        for key, camera in catalog.cameras.items()
        if any(f"{family}/".startswith(starts) for family in camera.families)
    ]
