"""Frame labels, read from CSV as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reelsift.errors import UsageError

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
    labels = [_label(row, where) for row, where in read_rows(path, _COLUMNS, "label")]
    if not labels:
        raise UsageError(f"{path} has no labels: add a row for each anomalous range of frames")
    return labels


def read_rows(
    path: Path, columns: tuple[str, ...], optional: str
) -> Iterator[tuple[dict[str, str], str]]:
    """Each row's cells by column name, and where it is. `columns` include "file"."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        skipped, delimiter, header = _find_header(path, lines, columns, optional)
        reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
        rows = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except OSError as error:
        raise UsageError(f"cannot read the labels {path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f"{path} is not CSV in UTF-8: save it as 'CSV UTF-8'") from None
    for line, cells in rows:
        if any(cells) and _column_names(cells) != header and not _is_comment(cells):
            where = f"{path}, line {line}"
            yield _row(header, cells, where), where


def within(frames: NDArray[np.int64], labels: Iterable[Label]) -> NDArray[np.bool_]:
    """Which of `frames` lie in any of the labels' ranges."""
    inside = np.zeros(len(frames), dtype=bool)
    for label in labels:
        inside |= (frames >= label.first_frame) & (frames <= label.last_frame)
    return inside


def _find_header(
    path: Path, lines: list[str], columns: tuple[str, ...], optional: str
) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names. Whatever is above it is a title."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = _column_names(cells)
            if set(columns) <= set(header):
                for name in (*columns, optional):
                    if header.count(name) > 1:
                        raise UsageError(f"{path}, line {number}: two {name} columns: keep one")
                return number, delimiter, header
    raise UsageError(f"{path} lacks the header row: it needs {','.join(columns)}[,{optional}]")


def _column_names(cells: list[str]) -> list[str]:
    spelling = {name.replace("_", ""): name for name in _COLUMNS}
    squeezed = (re.sub(r"[\W_]", "", cell.lower()) for cell in cells)
    return [spelling.get(name, name) for name in squeezed]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])


def _row(header: list[str], cells: list[str], where: str) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise UsageError(f"{where}: more cells than the header names: name or remove the extra one")
    # An unnamed column is known by its number, so that it does not hide another.
    names = [name or str(number) for number, name in enumerate(header)]
    row = dict(zip_longest(names, cells, fillvalue=""))
    if not row.get("file"):
        raise UsageError(f"{where}: the file is empty: name the video on every row")
    return row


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
