"""Read the tables in a lake file as text, without ever writing to it."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

Parts = Iterator[tuple[str, pa.Table]]
"""Each table of a file, with the name of its sheet or database table, if it has one."""


def _delimited(path: Path) -> Parts:
    import csv

    d = "\t" if path.suffix == ".tsv" else ","
    names = next(csv.reader(path.open(encoding="utf-8-sig"), delimiter=d))
    yield (
        "",
        pyarrow.csv.read_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(delimiter=d, newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
            ),
        ),
    )


def _parquet(path: Path) -> Parts:
    with pyarrow.parquet.ParquetFile(path) as file:
        yield "", _as_text(file.read())


def _excel(path: Path) -> Parts:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # the stated size is often wrong
            rows = dropwhile(lambda row: not any(row), sheet.iter_rows(values_only=True))
            yield sheet.title, _from_rows(next(rows, ()), rows)


def _sqlite(path: Path) -> Parts:
    # Even a read-only connection leaves files beside a database in WAL mode, unless it is
    # declared immutable. One that has a log already is in use, and the log must be read too.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        for (name,) in database.execute(listing).fetchall():
            rows = database.execute(f"SELECT * FROM {_quoted(name)}")
            yield name, _from_rows([column[0] for column in rows.description], rows)


def _duckdb(path: Path) -> Parts:
    import duckdb

    sealed: dict[str, Any] = {"enable_external_access": False}
    with duckdb.connect(path, read_only=True, config=sealed) as database:
        listing = "SELECT schema_name, table_name FROM duckdb_tables() ORDER BY ALL"
        for schema, name in database.execute(listing).fetchall():
            source = f"{_quoted(path.stem)}.{_quoted(schema)}.{_quoted(name)}"
            part = name if schema == "main" else f"{schema}.{name}"
            yield part, _as_text(pa.table(database.sql(f"SELECT * FROM {source}")))


def _database(path: Path) -> Parts:
    """Both SQLite and DuckDB files are named `.db`."""
    with path.open("rb") as file:
        is_sqlite = file.read(6) == b"SQLite"
    return _sqlite(path) if is_sqlite else _duckdb(path)


READERS: dict[str, Callable[[Path], Parts]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".parquet": _parquet,
    ".xlsx": _excel,
    ".xlsm": _excel,
    ".sqlite": _sqlite,
    ".sqlite3": _sqlite,
    ".duckdb": _duckdb,
    ".db": _database,
}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _from_rows(header: Sequence[object], rows: Iterable[Sequence[object]]) -> pa.Table:
    columns = list(zip_longest(header, *rows))
    texts = [["" if v is None or isinstance(v, bytes) else str(v) for v in c] for c in columns]
    return pa.table([pa.array(c[1:], pa.string()) for c in texts], names=[c[0] for c in texts])


def _as_text(table: pa.Table) -> pa.Table:
    """The columns that hold single values, as text."""
    kept = [
        position
        for position, field in enumerate(table.schema)
        if not pa.types.is_nested(field.type) and "binary" not in str(field.type)
        if not isinstance(field.type, pa.BaseExtensionType)
    ]
    texts = [pc.cast(table.column(position), pa.large_string()) for position in kept]
    return pa.table(texts, names=[table.column_names[position] for position in kept])
