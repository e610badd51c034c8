"""A fill says what kind it is, and the rows that it cites bear it out."""

import re

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer


def cited_rows(table, cells):
    """The fills that cite a row, each with that row of the table."""
    for cell in cells.itertuples():
        if found := re.search(r"such as row (\d+)", cell.source):
            yield cell, table.iloc[int(found[1]) - 1]


def test_an_estimate_is_a_range_that_rests_on_a_numbered_row(airports):
    cells = Imputer(preset="fast", fill="latitude").impute(airports).cells
    [(cell, row)] = cited_rows(airports, cells.query("column == 'latitude'"))
    assert cell.explanation.startswith(f"Estimated at {cell.low} to {cell.high} from similar rows")
    assert f"country {row['country']}" in cell.evidence
    assert cell.explanation.endswith(f"has {row['latitude']}")
    assert (cells.query("value == ''").eval("explanation == reason")).all()


@pytest.mark.parametrize("method", ["groups", "kernel"])
def test_cited_rows_keep_their_numbers_in_a_sample(method):
    payees = np.random.default_rng(0).integers(8, size=400)
    table = pd.DataFrame(
        {"payee": [f"shop {p}" for p in payees], "kind": [f"kind {p % 3}" for p in payees]}
    )
    table.loc[::20, "kind"] = None
    settings = {"max_training_rows": 150, "methods": [method]}
    cited = list(cited_rows(table, Imputer(preset="fast", settings=settings).impute(table).cells))
    assert len(cited) == 20
    for cell, row in cited:
        assert (row["payee"], row["kind"]) == (table["payee"][cell.row - 1], cell.value)
        assert cell.explanation.startswith("Predicted from")


def test_a_fitted_model_says_whose_rows_it_cites():
    table = pd.DataFrame({"payee": ["Uber", "Lidl"] * 20, "kind": ["travel", "food"] * 20})
    imputer = Imputer(preset="fast", settings={"methods": ["groups"]}).fit(table)
    [cell] = imputer.impute(pd.DataFrame({"payee": ["Uber"], "kind": [None]})).outcomes
    assert re.fullmatch(
        r"Predicted from known rows, such as row \d*[13579] of the training table: "
        "20 of 20 rows with payee Uber have travel",
        cell.explanation,
    )
