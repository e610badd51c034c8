"""Models that a release saved fill, complete and draw as they did then."""

import json
import tarfile
from dataclasses import is_dataclass
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest

import prpmi
from prpmi.store.tags import CLASSES

FIXTURES = Path(__file__).parents[1] / "fixtures"
VERSION_1 = ["text", "paper", "joined", "quoted", "scored", "partnered", "grouped", "series"]
VERSION_2 = ["orders", "tagged", "bounded", "ledger", "reviewed", "asked"]


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    for version in ("v1", "v2"):
        with tarfile.open(FIXTURES / f"golden_{version}.tar.xz") as archive:
            archive.extractall(folder / version, filter="data")
    return folder


def flat(data):
    if isinstance(data, dict):
        return flat(list(data.items()))
    return (
        [one for item in data for one in flat(item)] if isinstance(data, list | tuple) else [data]
    )


def tags(folder):
    files = [*folder.rglob("records.json"), FIXTURES / "model_v1/model/records.json"]
    return {tag for file in files for tag, _ in json.loads(file.read_text())["records"]}


def test_the_golden_models_hold_every_record(golden):
    listed = (FIXTURES / "model_v1/records.txt").read_text().splitlines()
    assert tags(golden / "v1") == {line.split()[0] for line in listed}
    records = {tag for tag, path in CLASSES.items() if is_dataclass(resolve_name(f"prpmi.{path}"))}
    assert tags(golden) >= records


def test_a_model_of_version_1_says_what_its_confidences_mean(golden):
    folder = golden / "v1/grouped"
    table = pd.read_csv(folder / "table.csv", dtype=str, keep_default_na=False)
    assert "the old tolerance" in str(prpmi.Imputer.load(folder / "model").impute(table))
    with pytest.raises(prpmi.PrpmiError, match="Fit it again"):
        prpmi.Imputer.load(folder / "model", tolerance=2).impute(table)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", VERSION_1 + VERSION_2)
def test_a_golden_model_gives_the_same(golden, name, saved_again, monkeypatch, tmp_path):
    # The models name their small backbones by folder.
    monkeypatch.chdir(golden / ("v1" if name in VERSION_1 else "v2"))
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
