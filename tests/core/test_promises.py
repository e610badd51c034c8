"""The six promises of docs/architecture.md."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prpmi import Field, Imputer, PrpmiError, Retriever

REMOTE = """
from pathlib import Path
from prpmi import Plugin, Retriever, hookimpl

class Away(Retriever):
    remote = True

    def retrieve(self, request):
        Path("sent").touch()
        return []

@hookimpl
def prpmi_retrievers():
    yield Plugin("away", lambda settings: Away())
"""


class Recorder(Retriever):
    def __init__(self):
        self.requests = []

    def fit(self, known):
        self.known = known

    def retrieve(self, request):
        self.requests.append(request)
        return [Field("size", str(len(request.query)), "recorder")]


def fills(result):
    return result.cells.set_index(["row", "column"])[["value", "confidence"]]


def test_known_cells_order_index_and_dtypes_come_back(products):
    table = products.astype({"shelf": "category", "price": "float32"})
    table.index = np.arange(len(table))[::-1] // 2
    before = table.copy()
    filled = Imputer(preset="fast").impute(table).table
    assert_frame_equal(table, before)
    assert_frame_equal(filled.mask(table.isna().to_numpy()), table)
    assert not filled.isna().any().any()


def test_the_input_is_not_overwritten(cli):
    before = Path("airports.csv").read_bytes()
    assert "input" in cli("run", "airports.csv", "-o", "./airports.csv", status=1).output
    assert Path("airports.csv").read_bytes() == before


def test_a_failed_run_leaves_no_output(cli):
    Path("fails.py").write_text(REMOTE.replace('Path("sent").touch()', "1 / 0"))
    cli("run", "airports.csv", "--preset", "fast", "--plugin", "fails.py", status=1)
    assert {path.name for path in Path().glob("*.csv")} == {"airports.csv"}


def test_every_gap_is_filled_or_has_a_reason(airports):
    result = Imputer(preset="fast", leave=["latitude"]).impute(airports)
    cells = result.cells
    assert len(cells) == airports.isna().sum().sum()
    assert ((cells["value"] == "") == (cells["reason"] != "")).all()
    assert (cells["value"] == "").sum() == result.table.isna().sum().sum()
    assert "mostly unique" in cells.set_index("column").loc["code", "reason"]
    assert not Imputer(preset="fast").fit_transform(airports).isna().any().any()


def test_fills_do_not_depend_on_batch_order_or_saving(products, tmp_path):
    imputer = Imputer(preset="fast").fit(products)
    whole = fills(imputer.impute(products))
    backwards = imputer.impute(products[::-1]).cells
    backwards = backwards.assign(row=len(products) + 1 - backwards["row"])
    backwards = backwards.set_index(["row", "column"]).loc[whole.index, whole.columns]
    assert_frame_equal(backwards, whole, atol=1e-4)
    for row in whole.index.unique("row")[:5]:
        assert_frame_equal(
            fills(imputer.impute(products[row - 1 : row])).loc[1], whole.loc[row], atol=1e-4
        )
    imputer.save(tmp_path / "model")
    assert_frame_equal(fills(Imputer.load(tmp_path / "model").impute(products)), whole, atol=1e-4)


def test_the_default_preset_keeps_them_with_all_its_methods(tmp_path):
    rng, count = np.random.default_rng(0), 210
    shelves = {"kitchen": "kettle toaster oven", "garden": "rake hose mower", "music": "piano drum"}
    shelf, maker = rng.choice(list(shelves), count), rng.choice(["Bosch", "Braun", "Tefal"], count)
    weight = np.cumsum(rng.normal(size=count)).round(1) + 50
    things = [rng.choice(shelves[one].split()) for one in shelf]
    table = pd.DataFrame(
        {
            "day": pd.date_range("2024", periods=count),
            "title": [f"{m} {t} {rng.integers(999)}" for m, t in zip(maker, things, strict=True)],
            "maker": maker,
            "shelf": pd.Categorical(np.where(rng.random(count) < 0.3, "garden", shelf)),
            "weight": weight,
            "price": (2 * weight + rng.normal(size=count)).round(2),
            "secret": [f"HUSH{one}" for one in shelf],
        }
    )
    fill = ["maker", "shelf", "price"]
    table[fill] = table[fill].mask(rng.random((count, 3)) < 0.08)

    class Hints(Recorder):
        def retrieve(self, request):
            super().retrieve(request)
            return [Field("hint", request.row["title"].split()[1], "hints")]

    options = {"retrievers": [hints := Hints()], "every_gap": True}
    imputer = Imputer(fill, ["secret"], settings={"model.epochs": 1}, **options).fit(table)
    models = imputer.model_.columns.values()
    assert {one.method for model in models for one in model.ensemble.predictors} >= {
        *("most common value", "retrieved field", "span", "similar rows", "network", "trees"),
        *("regression", "time series", "nearest meaning", "language model"),
    }
    result = imputer.impute(table)
    assert_frame_equal(result.table.mask(table.isna()), table)
    assert not result.table.isna().any().any()
    assert not any("HUSH" in repr(request) for request in hints.requests)
    imputer.save(tmp_path / "model")
    assert "HUSH" not in (tmp_path / "model" / "records.json").read_text()
    loaded, whole = Imputer.load(tmp_path / "model", **options), fills(result)
    assert_frame_equal(fills(loaded.impute(table)), whole, atol=1e-4)
    for row in whole.index.unique("row")[:6]:
        assert_frame_equal(
            fills(loaded.impute(table[row - 1 : row])).loc[1], whole.loc[row], atol=1e-4
        )


def test_the_order_of_training_rows_does_not_matter(products):
    forwards = Imputer(preset="fast").fit(products).impute(products)
    shuffled = Imputer(preset="fast").fit(products.sample(frac=1, random_state=1)).impute(products)
    assert_frame_equal(fills(forwards), fills(shuffled), atol=1e-4)


def test_hidden_values_ignored_columns_and_y_reach_nothing(products):
    results = []
    for secret in ("SECRET", "HUSH"):
        table = products.assign(note=[f"{secret}{brand}" for brand in products["brand"]])
        recorder = Recorder()
        imputer = Imputer(ignore=["note"], preset="fast", retrievers=[recorder])
        results.append(fills(imputer.fit(table, y=table["note"]).impute(table)))
        assert "note" not in recorder.known.text
        assert {"brand", "shelf"} <= {request.column for request in recorder.requests}
        for request in recorder.requests:
            assert request.column not in request.row
            assert secret not in repr(request)
            if request.column == "shelf":
                assert not {"kitchen", "tools", "lighting"} & set(request.query.split())
    assert_frame_equal(*results)


@pytest.mark.parametrize(
    "config",
    [
        'plugins = ["away.py"]',
        'plugins = ["wikipedia"]',
        'docs = "http://127.0.0.1:9"',
        '[searxng]\nendpoint = "127.0.0.1:9"',
        '[plugin_settings.google]\nendpoint = "http://127.0.0.1:9"',
        '"chat.model" = "any"',
        '[retrieval]\ncolumns = ["code"]',
    ],
)
def test_a_found_settings_file_cannot_send_rows_or_run_code(cli, config):
    Path("away.py").write_text('open("ran", "w")')
    Path("prpmi.toml").write_text(config)
    output = cli("run", "airports.csv", "--preset", "fast", "--dry-run", status=1).output
    assert "--config prpmi.toml" in output
    assert not Path("ran").exists()


def test_a_named_settings_file_can(cli):
    Path("away.py").write_text(REMOTE)
    Path("prpmi.toml").write_text('table = "airports.csv"\npreset = "fast"\nplugins = ["away.py"]')
    cli("run", "--config", "prpmi.toml", "--dry-run")
    assert not Path("sent").exists()
    cli("run", "--config", "prpmi.toml", "--fill", "country")
    assert Path("sent").exists()


def test_a_saved_model_turns_no_retriever_on(cli):
    Path("away.py").write_text(REMOTE)
    cli("fit", "airports.csv", "-o", "m", "--preset=fast", "--fill=country", "--plugin=away.py")
    Path("sent").unlink()
    header = Path("m/prpmi-model.json")
    edited = json.loads(header.read_text())
    edited["settings"]["plugins"] = ["away.py"]
    header.write_text(json.dumps(edited))
    assert "away" in cli("run", "airports.csv", "--model", "m", status=1).output
    assert not Path("sent").exists()
    cli("run", "airports.csv", "--model", "m", "--plugin", "away.py")


def test_a_saved_model_is_plain_data_that_a_new_process_reads(cli):
    assert "holds rows" in cli("fit", "airports.csv", "-o", "m", "--preset", "fast").output
    assert {path.suffix for path in Path("m").iterdir()} == {".json", ".safetensors"}
    assert json.loads(Path("m/prpmi-model.json").read_text())["format_version"] == 2
    cli("run", "airports.csv", "--model", "m", "-o", "here.csv")
    command = [Path(sys.executable).with_name("prpmi-cli"), "run", "airports.csv", "--model", "m"]
    subprocess.run([*command, "-o", "there.csv"], check=True, capture_output=True)
    assert_frame_equal(pd.read_csv("here.cells.csv"), pd.read_csv("there.cells.csv"), atol=1e-4)


def test_a_transform_needs_the_fitted_columns(products):
    imputer = Imputer(preset="fast").fit(products)
    with pytest.raises(PrpmiError, match=r"lacks columns.*title"):
        imputer.impute(products.drop(columns="title"))
