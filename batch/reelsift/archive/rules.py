"""What a job says of particular cameras."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

Hours = Annotated[float, Meta(ge=0, le=1e6)]
BaselineId = Annotated[str, Meta(pattern=r"^b[0-9a-f]{16}$")]


class Rule(Struct, frozen=True):
    """A `[[cameras]]` entry."""

    name: Annotated[str, Meta(min_length=1, max_length=200)] = "*"
    files: str | None = None  # a pattern: the files that match are the one camera called `name`
    region: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    time_zone: str | None = None
    name_pattern: str | None = None
    clock_offset: float | None = None
    baseline: Path | None = None
    pin: bool | BaselineId | tuple[BaselineId, ...] | None = None
    silent_hours: Hours | None = None

    @property
    def is_pinned(self) -> bool:
        return bool(self.pin or self.baseline)

    @property
    def pinned_ids(self) -> tuple[str, ...]:
        if isinstance(self.pin, str):
            return (self.pin,)
        return self.pin if isinstance(self.pin, tuple) else ()


class Rules:
    """Of the entries that match a camera, later ones win, and their regions add up."""

    def __init__(self, entries: Sequence[Rule] = ()) -> None:
        self.entries = entries
        self._by_camera: dict[str, Rule] = {}

    def of(self, camera: str) -> Rule:
        if camera not in self._by_camera:
            merged: dict[str, Any] = {}
            for entry in (entry for entry in self.entries if matches(camera, entry.name)):
                own = {key: value for key, value in asdict(entry).items() if value is not None}
                merged |= own | {k: merged.get(k, ()) + own[k] for k in ("region", "exclude")}
            self._by_camera[camera] = Rule(**merged)
        return self._by_camera[camera]

    def camera_of(self, path: str) -> str | None:
        """The name of the camera that an entry's `files` gives this file to."""
        for entry in reversed(self.entries):
            if entry.files and any(fnmatchcase(path, entry.files + end) for end in ("", "/*")):
                return entry.name
        return None


def matches(camera: str, pattern: str) -> bool:
    return camera == pattern or fnmatchcase(camera.casefold(), pattern.casefold())
