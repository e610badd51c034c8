import numpy as np
import pandas as pd
import pytest

from prpmi import PrpmiError


def test_a_panel_is_found_in_any_order(study, panel):
    timeline = study(panel).timeline
    assert (timeline.time, timeline.entity) == (("year",), ("site",))


def test_dates_and_their_parts_give_the_same_order(study, rng):
    days = pd.date_range("2019-11-01", periods=200)
    level = rng.normal(size=200).cumsum().round(2)
    for time in ({"when": days.date}, {"Day": days.day, "Month": days.month, "Year": days.year}):
        table = study({**time, "level": level})
        assert table.timeline.entity == ()
        assert (np.diff(table.timeline.times(table.rows)) > 0).all()


def test_an_entity_can_take_two_columns(study, panel):
    number = panel.pop("site").str[5:].astype(int)
    table = panel.assign(shop=[f"s{n // 8}" for n in number], item=[f"i{n % 8}" for n in number])
    assert set(study(table).timeline.entity) == {"shop", "item"}


def test_dated_rows_that_share_nothing_are_no_series(study, rng):
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(20_000, size=300), "D")
    table = {"born": born.date, "town": rng.choice(["Ely", "Rye"], 300), "kg": rng.random(300)}
    assert study(table).timeline is None


def test_settings_override_what_is_found(study, panel):
    renamed = panel.assign(n=panel.pop("year") - 1990)
    assert study(renamed).timeline is None
    assert study(renamed, gaps={"time": "n"}).timeline.entity == ("site",)
    assert study(renamed, gaps={"time": "n", "entity": "owner"}).timeline.entity == ("owner",)
    assert study(renamed, gaps={"time": "n", "entity": ""}).timeline.entity == ()
    assert study(renamed, gaps={"time": "n", "series": False}).timeline is None


@pytest.mark.parametrize(
    ("gaps", "message"),
    [({"time": "yeer"}, "Did you mean"), ({"time": "owner"}, "neither numbers nor dates")],
)
def test_a_wrong_time_column_is_explained(study, panel, gaps, message):
    with pytest.raises(PrpmiError, match=message):
        study(panel, gaps=gaps).hold_out("level")
