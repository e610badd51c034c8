import io
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import duckdb
import numpy as np
import pandas as pd
import pytest

from prpmi import PrpmiError
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings
from prpmi_plugins.lake.catalog import open_lake


def to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        frame.to_sql("odd name", database, index=False)


def to_duckdb(frame, path):
    with duckdb.connect(path) as database:
        database.from_df(frame).to_table("places")


def to_strict_workbook(frame, path):
    plain = io.BytesIO()
    with pd.ExcelWriter(plain) as book:
        pd.DataFrame().to_excel(book, sheet_name="blank")
        pd.DataFrame({"a": range(50), "b": 1}).to_excel(book, sheet_name="larger", index=False)
        frame.to_excel(book, sheet_name="places", index=False)
    with ZipFile(plain) as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            spaces = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
            new.writestr(name, re.sub(spaces, rb"purl.oclc.org/ooxml/\1", old.read(name)))


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", encoding="utf-16"),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "t.json": lambda frame, path: frame.to_json(path, orient="records"),
    "t.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "strict.xlsx": to_strict_workbook,
    "t.parquet": lambda frame, path: frame.assign(tags=[[1]] * len(frame)).to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "t.sqlite": to_sqlite,
    "t.duckdb": to_duckdb,
    "lite.db": to_sqlite,
    "duck.db": to_duckdb,
}


def profiles():
    found = Path(os.environ["PRPMI_CACHE"]).rglob("*.arrow")
    return {path: path.stat().st_mtime_ns for path in found}


@pytest.mark.parametrize("file", WRITERS)
def test_each_format_is_read_and_left_alone(lake, coin, file):
    towns, path = coin(20), lake.folder / file
    WRITERS[file](pd.DataFrame({"zip": range(1000, 1020), "place": towns}), path)
    before = path.read_bytes()
    lake.fit("town", code=[f"0{number}" for number in range(1000, 1020)], town=towns)
    (field,) = lake.ask(code="01003")
    assert field.value == towns[3]
    assert field.source.startswith(file)
    assert field.source.endswith("row 4, column place")
    assert list(lake.folder.iterdir()) == [path]
    assert path.read_bytes() == before


def test_only_changed_files_are_profiled_again(lake):
    lake.add("same.csv", a=["x", "y"], b=[1, 2])
    lake.add("changed.csv", a=["x", "y"], b=[1, 2])
    gone = lake.add("gone.csv", a=["x", "y"], b=[1, 2])
    open_lake(lake.folder)
    before = profiles()
    lake.add("changed.csv", a=["p", "q"], b=[1, 2])
    gone.unlink()
    tables = open_lake(lake.folder).tables
    assert tables["changed.csv"].columns["a"].values.to_pylist() == ["p", "q"]
    assert len(profiles()) == 2
    assert len(profiles().items() & before.items()) == 1


def cells(lake):
    catalog = open_lake(lake.folder)
    assert not catalog.unreadable
    return {
        (table.name, name): (column.values.to_pylist(), list(column.codes), list(column.keys))
        for table in catalog.tables.values()
        for name, column in table.columns.items()
    }


def test_a_profile_is_rebuilt_wherever_it_is_damaged(lake):
    lake.add("t.csv", town=["Oslo", "Lyon"], size=[1, 2])
    expected = cells(lake)
    [path] = profiles()
    data = path.read_bytes()
    holed = [data[:at] + b"\xff" * 64 + data[at + 64 :] for at in range(0, len(data), 64)]
    for damaged in (data.replace(b"Oslo", b"Rome"), b"", bytes(4), data[:-9], *holed):
        path.write_bytes(damaged)
        assert cells(lake) == expected
        assert path.read_bytes() == data


def test_a_cache_that_cannot_be_written_is_named_once_and_costs_no_table(lake, caplog):
    for file in ("a.csv", "b.csv"):
        lake.add(file, town=["Oslo", "Lyon"], size=[1, 2])
    expected = cells(lake)
    for path in profiles():
        path.unlink()
        path.mkdir()
    path.with_name("stale.arrow").mkdir()
    assert cells(lake) == expected
    [warning] = caplog.messages
    assert str(path.parent) in warning
    assert "PRPMI_CACHE" in warning


@pytest.mark.parametrize("file", ["bad.parquet", "bad.xlsx", "bad.sqlite", "bad.db", "bad.csv"])
def test_an_unreadable_file_is_named_and_skipped(lake, coin, caplog, file):
    names, towns = coin(20), coin(20)
    lake.add("good.csv", site=names, place=towns)
    (lake.folder / file).write_bytes(b'a,b\n"never closed,1\n2,3\n' * 21)
    assert f"Skipped {file}" in lake.fit("town", name=names, town=towns)
    assert file in caplog.text
    assert lake.values(name=names[0]) == [towns[0]]


def test_the_input_and_our_outputs_are_no_evidence(lake, coin):
    names, towns = coin(20), coin(20)
    origin = lake.add("input.csv", name=names, town=towns)
    for file in ("backup.csv", "input.filled.csv", "out.csv", "out.draw1.csv"):
        lake.add(file, name=names, town=towns, **({} if file == "backup.csv" else {"x": 1}))
    lake.add("out.cells.csv", row=[1, 2], column="town", value=towns[:2], confidence=0.5)
    findings = lake.fit("town", origin=origin, name=names, town=["", *towns[1:]])
    assert "No useful join among 0 tables" in findings


def test_the_input_is_known_by_its_rows_too(lake, coin):
    names, towns = coin(20), ["", *coin(19)]
    lake.add("mine.csv", name=names[::-1], town=towns[::-1])
    assert "Skipped mine.csv: a copy of the input" in lake.fit("town", name=names, town=towns)


def test_na_is_a_gap_except_among_codes(lake):
    lake.add("t.csv", code=["NO", "NA", "DE"], rating=["good", "NA", "bad"])
    columns = open_lake(lake.folder).tables["t.csv"].columns
    assert columns["code"].known.all()
    assert columns["rating"].known.tolist() == [True, False, True]


def test_numbers_and_gaps_mean_what_they_do_in_the_table(lake):
    texts = ["(1,200)", "−5", "$3.50", "1 250", "7", "#DIV/0!", "unknown", "–"]
    lake.add("t.csv", name=list("abcdefgh"), sum=texts)
    cells = {"sum": np.array(texts, object)}
    ours = infer_schema(cells, Settings()).parse(cells)[0].numbers["sum"]
    theirs = open_lake(lake.folder).tables["t.csv"].columns["sum"]
    np.testing.assert_array_equal(theirs.row_numbers, ours)
    assert theirs.row_numbers[theirs.known].tolist() == [-1200, -5, 3.5, 1250, 7]


def test_a_lake_may_be_one_file(lake):
    assert list(open_lake(lake.add("t.txt", a=["x", "y"], b=[1, 2])).tables) == ["t.txt"]


def test_a_missing_or_empty_lake_is_an_error(lake):
    with pytest.raises(PrpmiError, match="does not exist"):
        open_lake(lake.folder / "nowhere")
    with pytest.raises(PrpmiError, match="has no table"):
        open_lake(lake.folder)
