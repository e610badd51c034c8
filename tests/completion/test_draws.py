import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from prpmi import Field, Imputer, PrpmiError, Retriever
from prpmi.cli import main


@pytest.fixture(scope="module")
def gappy(orders, with_gaps):
    return with_gaps(orders, 0.25)


@pytest.fixture(scope="module")
def imputer(gappy):
    return Imputer(preset="fast").fit(gappy)


def test_draws_differ_only_in_the_gaps_and_obey_the_rules(imputer, gappy):
    tables = imputer.draw(gappy, 3)
    for table in tables:
        assert table.notna().all(axis=None)
        assert table.where(gappy.notna()).equals(gappy)
        assert np.allclose(table.total, table.price * table.quantity, rtol=0, atol=0.0051)
    assert (tables[0] != tables[1])[["price", "kg", "size"]].any().all()


def test_draws_are_seeded_and_survive_saving(imputer, gappy, tmp_path):
    imputer.save(tmp_path / "model")
    assert Imputer.load(tmp_path / "model").draw(gappy, 2)[1].equals(imputer.draw(gappy, 3)[1])


def test_cells_of_a_row_are_drawn_together_with_their_full_spread():
    rng = np.random.default_rng(0)
    a, noise, other = rng.normal(size=(3, 400))
    table = pd.DataFrame({"a": a, "b": a + noise / 3, "other": other}).round(2)
    table.loc[:119, ["a", "b"]] = np.nan
    imputer = Imputer(preset="fast", every_gap=True).fit(table)
    drawn = pd.concat([one[:120] for one in imputer.draw(table, 5)])
    assert drawn.a.corr(drawn.b) > 0.8
    assert 0.8 < drawn.a.std() < 1.25
    assert float(imputer.complete({"a": 1.5})["b"][0].low) > 0.5
    assert "--draws" in repr(imputer.impute(table))


def test_gaps_that_look_meant_stay_open(orders):
    table = orders.assign(
        pallets=orders.kg.mul(orders.price).round().where(orders["size"] == "large")
    )
    table.loc[::7, "kg"] = np.nan
    [drawn] = Imputer(preset="fast").draw(table, 1)
    assert drawn.pallets.equals(table.pallets)
    assert drawn.kg.notna().all()


def test_no_drawn_value_reaches_a_retriever(gappy):
    class Listener(Retriever):
        def __init__(self):
            self.requests = []

        def retrieve(self, request):
            self.requests.append(request)
            return [Field("note", "none", "listener")]

    counts = []
    for draws in (1, 3):
        Imputer(preset="fast", retrievers=[listener := Listener()]).draw(gappy[:40], draws)
        counts.append(len(listener.requests))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("count", [0, 2.5, 10**6])
def test_a_senseless_count_is_refused(imputer, gappy, count):
    with pytest.raises(PrpmiError, match="number of draws"):
        imputer.draw(gappy, count)


def test_the_command_writes_numbered_tables_with_indicators(gappy, tmp_path):
    gappy.to_csv(tmp_path / "orders.csv", index=False)
    arguments = ["run", str(tmp_path / "orders.csv"), "--preset", "fast", "--draws", "2"]
    assert CliRunner().invoke(main, [*arguments, "--indicators"]).exit_code == 0
    first, second = (pd.read_csv(tmp_path / f"orders.filled.{n}.csv") for n in (1, 2))
    assert first.kg_was_missing.astype(bool).equals(gappy.kg.isna())
    assert first.notna().all(axis=None)
    assert not first.equals(second)
    piped = CliRunner().invoke(main, [*arguments, "-o", "-"])
    assert piped.exit_code
    assert "needs an output name" in piped.output
