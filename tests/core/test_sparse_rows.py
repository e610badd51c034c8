"""A row that tells nothing gets the usual value, with a confidence to match."""

import numpy as np
import pandas as pd
import pytest
from training import invented_words

from prpmi import Imputer


def test_a_row_without_clues_gets_the_usual_values_and_little_confidence():
    rng = np.random.default_rng(0)
    zone = rng.choice(5, 90, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    table = pd.DataFrame(
        {
            "name": [f"{word} field" for word in invented_words(90)],
            "zone": np.array(["north", "east", "south", "west", "middle"])[zone],
            "office": np.array(["Ely", "Rye", "Ayr", "Diss", "Bath"])[zone],
            "height": (np.array([0, 40, 80, 120, 160])[zone] + rng.normal(size=90)).round(1),
        }
    )
    imputer = Imputer(preset="fast", every_gap=True).fit(table)
    asked = pd.DataFrame({"name": ["zzyzx"] * 2, "zone": [None, "west"]}).reindex(
        columns=list(table)
    )
    cells = imputer.impute(asked).cells.set_index(["row", "column"])
    assert cells.loc[(1, "zone"), "value"] == "north"
    assert cells.loc[1, "confidence"].max() < 0.5
    assert cells.loc[(2, "office"), "confidence"] > 0.8
    assert float(cells.loc[(2, "height"), "value"]) == pytest.approx(120, abs=3)
    assert float(cells.loc[(1, "height"), "high"]) - float(cells.loc[(1, "height"), "low"]) > 100


def test_rows_that_many_known_ones_resemble_are_no_surer_than_those_were_right():
    rng = np.random.default_rng(0)
    trades, count = np.array(invented_words(6)), 4000
    trade, vague = rng.integers(6, size=count), rng.random(count) < 0.05
    # Hiding a name leaves the floor to tell the trade, but a vague name comes with any floor.
    floor = np.where(vague | (rng.random(count) < 0.15), rng.integers(6, size=count), trade)
    names = np.array(invented_words(count + 6)[6:], dtype=object)
    table = pd.DataFrame(
        {
            "name": names + np.where(vague, "", " and sons " + trades.astype(object)[trade] + "s"),
            "floor": np.array(list("ABCDEF"))[floor],
            "trade": np.array(["baker", "smith", "tailor", "mason", "cooper", "tanner"])[trade],
        }
    )
    gaps = np.arange(count) % 3 == 0
    hidden = table.assign(trade=table["trade"].mask(gaps))
    cells = Imputer(preset="fast", every_gap=True).impute(hidden).cells[vague[gaps]]
    right = cells["value"].to_numpy() == table["trade"][gaps & vague]
    assert cells["confidence"].mean() < right.mean() + 0.2
