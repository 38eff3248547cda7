"""SQL over the tables, by DuckDB."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from reelsift.errors import UsageError
from reelsift.store.schemas import BY_FRAME, SCHEMAS

if TYPE_CHECKING:
    from reelsift.results.tables import Results

_ROWS_AT_A_TIME = 1 << 16


def run_query(results: "Results", sql: str) -> Iterator[pa.Table]:
    """The answer in pieces, the first of which has no rows and gives the columns."""
    if not sql.strip():
        raise UsageError(f"the query is empty: the tables are {', '.join(SCHEMAS)}")
    # With no folder for spilling, DuckDB would make one wherever the user happens to be.
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    try:
        with duckdb.connect(config=settings) as database:
            for name in _tables_in(database, sql):
                _show(database, results, name)
            if (answer := database.sql(sql)) is None:  # a statement such as COPY
                answer = database.sql("SELECT true AS done")
            reader: Any = answer.to_arrow_reader(_ROWS_AT_A_TIME)
            yield reader.schema.empty_table()
            yield from (pa.table(batch) for batch in reader)
    except (duckdb.Error, OSError) as error:
        cause = " ".join(str(error).partition("\n\nLINE")[0].split())
        if isinstance(error, duckdb.CatalogException) and "Table with name" in cause:
            cause = f"{cause.partition('!')[0]}: the tables are {', '.join(SCHEMAS)}"
        raise UsageError(f"the query failed: {cause}") from None


def _tables_in(database: duckdb.DuckDBPyConnection, sql: str) -> set[str]:
    """Those that the query may need. A table by frame can be many thousands of files."""
    if sql.lower().lstrip().startswith(("show", "describe")):
        return set(SCHEMAS)
    mentioned = {name for name in SCHEMAS if name in sql.lower()}
    with suppress(duckdb.Error):  # `frames` is also a column of other tables
        if "frames" in mentioned and (read := database.get_table_names(sql)):
            mentioned -= {"frames"} - {name.lower() for name in read}
    return mentioned


def _show(database: duckdb.DuckDBPyConnection, results: "Results", name: str) -> None:
    files = [glob.escape(str(file)) for file in results.files_of(name)]
    # Format 1's small tables lack some columns, which `table` fills.
    if not files or (name not in BY_FRAME and (results.scope or results.format == 1)):
        database.register(name, results.table(name))
        return
    rows = database.read_parquet(files, hive_partitioning=False)
    for column, values in results.scope.limits(name) if results.scope else ():
        rows = rows.join(database.from_arrow(pa.table({column: values})), column, "semi")
    rows.create_view(name)
