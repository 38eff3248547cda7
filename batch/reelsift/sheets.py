"""CSV: written for a spreadsheet to open as text, and read however one has saved it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from reelsift.errors import UsageError
from reelsift.store.files import whole_file

# A spreadsheet would run text that begins like a formula. The report's page has the same rule.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with whole_file(path) as file:
        # Excel takes a file with no byte order mark to be in the system's code page.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        writer = csv.writer(text)
        writer.writerow(names)
        writer.writerows([inert(row.get(name)) for name in names] for row in rows)
        text.detach()


def read_rows(
    path: Path, what: str, needed: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[dict[str, str], str]]:
    """Each row's cells by column name, and where it is. A cell may run over several lines."""
    known = (*needed, *optional)
    try:
        with path.open(encoding="utf-8-sig") as lines:
            skipped, delimiter, header = _header(path, lines, needed, known)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            rows = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f"{path} is not CSV in UTF-8: save it as 'CSV UTF-8'") from None
    # An unnamed column is known by its number, so that it does not hide another.
    names = [name or str(number) for number, name in enumerate(header)]
    for line, cells in rows:
        is_comment = "".join(cells).startswith("#") and not any(cells[1:])
        if any(cells) and not is_comment and _names(cells, known) != header:
            where = f"{path}, line {line}"
            if any(cells[len(header) :]):
                raise UsageError(
                    f"{where}: more cells than the header names: name the extra column, or quote "
                    "the text that holds a separator"
                )
            yield dict(zip_longest(names, cells[: len(names)], fillvalue="")), where


def _header(
    path: Path, lines: Iterable[str], needed: Sequence[str], known: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Its line number, separator and names. Whatever is above it is a title."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if set(needed) <= set(header := _names(cells, known)):
                if twice := [name for name in known if header.count(name) > 1]:
                    raise UsageError(f"{path}, line {number}: two {twice[0]} columns: keep one")
                return number, delimiter, header
    raise UsageError(f"{path} lacks the header row: it needs {','.join(needed)}")


def _names(cells: list[str], known: Sequence[str]) -> list[str]:
    spelling = {name.replace("_", ""): name for name in known}
    squeezed = (re.sub(r"[\W_]", "", cell.lower()) for cell in cells)
    return [spelling.get(name, name) for name in squeezed]


def as_typed(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
