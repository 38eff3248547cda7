"""Every setting of a scan, declared once for the command line, Python and the run's record."""

import difflib
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import msgspec
from msgspec import Meta

from reelsift.archive.regions import parse_polygon
from reelsift.detectors import MODULES
from reelsift.errors import UsageError

Positive = Annotated[float, Meta(gt=0, le=1e9)]
_BOTH = ("scan", "fit")
_MAX_WORKERS = 1024  # on one machine
_LISTS = ("detectors", "region", "exclude")

SENSITIVITIES = {"lowest": 2.0, "low": 1.4, "normal": 1.0, "high": 0.7, "highest": 0.5}
SENSITIVITY_HELP = "lowest, low, normal, high or highest. Regroups events, and alters no score."


def _setting(
    default: Any, help: str, metavar: str = "", flag: str = "", verbs: tuple[str, ...] = ("scan",)
) -> Any:
    """`flag` is for a name that differs on the command line; `verbs` are those that take it."""
    return field(
        default=default, metadata={"help": help, "metavar": metavar, "flag": flag, "verbs": verbs}
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    baseline: Path | None = _setting(
        None, "Score against what 'fit' learnt, instead of learning from the archive.", "DIR"
    )
    detectors: tuple[str, ...] = _setting(
        ("anomaly",), f"One of {', '.join(MODULES)}. Repeat for several.", "NAME", "detector", _BOTH
    )
    camera: Annotated[str, Meta(min_length=1, max_length=200)] | None = _setting(
        None, "Treat every input as this one camera.", "NAME", verbs=_BOTH
    )
    region: tuple[str, ...] = _setting(
        (),
        "Watch only inside this: '[CAMERA=]x,y x,y ...' in fractions of the picture. Two points "
        "are a rectangle. Repeat for several.",
        "POLYGON",
        verbs=_BOTH,
    )
    exclude: tuple[str, ...] = _setting(
        (), "Ignore what is inside this, written like --region.", "POLYGON", verbs=_BOTH
    )
    sensitivity: str | None = _setting(None, SENSITIVITY_HELP, "LEVEL")
    model: Path | None = _setting(
        None, "For 'violence': a model that 'train' made, instead of the one built in.", "FILE"
    )
    perspective: Annotated[float, Meta(ge=0.1, le=10)] | None = _setting(
        None, "For 'fleeing': a person's height at the bottom, over that at the top.", "RATIO"
    )
    update: bool = _setting(
        False,
        "Revise the folder's baselines with this footage instead of replacing them.",
        verbs=("fit",),
    )
    rescan: bool = _setting(False, "Set the inputs' earlier results aside and score them afresh.")
    from_time: str | None = _setting(
        None, "Score only recordings that reach this wall-clock time.", "TIME", "from"
    )
    to_time: str | None = _setting(
        None, "Score only recordings that begin before this wall-clock time.", "TIME", "to"
    )
    time_zone: str | None = _setting(
        None, "The recorder's zone, such as Europe/Berlin. Times are then stored in UTC.", "ZONE"
    )
    name_pattern: str | None = _setting(
        None, "How paths spell the start time, such as %d-%m-%Y_%H%M%S.", "PATTERN"
    )
    clock_offset: float | None = _setting(
        None, "How far the recorder's clock ran ahead of true time.", "SECONDS"
    )
    weights: Path | None = _setting(
        None, "A folder filled by 'reelsift weights', for use with no network.", "DIR", verbs=_BOTH
    )
    device: Literal["auto", "cpu", "cuda"] = _setting(
        "auto", "auto, cpu or cuda. auto takes a GPU if there is one.", "DEVICE", verbs=_BOTH
    )
    decoder: Literal["pyav", "decord", "nvdec"] = _setting(
        "pyav", "pyav, decord, or nvdec to share decoding with the GPU.", "NAME", verbs=_BOTH
    )
    workers: Annotated[int, Meta(ge=1, le=_MAX_WORKERS)] | None = _setting(
        None, "Local worker processes. By default, one for each core.", "N", verbs=_BOTH
    )
    scheduler: str | None = _setting(
        None, "Use this Dask scheduler instead of local workers.", "ADDRESS", verbs=_BOTH
    )
    tls_ca: Path | None = _setting(
        None, "The cluster's certificate authority, for a tls:// scheduler.", "FILE", verbs=_BOTH
    )
    tls_cert: Path | None = _setting(None, "This machine's certificate.", "FILE", verbs=_BOTH)
    tls_key: Path | None = _setting(
        None, "Its private key, unless the certificate's file holds it.", "FILE", verbs=_BOTH
    )
    allow_plain_tcp: bool = _setting(
        False,
        "Use a tcp:// scheduler on another machine. Anyone who can reach it can run code there.",
        verbs=_BOTH,
    )
    shard_seconds: Positive | None = _setting(
        None, "Footage in each task. By default, chosen to keep all workers busy.", "S"
    )
    stall_seconds: Positive = _setting(
        30.0, "How long a decoder may make no progress before it is ended.", "S", verbs=_BOTH
    )

    @classmethod
    def of(cls, given: Mapping[str, Any], verb: str = "scan", folder: Path = Path()) -> Self:
        """Checked settings, with paths made absolute from `folder` for the workers' sake."""
        known = [f.name for f in fields(cls) if verb in f.metadata["verbs"]]
        for name in given:
            if name not in known:
                raise UsageError(f"there is no setting {name!r}{suggestion(name, known)}")
        plain = {name: _plain(value) for name, value in given.items()}
        for name in plain.keys() & _LISTS:
            value = plain[name] or getattr(cls, name)
            plain[name] = [value] if isinstance(value, str) else value
        try:
            checked = msgspec.convert(plain, cls, dec_hook=lambda _, text: absolute(text, folder))
            return replace(checked, detectors=tuple(dict.fromkeys(checked.detectors)))
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$.")
            setting = next(f for f in fields(cls) if re.match(rf"{f.name}\b", where))
            value, advice = given[setting.name], f". {setting.metadata['help']}"
            if isinstance(value, str) and get_origin(setting.type) is Literal:
                advice = suggestion(value, get_args(setting.type)) + advice
            raise UsageError(f"{setting.name} cannot be {value!r} ({problem}){advice}") from None

    def __post_init__(self) -> None:
        for name in self.detectors:
            if name not in MODULES:
                raise UsageError(f"there is no detector {name!r}{suggestion(name, MODULES)}")
        if self.sensitivity is not None:
            threshold_of(self.sensitivity)
        for text in (*self.region, *self.exclude):
            parse_polygon(text)
        if self.decoder == "nvdec" and self.device == "cpu":
            raise UsageError("--decoder nvdec decodes on the GPU: leave it out with --device cpu")
        if self.scheduler and self.workers:
            raise UsageError("--workers sets up local workers: leave it out with --scheduler")

    def record(self) -> dict[str, Any]:
        return {f.name: _plain(getattr(self, f.name)) for f in fields(self)}


def threshold_of(sensitivity: str) -> float:
    if (level := sensitivity.lower()) not in SENSITIVITIES:
        raise UsageError(f"there is no sensitivity {level!r}{suggestion(level, SENSITIVITIES)}")
    return SENSITIVITIES[level]


def absolute(path: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """With links resolved, so that one file has one name whatever the working folder."""
    return Path(os.path.realpath(folder / Path(path).expanduser()))


def source_path(path: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """Like `absolute`, but a link to a file keeps its name, which may hold the time or channel."""
    named = folder / Path(path).expanduser()
    return absolute(named.parent) / named.name if os.path.isfile(named) else absolute(named)  # noqa: PTH113


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike | date) else value


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f": did you mean {close[0]!r}?" if close else f": choose from {', '.join(known)}"
