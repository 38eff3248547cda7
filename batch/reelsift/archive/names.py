"""What a path says about the camera behind it."""

import os
import re
from typing import NamedTuple

_CHANNEL = r"(?:channel|camera|chan|chn|cam|ch)[ _-]?(\d{1,3})(?![\da-z])"
_IN_NAME = re.compile(rf"(?<![\da-z]){_CHANNEL}", re.I)
_IN_FOLDER = re.compile(_CHANNEL, re.I)
# Recorders file footage by year, month, day and hour, which says nothing of the camera.
_DATED = re.compile(r"(?:19|20)\d\d(?:[-_. ]?\d\d){0,5}")
_WITHIN_DATE = re.compile(r"\d\d")
_YEAR, _NUMBER = re.compile(r"(?<!\d)(?:19|20)\d\d"), re.compile(r"\d+")


class Channel(NamedTuple):
    number: int
    spelling: str


def readable(text: str) -> str:
    """A path or name as valid Unicode: bytes that are not UTF-8 are written like \\xff."""
    return os.fsencode(text).decode(errors="backslashreplace")


def channel(path: str) -> Channel | None:
    """The channel named in the file's name, or by the nearest folder that begins with one."""
    *folders, name = path.split("/")
    matches = (_IN_NAME.search(name), *map(_IN_FOLDER.match, reversed(folders)))
    return next((Channel(int(match[1]), match[0]) for match in matches if match), None)


def undated_folder(path: str) -> str:
    """The file's folder, less the levels that are dates."""
    kept, in_date = [], False
    for folder in readable(path).split("/")[:-1]:
        in_date = bool(_DATED.fullmatch(folder) or (in_date and _WITHIN_DATE.fullmatch(folder)))
        if not in_date:
            kept.append(folder)
    return "/".join(kept)


def family(path: str) -> str:
    """A key that files share if, going by names alone, they could be one camera."""
    named = channel(path)
    return undated_folder(path) + (f"#{named.number}" if named else "")


def pattern(path: str) -> str:
    """The family and the file's name, less the digits of its time. Those before a year stay."""
    name = readable(path).rpartition("/")[2]
    at = year.start() if (year := _YEAR.search(name)) else 0
    return f"{family(path)}/{name[:at]}{_NUMBER.sub('#', name[at:])}"


def in_order(path: str) -> str:
    """A key by which 9 comes before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), path)


def suggested_name(path: str) -> str:
    named = channel(path)
    return named.spelling if named else undated_folder(path).rpartition("/")[2] or "camera"
