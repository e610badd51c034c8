"""The lake through the whole pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer

EXAMPLES = Path(__file__).parents[2] / "examples"


def read_example():
    return pd.read_csv(EXAMPLES / "airports.csv", dtype=str, keep_default_na=False, na_values=[""])


def test_the_demo_looks_values_up_and_survives_saving(tmp_path):
    table = read_example()
    imputer = Imputer(preset="fast", lake=EXAMPLES / "lake", fill=["city", "currency"]).fit(table)
    result = imputer.impute(table)
    filled = result.table.set_index("code")
    assert (filled.loc["BOG", "currency"], filled.loc["KIX", "city"]) == ("COP", "Osaka")
    assert "countries.csv, row 8, column currency_code" in set(result.cells["source"])
    imputer.save(tmp_path / "model")
    loaded = Imputer.load(tmp_path / "model", lake=EXAMPLES / "lake")
    pd.testing.assert_frame_equal(loaded.impute(table).cells, result.cells)


def test_an_empty_column_is_filled_with_no_confidence():
    table = read_example().assign(capital=None)
    result = Imputer(preset="fast", lake=EXAMPLES / "lake", fill=["capital"]).impute(table)
    cells = result.cells[result.cells["column"] == "capital"]
    assert result.table.set_index("code").loc["SYD", "capital"] == "Canberra"
    assert cells["confidence"].isna().all()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda n: f"{n * 1000:,}", lambda n: n * 1000.0),
        (lambda n: f"{n / 100:.2f}", lambda n: f"{n / 100:.2f}".replace(".", ",")),
        (lambda n: f"{n / 1000:.3f}", lambda n: f"{n / 1000:.3f}".replace(".", ",")),
        (lambda n: f"{n / 8:g}".replace(".", ","), lambda n: n / 8),
        (str, lambda n: f"{n} min"),
        (
            lambda n: (pd.Timestamp(0) + pd.Timedelta(days=n)).strftime("%d/%m/%Y"),
            lambda n: (pd.Timestamp(0) + pd.Timedelta(days=n)).strftime("%b %d, %Y"),
        ),
    ],
    ids=["number", "their comma", "their unclear comma", "our comma", "unit", "date"],
)
def test_numbers_and_dates_are_copied_in_our_form(lake, coin, ours, theirs):
    names, numbers = coin(60), np.random.default_rng(0).integers(1, 9000, 60).tolist()
    lake.add("facts.csv", site=names, fact=list(map(theirs, numbers)))
    table = pd.DataFrame({"name": names, "value": [None, *map(ours, numbers[1:])]})
    result = Imputer(preset="fast", lake=lake.folder).impute(table)
    assert result.table["value"][0] == ours(numbers[0])
    assert result.cells["source"].tolist() == ["facts.csv, row 1, column fact"]
