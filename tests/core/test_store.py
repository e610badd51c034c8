import json
import pkgutil
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from prpmi import Imputer, Kind, PrpmiError
from prpmi.plugins.registry import Runtime
from prpmi.store.codec import Decoder, Encoder
from prpmi.store.tags import CLASSES, RENAMED_FIELDS
from prpmi.values.column import Column

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model_v1"


def round_trip(value, runtime=None):
    encoder = Encoder()
    root, records = json.loads(
        json.dumps([encoder.encode(value), encoder.records], allow_nan=False)
    )
    return Decoder(records, encoder.arrays, runtime or Runtime()).decode(root)


@pytest.fixture
def saved(products, tmp_path):
    Imputer(preset="fast", fill=["brand"]).fit(products).save(tmp_path / "model")
    return tmp_path / "model"


def test_plain_data_comes_back():
    value = {"record": (1, [2.5, None, "x"], frozenset("ab")), 3: Kind.DATE, "far": -np.inf}
    assert round_trip(value) == value
    assert round_trip(np.array([["a", ""]], dtype=object)).tolist() == [["a", ""]]
    assert round_trip(sparse.csr_matrix(np.eye(2))).toarray().tolist() == [[1, 0], [0, 1]]


def test_a_shared_record_stays_shared_and_the_runtime_is_new():
    column, here = Column("a", Kind.TEXT), Runtime("cpu")
    first, second, runtime = round_trip([column, column, Runtime("cuda")], here)
    assert first == column
    assert first is second
    assert runtime is here


@pytest.mark.parametrize(
    "name", ["os:system", "prpmi.plugins.runtime:Runtime", "prpmi.pipeline.plan:Path"]
)
def test_loading_builds_only_our_records(name):
    with pytest.raises(ValueError, match="not one of PRPMI's records"):
        Decoder([[name, {}]], {}, Runtime())


def test_damage_is_noticed(saved):
    arrays = saved / "arrays.safetensors"
    arrays.write_bytes(arrays.read_bytes()[:-8] + b"damaged!")
    with pytest.raises(PrpmiError, match="damaged"):
        Imputer.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    (saved / "prpmi-model.json").write_text('{"format_version": 99}')
    with pytest.raises(PrpmiError, match="Upgrade"):
        Imputer.load(saved)


def test_saving_replaces_only_a_model_and_only_on_request(saved):
    imputer = Imputer.load(saved)
    with pytest.raises(PrpmiError, match="overwrite"):
        imputer.save(saved)
    imputer.save(saved, overwrite=True)
    with pytest.raises(PrpmiError, match="other than a model"):
        imputer.save(saved.parent, overwrite=True)


@pytest.mark.parametrize("line", (VERSION_1 / "records.txt").read_text().splitlines())
def test_each_record_of_format_version_1_can_still_be_built(line):
    name, *stored = line.split()
    fields = [RENAMED_FIELDS.get(name, {}).get(field, field) for field in stored]
    signature(pkgutil.resolve_name(f"prpmi.{CLASSES[name]}")).bind(**dict.fromkeys(fields))


def test_a_model_of_format_version_1_fills_as_it_did():
    table = pd.read_csv(VERSION_1 / "table.csv", dtype=str)
    expected = pd.read_csv(VERSION_1 / "cells.csv", dtype={"value": str}).fillna({"value": ""})
    cells = Imputer.load(VERSION_1 / "model").impute(table).cells
    assert_frame_equal(cells[expected.columns], expected, check_dtype=False, atol=1e-4)
