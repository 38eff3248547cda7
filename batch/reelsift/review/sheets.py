"""CSV that a spreadsheet opens as text, and that can be read back exactly."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from reelsift.store.files import whole_file

# A spreadsheet would run text that begins like a formula. assets/verdicts.js has the same rule.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with whole_file(path) as file:
        # Excel takes a file with no byte order mark to be in the system's code page.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        writer = csv.writer(text)
        writer.writerow(names)
        writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
        text.detach()


def as_typed(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
