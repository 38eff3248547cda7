"""Baselines that a run is given rather than learns: --baseline, and detectors' presets."""

from dataclasses import dataclass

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
    catalog = layout.read_catalog()
    able = {key: c for key, c in catalog.cameras.items() if c.baselines.keys() >= set(learners)}
    if not able:
        options = " ".join(f"--detector {name}" for name in learners)
        raise UsageError(f"{layout.root} has no baseline for this: fit it with {options}")
    if settings.camera and len(able) > 1:
        if (key := cameras.named(catalog, settings.camera)) not in able:
            known = ", ".join(camera.name for camera in able.values())
            raise UsageError(f"{layout.root} has no camera {settings.camera!r}: it has {known}")
        able = {key: able[key]}
    return Given(layout, able, learners, presets)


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
        cameras.drop_unused(catalog, but=given.cameras)
    wanted = [preset for preset in given.presets.values() if preset]
    for key, theirs in (given.cameras or {}).items():
        name = cameras.unused_name(catalog, theirs.name)
        ours = catalog.cameras.setdefault(key, Camera(name, theirs.shape, families=theirs.families))
        ours.views, ours.channel = theirs.views, theirs.channel
        for detector in given.learners:
            ours.baselines[detector] = theirs.baselines[detector]
            if given.folder and baseline_name(theirs.baselines[detector]) not in catalog.outputs:
                wanted.append(baseline.load(given.folder.baseline(theirs.baselines[detector])))
    for each in wanted:
        if baseline_name(each.id) not in catalog.outputs:
            folder.add(baseline_name(each.id), stage_bytes(folder.layout, each.content))


def _difference(session: Session, given: Given, name: str) -> str | None:
    catalog, wanted = session.catalog, given.scoring[name]
    scans = {key: r.scans[name] for key, r in catalog.recordings.items() if name in r.scans}
    # A --rescan of part of the archive leaves the rest as it was, so the inputs are checked too.
    own = [scans[key] for key in session.sources() if key in scans]
    for scoring in [catalog.scoring[name], *(scan.scoring for scan in own)] if scans else []:
        if scoring != wanted:
            return f"{scoring}, not {wanted}"
    if not scans or not given.cameras or name not in given.learners:
        return None
    offered, used = given.baseline_ids, {scan.baseline_id for scan in scans.values()}
    replaced = {c.baselines.get(name) for k, c in catalog.cameras.items() if k in given.cameras}
    needed = {scan.baseline_id for scan in own} | (replaced & used) if used & offered else used
    if lacking := sorted(map(str, needed - offered)):
        return f"baseline {lacking[0]}, which --baseline lacks"
    return None
