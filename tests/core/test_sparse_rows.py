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
