"""Default settings lose nothing and invent nothing."""

import os
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prpmi import Imputer, PrpmiError

RUN = ("run", "airports.csv", "--preset", "fast", "--fill", "continent")
OUTPUT = Path("airports.filled.csv")


def impute(table, **options):
    return Imputer(preset="fast", **options).impute(pd.DataFrame(table))


@pytest.mark.parametrize(
    "arguments",
    [
        (*RUN, "-o", "new/../airports.csv"),
        (*RUN, "--report", "new/../airports.csv"),
        ("check", "airports.csv", "-o", "new/../airports.csv"),
        (*RUN, "--lake", "lake", "-o", "lake/places.csv"),
        (*RUN, "--lake", "lake", "-o", "linked.csv"),
        (*RUN, "--config", "my.toml", "--report", "my.toml"),
        ("fit", "airports.csv", "-o", "new/../lake"),
    ],
)
def test_no_output_lands_on_an_input(cli, arguments):
    Path("lake").mkdir()
    for name in ("lake/places.csv", "linked.csv"):
        Path(name).write_text("city,size\nOslo,1\n")
    Path("lake/link.csv").symlink_to("../linked.csv")
    Path("my.toml").write_text("seed = 1")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    cli(*arguments, "--overwrite", status=1)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: OUTPUT.write_text("mine"), "edited"),
        (lambda: Path("airports.filled.cells.csv").write_text("mine"), "edited"),
        (lambda: OUTPUT.chmod(0o444), "read-only"),
        (lambda: Path(f"~${OUTPUT}").touch(), "open in a spreadsheet"),
    ],
)
def test_a_changed_output_is_replaced_only_on_request(cli, change, cause):
    cli(*RUN)
    cli(*RUN)
    change()
    assert cause in cli(*RUN, status=1).stderr
    cli(*RUN, "--overwrite")
    assert OUTPUT.read_text().startswith("code,")


def test_outputs_without_a_receipt_are_judged_by_their_times(cli, monkeypatch, tmp_path):
    cli(*RUN)
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path / "second"))
    cli(*RUN)
    monkeypatch.setenv("PRPMI_CACHE", str(tmp_path / "third"))
    os.utime(OUTPUT, (time.time() + 5,) * 2)
    assert "--overwrite" in cli(*RUN, status=1).stderr
    Path("notes.csv").write_text("mine")
    assert "--overwrite" in cli(*RUN, "-o", "notes.csv", status=1).stderr


def test_an_edited_file_in_an_output_folder_is_kept(cli):
    Path("parts").mkdir()
    Path("airports.csv").rename("parts/a.csv")
    for _ in range(2):
        cli("run", "parts", "--preset", "fast")
    Path("parts.filled/a.csv").write_text("mine")
    assert "edited" in cli("run", "parts", "--preset", "fast", status=1).stderr


def test_a_private_table_gives_private_outputs(cli):
    cli(*RUN)
    assert OUTPUT.stat().st_mode & 0o044
    Path("airports.csv").chmod(0o600)
    cli(*RUN, "--report", "page.html")
    cli("fit", *RUN[1:], "-o", "model")
    assert not any(path.stat().st_mode & 0o077 for path in Path().rglob("*"))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_partial_file_for_long(cli, stop):
    code = (
        "import time, prpmi.cli, prpmi.io.delimited as d\n"
        "d.DelimitedFile._patched = lambda *_: time.sleep(60)\n"
        "prpmi.cli.main()"
    )
    with subprocess.Popen([sys.executable, "-c", code, *RUN]) as process:
        deadline = time.monotonic() + 60
        while len(list(Path().glob(".*.csv"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert "Another run" in cli(*RUN, status=1).stderr
        process.send_signal(stop)
    assert bool(list(Path().glob(".*.csv"))) == (stop == signal.SIGKILL)
    cli(*RUN)
    assert not list(Path().glob(".*.csv"))


def test_far_int96_timestamps_come_back(cli):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2020, 5, 6, 7, 8, 9, 10)]
    table = pa.table({"until": times * 4, "kind": ["a", "b", "c"] * 3 + ["a", "b", None]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    cli("run", "t.parquet", "--preset", "fast", "--every-gap")
    assert duckdb.sql("from 't.filled.parquet'").fetchall()[-3:] == [
        *zip(times, "abc", strict=True)
    ]


def test_duckdb_types_come_back(cli):
    duckdb.sql(
        "copy (select to_days(n::int) wait, {'a': n, 'b': [to_months(1)]} nest,"
        " '10:00:00+00'::timetz t, 'infinity'::date ends, if(n > 0, 'x', null) kind"
        " from range(9) r(n)) to 't.parquet'"
    )
    cli("run", "t.parquet", "--preset", "fast", "--every-gap")
    query = "select typeof(columns(*)), columns(* exclude kind)::text from '{}.parquet'"
    before, after = (duckdb.sql(query.format(name)).fetchall() for name in ("t", "t.filled"))
    assert after == before
    assert pq.read_table("t.filled.parquet")["kind"].null_count == 0


@pytest.mark.parametrize(
    ("name", "values", "marker", "stays"),
    [
        ("pets", [1, 2, 3], "None", True),
        ("parcels", [5, 10, 15, 20], "–", True),
        ("late fee", [40, 45, 55, 187], "-", True),
        ("pets", [0, 1, 2], "None", False),
        ("height", [150, 160, 175], "-", False),
        ("age", [1, 2, 30, 70], "-", False),
    ],
)
def test_a_marker_that_may_mean_zero_stays(name, values, marker, stays):
    table = pd.DataFrame({name: [marker, *map(str, values * 9)]}).assign(other="a")
    table.loc[1::2, "other"] = "b"
    result = impute(table)
    assert result.cells.empty == stays
    assert ("--missing" in repr(result)) == stays
    assert len(impute(table, missing=f"{name}={marker}").cells) == 1
    assert Imputer(preset="fast").fit(table[1:]).transform(table)[name][0].isdigit()


@pytest.mark.parametrize(
    ("name", "values", "guessed"),
    [
        *(
            (name, "yn", False)
            for name in ("HasDiabetes", "disability", "union", "marketing_opt_in")
        ),
        *((name, "01", False) for name in ("convicted", "consent_given", "hiv")),
        ("q7", ["Democrat", "Republican"], False),
        ("condition", ["asthma", "cancer"], False),
        ("condition", ["new", "used"], True),
        ("hiv_viral_load", ["40", "200"], True),
        ("glucose", ["5.1", "7.2"], True),
        ("party size", ["2", "4"], True),
        ("credit union", ["Ely", "Rye"], True),
    ],
)
def test_what_is_sensitive_is_not_guessed(name, values, guessed):
    table = {name: ["", *list(values)[1:], *list(values) * 15], "group": list("ab") * 16}
    assert bool(impute(table).cells["value"][0]) == guessed


def test_serials_among_dates_are_dates():
    rng = np.random.default_rng(0)
    start, nights = rng.integers(45_000, 45_400, 60), rng.integers(1, 15, 60)
    arrival, departure = (
        pd.to_datetime(days, unit="D", origin="1899-12-30").strftime("%d.%m.%Y").to_numpy()
        for days in (start, start + nights)
    )
    table = pd.DataFrame({"in": arrival, "nights": nights, "out": departure})
    table.loc[::2, "in"], table.loc[0, "out"] = start[::2].astype(str), ""
    assert impute(table).cells["value"].tolist() == [departure[0]]


def test_a_name_may_differ_in_case_and_spacing(products):
    table = products.rename(columns={"brand": "Brand Name", "price": "PRICE"})
    imputer = Imputer(preset="fast", fill="brand_name", ignore="price", missing="SHELF=tools")
    cells = imputer.fit(table).set_params(min_confidence=0.1).impute(table).cells
    assert set(cells["column"]) == {"Brand Name", "shelf"}
    assert set(cells["column"][cells["value"] != ""]) == {"Brand Name"}
    with pytest.raises(PrpmiError, match="no column 'Price'"):
        impute(table.assign(price=1), fill="Price")


@pytest.mark.parametrize("name", ["price", "zip", "flag", "day"])
def test_a_lone_gap_takes_the_type_of_the_fit(products, name):
    table = products.dropna().assign(zip=lambda t: 10115 + (t["shelf"] == "tools"))
    table = table.assign(flag=table["zip"] % 2, day=pd.date_range("2024", periods=len(table)))
    record = pd.DataFrame([{**table.iloc[0], name: None}])
    filled = Imputer(name, preset="fast").fit(table).transform(record)
    assert filled[name].dtype.kind == table[name].dtype.kind
