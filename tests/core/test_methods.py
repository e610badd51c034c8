"""Methods as plugins."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prpmi import Field, Imputer, Method, PrpmiError, Retriever, evaluate
from prpmi.plugins.registry import Runtime
from prpmi.testing import check_method

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "my_method.py")
SENT = []


class Parity(Method):
    """Knows what no built-in method finds: whether the digits of a code add up to an odd number."""

    def fit(self, X, y):
        self.names = dict(zip(map(int, self.odd(X)), y, strict=True))

    def predict(self, X):
        return [self.names.get(int(odd)) for odd in self.odd(X)]

    def odd(self, X):
        return [sum(map(int, code[1:])) % 2 for code in X["code"]]

    def serves(self, y):
        return y.name == "side"

    def state(self):
        return self.names

    def restore(self, state):
        self.names = state


class RemoteParity(Parity):
    remote, address = True, "https://parity.example"

    def predict(self, X):
        SENT.append(list(X))
        return super().predict(X)


class Memory(Method):
    def fit(self, X, y):
        self.seen = dict(zip(X["code"], y, strict=True))

    def predict(self, X):
        return [self.seen.get(code) for code in X["code"]]


class Remembering(Retriever):
    def fit(self, known):
        self.seen = dict(zip(known.text["code"], known.text["side"], strict=True))

    def retrieve(self, request):
        if value := self.seen.get(request.row["code"]):
            yield Field("side", value, "memory", direct=True)


@pytest.fixture
def codes():
    numbers = np.random.default_rng(0).choice(10**6, 150, replace=False)
    sides = [("left", "right")[sum(map(int, str(n))) % 2] for n in numbers]
    truth = pd.DataFrame({"code": [f"k{n}" for n in numbers], "side": sides})
    return truth.assign(side=truth["side"].mask(truth.index < 15)), truth


def test_a_method_is_cross_fitted_stacked_and_saved(codes, tmp_path):
    table, truth = codes
    imputer = Imputer(preset="fast", retrievers=[Parity()]).fit(table)
    result = imputer.impute(table)
    assert_frame_equal(result.table, truth)
    assert set(result.cells["method"]) == {"Parity"}
    imputer.save(tmp_path / "model")
    assert_frame_equal(
        Imputer.load(tmp_path / "model", retrievers=[Parity()]).transform(table), truth
    )
    with pytest.raises(PrpmiError, match="name it again"):
        Imputer.load(tmp_path / "model").transform(table)


@pytest.mark.parametrize("plugin", [Memory(), Remembering()])
def test_remembering_the_known_cells_earns_nothing(codes, plugin):
    result = Imputer(preset="fast", retrievers=[plugin]).impute(codes[0])
    assert result.summary.columns["side"].scores.accuracy() < 0.7


def test_a_remote_method_is_disclosed_redacted_capped_and_cached(codes, caplog):
    table, truth = codes
    table = table.assign(email=[f"p{n}@example.org" for n in range(len(table))])
    imputer = Imputer(
        preset="fast", retrievers=[RemoteParity()], settings={"retrieval.max_queries": 120}
    )
    SENT.clear()
    assert imputer.impute(table).table["side"].tolist() == truth["side"].tolist()
    assert "parity.example" in caplog.text
    assert SENT == [["code"]] * (40 + 15)
    imputer.impute(table)
    assert len(SENT) == 55


def test_the_example_runs_from_the_command_line_and_from_a_saved_model(cli):
    options = ("airports.csv", "--plugin", EXAMPLE)
    cli("fit", *options, "--preset", "fast", "--fill", "continent", "--fill", "latitude", "-o", "m")
    assert "extra-trees" in json.dumps(json.loads(Path("m/records.json").read_text()))
    for name in ("a.csv", "b.csv"):
        cli("run", *options, "--model", "m", "-o", name)
    assert Path("a.cells.csv").read_text() == Path("b.cells.csv").read_text()
    assert "--plugin" in cli("run", "airports.csv", "--model", "m", status=1).stderr


def test_check_method_names_the_broken_rule(codes, airports):
    class Restless(Parity):
        def predict(self, X):
            return [("left", "right")[len(X) > 1]] * len(X)

    check_method(Parity, codes[0], "side")
    for column in ("continent", "latitude"):
        check_method(
            lambda: Runtime(plugins=(EXAMPLE,)).build("method", "extra-trees"), airports, column
        )
    with pytest.raises(AssertionError, match="batch"):
        check_method(Restless, codes[0], "side")
    with pytest.raises(AssertionError, match="must define fit"):
        check_method(Method, codes[0], "side")


def test_trees_step_aside_only_for_a_network_that_is_there():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((2600, 3)).round(3), columns=list("abc"))
    truth = np.array(list("ABCDEFGHIJKL"))[(table["a"] * 11.99).astype(int)]
    table["letter"] = np.where(table.index < 100, "", truth)
    filled = Imputer(settings={"methods": "groups,trees"}).impute(table).table
    assert (filled["letter"] == truth)[:100].mean() > 0.9


def test_evaluate_has_95_percent_intervals_and_scores_no_code():
    from scipy.stats import binomtest

    rng = np.random.default_rng(0)
    x = rng.normal(size=400).round(2)
    table = pd.DataFrame({"x": x, "y": np.where(rng.random(400) < 0.1, -999, x.round(1))})
    found = evaluate(table, Imputer(preset="fast", fill="y"))
    assert found.columns["y"].error.value < 0.5
    wilson = binomtest(round(found.rows_right.value * found.rows), found.rows).proportion_ci(
        method="wilson"
    )
    assert (found.rows_right.low, found.rows_right.high) == pytest.approx(wilson, abs=1e-3)
