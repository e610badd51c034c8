"""Inputs that have broken other imputers. tests/files and tests/profile hold more of each kind."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prpmi import Imputer

PETS = pd.DataFrame({"pet": ["cat", "dog", "cat", None, "dog"], "kg": [4, 30, 5, 29, 33]})


@pytest.fixture(params=["fast", "default"])
def impute(request):
    return lambda columns, **options: Imputer(preset=request.param, **options).impute(
        pd.DataFrame(columns)
    )


@pytest.fixture
def fill_file(cli):
    def fill(text, *options):
        Path("t.csv").write_text(text)
        cli("run", "t.csv", *options)
        return Path("t.filled.csv").read_text()

    return fill


def test_a_unique_code_is_left_open(impute):
    [outcome] = impute({"seat": ["A1", "B7", "C3", None]}).outcomes
    assert outcome.value == ""
    assert "mostly unique" in outcome.reason


def test_a_postcode_is_never_averaged(impute):
    columns = {"city": ["Ely", "Ely", "Rye", "Ely"], "zip": ["03001", "03001", "96001", None]}
    assert impute(columns).table["zip"][3] == "03001"
    assert impute(columns, kinds={"zip": "integer"}).summary.columns["zip"].kind == "integer"


def test_a_categorical_keeps_its_dtype_and_gains_a_copied_value():
    towns = ["Bergen", "Cork", "Denver", "Faro", "Geneva", "Lima", "Miami", "Oulu", "Perth", "Pune"]
    table = pd.DataFrame({"airport": [f"{town} Airport" for town in towns]})
    table["town"] = pd.Categorical([*towns[:-1], None])
    filled = Imputer(preset="fast").impute(table).table
    assert filled["town"].dtype == "category"
    assert filled["town"].tolist() == towns


def test_categories_match_by_label(products):
    imputer = Imputer(preset="fast").fit(products.astype({"brand": "category"}))
    new = products[products["shelf"].isna()].assign(brand="Tefal").astype({"brand": "category"})
    assert_frame_equal(
        imputer.transform(new).astype(str),
        imputer.transform(new.astype({"brand": object})).astype(str),
    )
    assert imputer.transform(new.assign(brand="Unheard Of"))["shelf"].notna().all()


def test_a_complete_table_teaches_every_column(products):
    imputer = Imputer(preset="fast").fit(products.dropna())
    row = pd.DataFrame([{"title": "Braun drill 17", "brand": None, "shelf": None, "price": np.nan}])
    before = imputer.transform(products)
    _, brand, shelf, price = imputer.transform(row).iloc[0]
    assert (brand, shelf) == ("Braun", "tools")
    assert price == pytest.approx(50, abs=3)
    assert_frame_equal(imputer.transform(products), before)


def test_fit_transform_equals_fit_then_transform(products):
    once = Imputer(preset="fast").fit_transform(products)
    assert_frame_equal(once, Imputer(preset="fast").fit(products).transform(products))


def test_a_rare_and_an_unused_category(impute):
    scores = pd.Categorical([*"a" * 20, "b", None], categories=["a", "b", "c"])
    [outcome] = impute({"grade": scores, "size": np.arange(22) % 3}).outcomes
    assert outcome.value == "a"
    assert 0.5 < outcome.confidence < 1


def test_a_repeated_index():
    table = PETS.iloc[[0, 3, 1]].set_axis([9, 2, 2])
    filled = Imputer(preset="fast").fit(PETS).transform(table)
    assert filled.index.tolist() == [9, 2, 2]
    assert filled["pet"].tolist() == ["cat", "dog", "dog"]


def test_every_kind_of_none_is_a_gap(impute):
    result = impute(
        {"x": pd.Series(["a", None, "a", pd.NA, np.nan, "a", "a"], dtype=object), "n": range(7)}
    )
    assert result.table["x"].tolist() == ["a"] * 7


def test_a_category_follows_a_number(impute):
    assert impute(PETS).table["pet"][3] == "dog"


def test_a_long_table_needs_little_memory():
    script = """
import sys, numpy as np, pandas as pd, prpmi
rng = np.random.default_rng(0)
x = rng.normal(size=200_000)
table = pd.DataFrame({"x": x, "y": x + rng.normal(size=len(x)), "side": np.where(x > 0, "r", "l")})
table = table.mask(rng.random(table.shape) < 0.01)
assert prpmi.Imputer(preset="fast").impute(table).table.notna().all().all()
assert "torch" not in sys.modules
"""
    # A child starts with its parent's peak, so a small process stands between pytest and the run.
    launcher = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""
    command = [sys.executable, "-c", launcher, sys.executable, "-c", script]
    assert int(subprocess.run(command, check=True, capture_output=True).stdout) < 1.5e9


def test_an_empty_column_is_kept_and_reported(impute):
    result = impute({"size": [1, 2, 3], "note": [None] * 3})
    assert result.table["note"].isna().all()
    assert all("nothing to learn from" in outcome.reason for outcome in result.outcomes)


def test_a_blank_record_gets_a_marked_fallback(products):
    blank = pd.DataFrame([dict.fromkeys(products.columns)])
    cells = (
        Imputer(preset="fast", every_gap=True).fit(products).impute(blank).cells.set_index("column")
    )
    assert set(cells.loc[["brand", "shelf", "price"], "method"]) == {"fallback"}
    assert (cells["confidence"].dropna() <= 0.5).all()
    assert products["price"].min() < float(cells.loc["price", "value"]) < products["price"].max()


def test_no_private_name_of_another_library_is_imported():
    root = Path(__file__).parents[2]
    sources = [p for top in ("core", "plugins", "index_server") for p in (root / top).rglob("*.py")]
    imported = {
        f"{getattr(node, 'module', '')}.{alias.name}"
        for path in sources
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    assert len(imported) > 100
    assert [name for name in imported if "._" in name] == []


def test_na_is_namibia(fill_file):
    text = "country,code\nNorway,NO\nNamibia,NA\nNamibia,NA\nNorway,NO\nNamibia,{}\n"
    assert fill_file(text.format("")) == text.format("NA")


def test_leading_zeros_come_back(fill_file):
    text = "code,colour\n007,red\n042,red\n013,{}\n"
    assert fill_file(text.format("")) == text.format("red")


def test_whole_numbers_stay_whole(fill_file):
    assert fill_file("item,qty\nnut,3\nbolt,\nnail,5\n") == "item,qty\nnut,3\nbolt,4\nnail,5\n"


def test_a_row_unlike_the_known_ones_gets_little_confidence(airports):
    stranger = pd.DataFrame([{**dict.fromkeys(airports), "airport": "Zzyzx Field"}])
    cells = (
        Imputer(preset="fast", every_gap=True)
        .fit(airports)
        .impute(stranger)
        .cells.set_index("column")
    )
    assert (cells.loc[["country", "continent", "currency"], "confidence"] < 0.5).all()


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_single_record_gets_the_types_of_the_fitted_table(gap):
    pets = pd.DataFrame({"pet": ["cat", "dog"] * 9, "kg": [4.5, 30.5] * 9, "barks": [0, 1] * 9})
    imputer = Imputer(preset="fast").fit(pets.astype({"barks": bool}))
    filled = imputer.transform(pd.DataFrame([{"pet": "dog", "kg": gap, "barks": gap}]))
    assert filled.iloc[0].tolist() == ["dog", 30.5, True]


def test_the_masked_cells_of_an_array_are_gaps():
    array = np.ma.masked_equal([[1, 10], [2, 20]] * 9 + [[2, 0]], 0)
    assert Imputer(preset="fast").impute(array).table[-1].tolist() == [2, 20]
