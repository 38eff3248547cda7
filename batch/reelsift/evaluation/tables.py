"""What evaluation needs of a results folder: its tables, and the recording behind a name."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from reelsift.errors import UsageError


class Tables(Protocol):
    def table(
        self, name: str, columns: list[str] | None = None, filter: pc.Expression | None = None
    ) -> pa.Table: ...


class FileIndex:
    """Finds recordings by a file's name or trailing path, with or without its extension."""

    def __init__(self, tables: Tables) -> None:
        self._by_name: defaultdict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for row in tables.table("files", ["path", "recording_id"]).to_pylist():
            if row["recording_id"] is not None:
                path = _posix(row["path"])
                for form in {path, path.with_suffix("")}:
                    self._by_name[form.name].append((f"/{form}", row["path"], row["recording_id"]))

    def recording_id(self, file: str, where: str) -> str | None:
        """The one recording that `file` names, if any. `where` starts the error message."""
        tail = _posix(file)
        paths = {
            recording_id: path
            for form, path, recording_id in self._by_name.get(tail.name, [])
            if form.endswith(f"/{tail}")
        }
        if len(paths) > 1:
            first, second, *_ = sorted(paths.values())
            raise UsageError(
                f"{where}: {file!r} matches both {first} and {second}: put its folder in front"
            )
        return next(iter(paths), None)


def _posix(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/"))
