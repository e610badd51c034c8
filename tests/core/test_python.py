import pickle
import shutil
import sqlite3
import sys
from pathlib import Path

import duckdb
import httpx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from prpmi import Field, Imputer, PrpmiError, Retriever
from prpmi.testing import check_retriever

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def fitted(products):
    return Imputer(preset="fast").fit(products)


def test_the_cells_carry_the_index_and_can_be_stored(products, tmp_path):
    products.index = [f"p{row}" for row in products.index]
    result = Imputer(preset="fast", key="Title").impute(products)
    cells = result.cells
    assert cells["index"].tolist() == [f"p{row - 1}" for row in cells["row"]]
    assert cells["title"].tolist() == products["title"][cells["index"]].tolist()
    cells.to_parquet(tmp_path / "cells.parquet")
    assert pd.read_parquet(tmp_path / "cells.parquet").equals(cells)
    assert cells.to_sql("cells", sqlite3.connect(":memory:")) == len(result.outcomes)


def test_transform_matches_columns_by_name(products, fitted):
    expected = fitted.transform(products)
    other = products.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert fitted.transform(other).equals(expected)
    assert fitted.transform(pl.from_pandas(other)).equals(pl.from_pandas(expected))
    assert fitted.transform(pa.table(other)).to_pydict() == expected.to_dict("list")
    with pytest.raises(PrpmiError, match="lacks columns of the fit: shelf"):
        fitted.transform(products.drop(columns="shelf"))


def test_dicts_lazy_frames_and_relations_come_back_as_such(products, fitted):
    expected = fitted.transform(products).to_dict("records")
    records = [row.dropna().to_dict() for _, row in products.iterrows()]
    assert fitted.transform(records) == expected
    assert fitted.transform(pl.from_pandas(products).lazy()).collect().to_dicts() == expected
    assert fitted.transform(duckdb.from_df(products)).df().to_dict("records") == expected
    assert Imputer(preset="fast").fit(records).transform(products).to_dict("records") == expected
    [record] = fitted.impute([{"Title": "Bosch drill 7", "n": 1}]).table
    assert (record["Title"], record["n"], record["shelf"]) == ("Bosch drill 7", 1, "tools")


def test_a_relation_keeps_the_types_that_arrow_lacks():
    given = duckdb.sql(
        "SELECT n % 2 AS side, (CASE WHEN n > 1 THEN 'x' END)::ENUM('x', 'y') AS mark, "
        "'101'::BIT AS bits, '10:00:00+02'::TIMETZ AS opens FROM range(4) rows(n)"
    )
    lookup = {"column": "mark", "table": pd.DataFrame({"side": [0, 1], "mark": ["y", "z"]})}
    filled = Imputer(preset="fast", lookup=lookup | {"on": "side"}).impute(given).table
    assert filled.types == given.types
    assert filled.fetchall() == [(0, "y", *given.fetchall()[0][2:]), *given.fetchall()[1:]]


class Lengths(Retriever):
    def __init__(self):
        self.client, self.connection, self.seen = httpx.Client(), sqlite3.connect(":memory:"), []

    def retrieve(self, request):
        return [Field("length", len(request.row["title"].split()[1]) * 10.0, "a ruler")]


def test_a_clone_shares_only_what_cannot_be_copied(products):
    own = Lengths()
    [twin] = clone(Imputer("price", preset="fast", retrievers=[own])).fit(products).retrievers
    assert (twin.client is own.client, twin.connection is own.connection) == (True, True)
    assert twin.seen is not own.seen


def test_a_retriever_is_checked_on_a_frame_with_gaps(products):
    check_retriever(Lengths, products, "price")
    assert Field("size", 40.0, "a ruler").value == "40"


@pytest.mark.parametrize("plugin", ["my_retriever.py", "my_method.py"])
def test_a_pickle_finds_its_plugin_file_from_another_folder(
    plugin, airports, tmp_path, monkeypatch
):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path / "examples")
    imputer = Imputer("currency", preset="fast", retrievers=[plugin]).fit(airports)
    expected, stored = imputer.transform(airports), pickle.dumps(imputer)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, f"prpmi_plugin_file_{Path(plugin).stem}")
    assert pickle.loads(stored).transform(airports).equals(expected)
