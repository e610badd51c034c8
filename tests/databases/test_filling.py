import json
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from postgres import PASSWORD

from prpmi import Imputer
from prpmi.io.opening import read_tables
from prpmi.io.sql.database import Database
from prpmi.io.sql.table import DatabaseTable
from prpmi.io.sql.writing import DatabaseOutput

ROWS = "SELECT * FROM people ORDER BY id"
GAPS = "FROM people WHERE country IS NULL OR country = 'N/A' OR fee IS NULL"


def known(db, column):
    return DatabaseTable(Database(db.source), "people").cells()[column]


def test_a_run_adds_two_tables_and_a_rerun_replaces_them(db, run):
    before = db(ROWS)
    for _ in range(2):
        summary = json.loads(run(db, "--json", "--key", "city").stdout)
        assert (summary["outputs"], summary["filled"]) == (["people_filled", "people_cells"], 11)
    filled = db("SELECT * FROM people_filled ORDER BY id")
    assert (db(ROWS), db.types("people_filled")) == (before, db.types("people"))
    assert filled[:1] + filled[9:10] == [
        (1, "Bergen", "Norway", 7.25),
        (10, "Lyon", "France", 6.25),
    ]
    assert filled[1:9] == before[1:9]
    joined = 'SELECT c.city, value FROM people_cells c JOIN people USING (id) WHERE "row" = 20'
    assert db(joined) == [("Oslo", "Norway")]


def test_a_table_of_the_same_name_is_not_lost(db, run):
    db("CREATE TABLE people_filled AS SELECT 7 AS mine")
    assert "someone's work" in run(db, status=1).stderr
    assert db("SELECT * FROM people_filled") == [(7,)]
    run(db, "--overwrite")
    assert len(db("SELECT * FROM people_filled")) == 60


def test_later_runs_do_not_learn_from_fills_in_place(db, run):
    run(db, "--in-place")
    assert (db(f"SELECT id {GAPS}"), db.tables()) == ([], {"people", "people_cells"})
    assert db("SELECT country, fee FROM people WHERE id IN (1, 10) ORDER BY id") == [
        ("Norway", 7.25),
        ("France", 6.25),
    ]
    db(
        "UPDATE people SET country = 'Gaul' WHERE id = 10",
        "UPDATE people SET fee = NULL WHERE id = 1",
    )
    run(db, "--in-place")
    assert "no gaps" in run(db).stderr
    assert list(known(db, "country")[9::10]) == ["Gaul", "", "", "", "", ""]
    assert db("SELECT count(*) FROM people_cells WHERE written IS NOT NULL") == [(11,)]
    assert db("SELECT * FROM people_filled ORDER BY id") == db(ROWS)


def test_fill_down_passes_through_earlier_fills(db, run):
    db("UPDATE people SET city = NULL WHERE id = 60")
    run(db, "--in-place", "--fill-down=city", "--fill=city")
    db("INSERT INTO people VALUES (61, NULL, 'France', 6.25)")
    run(db, "--in-place", "--fill-down=city", "--fill=city")
    assert db("SELECT city FROM people WHERE id > 58") == [("Graz",)] * 3


def test_a_foreign_key_is_not_estimated_nor_an_empty_column_a_fault(db, run):
    rows = (f"({n}, {'NULL' if n % 4 == 0 else 1 + n * n % 59}, NULL)" for n in range(1, 41))
    db(
        "CREATE TABLE t (id INT PRIMARY KEY, owner INT REFERENCES people (id), unused INT)",
        f"INSERT INTO t VALUES {', '.join(rows)}",
    )
    run(db, table="t")
    assert db("SELECT count(owner), count(unused) FROM t_filled") == [(30, 0)]


def test_domains_materialised_views_and_partitions(pg, run):
    pg(
        "CREATE DOMAIN land AS TEXT; "
        "CREATE MATERIALIZED VIEW v AS SELECT city, country::land FROM people; "
        "CREATE TABLE whole (LIKE people) PARTITION BY RANGE (id); "
        "CREATE TABLE part PARTITION OF whole DEFAULT"
    )
    run(pg, table="public.v")
    assert pg("SELECT count(*) FROM v_filled WHERE city = 'Oslo' AND country = 'Norway'") == [(15,)]
    assert [name for name, _ in read_tables(pg.source)] == ["people", "whole"]


@pytest.mark.parametrize("source", ["sqlite:///crm.sqlite", "~/crm.sqlite"])
@pytest.mark.parametrize("option", ["--lake={}", "--lookup=b=city from {}#people on a=id"])
@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_no_output_lands_on_a_source_however_it_is_named(db, cli, monkeypatch, option, source):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("t.csv").write_text("a,b\n1,\n")
    options = (option.format(source), "--report=crm.sqlite", "--overwrite")
    assert "would replace the input" in cli("run", "t.csv", *options, status=1).stderr


def test_an_edit_during_the_run_wins(db, run, monkeypatch):
    write = DatabaseOutput.write

    def edit_first(*arguments):
        db("UPDATE people SET country = 'Gaul' WHERE id = 10", "DELETE FROM people WHERE id = 20")
        return write(*arguments)

    monkeypatch.setattr(DatabaseOutput, "write", edit_first)
    country = json.loads(run(db, "--in-place", "--json").stdout)["columns"]["country"]
    assert (country["filled"], country["left_open"], known(db, "country")[9]) == (4, 2, "Gaul")
    assert db("SELECT id FROM people_cells WHERE value IS NULL ORDER BY id") == [(10,), (20,)]


def test_a_refused_write_changes_nothing(db, run):
    db(
        "CREATE TABLE t (id INT PRIMARY KEY, city TEXT, land TEXT CHECK (id != 20 OR land = ''))",
        "INSERT INTO t SELECT id, city, country FROM people",
    )
    before = db("SELECT * FROM t")
    assert "Nothing was changed" in run(db, "--in-place", table="t", status=1).stderr
    assert (db("SELECT * FROM t"), db.tables()) == (before, {"people", "t"})


def test_names_and_values_stay_text(db, run):
    table, column, value = 'a"; DROP TABLE people; %s', "b:c %(d)s ?", "'); DROP TABLE people;\t\\N"
    quoted = '"' + table.replace('"', '""') + '"'
    db(
        f'CREATE TABLE {quoted} ("row" INTEGER PRIMARY KEY, "select" TEXT, "{column}" TEXT)',
        f"""INSERT INTO {quoted} SELECT id, city, CASE WHEN id > 1 THEN '{value.replace("'", "''")}'
        END FROM people""",
    )
    run(db, table=table)
    run(db, "--in-place", table=table)
    for name in (quoted, quoted[:-1] + '_filled"'):
        rows = db(f'SELECT "{column}" FROM {name} ORDER BY "row"')
        assert rows == [(value,)] * 60
    assert db(f'SELECT key_row FROM {quoted[:-1]}_cells"') == [(1,)]


def test_views_empty_tables_and_new_columns(db, run):
    db("CREATE VIEW v AS SELECT city, country FROM people", "CREATE TABLE e (a TEXT, b INTEGER)")
    assert "needs a primary key" in run(db, "--in-place", table="v", status=1).stderr
    run(db, "--indicators", "--add=f", f"--lookup=f=fee from {db.source}#people on city", table="V")
    assert db("SELECT sum(country_was_missing), count(country), max(f) FROM v_filled") == [
        (6, 60, "7.25")
    ]
    run(db, table="e")
    assert db("SELECT * FROM e_filled") == []
    assert "Did you mean 'people'" in run(db, table="peeple", status=1).stderr


def test_a_file_is_written_instead(db, run, cli):
    run(db, "-o", "out.csv", "--key", "id")
    run(db, "-o", "typed.parquet")
    typed = pd.read_parquet("typed.parquet")
    assert Path("out.csv").read_text().startswith("id,city,country,fee\n1,Bergen,Norway,7.25\n")
    assert (typed["fee"][0], typed["id"].dtype.kind) == (Decimal("7.25"), "i")
    assert pd.read_csv("out.cells.csv")["id"].tolist()[:2] == [1, 10]
    assert db.tables() == {"people"}
    assert "It has: people" in cli("run", db.source, status=1).stderr
    assert "takes a file" in cli("apply", db.source, "decisions.json", status=1).stderr
    cli("check", db.source, "--table", "people")


@pytest.mark.parametrize("in_place", [False, True])
def test_values_of_every_type_survive(db, run, in_place):
    columns = {
        "f REAL": "1.1",
        "d DOUBLE PRECISION": "0.30000000000000004",
        "big BIGINT": "9007199254740993",
        "yes BOOLEAN": "true",
        "day DATE": "'2024-02-29'",
        "moment TIMESTAMPTZ": "'2024-10-27 00:30:00.123+00'",
        "code TEXT": "'007'",
        "uid UUID": "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
        "span INTERVAL": "'1 month 2 days'",
        "doc JSON": """'{"a":  [1, null]}'""",
        "raw BYTEA": "x'00ff'" if db.kind == "sqlite" else "'\\x00'",
    }
    if db.kind != "sqlite":
        db("CREATE TYPE mood AS ENUM ('ok', 'sad')")
        listed = "ARRAY['a, b', NULL, 'NULL', '']"
        columns |= {"m mood": "'sad'", "l TEXT[]": listed, "far DATE": "'infinity'"}
    names = [column.split()[0] for column in columns]
    rows = ", ".join(f"({n}, 'x', {', '.join(columns.values())})" for n in range(1, 21))
    db(
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, tag TEXT, {', '.join(columns)})",
        f"INSERT INTO t VALUES {rows}",
        "INSERT INTO t (id, tag) VALUES (21, 'x')",
    )
    spelt = f"SELECT {', '.join(f'CAST({n} AS TEXT)' for n in names if n != 'raw')} FROM"
    [before] = db(f"{spelt} t WHERE id = 1")
    for options in (["--fill=tag"], ["--every-gap", *["--in-place"] * in_place]):
        run(db, *options, table="t")
    target = "t" if in_place else "t_filled"
    after = db(f"{spelt} {target} ORDER BY id")
    assert (after[:20], db.types(target)) == ([before] * 20, db.types("t"))
    assert db(f"SELECT raw FROM {target} WHERE id = 1") == db("SELECT raw FROM t WHERE id = 2")
    assert [after[20][at] for at in (0, 3, 4, 6, 7)] == [before[at] for at in (0, 3, 4, 6, 7)]


def test_a_fill_that_the_type_cannot_hold_stays_open(pg, run):
    pg(
        "CREATE SCHEMA s; CREATE TABLE s.t (id INT PRIMARY KEY, a VARCHAR(3), b SMALLINT, c DATE)",
        "INSERT INTO s.t (id) VALUES (1), (2)",
    )
    Path("r.csv").write_text("id,a,b,c\n1,long,99999,soon\n2,ok,7,2024-01-31\n")
    run(pg, "--in-place", *(f"--lookup={name} from r.csv on id" for name in "abc"), table="s.t")
    assert pg("SELECT * FROM s.t ORDER BY id") == [
        (1, None, None, None),
        (2, "ok", 7, date(2024, 1, 31)),
    ]


def test_a_database_is_a_lake_less_the_table_and_its_outputs(db, run, cli):
    db(
        "ALTER TABLE people ADD COLUMN code TEXT",
        "UPDATE people SET code = 'k' || (id * id)",
        "CREATE TABLE master AS SELECT id, code FROM people",
    )
    run(db)
    told = cli("fit", db.source, "--table=people", "--preset=fast", "--lake", db.source, "-o", "m")
    assert "#master" in told.stderr
    assert "#people" not in told.stderr
    run(db, "--model", "m", "--lake", db.source)
    assert all(PASSWORD.encode() not in path.read_bytes() for path in Path("m").iterdir())


def test_a_rerun_keeps_the_views_on_its_output(pg, run):
    run(pg)
    pg("CREATE VIEW dashboard AS SELECT * FROM people_filled")
    run(pg)
    assert pg("SELECT count(country) FROM dashboard") == [(60,)]


def test_a_password_reaches_no_output(pg, run, cli):
    right, wrong = pg.source, pg.source.replace(PASSWORD, f"{PASSWORD}!")
    lookup = f"--lookup=fee from {right}#people on city"
    said = [run(pg, "--lake", right, lookup, "--json", "--report", "r.html").output]
    said += [Path("r.html").read_text(), str(pg("SELECT * FROM people_cells"))]
    said.append(run(pg, right, status=2).output)
    said.append(repr(Imputer(lake=right)))
    for bad in (wrong, right.replace(":hush", ":a@hush"), right.replace("postgresql", "nosuch")):
        said.append(cli("run", bad, "--table", "people", status=1).output)
        said.append(run(pg, "--lake", bad, status=1).output)
        said.append(run(pg, "--docs", bad, status=1).output)
    assert [text for text in said if "s3cret" in text] == []


def test_a_run_that_is_killed_as_it_writes_changes_nothing(pg):
    before, editor = pg(ROWS), pg.connect()
    command = [sys.executable, "-c", "from prpmi.cli import main; main()", "run", pg.source]
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with editor, editor.transaction():
        editor.execute("SELECT 1 FROM people WHERE id = 60 FOR UPDATE")
        process = subprocess.Popen([*command, "--table=people", "--preset=fast", "--in-place"])
        while not pg(waiting) and process.poll() is None:
            time.sleep(0.1)
        process.kill()
        assert process.wait() == -9
    assert (pg(ROWS), pg.tables()) == (before, {"people"})


@pytest.mark.parametrize(
    "line", ["in_place = true", "overwrite = true", 'database = "postgresql://127.0.0.1:1/x"']
)
def test_a_found_settings_file_may_not_write_or_connect(cli, line):
    Path("prpmi.toml").write_text(f'table = "people"\n{line}')
    assert "--config prpmi.toml" in cli("run", status=1).stderr


def test_a_named_settings_file_may(db, cli):
    lines = f'database = "{db.source}"\ntable = "people"\nin_place = true\npreset = "fast"'
    Path("job.toml").write_text(lines)
    cli("run", "--config", "job.toml")
    assert db(f"SELECT id {GAPS}") == []
