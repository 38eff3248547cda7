"""Finished files that wait, under their hash, for the process with the lock to commit them."""

import uuid
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from reelsift.store.files import sha256, whole_file
from reelsift.store.layout import Layout
from reelsift.store.schemas import SCHEMAS

_GROUP_BYTES = 8 << 20  # of Arrow data in a row group, which bounds a writer's memory
_ENCODINGS = {
    "frame": "DELTA_BINARY_PACKED",
    **dict.fromkeys(("time_s", "score", "activity"), "BYTE_STREAM_SPLIT"),
}


def stage_bytes(layout: Layout, content: bytes) -> str:
    """Returns the file's SHA-256."""
    name = uuid.uuid4().hex
    with whole_file(layout.staging / name) as file:
        file.write(content)
    return _name_by_hash(layout, name)


def stage_table(layout: Layout, table: str, pieces: Iterable[pa.Table]) -> str:
    """Write rows as Parquet, a bounded number at a time. Returns the file's SHA-256."""
    schema, name = SCHEMAS[table], uuid.uuid4().hex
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
    return _name_by_hash(layout, name)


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


def _name_by_hash(layout: Layout, name: str) -> str:
    digest = sha256(layout.staging / name)
    (layout.staging / name).replace(layout.staging / digest)
    return digest
