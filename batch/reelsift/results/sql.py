"""SQL over the tables, by DuckDB."""

import glob
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from reelsift.errors import UsageError
from reelsift.store.schemas import SCHEMAS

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
            for name in SCHEMAS:
                if name in sql.lower() or sql.lower().lstrip().startswith(("show", "describe")):
                    files = [glob.escape(str(file)) for file in results.files_of(name)]
                    if files:
                        database.read_parquet(files, hive_partitioning=False).create_view(name)
                    else:
                        database.register(name, SCHEMAS[name].empty_table())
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
