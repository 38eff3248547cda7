"""Frame labels, read from CSV as people and spreadsheets save it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reelsift.errors import UsageError
from reelsift.sheets import read_rows

_COLUMNS = ("file", "first_frame", "last_frame")
# "60.0" is a spreadsheet's 60, but "1.000" may be a thousand.
_FRAME = re.compile(r"(\d{1,15})(?:[.,]00?)?")


@dataclass(frozen=True)
class Label:
    """A range of frames, both ends included, that is anomalous unless it is ignored."""

    file: str
    first_frame: int
    last_frame: int
    ignored: bool
    where: str  # the label file and line, for messages


def read_labels(path: Path) -> list[Label]:
    labels = [_label(row, where) for row, where in rows_of_files(path, _COLUMNS, "label")]
    if not labels:
        raise UsageError(f"{path} has no labels: add a row for each anomalous range of frames")
    return labels


def rows_of_files(
    path: Path, columns: tuple[str, ...], optional: str
) -> Iterator[tuple[dict[str, str], str]]:
    """`columns` include "file"."""
    for row, where in read_rows(path, "labels", columns, [optional]):
        if not row["file"]:
            raise UsageError(f"{where}: the file is empty: name the video on every row")
        yield row, where


def within(frames: NDArray[np.int64], labels: Iterable[Label]) -> NDArray[np.bool_]:
    """Which of `frames` lie in any of the labels' ranges."""
    inside = np.zeros(len(frames), dtype=bool)
    for label in labels:
        inside |= (frames >= label.first_frame) & (frames <= label.last_frame)
    return inside


def _label(row: dict[str, str], where: str) -> Label:
    first, last = (_frame(row.get(column, ""), column, where) for column in _COLUMNS[1:])
    if last < first:
        raise UsageError(f"{where}: last_frame {last} is before first_frame {first}: swap them")
    if "label" not in row and "ignore" in map(str.lower, row.values()):
        raise UsageError(f"{where}: 'ignore' is in a column that is not read: name it 'label'")
    word = row.get("label", "")
    if word.lower() not in ("", "anomalous", "ignore"):
        raise UsageError(f"{where}: unknown label {word!r}: write anomalous or ignore")
    return Label(row["file"], first, last, word.lower() == "ignore", where)


def _frame(text: str, column: str, where: str) -> int:
    if match := _FRAME.fullmatch(text):
        return int(match[1])
    raise UsageError(f"{where}: {column} is {text!r}: write a frame number from 0, in digits only")
