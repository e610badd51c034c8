"""A SQLAlchemy dialect for DuckDB files. The published ones do not run on DuckDB 2."""

from contextlib import suppress
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGCompiler
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import IdentifierPreparer, SQLCompiler

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("tinyint", "utinyint", "smallint"), sa.SmallInteger()),
    **dict.fromkeys(("usmallint", "integer"), sa.Integer()),
    **dict.fromkeys(("uinteger", "bigint", "ubigint", "hugeint"), sa.BigInteger()),
    **dict.fromkeys(("float", "double"), sa.Double()),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), sa.DateTime()),
    "timestamp with time zone": sa.DateTime(timezone=True),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
    "uuid": sa.Uuid(),
    "varchar": sa.Text(),
}
_HERE = "database_name = current_database() AND schema_name = coalesce(?, 'main')"


class SharedCursor:
    """A connection that is its own cursor, as each of DuckDB's has a transaction of its own."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self.connection, name)

    def cursor(self) -> "SharedCursor":
        return self

    def close(self) -> None:
        """The dialect closes the connection."""


class _QuoteAll(IdentifierPreparer):
    def quote(self, ident: str) -> str:
        return self.quote_identifier(ident)


class _Compiler(SQLCompiler):
    update_from_clause = PGCompiler.update_from_clause


class DuckDBDialect(DefaultDialect):
    """Transactions, and as much of the catalogue as PRPMI asks about."""

    name = driver = "duckdb"
    default_paramstyle = "qmark"
    preparer, statement_compiler = _QuoteAll, _Compiler
    supports_statement_cache = supports_native_boolean = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return duckdb

    def do_begin(self, dbapi_connection: Any) -> None:
        dbapi_connection.begin()

    def do_rollback(self, dbapi_connection: Any) -> None:
        with suppress(duckdb.TransactionException):  # none was open
            dbapi_connection.rollback()

    def do_close(self, dbapi_connection: Any) -> None:
        dbapi_connection.connection.close()

    def get_schema_names(self, connection: Any, **_: Any) -> list[str]:
        query = "SELECT DISTINCT schema_name FROM duckdb_tables() WHERE schema_name != 'main'"
        return _values(connection, query)

    def get_table_names(self, connection: Any, schema: str | None = None, **_: Any) -> list[str]:
        return _values(connection, f"SELECT table_name FROM duckdb_tables() WHERE {_HERE}", schema)

    def get_view_names(self, connection: Any, schema: str | None = None, **_: Any) -> list[str]:
        query = f"SELECT view_name FROM duckdb_views() WHERE NOT internal AND {_HERE}"
        return _values(connection, query, schema)

    def get_pk_constraint(
        self, connection: Any, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        return _constraint(connection, "PRIMARY KEY", schema, table_name)

    def get_foreign_keys(
        self, connection: Any, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        return [_constraint(connection, "FOREIGN KEY", schema, table_name)]

    def get_columns(
        self, connection: Any, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        everything = sa.select(sa.text("*")).select_from(sa.table(table_name, schema=schema))
        described = connection.execute(everything.where(sa.false())).cursor.description
        return [{"name": name, "type": _type_of(declared)} for name, declared, *_ in described]


def _values(connection: Any, query: str, *parameters: object) -> list[str]:
    return connection.exec_driver_sql(query, parameters).scalars().all()


def _constraint(connection: Any, kind: str, schema: str | None, table: str) -> dict[str, Any]:
    query = (
        "SELECT unnest(constraint_column_names) FROM duckdb_constraints() "
        f"WHERE constraint_type = ? AND {_HERE} AND table_name = ?"
    )
    return {"constrained_columns": _values(connection, query, kind, schema, table)}


def _type_of(declared: Any) -> Any:
    if declared.id == "decimal":
        return sa.Numeric(**dict(declared.children))
    if declared.id == "enum":
        return sa.Enum(*dict(declared.children)["values"])
    return _TYPES.get(str(declared).lower(), sa.types.NULLTYPE)
