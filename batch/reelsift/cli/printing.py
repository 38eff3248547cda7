"""Tables as text, CSV or JSON. Names from the archive stay text in each."""

import csv
import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from reelsift.sheets import inert

if TYPE_CHECKING:
    import pyarrow as pa

_MEASURED_ROWS = 1000  # set the columns' widths, so that a long answer can be streamed


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def printable(text: str) -> str:
    """With no control characters, which could rewrite a terminal or forge a line."""
    if text.isprintable():
        return text
    text = os.fsencode(text).decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_columns(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len

    lines = ([_cell(value) for value in row] for row in chain([header] if header else [], rows))
    first = list(islice(lines, _MEASURED_ROWS))
    widths = [max(map(cell_len, column)) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_tables(pieces: Iterable["pa.Table"], format: Format) -> None:
    """Print the pieces of one table."""
    pieces = iter(pieces)
    head = next(pieces)
    names = head.column_names
    rows = (
        row
        for piece in chain([head], pieces)
        for row in zip(*(column.to_pylist() for column in piece.columns), strict=True)
    )
    if format is Format.table:
        print_columns(names, rows)
    elif format is Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([inert(value) for value in row] for row in chain([names], rows))
    else:
        print("[", end="")
        for number, row in enumerate(rows):
            record = dict(zip(names, map(_finite, row), strict=True))
            print("," if number else "", json.dumps(record, default=_spelt), sep="\n", end="")
        print("\n]")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}".rstrip("0").rstrip(".") if abs(value) >= 0.01 else f"{value:.3g}"
    return "" if value is None else printable(str(value))


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _spelt(value: Any) -> Any:
    if hasattr(value, "as_integer_ratio"):  # a decimal, which is what SQL sums integers into
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
