"""Read the tables of SQLite and DuckDB files as cell text, without ever writing to them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from prpmi.io.cells import texts_of_values
from prpmi.shared.arrays import Texts

DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".duckdb", ".db")


def database_tables(path: Path) -> Iterator[tuple[str, dict[str, Texts]]]:
    """Each table by name, but no view. Both kinds of file may be named `.db`."""
    with path.open("rb") as file:
        is_sqlite = file.read(6) == b"SQLite"
    return _sqlite(path) if is_sqlite else _duckdb(path)


def _sqlite(path: Path) -> Iterator[tuple[str, dict[str, Texts]]]:
    # Even a read-only connection leaves files beside a database in WAL mode, unless it is
    # declared immutable. One that has a log already is in use, and the log must be read too.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        for (name,) in database.execute(listing).fetchall():
            cursor = database.execute(f"SELECT * FROM {_quoted(name)}")
            rows = cursor.fetchall()
            cells = {
                column: texts_of_values(None if type(r[at]) is bytes else r[at] for r in rows)
                for at, (column, *_) in enumerate(cursor.description)
            }
            yield name, cells


def _duckdb(path: Path) -> Iterator[tuple[str, dict[str, Texts]]]:
    import duckdb
    import pyarrow as pa

    from prpmi.io.arrow_columns import scalar_chunk

    sealed: dict[str, Any] = {"enable_external_access": False}
    with duckdb.connect(path, read_only=True, config=sealed) as database:
        listing = "SELECT database_name, schema_name, table_name FROM duckdb_tables() ORDER BY ALL"
        for catalog, schema, name in database.execute(listing).fetchall():
            source = ".".join(map(_quoted, (catalog, schema, name)))
            part = name if schema == "main" else f"{schema}.{name}"
            yield part, scalar_chunk(pa.table(database.sql(f"SELECT * FROM {source}"))).cells


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
