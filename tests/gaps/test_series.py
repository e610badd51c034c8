import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer


def impute(table, **settings):
    return Imputer(preset="fast", **settings).impute(table)


def hide(table, column, where):
    return table.assign(**{column: table[column].mask(where)})


def outcomes(result, truth):
    """The cells of one column by row, with the true value and whether its interval has it."""
    cells = result.cells[result.cells["column"] == truth.name]
    cells = cells.set_index(cells["row"] - 1).assign(truth=truth)
    low, high = (pd.to_numeric(cells[end]) for end in ("low", "high"))
    return cells.assign(covered=cells["truth"].between(low, high), width=high - low)


def test_neighbours_and_the_row_together_beat_either_alone(panel, rng):
    hidden = rng.random(1200) < 0.15
    gappy = hide(panel, "level", hidden)
    by_site = gappy.sort_values("year").groupby("site")["level"]
    straight = by_site.transform(lambda level: level.interpolate(limit_direction="both"))
    result = impute(gappy)
    ours, line, row_wise = (
        (fills - panel["level"])[hidden].abs().mean()
        for fills in (
            result.table["level"],
            straight,
            impute(gappy, settings={"gaps.series": False}).table["level"],
        )
    )
    assert ours < 0.85 * min(line, row_wise)
    cell = outcomes(result, panel["level"]).iloc[0]
    assert cell["method"] == "time series"
    assert panel["site"][cell.name] in cell["source"]
    assert "year" in cell["evidence"]


def test_neighbours_come_by_time_value(rng):
    days = np.sort(rng.choice(2000, 300, replace=False))
    table = pd.DataFrame({"day": days, "km": (500 * np.sin(days / 150)).round(2)})
    hidden = rng.random(300) < 0.1
    filled = impute(hide(table, "km", hidden).sample(frac=1, random_state=0)).table
    assert (filled["km"] - table["km"])[hidden].abs().median() < 0.3


def test_an_outage_follows_the_daily_cycle(rng):
    hours = np.arange(24 * 30)
    load = 50 + 10 * np.sin(2 * np.pi * hours / 24 + 1) + rng.normal(0, 0.3, len(hours)).cumsum()
    when = pd.date_range("2024-03-01", periods=len(hours), freq="h")
    table = pd.DataFrame({"when": when, "load": load.round(2)})
    hidden = hours % 170 > 140
    assert (impute(hide(table, "load", hidden)).table["load"] - load)[hidden].abs().mean() < 1.5


def test_a_category_is_carried_along_its_series(panel, rng):
    hidden = rng.random(1200) < 0.15
    filled = impute(hide(panel, "owner", hidden)).table
    assert (filled["owner"] == panel["owner"])[hidden].mean() > 0.9


def test_past_only_cites_no_later_time(panel):
    hidden = (panel["year"] == 2005) & (panel["site"] < "site 3")
    result = impute(hide(panel, "level", hidden), settings={"gaps.past_only": True})
    cells = outcomes(result, panel["level"]).query("method == 'time series'")
    assert len(cells) > 15
    assert cells["evidence"].str.fullmatch(r"year 2004: \S+").all()


@pytest.mark.parametrize("dropped", [[], ["year"]])
def test_scattered_gaps_and_whole_groups_each_get_their_own_interval(panel, rng, dropped):
    whole = panel["site"].isin([f"site {n}" for n in range(10)])
    gappy = hide(panel, "level", whole | (rng.random(1200) < 0.15)).drop(columns=dropped)
    cells = outcomes(impute(gappy), panel["level"])
    kinds = cells.groupby(whole)[["covered", "width"]].mean()
    assert (kinds["covered"] > 0.75).all()
    assert kinds["width"][True] > 3 * kinds["width"][False]


def test_intervals_widen_towards_the_end_of_a_run(panel):
    hidden = (panel["year"] >= 2008) & (panel["site"] < "site 3")
    cells = outcomes(impute(hide(panel, "level", hidden)), panel["level"])
    widths = cells.groupby(panel["year"])["width"].mean()
    assert cells["covered"].mean() > 0.75
    assert widths[2019] > 1.5 * widths[2008]


def test_a_saved_model_fills_one_row_as_it_fills_many(panel, rng, tmp_path):
    gappy = panel.mask(rng.random(panel.shape) < 0.08)
    fitted = Imputer(preset="fast").fit(gappy)
    fitted.save(tmp_path / "model")
    loaded, whole = Imputer.load(tmp_path / "model"), fitted.transform(gappy)
    for row in gappy.index[gappy[["level", "owner"]].isna().any(axis=1)][:6]:
        assert loaded.transform(gappy.loc[[row]]).iloc[0].tolist() == whole.loc[row].tolist()
