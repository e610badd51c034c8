"""Models that a release saved fill, complete and draw as they did then."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import prpmi

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = ["text", "paper", "joined", "quoted", "scored", "partnered", "grouped", "series"]


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    with tarfile.open(FIXTURES / "golden_v1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def flat(data):
    if isinstance(data, dict):
        return flat(list(data.items()))
    return (
        [one for item in data for one in flat(item)] if isinstance(data, list | tuple) else [data]
    )


def test_the_golden_models_hold_every_record_of_version_1(golden):
    files = [*golden.glob("*/model/records.json"), FIXTURES / "model_v1/model/records.json"]
    held = {tag for file in files for tag, _ in json.loads(file.read_text())["records"]}
    listed = (FIXTURES / "model_v1/records.txt").read_text().splitlines()
    assert held == {line.split()[0] for line in listed}


def test_a_model_of_version_1_says_what_its_confidences_mean(golden):
    table = pd.read_csv(golden / "grouped/table.csv", dtype=str, keep_default_na=False)
    assert "the old tolerance" in str(prpmi.Imputer.load(golden / "grouped/model").impute(table))
    with pytest.raises(prpmi.PrpmiError, match="Fit it again"):
        prpmi.Imputer.load(golden / "grouped/model", tolerance=2).impute(table)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", VERSION_1)
def test_a_golden_model_gives_the_same(golden, name, saved_again, monkeypatch, tmp_path):
    monkeypatch.chdir(golden)  # the models name their small backbones by folder
    expected = json.loads(Path(name, "expected.json").read_text())
    kind, sources = getattr(prpmi, expected["class"]), expected["sources"]
    imputer = kind.load(Path(name, "model"), **sources)
    if saved_again:
        imputer.save(tmp_path / "again")
        imputer = kind.load(tmp_path / "again", **sources)
    table = pd.read_csv(Path(name, "table.csv"), dtype=str, keep_default_na=False)
    cells = [
        (one.row, one.column, one.value, one.confidence, one.low, one.high)
        for one in imputer.impute(table).outcomes
    ]
    assert flat(cells) == pytest.approx(flat(expected["cells"]), abs=1e-4)
    for record, suggested in expected["completions"]:
        found = {
            field: [s[:2] for s in some[:1]] for field, some in imputer.complete(record).items()
        }
        assert flat(found) == pytest.approx(flat(suggested), abs=1e-4)
    if "draw" in expected:
        [drawn] = imputer.draw(table, 1)
        assert drawn.to_numpy()[(table == "").to_numpy()].tolist() == expected["draw"]
