"""Baselines that a run is given rather than learns: --baseline, and detectors' presets."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from reelsift import detectors
from reelsift.archive import cameras
from reelsift.detectors import baseline
from reelsift.detectors.baseline import Baseline
from reelsift.engine.session import Session
from reelsift.errors import UsageError
from reelsift.settings import Settings
from reelsift.store.catalog import Camera, Catalog
from reelsift.store.layout import Layout, baseline_name
from reelsift.store.staging import stage_bytes

_LEARNT, _FROM_FOLDER, _NO_PRESET = "learning from the archive", "--baseline", "its defaults"


@dataclass(frozen=True)
class Given:
    folder: Layout | None
    cameras: dict[str, Camera] | None  # the folder's, that can serve this run, by id
    learners: tuple[str, ...]
    presets: dict[str, Baseline | None]  # for each detector that does not learn

    @property
    def scoring(self) -> dict[str, str]:
        """Where each detector's baseline comes from, in words."""
        presets = {name: f"model {b.id}" if b else _NO_PRESET for name, b in self.presets.items()}
        return presets | dict.fromkeys(self.learners, _FROM_FOLDER if self.folder else _LEARNT)

    @property
    def baseline_ids(self) -> set[str]:
        return {c.baselines[name] for c in (self.cameras or {}).values() for name in self.learners}

    def can_score(self, camera: Camera) -> bool:
        """With --baseline, a camera that it lacks must not quietly learn from the archive."""
        own = {camera.baselines.get(name) for name in self.learners}
        return self.cameras is None or own <= self.baseline_ids

    def serving(self, catalog: Catalog) -> list[str] | None:
        """With --baseline, the ids of its cameras, and of those that share their baselines."""
        if self.cameras is None or not self.learners:
            return None
        return [key for key, camera in catalog.cameras.items() if self.can_score(camera)]


def read_given(settings: Settings) -> Given:
    chosen = [detectors.get(name) for name in settings.detectors]
    learners = tuple(detector.name for detector in chosen if detector.learning)
    arrays = {d.name: d.preset(settings) if d.preset else {} for d in chosen if not d.learning}
    presets = {name: Baseline(a, {"detector": name}) if a else None for name, a in arrays.items()}
    if settings.baseline is None:
        return Given(None, None, learners, presets)
    layout = Layout(settings.baseline)
    layout.check("a baseline")
    catalog = layout.read_head()
    able = {key: c for key, c in catalog.cameras.items() if c.baselines.keys() >= set(learners)}
    if not able:
        options = " ".join(f"--detector {name}" for name in learners)
        raise UsageError(f"{layout.root} has no baseline for this: fit it with {options}")
    able = _called(settings.camera, able, layout.root) if settings.camera else able
    return Given(layout, able, learners, presets)


def _called(name: str, offered: dict[str, Camera], root: Path) -> dict[str, Camera]:
    """Of a baseline's cameras, the only one, or the one of this name."""
    own = {key: c for key, c in offered.items() if len(offered) == 1 or c.name == name}
    if not own:
        known = ", ".join(camera.name for camera in offered.values())
        raise UsageError(f"{root} has no camera {name!r}: it has {known}")
    return own


def check_same_scoring(session: Session, given: Given) -> None:
    """Refuse to mix one detector's scores from different baselines in one folder."""
    for name in session.settings.detectors:
        if difference := _difference(session, given, name):
            raise UsageError(
                f"the {name} results in {session.folder.layout.root} were scored with "
                f"{difference}: add --rescan to score them afresh"
            )


def adopt(session: Session, given: Given) -> None:
    """Copy the given cameras and baselines in, so that the results stand alone."""
    catalog, folder = session.catalog, session.folder
    catalog.scoring |= given.scoring
    if given.cameras:
        cameras.drop_unused(catalog, but={*given.cameras, *folder.pages.shelved_cameras()})
    for preset in filter(None, given.presets.values()):
        _keep(session, preset)
    for key, theirs in (given.cameras or {}).items():
        name = cameras.unused_name(catalog, theirs.name)
        ours = catalog.cameras.setdefault(key, Camera(name, theirs.shape, families=theirs.families))
        ours.views, ours.channel = theirs.views, theirs.channel
        if given.folder:
            _take(session, ours, theirs, given)


def appoint(session: Session, given: Given) -> None:
    """Give each camera of this run the baseline that a job's entry for it names."""
    read = cache(lambda root: read_given(replace(session.settings, baseline=root, camera=None)))
    for camera in session.cameras().values():
        rule = session.rules.of(camera.name)
        if rule.baseline and given.learners:
            offered = read(rule.baseline)
            (theirs,) = _called(camera.name, offered.cameras or {}, rule.baseline).values()
            camera.shape = theirs.shape
            _take(session, camera, theirs, offered)
        for pinned in rule.pinned_ids:
            path = session.folder.layout.baseline(pinned)
            if not path.is_file():
                raise UsageError(f"cannot pin {camera.name} to {pinned}: there is no {path}")
            about = baseline.load(path).about
            if about["detector"] not in given.learners or tuple(about["shape"]) != camera.shape:
                raise UsageError(f"cannot pin {camera.name} to {pinned}: it is another's baseline")
            camera.baselines[about["detector"]] = pinned


def _take(session: Session, ours: Camera, theirs: Camera, given: Given) -> None:
    """A camera's baselines, and with them the regions that they were learnt in."""
    for detector in given.learners:
        if ours.baselines.get(detector) != (key := theirs.baselines[detector]):
            ours.baselines[detector], ours.regions = key, theirs.regions or ours.regions
        if given.folder and baseline_name(key) not in session.catalog.outputs:
            _keep(session, baseline.load(given.folder.baseline(key)))


def _keep(session: Session, learnt: Baseline) -> None:
    if (name := baseline_name(learnt.id)) not in session.catalog.outputs:
        session.folder.add(name, stage_bytes(session.folder.layout, learnt.content))


def _difference(session: Session, given: Given, name: str) -> str | None:
    catalog, wanted = session.catalog, given.scoring[name]
    scans = {key: r.scans[name] for key, r in catalog.recordings.items() if name in r.scans}
    # A --rescan of part of the archive leaves the rest as it was, so the inputs are checked too.
    own = [scans[key] for key in session.sources() if key in scans]
    is_scanned = bool(scans) or any(name in spine.detectors for spine in catalog.pages)
    for scoring in [catalog.scoring[name], *(scan.scoring for scan in own)] if is_scanned else []:
        if scoring != wanted:
            return f"{scoring}, not {wanted}"
    if not is_scanned or not given.cameras or name not in given.learners:
        return None
    offered, used = given.baseline_ids, {scan.baseline_id for scan in scans.values()}
    shelved = session.folder.pages.shelved_cameras()
    used |= {catalog.cameras[key].baselines.get(name) for key in shelved} - {None}
    replaced = {c.baselines.get(name) for k, c in catalog.cameras.items() if k in given.cameras}
    needed = {scan.baseline_id for scan in own} | (replaced & used) if used & offered else used
    if lacking := sorted(map(str, needed - offered)):
        return f"baseline {lacking[0]}, which --baseline lacks"
    return None
