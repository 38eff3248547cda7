"""The clips to learn from: two folders, or a CSV."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reelsift.archive.listing import list_files
from reelsift.errors import UsageError
from reelsift.evaluation.labels import rows_of_files

_WORDS = dict.fromkeys(("violent", "violence", "fight", "1"), True) | dict.fromkeys(
    ("nonviolent", "nonviolence", "nofight", "normal", "0"), False
)


@dataclass(frozen=True)
class Labelled:
    path: Path
    violent: bool
    group: str  # clips of one group are never on both sides of a split
    named: bool  # in a CSV, so it must be video, whereas a folder may hold other things


def list_clips(sources: Sequence[Path]) -> list[Labelled]:
    for source in sources:
        if not source.exists():
            raise UsageError(f"there is no file or folder {source}")
    if len(sources) == 1 and sources[0].is_file():
        return [
            _row(sources[0], *row) for row in rows_of_files(sources[0], ("file", "label"), "group")
        ]
    if len(sources) == 2 and all(source.is_dir() for source in sources):
        return _folder(sources[0], violent=True) + _folder(sources[1], violent=False)
    raise UsageError("give a folder of violent clips and then one of others, or one CSV of labels")


def _folder(folder: Path, violent: bool) -> list[Labelled]:
    """A subfolder is a group, along with its namesake in the other folder."""
    paths = (Path(path) for path, file in list_files([folder]).items() if not file.note)
    return [
        Labelled(path, violent, str(path if path.parent == folder else top), named=False)
        for path in paths
        for top in path.relative_to(folder).parts[:1]
    ]


def _row(table: Path, row: dict[str, str], where: str) -> Labelled:
    path = table.parent / row["file"]
    if not path.is_file():
        raise UsageError(f"{where}: there is no file {path}")
    violent = _WORDS.get(re.sub(r"(?<=[a-z])[-_ ]", "", row["label"].lower()))
    if violent is None:
        raise UsageError(f"{where}: unknown label {row['label']!r}: write violent or non-violent")
    return Labelled(path, violent, row.get("group") or str(path), named=True)
