import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import prpmi
from prpmi import Field, Imputer, PrpmiError, Retriever
from prpmi.io import table as records
from prpmi.io.frames import open_frame
from prpmi.pipeline.session import Session
from prpmi.settings import Settings
from prpmi.tasks import evaluate as hiding
from prpmi.tasks.evaluate import MaskedTable, choose_hidden, run_trial


class Register(Retriever):
    """States each person's pet, or nothing of use, and notes all that it is shown."""

    def __init__(self, pets):
        self.pets, self.asked, self.shown = pets, [], None

    def fit(self, known):
        self.shown = {name: list(cells) for name, cells in known.text.items()}

    def retrieve(self, request):
        self.asked.append((request.column, *request.row.items()))
        return [Field("pet", self.pets.get(request.row.get("id"), "unknown"), "register")]


class Idle(Retriever):
    def retrieve(self, request):
        return []


def fast(**options):
    return Imputer(preset="fast", **options)


def test_scores_each_column_beside_a_baseline(people):
    found = prpmi.evaluate(people, fast())
    country, pet, weight = (found.columns[name] for name in ("country", "pet", "weight"))
    assert country.accuracy.low > country.baseline_accuracy
    assert pet.accuracy.low < 1 / 3 < pet.accuracy.high
    assert weight.error.low < weight.error.value < weight.error.high < weight.baseline_error
    assert 0 < found.rows_right.value < country.accuracy.value
    assert "id" not in found.columns
    assert "mostly unique: id" in repr(found)


def test_hidden_values_reach_no_fill_and_no_retriever(people):
    settings = Settings(preset="fast", fill=("country", "weight"))
    hidden = choose_hidden(open_frame(people), Session.open(settings))
    changed = people.copy()
    changed.loc[hidden.masks["country"], "country"] = "Iceland"
    changed.loc[hidden.masks["weight"], "weight"] = "41.125"

    def observe(frame):
        register, table = Register({}), open_frame(frame)
        session = Session.open(settings, [register])
        trial = run_trial(table, choose_hidden(table, session), session)
        return trial.fills, trial.without, register.asked, register.shown

    assert observe(people) == observe(changed)


def test_tells_what_each_source_added_and_asks_nothing_twice(people):
    register = Register(dict(zip(people["id"], people["pet"], strict=True)))
    found = prpmi.evaluate(people, fast(fill="pet", retrievers=[register, Idle()]))
    pet = found.columns["pet"]
    assert pet.accuracy.value == 1
    assert pet.added["Register"].low > 0.3
    assert pet.added["Idle"].value == 0
    assert set(Counter(register.asked).values()) == {1}


def test_a_fitted_imputer_lends_only_its_settings(people):
    table = people[["town", "pet"]]
    fitted = fast(fill="pet").fit(table)
    assert prpmi.evaluate(table, fitted) == prpmi.evaluate(table, fast(fill="pet"))


def test_precision_leaves_the_unpredictable_open(people):
    found = prpmi.evaluate(people, fast(fill=["country", "pet"], precision=0.9))
    assert found.columns["pet"].filled == 0
    assert found.columns["pet"].accuracy is None
    assert found.columns["country"].accuracy.value >= 0.9


@pytest.mark.parametrize("masking", ["random", "observed", "exhaustive"])
def test_only_hidden_cells_are_blank_and_open_to_filling(people, masking, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_ROWS", 70)
    monkeypatch.setattr(hiding, "MOST_ROWS", 200)
    people.loc[::9, "pet"] = "N/A"
    table = open_frame(people)
    hidden = choose_hidden(table, Session.open(Settings(model={"masking": masking})))
    chunks = list(MaskedTable(table, hidden).chunks())
    for name, mask in hidden.masks.items():
        blank = np.concatenate([chunk.cells[name] for chunk in chunks]) == ""
        locked = np.concatenate([chunk.locked[name] for chunk in chunks])
        assert (
            list(np.flatnonzero(blank)) == list(hidden.rows[mask]) == list(np.flatnonzero(~locked))
        )
        assert list(people[name][blank]) == list(hidden.truth.cells[name][mask])
        assert "N/A" not in set(people[name][blank])


def test_nothing_to_hide_is_a_clear_error():
    with pytest.raises(PrpmiError, match="hid no cell"):
        prpmi.evaluate(pd.DataFrame({"a": [None, None]}), fast())


def test_a_column_may_lose_all_its_known_cells():
    table = pd.DataFrame({"a": ["x", "y", "x"], "b": [1.5, None, None]})
    found = prpmi.evaluate(table, fast(settings={"random.rate": 0.999}))
    assert [score.filled for score in found.columns.values()] == [0, 0]
    assert found.rows_right.value == 0


def test_the_command_prints_a_table_or_json(people, cli, tmp_path):
    people.to_csv("people.csv", index=False)
    command = "evaluate people.csv --preset fast --fill country"
    assert "Fills right" in cli(command).stdout
    figures = json.loads(cli(f"{command} --json").stdout)
    assert figures["columns"]["country"]["accuracy"]["value"] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]
