"""--baseline: take cameras and their baselines from another folder."""

from reelsift import detectors
from reelsift.archive import cameras
from reelsift.detectors import baseline
from reelsift.engine.session import Session
from reelsift.errors import UsageError
from reelsift.settings import Settings
from reelsift.store.catalog import Camera
from reelsift.store.layout import Layout, baseline_name
from reelsift.store.staging import stage_bytes


def read_given(settings: Settings) -> dict[str, Camera] | None:
    """The baseline folder's cameras that can serve this run, by id. With --camera, just one."""
    if settings.baseline is None:
        return None
    layout = Layout(settings.baseline)
    layout.check("a baseline")
    catalog = layout.read_catalog()
    learners = _learners(settings)
    given = {key: c for key, c in catalog.cameras.items() if c.baselines.keys() >= set(learners)}
    if not given:
        options = " ".join(f"--detector {name}" for name in learners)
        raise UsageError(
            f"{layout.root} has no baseline for this: run 'reelsift fit' with {options}"
        )
    if settings.camera and len(given) > 1:
        key = cameras.named(catalog, settings.camera)
        if key not in given:
            known = ", ".join(camera.name for camera in given.values())
            raise UsageError(f"{layout.root} has no camera {settings.camera!r}: it has {known}")
        return {key: given[key]}
    return given


def check_same_scoring(session: Session, given: dict[str, Camera] | None) -> None:
    """Refuse to mix scores from different baselines in one folder."""
    catalog, settings = session.catalog, session.settings
    difference = None
    if any(recording.scans for recording in catalog.recordings.values()):
        if catalog.baseline_given and given is None:
            difference = "they used --baseline, and this run would learn from the archive"
        elif given is not None and not catalog.baseline_given:
            difference = "they learnt from the archive, and this run has --baseline"
        elif given is not None:
            in_use = {r.camera_id or "" for r in catalog.recordings.values() if r.scans}
            if not in_use & given.keys() and not settings.camera:
                difference = f"they used another --baseline than {settings.baseline}"
            for key in in_use & given.keys():
                ours = catalog.cameras[key]
                for name in _learners(settings):
                    if ours.baselines.get(name, theirs := given[key].baselines[name]) != theirs:
                        old = ours.baselines[name]
                        difference = f"{ours.name} used baseline {old}, and --baseline has {theirs}"
    if difference:
        root = session.folder.layout.root
        raise UsageError(
            f"the results in {root} were scored otherwise ({difference}): add --rescan"
        )


def adopt(session: Session, given: dict[str, Camera]) -> None:
    """Copy the cameras in, with their baselines, so that the results stand alone."""
    catalog, settings, folder = session.catalog, session.settings, session.folder
    for key, theirs in given.items():
        name = cameras.unused_name(catalog, theirs.name)
        ours = catalog.cameras.setdefault(key, Camera(name, theirs.shape, families=theirs.families))
        ours.views, ours.channel = theirs.views, theirs.channel
        for detector in _learners(settings):
            ours.baselines[detector] = baseline_id = theirs.baselines[detector]
            if baseline_name(baseline_id) not in catalog.outputs:
                path = Layout(settings.baseline or folder.layout.root).baseline(baseline_id)
                baseline.load(path)
                folder.add(
                    baseline_name(baseline_id), stage_bytes(folder.layout, path.read_bytes())
                )


def _learners(settings: Settings) -> list[str]:
    return [name for name in settings.detectors if detectors.get(name).learning]
