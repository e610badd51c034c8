import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer, PrpmiError


def month(seed, rows=400):
    rng = np.random.default_rng(seed)
    height, team = rng.normal(170, 10, rows), rng.integers(4, size=rows)
    table = pd.DataFrame(
        {
            "height": height.round(1),
            "weight": (2 * height - 180 + rng.normal(0, 8, rows)).round(1),
            "team": np.array(["ants", "bees", "cats", "dogs"])[team],
            "floor": np.array(["ground", "top"])[team % 2],
        }
    )
    return table.mask((rng.random(table.shape) < 0.1) & table.columns.isin(["weight", "floor"]))


@pytest.fixture(scope="module")
def imputer():
    return Imputer(preset="fast").fit(month(0))


@pytest.fixture
def run(cli, imputer):
    imputer.save("model")

    def invoke(table, *options, status=0):
        table.to_csv("t.csv", index=False)
        done = cli("run", "t.csv", "--model=model", "--json", *options, status=status)
        return json.loads(done.stdout), done.stderr

    return invoke


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_month_like_the_first_has_no_drift(imputer, seed):
    summary = imputer.impute(month(seed, 80 * seed)).summary.to_dict()
    assert (summary["drifted"], summary["columns"]["weight"]["measured_on"]) == ([], "table")
    assert summary["columns"]["weight"]["score"] > 0.85


def test_other_units_are_named_and_fail_the_job(run):
    table = month(1).assign(weight=lambda rows: (rows["weight"] * 0.4536).round(1))
    failed, said = run(table, "--fail-under=0.8", status=1)
    assert (failed["passed"], Path("t.filled.csv").exists()) == (False, False)
    assert "weight scores" in said
    assert "floor scores" not in said
    summary, said = run(table, "--fail-under=floor=0.8")
    weight = summary["columns"]["weight"]
    assert weight["typical_error"] > 50
    assert weight["interval_coverage"] < 0.1
    assert summary["drifted"] == ["height", "weight"]
    assert "its median went from 1" in said


def test_labels_go_by_accuracy_and_unreadable_numbers_score_nothing(run):
    table = month(1).replace({"top": "ground", "ground": "top"})
    table["weight"] = table["weight"].map("{} stone or so".format, na_action="ignore")
    summary, _ = run(table, "--fail-under=0.5", status=1)
    assert [summary["columns"][name]["score"] for name in ("floor", "weight")] == [0, 0]


def test_the_rows_of_the_fit_do_not_flatter_the_test(imputer):
    assert "too few known cells are new" in repr(imputer.impute(month(0)))
    grown = pd.concat([month(0), month(1, 60).assign(weight=lambda rows: rows["weight"] + 60)])
    assert imputer.impute(grown).summary.to_dict()["columns"]["weight"]["typical_error"] > 50


def test_a_series_does_not_see_the_cell_that_it_is_tested_on():
    days = pd.date_range("2020-01-01", periods=800)
    walk = np.random.default_rng(0).normal(size=800).cumsum().round(2)
    table = pd.DataFrame({"day": days, "level": np.where(np.arange(800) % 9, walk, np.nan)})
    summary = Imputer(preset="fast").fit(table[:400]).impute(table[400:]).summary
    assert 0.3 < summary.to_dict()["columns"]["level"]["typical_error"] < 0.8


def test_a_floor_holds_in_python_and_without_a_saved_model():
    with pytest.raises(PrpmiError, match="floor scores"):
        Imputer(preset="fast", ignore="team", fail_under=0.9).impute(month(0))
    with pytest.raises(PrpmiError, match="from 0 to 1"):
        Imputer(fail_under=80).fit(month(0))


def test_a_header_may_differ_in_case_and_spacing(run, cli):
    table = month(1)
    run(table)
    expected = pd.read_csv("t.filled.csv")
    summary, _ = run(table.rename(columns=lambda n: f"{n[:2].upper()} {n[2:]}"), "--report=r.html")
    filled = pd.read_csv("t.filled.csv")
    assert filled.set_axis(table.columns, axis=1).equals(expected)
    assert list(filled) == list(summary["columns"]) == ["HE ight", "WE ight", "TE am", "FL oor"]
    assert set(pd.read_csv("t.filled.cells.csv")["column"]) == {"WE ight", "FL oor"}
