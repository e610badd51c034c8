"""Several gaps in a row are filled so that the row could exist."""

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer


def hidden(table, rng, share):
    return table.mask(rng.random(table.shape) < share)


@pytest.mark.parametrize("seed", range(3))
def test_fills_keep_the_bounds_of_the_known_rows(seed):
    rng = np.random.default_rng(seed)
    middle, (below, above) = rng.normal(50, 4, 300), rng.exponential(1, (2, 300))
    prices = pd.DataFrame({"low": middle - below, "open": middle, "high": middle + above}).round(2)
    filled = Imputer(preset="fast").impute(hidden(prices, rng, 0.25)).table.dropna()
    assert len(filled) > 280
    assert filled.eval("low <= open <= high").all()


@pytest.mark.parametrize("seed", range(3))
def test_fills_keep_a_hierarchy(seed):
    rng = np.random.default_rng(seed)
    city = rng.integers(18, size=200)
    places = pd.DataFrame({"city": city, "state": city // 3, "country": city // 9})
    places = places.apply(
        lambda cells: cells.name + " " + cells.map("abcdefghijklmnopqr".__getitem__)
    )
    filled = Imputer(preset="fast").fit_transform(
        hidden(places.assign(n=rng.random(200)), rng, 0.3)
    )
    rows = filled[list(places)].dropna()
    assert len(rows) > 190
    assert set(rows.itertuples(index=False)) <= set(places.itertuples(index=False))


@pytest.fixture
def trees():
    counts = pd.DataFrame(
        np.random.default_rng(0).integers(1, 60, (120, 3)), columns=["oak", "ash", "elm"]
    )
    return counts.assign(total=counts.sum(axis=1), plot=[f"P{n}" for n in range(120)]).astype(
        object
    )


def test_no_count_is_negative(trees):
    trees.loc[0, ["oak", "ash", "elm", "total"]] = [None, None, None, 1]
    assert sorted(Imputer(preset="fast").impute(trees).cells["value"]) == ["0", "0", "1"]


def test_a_sum_of_guesses_carries_their_doubt(trees):
    trees.loc[0, ["oak", "ash", "elm", "total"]] = None
    total = Imputer(preset="fast").impute(trees).cells.set_index("column").loc["total"]
    assert total["basis"] == "estimated"
    assert total["confidence"] < 0.1
    assert int(total["high"]) - int(total["low"]) > 60


def test_guesses_that_obey_a_rule_keep_to_their_columns_levels():
    rng = np.random.default_rng(0)
    count, price = rng.integers(1, 9, 80), rng.choice([0.35, 4.99, 12.5, 99], 80)
    off = rng.choice([0, 0.1, 0.25], 80)
    total = (count * price * (1 - off)).round(2)
    truth = pd.DataFrame({"count": count, "price": price, "off": off, "total": total})
    table = truth.copy()
    table.loc[:9, ["price", "off"]] = np.nan
    assert Imputer(preset="fast").fit_transform(table).equals(truth)
