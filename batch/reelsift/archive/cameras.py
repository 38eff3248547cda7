"""Group recordings into cameras. Names are evidence, and the picture checks them."""

import hashlib
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from itertools import count

from msgspec.structs import replace

from reelsift.archive import names, turns, views
from reelsift.store.catalog import Camera, Catalog, Recording, Timing

WORKING_PIXELS = 360 * 240  # half as many lose small figures; more cost time in proportion
_SIDE_STEP, _SHORTEST_SIDE, _LONGEST_SIDE = 8, 32, 1024

# Likenesses of views.
_SAME_VIEW_ELSEWHERE = 0.55  # when the folder suggests another camera
_NEW_LOOK = 0.8  # below this a camera keeps the view too, and so follows the seasons
_MAX_VIEWS = 8

UNMATCHED = "not scanned: its view matches no camera in the baseline"
_OVERRULED = "its view is unlike the baseline's, and was scored against it because of --camera"
_BY_NAME = "dark or covered, so its camera is taken from its name"


def group(
    catalog: Catalog,
    keys: Sequence[str],
    fixed: Collection[str] | None,
    timing_of: Callable[[str], Timing] | None = None,
) -> None:
    """Give each recording a camera. With `fixed`, only one of those ids, or none.

    `timing_of` gives a path's clock, by which names show that one file succeeds another.
    """
    recordings = sorted((catalog.recordings[key] for key in keys), key=lambda r: r.path)
    known = list(catalog.cameras if fixed is None else fixed)
    choices, new = set(known), []
    members: dict[str, list[Recording]] = defaultdict(list)
    for recording in (r for r in recordings if not r.blank):
        camera_id = _by_picture(catalog, recording, None if fixed is None else choices)
        if camera_id is None:
            camera_id = _found(catalog, recording, names.suggested_name(recording.path))
            choices.add(camera_id)
            new.append(camera_id)
        _learn(catalog.cameras[camera_id], recording, fixed is None or camera_id in new)
        members[camera_id].append(recording)

    # A view that no camera has shown is a new camera only if nothing says that one has turned.
    homes = turns.homes(catalog, members, new, known, fixed is not None, timing_of)
    founded = {key: catalog.cameras.pop(key) for key in new}
    for key in (key for key in new if fixed is None and key not in homes):
        name = names.suggested_name(members[key][0].path)
        catalog.cameras[key] = replace(founded[key], name=unused_name(catalog, name))
    for key, own in members.items():
        home = homes.get(key, key)
        for recording in own:
            _join(catalog, recording, home if home in catalog.cameras else None, fixed is None)

    blanks = [recording for recording in recordings if recording.blank]
    others = catalog.recordings.values() if blanks else ()
    placed = sorted((r.path, r.camera_id) for r in others if r.camera_id)
    for recording in blanks:
        seen = _by_picture(catalog, recording, fixed)
        camera_id = seen or _by_name(catalog, recording, fixed, placed)
        if camera_id is None and fixed is None:
            camera_id = _found(catalog, recording, names.suggested_name(recording.path))
        _join(catalog, recording, camera_id, learn=fixed is None)
        if camera_id and not seen and catalog.cameras[camera_id].views:
            recording.note = _BY_NAME


def assign(catalog: Catalog, keys: Sequence[str], name: str, fixed: Sequence[str] | None) -> None:
    """Make these recordings the camera called `name`. With `fixed`, it is like one of those."""
    recordings = sorted((catalog.recordings[key] for key in keys), key=lambda r: r.path)
    if not recordings:
        return
    before = {recording.camera_id or "" for recording in recordings} - {""}
    others = {catalog.recordings[key].camera_id for key in catalog.recordings.keys() - set(keys)}
    choices = catalog.cameras if fixed is None else fixed
    # A camera that nothing else holds is simply renamed.
    own = sorted(before) if fixed is None and len(before) == 1 else fixed or []
    camera_id = next((key for key in choices if catalog.cameras[key].name == name), None)
    camera_id = camera_id or next((key for key in own if key not in others), None)
    if camera_id is None:
        camera_id = _found(catalog, recordings[0], name)
        if fixed:
            catalog.cameras[camera_id] = replace(
                deepcopy(catalog.cameras[fixed[0]]), families=[], last=None
            )
    camera = catalog.cameras[camera_id]
    camera.name = name
    for old in (catalog.cameras[key] for key in sorted(before - {camera_id}) if not fixed):
        camera.views += [view for view in old.views if view not in camera.views]
        camera.timing = camera.timing or old.timing
    for recording in recordings:
        is_unlike = fixed and recording.view and _likeness(recording, camera) < views.SAME
        if recording.camera_id != camera_id:
            _join(catalog, recording, camera_id, learn=not fixed)
        if is_unlike and camera.views:
            recording.note = _OVERRULED
    if len(before) > 1:
        camera.channel = None
    drop_unused(catalog, but=catalog.cameras.keys() - before)


def drop_unused(catalog: Catalog, but: Collection[str]) -> None:
    """Forget cameras that no recording belongs to, which frees their names."""
    used = {recording.camera_id for recording in catalog.recordings.values()}
    catalog.cameras = {k: c for k, c in catalog.cameras.items() if k in used or k in but}


def named(catalog: Catalog, name: str) -> str | None:
    return next((key for key, camera in catalog.cameras.items() if camera.name == name), None)


def unused_name(catalog: Catalog, name: str) -> str:
    taken = {camera.name for camera in catalog.cameras.values()}
    choices = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(choice for choice in choices if choice not in taken)


def working_shape(width: int, height: int) -> tuple[int, int]:
    scale = (WORKING_PIXELS / (width * height)) ** 0.5
    rows, columns = (
        min(max(round(side * scale / _SIDE_STEP) * _SIDE_STEP, _SHORTEST_SIDE), _LONGEST_SIDE)
        for side in (height, width)
    )
    return rows, columns


def _candidates(catalog: Catalog, path: str, fixed: Collection[str] | None) -> dict[str, Camera]:
    """Two channels of one recorder are two cameras, however alike they look."""
    channel = names.channel(path)
    return {
        key: camera
        for key, camera in catalog.cameras.items()
        if (fixed is None or key in fixed)
        and (channel is None or camera.channel in (None, channel.number))
    }


def _by_picture(
    catalog: Catalog, recording: Recording, fixed: Collection[str] | None
) -> str | None:
    family, channel = names.family(recording.path), names.channel(recording.path)
    matches = []
    for key, camera in _candidates(catalog, recording.path, fixed).items():
        is_kin = family in camera.families or bool(channel and channel.number == camera.channel)
        likeness = _likeness(recording, camera)
        is_unseen = is_kin and not camera.views and not recording.blank and fixed is None
        if likeness >= (views.SAME if is_kin or fixed else _SAME_VIEW_ELSEWHERE) or is_unseen:
            matches.append((bool(camera.views), is_kin, likeness, key))
    return max(matches)[-1] if matches else None


def _by_name(
    catalog: Catalog,
    recording: Recording,
    fixed: Collection[str] | None,
    placed: list[tuple[str, str]],
) -> str | None:
    path = recording.path
    family, channel = names.family(path), names.channel(path)
    candidates = _candidates(catalog, path, fixed)
    kin = [key for key, camera in candidates.items() if family in camera.families]
    kin = kin or [key for key, c in candidates.items() if channel and c.channel == channel.number]
    if not kin and fixed and len(candidates) == 1:
        kin = list(candidates)
    at = bisect(placed, (path, ""))
    beside = [entry for entry in placed[max(at - 1, 0) : at + 1] if entry[1] in kin]
    if beside:
        return max(beside, key=lambda entry: len(os.path.commonprefix([entry[0], path])))[1]
    return kin[0] if kin else None


def _likeness(recording: Recording, camera: Camera) -> float:
    return max((views.likeness(recording.view, known) for known in camera.views), default=0.0)


def _found(catalog: Catalog, recording: Recording, name: str) -> str:
    name = unused_name(catalog, name)
    # A camera that has been renamed may hold the first id.
    digests = (hashlib.sha256(f"{recording.sha256} {name}{'+' * n}".encode()) for n in count())
    ids = ("c" + digest.hexdigest()[:12] for digest in digests)
    camera_id = next(key for key in ids if key not in catalog.cameras)
    shape = working_shape(recording.width or 1, recording.height or 1)
    catalog.cameras[camera_id] = Camera(name, shape)
    return camera_id


def _join(catalog: Catalog, recording: Recording, camera_id: str | None, learn: bool) -> None:
    recording.camera_id = camera_id
    if camera_id is None:
        recording.note = UNMATCHED
        return
    _learn(catalog.cameras[camera_id], recording, learn)
    recording.view = b""
    if not recording.scans or recording.note == UNMATCHED:
        recording.note = None


def _learn(camera: Camera, recording: Recording, all_of_it: bool) -> None:
    """Its folder, and with `all_of_it` its channel and its view."""
    if (family := names.family(recording.path)) not in camera.families:
        camera.families.append(family)
    if all_of_it and camera.channel is None and (channel := names.channel(recording.path)):
        camera.channel = channel.number
    if all_of_it and recording.view and not recording.blank:
        if not camera.views:
            camera.baselines = {}  # they were learnt in the dark
        likeness = _likeness(recording, camera)
        if len(camera.views) >= _MAX_VIEWS and likeness < _SAME_VIEW_ELSEWHERE:
            del camera.views[1]  # it must be able to follow any number of moves
        if len(camera.views) < _MAX_VIEWS and likeness < _NEW_LOOK:
            camera.views.append(recording.view)
