"""When a recording began by the wall clock, from its path and its container's date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

from reelsift.errors import UsageError

# Unset clocks read 1904, 1970 or 1980, and overflowed ones read centuries ahead.
_REAL_YEARS = range(1990, 2100)
# Recorders stamp name and container a little apart. More would hide a real disagreement.
_AGREEMENT = timedelta(minutes=2)
_MAX_OFFSET_S = 100 * 365 * 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# Groups are named after strftime's codes. `a` and `c` are a day and a month in unknown order.
_YEAR = r"(?<!\d)(?P<Y>(?:19|20)\d\d)"
_DATE = rf"{_YEAR}[-_./]?(?P<m>\d\d)[-_./]?(?P<d>\d\d)"
_MERIDIEM = r"(?:[\s_]?(?P<p>[ap]m)(?![a-z]))?"
_SPELT_TIME = r"(?P<H>\d\d?)(?P<sep>[-_.: ])(?P<M>\d\d)(?P=sep)(?P<S>\d\d)(?:\.(?P<f>\d{3}))?"
_PACKED_TIME = r"(?P<H>\d\d)h?(?P<M>\d\d)m?(?P<S>\d\d)s?(?:\.?(?P<f>\d{3}))?"
_SHORT_TIME = r"(?P<H>\d\d)(?P<sep>[-.:h])(?P<M>\d\d)(?!(?P=sep)\d)"
_JOIN = r"(?:(?P<iso>T| - )|[-_., ]{1,3}| at )"
# A bare "-0100" is more often a counter than an offset, so it needs an ISO-like stamp.
_OFFSET = (
    r"(?P<z>(?:Z|[ _]?(?:UTC|GMT)(?:[-+]\d\d?(?:[:._]?\d\d)?)?)(?![a-z\d])"
    r"|(?(iso)[-+]|\+)(?:0\d|1[0-4])[:._]?(?:00|30|45)(?![:._]?\d))?"
)
_END = rf"(?!\d){_MERIDIEM}{_OFFSET}"
_LOOSE_DATE = rf"{_YEAR}[-_.](?P<m>\d\d?)[-_.](?P<d>\d\d?)"
_YEAR_LAST = r"(?<!\d)(?P<a>\d\d?)[-_.](?P<c>\d\d?)[-_.](?P<Y>20\d\d)"
_NAME_FORMS = (
    rf"{_DATE}{_JOIN}?{_PACKED_TIME}{_END}",
    rf"{_DATE}{_JOIN}{_SPELT_TIME}{_END}",
    rf"{_LOOSE_DATE}{_JOIN}{_SPELT_TIME}{_END}",
    rf"{_YEAR_LAST}{_JOIN}{_SPELT_TIME}{_END}",
    rf"{_YEAR_LAST}{_JOIN}{_PACKED_TIME}{_END}",
    rf"(?<!\d)(?P<a>\d\d)(?P<c>\d\d)(?P<Y>20\d\d){_JOIN}{_PACKED_TIME}{_END}",
    rf"{_DATE}{_JOIN}{_SHORT_TIME}{_END}",
    # Unix times of 2011 to 2033. A wider range would take in counters and YYYYMMDDHH.
    r"(?<![a-z\d])(?P<s>1[3-9]\d{8})(?:\.?(?P<f>\d{3}|\d{6}))?(?![a-z\d])",
)
_FOLDER_FORMS = (
    # Frigate, which names its folders in UTC: the empty `z` says so.
    rf"/{_DATE}/(?P<H>\d\d)/[^/]+/(?P<M>\d\d)\.(?P<S>\d\d)(?P<z>)\.\w+$",
    # Dahua. The greedy start picks the nearest dated folder.
    rf"^.*/{_DATE}/(?:[^/]+/){{0,3}}{_SPELT_TIME}(?!\d){_MERIDIEM}[^/]*$",
)
_HASH = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{20,}"
_SHORT_YEAR = r"(?<!\d)(?:\d{6}[-_]\d{6}|\d\d(?:[-_.]\d\d){2}[-_ ]\d\d(?:[-_.:]\d\d){2})(?!\d)"
_CODES = {
    **dict.fromkeys("mdHIMS", r"\d\d?"),
    **dict.fromkeys("bB", f"(?:{'|'.join(_MONTHS)})[a-z]*"),
    "Y": r"\d{4}",
    "y": r"\d\d",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "s": r"\d{9,10}",
    "p": "[ap]m",
    "z": r"Z|[-+]\d\d(?:[:._]?\d\d)?",
}


@dataclass(frozen=True)
class Start:
    """A recording's start. `time` is naive: UTC, or the recorder's reading, as `basis` says."""

    time: datetime | None = None
    source: str | None = None  # "pattern", "name" or "container"
    basis: str | None = None  # "utc" or "recorder"
    note: str | None = None


@dataclass(frozen=True)
class Clock:
    """What the user knows of the recorder's clock. `offset_s` is how far it ran ahead."""

    zone: str | None = None
    name_pattern: str | None = None
    offset_s: float = 0.0

    def __post_init__(self) -> None:
        if self.zone is not None:
            try:
                ZoneInfo(self.zone)
            except (KeyError, ValueError, OSError):
                raise UsageError(
                    f"--time-zone {self.zone!r} is not a known zone: "
                    "give a name such as Europe/Berlin, America/New_York or UTC"
                ) from None
        if self.name_pattern is not None:
            _pattern_regex(self.name_pattern)
        if not abs(self.offset_s) < _MAX_OFFSET_S:
            raise UsageError(
                f"--clock-offset {self.offset_s} is out of range: "
                "give the seconds by which the recorder's clock ran ahead"
            )

    def start(self, path: str, created: datetime | None) -> Start:
        """The start of the file at `path`, whose container is dated `created` (UTC if naive)."""
        path = "/" + path.replace("\\", "/")
        notes = []
        if created is not None and created.year not in _REAL_YEARS:
            notes.append(f"the container's date ({created.date()}) is a placeholder")
            created = None
        if created is not None:
            created = created.astimezone(UTC) if created.tzinfo else created.replace(tzinfo=UTC)

        source, readings = "pattern", []
        if self.name_pattern is not None:
            readings = _read_pattern(self.name_pattern, path)
            if not readings:
                notes.append("--name-pattern finds no time in this path")
        if not readings:
            source, readings = "name", _read_name(path)
        if not readings and re.search(_SHORT_YEAR, path.rpartition("/")[2]):
            notes.append("the name may hold a date with a two-digit year: give --name-pattern")
        if not readings and created is not None:
            source, readings = "container", [created]
        if len(readings) > 1:
            readings = [r for r in readings if created and self._agrees(r, created)]
            if not readings:
                notes.append("the name's day and month could be either way: give --name-pattern")
        if not readings:
            return Start(note="; ".join(notes) or None)

        reading = readings[0]
        time, caveat = self._settle(reading, created)
        if caveat:
            notes.append(caveat)
        if created is not None and not self._agrees(reading, created):
            notes.append(
                f"the container says {created:%Y-%m-%d %H:%M:%S} UTC, which may be "
                + ("an export's date" if self.zone else "an export's date or the zone's difference")
            )
        return Start(
            time - timedelta(seconds=self.offset_s),
            source,
            "utc" if self.zone else "recorder",
            "; ".join(notes) or None,
        )

    def parse(self, text: str | datetime) -> datetime:
        """A true time as the user types it, in the same basis as `Start.time`."""
        try:
            typed = datetime.fromisoformat(re.sub(r"(?<=[ T])(?=\d:)", "0", str(text).strip()))
            times = self._instants(typed)
        except (ValueError, OverflowError):
            raise UsageError(
                f"{text!r} is not a time: write it as 2024-01-31 or '2024-01-31 22:30'"
            ) from None
        if typed.tzinfo and not self.zone:
            raise UsageError(
                f"'{text}' has a UTC offset but the recorder's zone is unknown: "
                "give --time-zone, or drop the offset"
            )
        if times[0] < times[1]:
            raise UsageError(
                f"'{text}' occurs twice in {self.zone} as daylight saving ends: "
                f"write '{self.show(times[0])}' or '{self.show(times[1])}'"
            )
        return times[0]

    def show(self, time: datetime) -> str:
        """A stored time, to the second, in a form that `parse` reads back."""
        if self.zone:
            time = time.replace(tzinfo=UTC).astimezone(ZoneInfo(self.zone))
        return time.isoformat(" ", "seconds")

    def _instants(self, reading: datetime) -> list[datetime]:
        """A reading's two meanings: rising in a repeated hour, falling in a skipped, else equal."""
        if not self.zone:
            return [reading.replace(tzinfo=None)] * 2
        zone = reading.tzinfo or ZoneInfo(self.zone)
        return [
            reading.replace(tzinfo=zone, fold=fold).astimezone(UTC).replace(tzinfo=None)
            for fold in (0, 1)
        ]

    def _agrees(self, reading: datetime, created: datetime) -> bool:
        # Many recorders write local time into the container's UTC field.
        meanings = [*self._instants(reading), reading.replace(tzinfo=None)]
        if reading.tzinfo:
            meanings.append(reading.astimezone(UTC).replace(tzinfo=None))
        return any(_near(meaning, created) for meaning in meanings)

    def _settle(self, reading: datetime, created: datetime | None) -> tuple[datetime, str | None]:
        first, second = self._instants(reading)
        if first > second:
            return first, "in the hour that daylight saving skips: read as if the clock was not set"
        if first < second:
            repeated = "in the hour that daylight saving repeats"
            for time in (first, second):
                if created is not None and _near(time, created):
                    return time, f"{repeated}: settled by the container's date"
            return first, f"{repeated}: the first pass is assumed"
        if not self.zone and reading.utcoffset() == timedelta(0):
            return first, "nominally UTC, so it may differ from local names: give --time-zone"
        return first, None


def _near(time: datetime, created: datetime) -> bool:
    return abs(time - created.replace(tzinfo=None)) <= _AGREEMENT


def _read_name(path: str) -> list[datetime]:
    name = re.sub(_HASH, "#", path.rpartition("/")[2], flags=re.I)
    for forms, text in ((_NAME_FORMS, name), (_FOLDER_FORMS, path)):
        for form in _compiled(forms):
            for match in form.finditer(text):
                if readings := _readings(match.groupdict()):
                    return readings
    return []


def _read_pattern(pattern: str, path: str) -> list[datetime]:
    # The deepest match wins, and within one name the first: a start comes before an end.
    matches = _pattern_regex(pattern).finditer(path)
    for match in sorted(matches, key=lambda match: -path.count("/", 0, match.end())):
        if readings := _readings(match.groupdict()):
            return readings
    return []


def _readings(groups: Mapping[str, str | None]) -> list[datetime]:
    """The real times that matched fields can mean: two if day and month could swap."""
    fields = {code: text.lower() for code, text in groups.items() if text is not None}
    orders = [{"m": fields[m], "d": fields[d]} for m, d in ("ac", "ca")] if "a" in fields else [{}]
    readings = set()
    for order in orders:
        try:
            readings.add(_datetime(fields | order))
        except (ValueError, OverflowError):
            continue
    return sorted(reading for reading in readings if reading.year in _REAL_YEARS)


def _datetime(fields: Mapping[str, str]) -> datetime:
    microsecond = int(fields.get("f", "").ljust(6, "0"))
    if "s" in fields:
        return _EPOCH + timedelta(seconds=int(fields["s"]), microseconds=microsecond)
    year = int(fields["Y"]) if "Y" in fields else 1990 + (int(fields["y"]) - 90) % 100
    if "j" in fields:
        day = date(year, 1, 1) + timedelta(int(fields["j"]) - 1)
    else:
        month = fields.get("m") or _MONTHS.index((fields.get("b") or fields["B"])[:3]) + 1
        day = date(year, int(month), int(fields["d"]))
    hour = int(fields.get("H") or fields.get("I") or 0)
    if "p" in fields and hour <= 12:
        hour = hour % 12 + (12 if fields["p"] == "pm" else 0)
    zone = UTC if "z" in fields else None
    if offset := re.search(r"([-+])(\d\d??)[:._]?(\d\d)?$", fields.get("z", "")):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        zone = timezone(size if offset[1] == "+" else -size)
    minute, second = int(fields.get("M", 0)), int(fields.get("S", 0))
    return datetime(day.year, day.month, day.day, hour, minute, second, microsecond, zone)


@cache
def _compiled(forms: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(form, re.I) for form in forms]


@cache
def _pattern_regex(pattern: str) -> re.Pattern[str]:
    """strptime cannot search, repeat a code or skip a camera's name, hence the translation."""
    spelt = pattern.replace("\\", "/").replace("%-", "%")
    spelt = spelt.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    parts, seen = [r"(?<!\d)"] if spelt.startswith("%") else [], set[str]()
    for token in re.finditer(r"%.?|\*+|.", spelt):
        text, code = token[0], token[0][1:]
        if text[0] == "*":
            parts.append("[^/]*?")
        elif text[0] != "%" or code == "%":
            parts.append(re.escape(text[0]))
        elif code in _CODES:
            # Fields that touch have no separator to end them, so they must be padded.
            packed = re.search(r"%[YymdHIMS]%[YymdHIMSf]", spelt[max(token.start() - 2, 0) :][:6])
            digits = _CODES[code].removesuffix("?") if packed and code in "mdHIMS" else _CODES[code]
            parts.append(f"(?:{digits})" if code in seen else f"(?P<{code}>{digits})")
            seen.add(code)
        else:
            known = " ".join(f"%{code}" for code in sorted(_CODES))
            raise UsageError(f"--name-pattern has the unknown code {text!r}: use {known}")
    has_day = "j" in seen or ("d" in seen and seen & set("mbB"))
    if "s" not in seen and not (has_day and seen & set("Yy")):
        raise UsageError(
            f"--name-pattern {pattern!r} does not give a whole date: "
            "it needs a year, month and day, as in '%d-%m-%Y_%H%M%S', or %s"
        )
    if "I" in seen and "p" not in seen:
        raise UsageError("--name-pattern has %I without %p: add %p, or use %H for a 24-hour clock")
    return re.compile("".join(parts), re.I)
