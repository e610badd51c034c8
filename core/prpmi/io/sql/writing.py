"""Write NAME_filled, or the gaps of the table itself, with NAME_cells in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from prpmi.io.cells import text_of
from prpmi.io.listing import key_heading
from prpmi.io.sql.database import tables_of
from prpmi.io.sql.table import (
    CELLS_COLUMNS,
    WRITTEN,
    DatabaseTable,
    cells_columns,
    describe,
    output_names,
    with_columns,
)
from prpmi.io.table import Patch
from prpmi.shared.errors import PrpmiError, match_name

EDITED = "Someone changed the row during the run, and their edit stands."
_TYPES = {"row": sa.BigInteger(), "confidence": sa.Double()}

Lines = Sequence[Sequence[Any]]
"""Lines of the cells file."""


class DatabaseOutput:
    """The tables that a run writes. They are checked at once, before any work is done."""

    def __init__(
        self, table: DatabaseTable, keys: Iterable[str], in_place: bool, overwrite: bool
    ) -> None:
        self._table, self._in_place, self._overwrite = table, in_place, overwrite
        named = (match_name(name, table.columns) for name in keys)
        self._keys = list(dict.fromkeys([*table.primary_key, *named]))
        self._filled, self._cells = output_names(table.name)
        self.names = (table.name if in_place else self._filled, self._cells)
        if in_place and not table.primary_key:
            raise PrpmiError(f"--in-place needs a primary key, and {table.name} has none.")
        with table.database.transaction() as connection:
            self._check(connection)

    def write(self, header: Sequence[str], parts: Iterable[tuple[Patch, Lines]]) -> Counter[str]:
        """Write each chunk's patch and lines. Returns the fills lost to edits, by column."""
        table, filled, gap_texts = self._table, None, defaultdict(set)
        with table.database.transaction(write=True) as connection:
            if connection.dialect.name == "postgresql":  # two runs would each add their rows
                lock = sa.func.pg_advisory_xact_lock(sa.func.hashtext(self._cells))
                connection.execute(sa.select(lock))
            self._check(connection)
            own = {name: _TYPES.get(name, sa.Text()) for name in (*header, WRITTEN)}
            keys = {key_heading(name): name for name in self._keys}
            cells = self._emptied(connection, self._cells, own | keys)
            for rows, (patch, lines) in zip(table.spool.read(), parts, strict=True):
                columns = [[line[at] for line in lines] for at in range(len(header))]
                values = {
                    name: [None if value == "" else value for value in column]
                    for name, column in zip(header, columns, strict=True)
                }
                for heading, name in keys.items():
                    values[heading] = [rows.values[name][r - 1 - rows.start] for r in columns[0]]
                _insert(connection, cells, values)
                if self._in_place:
                    for fill in patch.fills:
                        gap_texts[fill.column].add(rows.values[fill.column][fill.row - rows.start])
                    continue
                if filled is None:
                    more = {
                        n: sa.Text() if n in patch.untyped else sa.Integer() for n in patch.appended
                    }
                    copied = {name: name for name in table.all_columns}
                    filled = self._emptied(connection, self._filled, copied | more)
                appended = {n: [text or None for text in one] for n, one in patch.appended.items()}
                _insert(connection, filled, table.patched(rows, patch) | appended)
            return self._update(connection, cells, gap_texts) if gap_texts else Counter()

    def _check(self, connection: sa.Connection) -> None:
        longest = output_names(self._table.source.name)[0]
        if len(longest.encode()) > connection.dialect.max_identifier_length:
            raise PrpmiError(f"The database allows no name as long as {longest}. Use -o FILE.")
        tables = tables_of(connection)
        is_ours = cells_columns(connection, tables.get(self._cells))
        for name in (self._filled, self._cells):  # NAME_cells will vouch for both
            if name in tables and not (is_ours or self._overwrite):
                raise PrpmiError(
                    f"The table {name} exists, and may hold someone's work. Rename it, write a "
                    "file with -o, or let PRPMI replace it with --overwrite."
                )

    def _emptied(
        self, connection: sa.Connection, name: str, columns: Mapping[str, Any]
    ) -> sa.TableClause:
        """An output table whose columns each have a type, or that of the source's column so named.

        One that has these columns already is kept, and so are its grants and the views on it.
        """
        source, declared = self._table.source, self._table.all_columns
        own_name = source.name + name.removeprefix(self._table.name)
        target = with_columns(sa.table(own_name, schema=source.schema), columns)
        if name in tables_of(connection):
            had = {one["name"]: repr(one["type"]) for one in describe(connection, target)[0]}
            copied = {n: repr(declared[c].declared) for n, c in columns.items() if type(c) is str}
            is_log = name == self._cells and had.keys() >= CELLS_COLUMNS
            records = sa.column(WRITTEN).is_not(None) if is_log else sa.false()
            is_same = list(had) == list(columns) and copied.items() <= had.items()
            record = sa.select(1).select_from(target).where(records).limit(1)
            if is_same or connection.scalar(record):
                if not had.keys() >= columns.keys():
                    raise PrpmiError(
                        f"{name} records earlier fills, so --key cannot add to it. Leave --key "
                        "out, and join on the primary key."
                    )
                connection.execute(sa.delete(target).where(~records))
                return target
            sa.Table(own_name, sa.MetaData(), schema=source.schema).drop(connection)
        if connection.dialect.name == "sqlite":  # which would rename the types of a copy
            types = {n: _declared(connection, source, of) for n, of in columns.items()}
            definitions = (sa.Column(n, type_) for n, type_ in types.items())
            sa.Table(own_name, sa.MetaData(), *definitions).create(connection)
            return target
        empty = sa.select(
            *(
                (source.c[of] if type(of) is str else sa.cast(sa.null(), of)).label(heading)
                for heading, of in columns.items()
            )
        )
        connection.execute(empty.where(sa.false()).into(own_name, schema=source.schema))
        return target

    def _update(
        self, connection: sa.Connection, cells: sa.TableClause, gap_texts: Mapping[str, set[Any]]
    ) -> Counter[str]:
        """Copy this run's fills from NAME_cells into the cells that are still gaps."""
        table, lost = self._table, Counter[str]()
        source, same_row = table.source, table.same_row(cells)
        keys = [key_heading(name) for name in table.primary_key]
        indexed = sa.Table(cells.name, sa.MetaData(), *map(sa.Column, keys), schema=cells.schema)
        if connection.dialect.name != "duckdb":  # which joins by hashing
            index = sa.Index(sa.schema.conv(f"{cells.name}_"), *indexed.c)
            index.create(connection, checkfirst=True)
        pending = sa.and_(cells.c[WRITTEN].is_(None), cells.c.value.is_not(None))
        if connection.dialect.name == "postgresql":  # or it would plan for an empty table
            name = connection.dialect.identifier_preparer.format_table(cells)
            connection.exec_driver_sql(f"ANALYZE {name}")
        if not table.database.path:  # a file has one writer at a time
            rows = sa.select(1).where(same_row, pending).with_for_update(of=source, key_share=True)
            connection.execute(sa.select(sa.func.count()).select_from(rows.subquery()))
        for name, texts in gap_texts.items():
            column, due = source.c[name], sa.and_(pending, cells.c.column == name)
            text = sa.cast(column, sa.Text)
            is_gap = column.is_(None) | text.in_([text_of(one) for one in texts - {None}])
            edited = sa.and_(due, ~sa.exists().where(same_row, is_gap))
            lost[name] = connection.scalar(sa.select(sa.func.count()).where(edited)) or 0
            blank = dict.fromkeys(("value", "confidence", "low", "high", "basis"))
            connection.execute(sa.update(cells).where(edited).values(**blank, reason=EDITED))
            value = table.all_columns[name].assigned(cells.c.value)
            connection.execute(sa.update(source).where(same_row, due).values({name: value}))
            newer = cells.alias()
            again = sa.exists().where(
                *(newer.c[key] == cells.c[key] for key in (*keys, "column")),
                newer.c[WRITTEN].is_(None) & newer.c.value.is_not(None),
            )
            older = sa.and_(cells.c.column == name, cells.c[WRITTEN].is_not(None))
            connection.execute(sa.delete(cells).where(older, again))
            connection.execute(sa.update(cells).where(same_row, due).values({WRITTEN: text}))
        return +lost


def _declared(connection: sa.Connection, source: sa.TableClause, of: Any) -> Any:
    """The type that SQLite declares for the column named `of`, or else `of` itself."""
    if type(of) is not str:
        return of
    query = "SELECT type FROM pragma_table_xinfo(?) WHERE name = ?"
    declared = connection.exec_driver_sql(query, (source.name, of)).scalar_one()
    return _Named("" if declared == "ANY" else declared)  # only a strict table knows ANY


class _Named(sa.types.UserDefinedType[Any]):
    """A type by its name, which is quoted like any other."""

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name and '"{}"'.format(self.name.replace('"', '""'))


def _insert(connection: sa.Connection, table: sa.TableClause, columns: Mapping[str, Any]) -> None:
    """Add rows, by the database's bulk route where it has one."""
    driver: Any = connection.connection.driver_connection
    rows, dialect = zip(*columns.values(), strict=True), connection.dialect
    if dialect.driver == "psycopg":
        from psycopg import sql

        name = sql.Identifier(*filter(None, (table.schema, table.name)))
        names = sql.SQL(", ").join(map(sql.Identifier, columns))
        with driver.cursor().copy(sql.SQL("COPY {} ({}) FROM STDIN").format(name, names)) as copy:
            for row in rows:
                copy.write_row(row)
    elif dialect.name == "duckdb":
        driver.register("prpmi rows", pa.table(dict(columns)))
        given = sa.select(with_columns(sa.table("prpmi rows"), columns))
        connection.execute(sa.insert(table).from_select(list(columns), given))
    elif records := [dict(zip(columns, row, strict=True)) for row in rows]:
        connection.execute(sa.insert(table), records)
