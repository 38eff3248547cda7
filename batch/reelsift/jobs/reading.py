"""Read and check a job file."""

import codecs
import glob
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from reelsift.archive.clock import Clock
from reelsift.archive.regions import parse_polygon
from reelsift.archive.rules import Hours, Rule, Rules
from reelsift.errors import UsageError
from reelsift.settings import Positive, Settings, absolute, source_path, suggestion

Section = TypeVar("Section", bound=Struct)
Text = Annotated[str, Meta(min_length=1)]
Days = Annotated[float, Meta(gt=0, le=100_000)]

_MOST_BYTES = 4 << 20
_LISTS = ("sources", "region", "exclude")
_SETTINGS = [
    f.name for f in fields(Settings) if "scan" in f.metadata["verbs"] and f.name != "rescan"
]


class Keys(Struct, frozen=True):
    """What a job has beyond the settings of `scan`."""

    sources: Annotated[tuple[Text, ...], Meta(min_length=1)]
    output: Path
    budget_minutes: Positive | None = None
    settle_seconds: Annotated[float, Meta(ge=0, le=1e6)] = 10.0
    silent_hours: Hours = 12.0
    pin: bool = False
    keep_maps_days: Days | None = None
    keep_frames_days: Days | None = None
    report: Path | None = None
    report_days: Days | None = None


@dataclass(frozen=True)
class JobFile:
    path: Path
    sources: list[Path]
    keys: Keys
    settings: Settings
    rules: Rules
    webhook: str | None = field(repr=False)  # may hold a secret, so it is never stored or shown

    def record(self) -> dict[str, Any]:
        own = msgspec.to_builtins((self.keys, self.rules.entries[1:]), enc_hook=str)
        return self.settings.record() | own[0] | {"cameras": own[1]}


def read_job(path: Path, rescan: bool = False) -> JobFile:
    path = absolute(path.parent) / path.name
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise UsageError(f"a job file cannot be larger than {_MOST_BYTES >> 20} MB")
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return _job(
            path, tomllib.loads(content.decode("utf-16" if is_wide else "utf-8-sig")), rescan
        )
    except OSError as error:
        raise UsageError(f"cannot read the job file {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as that") from None
    except (tomllib.TOMLDecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None


def _job(path: Path, given: dict[str, Any], rescan: bool) -> JobFile:
    folder, own = path.parent, Keys.__struct_fields__
    if "rescan" in given:
        raise UsageError("a job would rescan every night: use 'reelsift run --rescan' once instead")
    _check_keys(given, [*own, *_SETTINGS, "cameras", "webhook", "webhook_env"])
    keys = _converted({key: given[key] for key in own if key in given}, Keys, folder)
    shared = {key: given[key] for key in _SETTINGS if key in given}
    settings = Settings.of(shared | {"rescan": rescan}, folder=folder)
    Clock(settings.time_zone, settings.name_pattern, settings.clock_offset or 0)
    entries = given.get("cameras", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError("begin each camera's entry with [[cameras]], and give it a name")
    rules = [Rule(pin=keys.pin, silent_hours=keys.silent_hours)]
    for number, entry in enumerate(entries, 1):
        try:
            rules.append(_rule(entry, folder, settings))
        except UsageError as error:
            raise UsageError(f"in [[cameras]] entry {number}, {error}") from None
    sources = [source_path(source, folder) for source in keys.sources]
    if keys.output in sources:
        raise UsageError(
            f"{keys.output} is both source and output: give output a folder of its own"
        )
    if keys.report and any(source.is_relative_to(keys.report) for source in sources):
        raise UsageError(f"{keys.report} holds footage: give report a folder of its own")
    return JobFile(path, sources, keys, settings, Rules(rules), _webhook(given))


def _rule(entry: dict[str, Any], folder: Path, settings: Settings) -> Rule:
    for key in sorted(
        entry.keys() & {*Keys.__struct_fields__, *_SETTINGS} - {*Rule.__struct_fields__}
    ):
        raise UsageError(f"{key} is for the whole job: move it above the first [[cameras]]")
    _check_keys(entry, Rule.__struct_fields__)
    if "name" not in entry:
        raise UsageError("there is no name: give a camera's name, or a pattern such as 'ch0*'")
    rule = _converted(entry, Rule, folder)
    Clock(rule.time_zone, rule.name_pattern, rule.clock_offset or 0)
    for text in (*rule.region, *rule.exclude):
        if parse_polygon(text)[0]:
            raise UsageError(f"the region {text!r} names a camera: here the entry's name does that")
    if settings.baseline and (rule.baseline or rule.pinned_ids):
        raise UsageError("a camera cannot have its own baseline when the whole job has one")
    if rule.files is None:
        return rule
    if re.search(r"[*?]", rule.name):
        raise UsageError(f"files makes one camera, so its name cannot be the pattern {rule.name!r}")
    # Links are resolved as they are in sources, as far as the first wildcard.
    parts = Path(rule.files).parts
    plain = next((at for at, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
    start = glob.escape(str(source_path(Path(*parts[:plain]), folder)))
    return replace(rule, files=str(Path(start, *parts[plain:])))


def _check_keys(given: Mapping[str, Any], known: Collection[str]) -> None:
    for key in (key for key in given if key not in known):
        raise UsageError(f"there is no key {key!r}{suggestion(key, known)}")


def _converted(given: dict[str, Any], kind: type[Section], folder: Path) -> Section:
    listed = {key: [v] if key in _LISTS and isinstance(v, str) else v for key, v in given.items()}
    try:
        return msgspec.convert(listed, kind, dec_hook=lambda _, text: absolute(text, folder))
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        if not (key := re.match(r"\w+", where)):
            raise UsageError('a job needs sources = ["..."] and output = "..."') from None
        raise UsageError(f"{key[0]} cannot be {given[key[0]]!r} ({problem})") from None


def _webhook(given: Mapping[str, Any]) -> str | None:
    url, variable = given.get("webhook"), given.get("webhook_env")
    if variable is not None:
        if url is not None:
            raise UsageError("give only one of webhook and webhook_env")
        if not (isinstance(variable, str) and variable.isidentifier()):
            raise UsageError("webhook_env is the name of an environment variable, not its value")
        if not (url := os.environ.get(variable)):
            raise UsageError(f"webhook_env names {variable}, which is not set")
    try:
        parts = urlsplit(url) if isinstance(url, str) else None
        if url is None or (parts and parts.scheme in ("http", "https") and parts.hostname):
            return url
    except ValueError:
        pass
    raise UsageError("the webhook must be a URL that begins with https:// or http://")
