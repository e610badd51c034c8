"""Connect to a database file or server, and keep its password out of every message."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import registry

from prpmi.io.databases import file_dialect, is_url
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.shared.folders import sqlite_uri
from prpmi.shared.keys import protect, redact

LOCK_SECONDS = 30
_FILE_DIALECTS = ("sqlite", "duckdb")
_POSTGRESQL_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "extra_float_digits": "1",
    "synchronize_seqscans": "off",
}
"""With these, values are spelt exactly and alike on every server, and a scan starts at the top."""

registry.register("duckdb", "prpmi.io.sql.duckdb", "DuckDBDialect")


class Database:
    """A SQLite or DuckDB file, or whatever a SQLAlchemy URL names."""

    def __init__(self, source: str, writable: bool = False) -> None:
        self._writable = writable
        self.path: Path | None = None
        if is_url(source):
            self._url = _parsed(source)
            self.dialect = self._url.get_backend_name()
        if not is_url(source) or self.dialect in _FILE_DIALECTS:
            self.path = Path(self._url.database or "" if is_url(source) else source).expanduser()
            self.dialect = file_dialect(self.path)
            if not self.dialect:
                raise PrpmiError(f"There is no SQLite or DuckDB database at {self.path}.")
        self.name = self.path.name if self.path else self._url.database or self.dialect

    def origin(self, table: str) -> Path:
        """What tells one of its tables from every other. It holds no password."""
        if self.path:
            return Path(f"{self.path.resolve()}#{table}")
        return Path(f"{self._url.host}:{self._url.port}", f"{self.name}#{table}")

    def table_name(self, name: str) -> str:
        """`name` as the database spells it."""
        with self.transaction() as connection:
            tables = tables_of(connection)
            usual = connection.dialect.default_schema_name or "main"
        if not name:
            raise PrpmiError(
                f"Name a table of {self.name}, with --table NAME or, in a lookup, with #NAME. "
                f"It has: {', '.join(list(tables)[:20]) or 'none'}."
            )
        return match_name(
            name if name in tables else name.removeprefix(f"{usual}."), tables, "table"
        )

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        """A connection whose work is committed whole when the block ends, or not at all."""
        faults: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError, ImportError)
        try:
            engine = self._engine(write or self._writable)
            faults += (engine.dialect.loaded_dbapi.Error,)
            with engine.begin() as connection:
                if self.dialect == "sqlite":  # its driver would leave CREATE TABLE outside
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif self.dialect == "duckdb":
                    connection.exec_driver_sql("SET TimeZone = 'UTC'")
                elif self.dialect == "postgresql":
                    settings = _POSTGRESQL_SETTINGS | {"transaction_read_only": str(not write)}
                    calls = (sa.func.set_config(*pair, True) for pair in settings.items())
                    connection.execute(sa.select(*calls))
                yield connection
        except faults as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
            outcome = " Nothing was changed." if write else ""
            message = f"Cannot {'write to' if write else 'read'} {self.name}: {cause}.{outcome}"
            raise PrpmiError(redact(message)) from None

    def _engine(self, write: bool) -> sa.Engine:
        if not self.path:
            return sa.create_engine(self._url, poolclass=sa.NullPool)
        connect = partial(_sqlite if self.dialect == "sqlite" else _duckdb, self.path, write)
        return sa.create_engine(f"{self.dialect}://", poolclass=sa.NullPool, creator=connect)


def tables_of(connection: sa.Connection, views: bool = True) -> dict[str, sa.TableClause]:
    catalogue, found = sa.inspect(connection), {}
    has_schemas = connection.dialect.name in ("postgresql", "duckdb")
    others = set(catalogue.get_schema_names() if has_schemas else ())
    for schema in (None, *sorted(others - {catalogue.default_schema_name, "information_schema"})):
        names = catalogue.get_table_names(schema)
        if views:
            names = names + catalogue.get_view_names(schema)
            if connection.dialect.name == "postgresql":
                names += catalogue.get_materialized_view_names(schema)
        for name in sorted(names):
            found[f"{schema}.{name}" if schema else name] = sa.table(name, schema=schema)
    return found


def _parsed(source: str) -> sa.URL:
    try:
        url = sa.make_url(source)
        is_whole = "@" not in f"{url.host}{url.database}" or not url.host
    except (sa.exc.ArgumentError, ValueError):
        is_whole = False
    if not is_whole:  # any of its parts may be a piece of the password
        raise PrpmiError(
            "Cannot read the database URL. Write it as postgresql://USER@HOST/NAME, with %40 for "
            "an @ in a password."
        )
    protect(url.password or "")
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _sqlite(path: Path, write: bool) -> sqlite3.Connection:
    # Even a read-only connection leaves files beside a database in WAL mode, unless it is
    # declared immutable. One that has a log already is in use, and the log must be read too.
    with path.open("rb") as file:
        is_idle = file.read(19).endswith(b"\2") and not Path(f"{path}-wal").exists()
    mode = "mode=rw" if write else "immutable=1" if is_idle else "mode=ro"
    address = f"{sqlite_uri(path.resolve())}?{mode}"
    return sqlite3.connect(address, LOCK_SECONDS, isolation_level=None, uri=True)


def _duckdb(path: Path, write: bool) -> Any:
    import duckdb

    from prpmi.io.sql.duckdb import SharedCursor

    return SharedCursor(duckdb.connect(path, not write, {"enable_external_access": False}))
