"""A table in a database. It is read once, in one query, so that no lock outlasts the reading."""

import csv
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from prpmi.io.arrow_columns import appended_column, hints_of
from prpmi.io.cells import guarded, text_of, texts_of_values
from prpmi.io.listing import key_heading
from prpmi.io.sql.columns import SqlColumn
from prpmi.io.sql.database import Database, tables_of
from prpmi.io.streams import is_stream, output, require_output, text_output
from prpmi.io.table import Chunk, Fill, Patch, TableFile, chunk_rows, split_name
from prpmi.shared.arrays import Bools, Texts
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.shared.spool import Spool
from prpmi.values.kinds import Kind

MOST_EVIDENCE_CELLS = 50_000_000
WRITTEN = "written"
"""The column of NAME_cells that holds what was written in place, as the database spells it."""
CELLS_COLUMNS = frozenset({"row", "column", "value", "confidence", WRITTEN})
_PARTITIONS = (
    "SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE relispartition"
)


def output_names(table: str) -> tuple[str, str]:
    return f"{table}_filled", f"{table}_cells"


def evidence_tables(database: Database) -> Iterator[tuple[str, dict[str, Texts]]]:
    """Each table by name, but no view, partition or output of PRPMI."""
    with database.transaction() as connection:
        tables = tables_of(connection, views=False)
        if database.dialect == "postgresql":
            parts = {tuple(row) for row in connection.exec_driver_sql(_PARTITIONS)}
            default = connection.dialect.default_schema_name
            tables = {n: t for n, t in tables.items() if (t.schema or default, t.name) not in parts}
        lists = [name for name in tables if name.endswith("_cells")]
        lists = [name for name in lists if cells_columns(connection, tables[name])]
    sources = [*tables, *(name.removesuffix("_cells") for name in lists)]
    outputs = {*lists, *(output_names(name)[0] for name in sources)}
    for name in (name for name in tables if name not in outputs):
        try:
            yield name, DatabaseTable(database, name, MOST_EVIDENCE_CELLS).cells()
        except PrpmiError as error:
            logging.getLogger(__name__).warning("The table %s was skipped. %s", name, error)


class Rows(NamedTuple):
    """A chunk as the database gave it."""

    start: int
    values: dict[str, Sequence[Any]]
    earlier: dict[str, Bools]
    """The cells that still hold what an earlier run wrote in place."""


class DatabaseTable(TableFile):
    """Earlier fills are neither known cells nor gaps here, so that nothing learns from them."""

    format = "csv"

    def __init__(self, database: Database, name: str, most_cells: int = 0) -> None:
        self.database, self.spool = database, Spool[Rows]()
        with database.transaction() as connection:
            tables = tables_of(connection)
            self.name = match_name(name, tables, "table")
            self.source = tables[self.name]
            described, self.primary_key = describe(connection, self.source)
            self.all_columns = {
                one["name"]: SqlColumn(one["name"], one["type"], database.dialect)
                for one in described
            }
            links = sa.inspect(connection).get_foreign_keys(self.source.name, self.source.schema)
            self.source = with_columns(self.source, self.all_columns)
            past = sa.select(1).select_from(self.source).offset(most_cells // (len(described) or 1))
            if most_cells and connection.scalar(past.limit(1)):
                raise PrpmiError(f"{self.name} has over {most_cells:,} cells.")
            self._read(connection, tables.get(output_names(self.name)[1]))
        types = {name: one.type for name, one in self.all_columns.items() if one.type}
        if not types:
            raise PrpmiError(f"{self.name} has no column of numbers, dates or text.")
        self.columns, self.hints = list(types), hints_of(list(types), pa.schema(types))
        for name in (name for link in links for name in link["constrained_columns"]):
            if self.hints.get(name) is Kind.INTEGER:  # it names a row, so none lies between two
                self.hints[name] = Kind.IDENTIFIER
        self._fixed = {*self.primary_key, *(one["name"] for one in described if "computed" in one)}
        self._holds = lru_cache(2**16)(lambda name, text: self.all_columns[name].holds(text))
        unread = ", ".join(name for name in self.all_columns if name not in types)
        self.notes = [f"Not read, as they hold no plain values: {unread}."] if unread else []

    def chunks(self) -> Iterator[Chunk]:
        for start, values, earlier in self.spool.read():
            cells = {name: texts_of_values(values[name]) for name in self.columns}
            locked = {name: mask for name, mask in earlier.items() if name in cells}
            cells |= {name: np.where(mask, "", cells[name]) for name, mask in locked.items()}
            locked |= {n: np.ones(len(cells[n]), bool) for n in self._fixed.intersection(cells)}
            yield Chunk(start, cells, locked)

    def accepts(self, fill: Fill) -> bool:
        return fill.column not in self.all_columns or self._holds(fill.column, fill.text)

    def patched(self, rows: Rows, patch: Patch, guard: bool = False) -> dict[str, Sequence[Any]]:
        """A chunk's values with its fills, which `guard` keeps from opening as formulas."""
        values = dict(rows.values)
        for name, fills in patch.by_column().items():
            values[name] = column = list(values[name])
            for fill in fills:
                text = guarded(fill.text) if guard else fill.text
                column[fill.row - rows.start] = self.all_columns[name].stored(text)
        return values

    def check_target(self, target: Path) -> None:
        require_output(target)
        if not (is_stream(target) or _is_parquet(target) or split_name(target)[1] == ".csv"):
            raise PrpmiError(f"Cannot write {target}. Name a file that ends in .csv or .parquet.")

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        parts = zip(self.spool.read(), patches, strict=True)
        (self._write_parquet if _is_parquet(target) else self._write_csv)(target, parts)

    def _write_csv(self, target: Path, parts: Iterable[tuple[Rows, Patch]]) -> None:
        with text_output(target, "utf-8") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            for rows, patch in parts:
                values = self.patched(rows, patch, guard=True)
                values |= {name: list(map(guarded, one)) for name, one in patch.appended.items()}
                writer.writerows([] if rows.start else [values])
                writer.writerows(zip(*(map(text_of, one) for one in values.values()), strict=True))

    def _write_parquet(self, target: Path, parts: Iterable[tuple[Rows, Patch]]) -> None:
        with output(target) as stream:
            writer = None
            for rows, patch in parts:
                values = self.patched(rows, patch)
                try:
                    arrays = {name: self.all_columns[name].array(values[name]) for name in values}
                except pa.ArrowInvalid as error:
                    raise PrpmiError(f"Cannot write {target}: {error}. Write a .csv.") from error
                table = pa.table(arrays | {n: appended_column(patch, n) for n in patch.appended})
                writer = writer or pq.ParquetWriter(stream, table.schema)
                writer.write_table(table)
            if writer:
                writer.close()

    def same_row(self, cells: sa.TableClause) -> sa.ColumnElement[bool]:
        """Whether a line of NAME_cells is about a row of the table."""
        key = self.primary_key
        return sa.and_(*(cells.c[key_heading(name)] == self.source.c[name] for name in key))

    def _read(self, connection: sa.Connection, cells: Any) -> None:
        columns, earlier = self.all_columns, self._earlier(connection, cells)
        query = sa.select(*(one.selected(self.source).label(None) for one in columns.values()))
        query = query.add_columns(*earlier.values())
        query = query.order_by(*(self.source.c[name] for name in self.primary_key))
        size, start = chunk_rows(len(columns)), 0
        result = connection.execute(query.execution_options(yield_per=size))
        while (rows := result.fetchmany(size)) or not start:
            parts = iter(zip(*rows, strict=True) if rows else [()] * len(query.selected_columns))
            values = {name: one.received(next(parts)) for name, one in columns.items()}
            self.spool.append(
                Rows(start, values, {n: np.array(next(parts), bool) for n in earlier})
            )
            start += len(rows) or 1

    def _earlier(self, connection: sa.Connection, cells: Any) -> dict[str, sa.Label[int]]:
        """For each column that was filled in place, whether a row still holds that fill."""
        if not (names := cells_columns(connection, cells)):
            return {}
        cells = with_columns(cells, names)
        query = sa.select(cells.c.column).where(cells.c[WRITTEN].is_not(None)).distinct()
        filled = [name for name in connection.scalars(query) if name in self.all_columns]
        if filled and not (self.primary_key and {*map(key_heading, self.primary_key)} <= {*names}):
            raise PrpmiError(
                f"{cells.name} records fills by a primary key that {self.name} no longer has. "
                "Restore the key, or rename that table to treat the fills as known values."
            )
        flags = {}
        for name in filled:
            is_same = cells.c[WRITTEN] == sa.cast(self.source.c[name], sa.Text)
            found = sa.exists().where(self.same_row(cells), cells.c.column == name, is_same)
            flags[name] = sa.case((found, 1), else_=0).label(None)
        return flags


def describe(connection: sa.Connection, table: sa.TableClause) -> tuple[list[Any], list[str]]:
    """A table's columns, as SQLAlchemy reflects them, and the names of its primary key."""
    catalogue = sa.inspect(connection)
    key = catalogue.get_pk_constraint(table.name, table.schema)["constrained_columns"]
    columns: list[Any] = catalogue.get_columns(table.name, table.schema)
    # A domain is read as the type that it is made from.
    return [one | {"type": getattr(one["type"], "data_type", one["type"])} for one in columns], key


def cells_columns(connection: sa.Connection, table: sa.TableClause | None) -> list[str]:
    """The columns of a table, if it is one in which PRPMI lists cells."""
    names = [] if table is None else [one["name"] for one in describe(connection, table)[0]]
    return names if CELLS_COLUMNS.issubset(names) else []


def with_columns(table: sa.TableClause, names: Iterable[str]) -> sa.TableClause:
    """The table with columns of no type, so that SQLAlchemy converts none of their values."""
    return sa.table(table.name, *map(sa.column, names), schema=table.schema)


def _is_parquet(path: Path) -> bool:
    return path.suffix in (".parquet", ".pq")
