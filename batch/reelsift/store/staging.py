"""Finished files that wait for the process with the lock to commit them."""

import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from reelsift.store.files import sha256, whole_file
from reelsift.store.layout import Layout
from reelsift.store.schemas import SCHEMAS

_GROUP_BYTES = 8 << 20  # of Arrow data in a row group, which bounds a writer's memory
_ENCODINGS = {
    "frame": "DELTA_BINARY_PACKED",
    **dict.fromkeys(
        ("time_s", "score", "activity", "max_score", "mean_score"), "BYTE_STREAM_SPLIT"
    ),
}


class Staged(NamedTuple):
    name: str  # in the staging folder
    sha256: str


def stage_bytes(layout: Layout, content: bytes) -> Staged:
    name = uuid.uuid4().hex
    with whole_file(layout.staging / name) as file:
        file.write(content)
    return _staged(layout, name)


def stage_table(layout: Layout, table: str, pieces: Iterable[pa.Table]) -> Staged:
    """Write rows as Parquet, a bounded number at a time."""
    return stage_rows(layout, SCHEMAS[table], pieces)


def stage_rows(layout: Layout, schema: pa.Schema, pieces: Iterable[pa.Table]) -> Staged:
    name = uuid.uuid4().hex
    encodings = {column: _ENCODINGS[column] for column in schema.names if column in _ENCODINGS}
    repetitive = [column for column in schema.names if column not in encodings]
    with (
        whole_file(layout.staging / name) as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            use_dictionary=[*repetitive, "values.list.element"],
            column_encoding=encodings or None,
            store_schema=False,
        ) as writer,
    ):
        for group in _groups(pieces):
            writer.write_table(group.select(schema.names).cast(schema))
    return _staged(layout, name)


def _groups(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held, size = [], 0
    for piece in (piece for piece in pieces if len(piece)):
        held.append(piece)
        size += piece.nbytes
        if size >= _GROUP_BYTES:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def _staged(layout: Layout, name: str) -> Staged:
    return Staged(name, sha256(layout.staging / name))
