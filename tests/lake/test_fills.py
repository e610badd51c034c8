"""The lake through the whole pipeline."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer, Kind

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


def price_list(lake, groups):
    """Prices that change on some days, and sales on any day. Every tenth sale lacks its price."""
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=400)
    levels = [["tea", "rice", "salt"], ["north", "south"]][: len(groups)]
    prices = pd.DataFrame(product(days[::23], *levels), columns=["day", *groups])
    prices = prices[(rng.random(len(prices)) < 0.7) | (prices["day"] == days[0])]
    prices = prices.assign(price=rng.integers(100, 9999, len(prices)) / 100)
    listed = prices.sample(frac=1, random_state=0)
    theirs = {"since": listed["day"].dt.strftime("%d %b %Y"), "amount": listed["price"]}
    lake.add("prices.csv", **listed[groups], **theirs)
    sales = {name: rng.choice(some, 150) for name, some in zip(groups, levels, strict=True)}
    sales = pd.DataFrame({"day": np.sort(rng.choice(days, 150)), **sales})
    sales = pd.merge_asof(sales, prices, on="day", by=groups or None)
    sales["day"] = sales["day"].dt.strftime("%m/%d/%Y")
    return sales, sales.assign(price=sales["price"].mask(sales.index % 10 == 3))


@pytest.mark.parametrize("groups", [[], ["good"], ["good", "shop"]])
def test_the_latest_value_on_or_before_the_date_is_quoted(lake, groups, tmp_path):
    truth, table = price_list(lake, groups)
    Imputer(preset="fast", lake=lake.folder).fit(table).save(tmp_path / "model")
    imputer = Imputer.load(tmp_path / "model", lake=lake.folder)
    result = imputer.impute(table)
    assert result.table["price"].tolist() == truth["price"].tolist()
    assert set(result.cells["basis"]) == {"quoted"}
    assert result.cells["confidence"].min() > 0.9
    early_and_late = table.iloc[[3, 3]].assign(day=["12/31/2021", "01/01/2030"])
    assert imputer.impute(early_and_late).cells["confidence"].fillna(0).max() < 0.8


def test_a_value_of_the_day_is_not_carried_forward(lake):
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=120).astype(str)
    rain = rng.integers(999, size=120)
    lake.add("weather.csv", day=days[:-1], rain=rain[:-1])
    lake.fit("mm", kinds={"on": Kind.DATE, "mm": Kind.INTEGER}, on=days, mm=[*rain[:-1], ""])
    assert lake.values(on=days[5]) == [str(rain[5])]
    assert lake.values(on=days[-1]) == []
