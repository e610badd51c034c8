"""Read the tables in a lake file as text, without ever writing to it."""

import sqlite3
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from prpmi.io.delimited import read_delimited
from prpmi.io.layout import find_layout, is_blank
from prpmi.io.streams import check_expansion

Parts = Iterator[tuple[str, pa.Table]]
"""Each table of a file, with the name of its sheet or database table, if it has one."""


def is_table_file(path: Path) -> bool:
    """Whether the name of `path` is that of a format which can be read."""
    return path.name.lower().endswith(tuple(READERS))


def read_tables(path: Path) -> Parts:
    """The tables in a file, with every cell as text."""
    return next(read for end, read in READERS.items() if path.name.lower().endswith(end))(path)


def _delimited(path: Path) -> Parts:
    yield "", _from_rows(*read_delimited(path))


def _parquet(path: Path) -> Parts:
    with pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        yield "", _as_text(file.read())


def _excel(path: Path) -> Parts:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_expansion(unpacked, path.stat().st_size, path.name)
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which go unused
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # the stated size is often wrong
            sheets[sheet.title] = [_texts(row) for row in sheet.iter_rows(values_only=True)]
    for title, rows in sheets.items():
        if not all(map(is_blank, rows)):
            layout = find_layout(rows.copy, path.name, sheet=True)
            body = [
                [cells[field] if field < len(cells) else "" for field in layout.fields.values()]
                for position, cells in enumerate(rows)
                if layout.is_data(position, cells)
            ]
            yield title, _from_rows(list(layout.fields), body)


def _sqlite(path: Path) -> Parts:
    # Even a read-only connection leaves files beside a database in WAL mode, unless it is
    # declared immutable. One that has a log already is in use, and the log must be read too.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        for (name,) in database.execute(listing).fetchall():
            rows = database.execute(f"SELECT * FROM {_quoted(name)}")
            yield name, _from_rows([column[0] for column in rows.description], map(_texts, rows))


def _duckdb(path: Path) -> Parts:
    import duckdb

    sealed: dict[str, Any] = {"enable_external_access": False}
    with duckdb.connect(path, read_only=True, config=sealed) as database:
        listing = "SELECT database_name, schema_name, table_name FROM duckdb_tables() ORDER BY ALL"
        for catalog, schema, name in database.execute(listing).fetchall():
            source = ".".join(map(_quoted, (catalog, schema, name)))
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
    ".csv.gz": _delimited,
    ".tsv.gz": _delimited,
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


def _texts(row: Iterable[object]) -> list[str]:
    texts = ("" if value is None or isinstance(value, bytes) else str(value) for value in row)
    return [text.removesuffix(" 00:00:00") for text in texts]


def _from_rows(names: Sequence[str], rows: Iterable[Sequence[str]]) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.table([pa.array(texts, pa.large_string()) for texts in columns], names=names)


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
