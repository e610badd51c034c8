import sqlite3
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import duckdb
import psycopg
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

import postgres

COUNTRIES = {"Oslo": "Norway", "Bergen": "Norway", "Lyon": "France", "Graz": "Austria"}
NUMBERS = count()


class Db:
    """A database, reached by its own driver."""

    def __init__(self, kind, source):
        self.kind, self.source = kind, source

    def connect(self):
        if self.kind == "postgresql":
            return psycopg.connect(self.source, autocommit=True)
        if self.kind == "duckdb":
            return duckdb.connect(self.source)
        return sqlite3.connect(self.source, isolation_level=None)

    def __call__(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def tables(self):
        if self.kind == "sqlite":
            return {name for (name,) in self("SELECT name FROM sqlite_master WHERE type = 'table'")}
        query = "SELECT table_name FROM information_schema.tables"
        return {name for (name,) in self(f"{query} WHERE table_schema IN ('public', 'main')")}

    def types(self, table):
        if self.kind == "sqlite":
            return self(f"SELECT name, type FROM pragma_table_info('{table}')")
        return self(
            "SELECT column_name, data_type, character_maximum_length, numeric_scale FROM "
            f"information_schema.columns WHERE table_name = '{table}' ORDER BY ordinal_position"
        )

    def with_people(self):
        """Sixty rows, in which every tenth lacks its country and every twelfth its fee."""
        rows = []
        for number in range(1, 61):
            city = list(COUNTRIES)[number % 4]
            country = {0: "NULL", 10: "'N/A'"}.get(number % 20, repr(COUNTRIES[city]))
            fee = "NULL" if number % 12 == 1 else len(city) + number % 4 + 0.25
            rows.append(f"({number}, '{city}', {country}, {fee})")
        self(
            "CREATE TABLE people "
            "(id INTEGER PRIMARY KEY, city TEXT, country VARCHAR(20), fee NUMERIC(6, 2))",
            f"INSERT INTO people VALUES {', '.join(rows)}",
        )
        return self


@pytest.fixture(scope="session")
def server():
    if not postgres.programs():
        pytest.skip("needs a PostgreSQL server's programs: apt-get install postgresql")
    with postgres.running() as url:
        yield url


@pytest.fixture
def pg(server):
    name = f"db{next(NUMBERS)}"
    Db("postgresql", f"{server}/postgres")(f"CREATE DATABASE {name}")
    return Db("postgresql", f"{server}/{name}").with_people()


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def db(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("pg")
    return Db(request.param, str(tmp_path / f"crm.{request.param}")).with_people()


@pytest.fixture
def run(cli):
    def invoke(db, *arguments, table="people", **options):
        return cli("run", db.source, "--table", table, "--preset=fast", *arguments, **options)

    return invoke
