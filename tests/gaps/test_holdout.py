import numpy as np
import pandas as pd
import pytest


def test_scattered_gaps_keep_the_cores_folds_and_the_rest_of_the_row(study, panel, rng):
    table = study(panel.assign(level=panel["level"].mask(rng.random(1200) < 0.1)))
    held = table.hold_out("level")
    assert (held.grouped, held.comparable) == (False, True)
    assert (held.folds == held.positions % 5).all()
    assert not held.samples.rows.known("level").any()
    assert held.samples.rows.known("rain").all()


@pytest.mark.parametrize("dropped", [[], ["year"]])
def test_whole_groups_are_held_out_where_whole_groups_are_missing(study, panel, dropped):
    panel["level"] = panel["level"].mask(panel["site"].isin(["site 1", "site 2", "site 3"]))
    held = study(panel.drop(columns=dropped)).hold_out("level")
    assert (held.grouped, held.comparable) == (True, True)
    assert (pd.Series(held.folds).groupby(held.samples.rows.text["site"]).nunique() == 1).all()
    assert len(set(held.folds)) == 5


def test_runs_are_held_out_as_stretches(study, panel):
    run = panel["year"].between(2000, 2009) & (panel["site"] < "site 2")
    held = study(panel.assign(level=panel["level"].mask(run))).hold_out("level")
    folds = panel.iloc[held.positions].assign(fold=held.folds).sort_values(["site", "year"])["fold"]
    assert held.grouped
    assert (folds.diff() == 0).mean() > 0.8


def test_cells_that_real_gaps_lack_are_hidden_too(study, panel, rng):
    lost = rng.random(1200) < 0.2
    panel["level"] = panel["level"].mask(lost)
    panel["rain"] = panel["rain"].mask(lost & (rng.random(1200) < 0.7))
    assert 0.2 < study(panel).hold_out("level").samples.rows.known("rain").mean() < 0.4


def test_gaps_unlike_every_known_cell_are_not_comparable(study, rng):
    age, town = rng.integers(20, 90, 300), rng.choice(["Ely", "Rye", "Ayr"], 300)
    for unlike in (age < 40, town == "Ayr"):
        table = study({"age": age, "town": town, "pay": np.where(unlike, np.nan, rng.random(300))})
        assert not table.hold_out("pay").comparable
