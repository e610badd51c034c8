import numpy as np
import pandas as pd
import pytest

from prpmi import PrpmiError
from prpmi.settings import GapSettings, Settings
from prpmi.shared.options import validated


@pytest.fixture
def people(rng):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, 600),
            "cars": rng.integers(0, 12, 600) // 3,
            "job": rng.choice(["clerk", "cook", "retired", "student"], 600),
            "value": rng.normal(50, 9, 600).round(1),
        }
    )


def blanked(table, where, *columns):
    return table.assign(**{name: table[name].mask(where) for name in columns or ["value"]})


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("cars == 0", "cars is 0"),
        ("job in ['retired', 'student']", '"retired"'),
        ("age < 60", "age is at most 59"),
        ("age > 70", "age is at least 71"),
    ],
)
def test_explained_gaps_stay_open_and_the_others_are_filled(study, people, rng, condition, words):
    meant = people.eval(condition).to_numpy(copy=True)
    exception = np.flatnonzero(meant)[0]
    lost = ~meant & (rng.random(600) < 0.1)
    meant[exception] = False
    table = study(blanked(people, meant | lost))
    assert (table.left_open("value") == meant).all()
    assert table.reasons("value")[meant].str.contains(words).all()
    assert (table.left_open("value", fill=["value"]) == meant).all()
    assert not table.left_open("value", every_gap=True).any()
    [finding] = table.guards.findings(Settings())
    assert f"{meant.sum()} gaps" in finding
    assert "--every-gap" in finding


def test_a_column_can_exist_for_a_few_of_many_groups(study, people, rng):
    country = np.where(rng.random(600) < 0.3, "US", [f"c{n}" for n in rng.integers(90, size=600)])
    table = study(blanked(people, (country != "US") | (rng.random(600) < 0.1)).assign(land=country))
    assert (table.left_open("value") == (country != "US")).all()
    assert 'land is other than "US"' in table.reasons("value").max()


def test_gaps_that_only_grow_likelier_are_filled(study, people, rng):
    chance = (people["age"] - 18) / 90
    assert not study(blanked(people, rng.random(600) < chance)).left_open("value").any()


@pytest.mark.parametrize("seed", range(12))
def test_random_gaps_make_no_rule(study, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([30, 200, 2000]))
    table = pd.DataFrame({f"x{i}": rng.integers(0, 2 + i * i, rows) for i in range(12)})
    table = table.mask(rng.random(table.shape) < rng.uniform(0.02, 0.3))
    assert study(table).guards.rules == ()


def test_a_row_number_or_a_missingness_flag_explains_nothing(study, people):
    last = np.arange(600) >= 500
    table = blanked(people, last).assign(id=np.arange(600), value_missing=1 * last)
    assert not study(table).left_open("value").any()


def test_a_block_stays_open_until_its_column_is_named(study, people, rng):
    cancelled = rng.random(600) < 0.1
    table = blanked(people, cancelled, "age", "cars", "value")
    table = study(blanked(table, rng.random(600) < 0.04))
    assert (table.left_open("value") == cancelled).all()
    assert "--fill value" in table.reasons("value")[cancelled].iloc[0]
    assert not table.left_open("value", fill=["value"]).any()
    assert table.guards.yields_to_evidence("value")


@pytest.mark.parametrize("names", [["wk1", "wk2", "wk3", "wk4"], ["Jan", "Feb", "Mar", "Apr"]])
def test_trailing_runs_stay_open_and_holes_before_them_do_not(study, rng, names):
    ended = np.arange(4) >= rng.integers(1, 7, size=(200, 1))
    holes = np.zeros_like(ended)
    holes[np.flatnonzero(~ended[:, -1])[:3], 1] = True
    table = study(pd.DataFrame(rng.random((200, 4)), columns=names).mask(ended | holes))
    assert (np.column_stack([table.left_open(name) for name in names]) == ended).all()


def test_only_unexplained_gaps_make_a_column_mostly_empty(study, people, rng):
    table = study(blanked(people, rng.random(600) < 0.7))
    assert (table.left_open("value") == table.gaps["value"]).all()
    assert not table.left_open("value", fill=["value"]).any()
    young = (people["age"] < 70).to_numpy()
    table = study(blanked(people, young | (rng.random(600) < 0.2)))
    assert (table.left_open("value") == young).all()


@pytest.mark.parametrize(
    ("name", "values", "sensitive"),
    [
        ("Race", [1, 2, 3], True),
        ("motherEthnicity", ["a", "b", "c"], True),
        ("q7", ["Catholic", "Muslim", "None"], True),
        ("group", ["White", "Black", "Hispanic"], True),
        ("sexual_orientation", ["a", "b", "c"], True),
        ("gender", ["woman", "man", "non-binary"], True),
        ("colour", ["White", "Black", "Other"], False),
        ("cuisine", ["Asian", "French", "Italian"], False),
        ("race_name", ["Monaco", "Monza", "Spa"], False),
        ("terrace", ["yes", "no", "shared"], False),
    ],
)
def test_sensitive_columns_are_not_guessed(study, name, values, sensitive):
    table = study({name: [*values * 5, None], "x": range(16)})
    assert table.left_open(name).any() == sensitive
    assert table.guards.yields_to_evidence(name) != sensitive
    assert not table.left_open(name, fill=[name]).any()


def test_entities_without_data_are_holes_but_a_late_start_is_meant(study, panel):
    few = panel[panel["site"] < "site 2"]
    assert not study(blanked(few, few["site"] == "site 1", "level")).left_open("level").any()
    early = (panel["year"] < 2000).to_numpy()
    assert (study(blanked(panel, early, "level")).left_open("level") == early).all()


def test_in_a_series_a_recurring_closure_is_meant_and_one_outage_is_not(study, rng):
    days = pd.date_range("2021-01-01", periods=300)
    price = rng.normal(size=300).cumsum().round(2)
    table = pd.DataFrame(
        {"date": days.date, "weekday": days.day_name(), "month": days.month_name(), "value": price}
    )
    closed, outage = days.day_of_week == 6, days.month == 4
    assert (study(blanked(table, closed | outage)).left_open("value") == closed).all()


def test_a_reason_does_not_depend_on_the_batch(study, people):
    table = study(blanked(people, people["cars"] == 0))
    guards, whole = table.guards, table.reasons("value")
    for row in np.flatnonzero(table.gaps["value"])[:5]:
        gaps = {name: gap[[row]] for name, gap in table.gaps.items()}
        assert guards.reasons("value", table.rows.take([row]), gaps, Settings())[0] == whole[row]


@pytest.mark.parametrize(
    ("rule", "condition"),
    [
        ({}, "age > 0"),
        ({"where": "job", "equals": "Cook"}, "job == 'cook'"),
        ({"where": "cars", "equals": [1, 2.0]}, "cars in [1, 2]"),
        ({"where": "age", "above": 30, "below": 50}, "30 < age < 50"),
    ],
)
def test_users_write_their_own_rules(study, people, rng, rule, condition):
    gaps = rng.random(600) < 0.3
    rules = [{"columns": "value", "reason": "not asked", **rule}]
    table = study(blanked(people, gaps), gaps={"rules": rules})
    assert (table.left_open("value", fill=["value"]) == (gaps & people.eval(condition))).all()
    assert set(table.reasons("value")) == {"", "not asked (--every-gap fills it)"}
    assert not table.guards.yields_to_evidence("value")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"columns": "valeu"}, "Did you mean 'value'"),
        ({"columns": "value", "where": "job", "below": 3}, "neither numbers nor dates"),
        ({"columns": "value", "where": "age", "below": "old"}, "'old'"),
        ({"columns": "value", "where": "age"}, "needs both"),
        ({"columns": "value", "where": "age", "below": 3, "equals": 2}, "either"),
    ],
)
def test_a_wrong_rule_is_explained(study, people, rule, message):
    with pytest.raises(PrpmiError, match=message):
        study(people, gaps=validated(GapSettings, {"rules": [rule]})).reasons("value")


@pytest.mark.parametrize(
    ("name", "values", "optional"),
    [
        ("paid", ["x"], True),
        ("paid", ["✓"], True),
        ("paid", ["1.0"], True),
        ("Python", ["Python"], True),
        ("Other comments", ["Too long", "Fine"], True),
        ("middleName", ["Ann", "Lee"], True),
        ("date_of_death", ["2020-01-05", "2021-07-19"], True),
        ("date_of_birth", ["2020-01-05", "2021-07-19"], False),
        ("paid", ["yes", "no"], False),
        ("country", ["Norway"], False),
        ("comments", [3, 14, 15], False),
        ("comment_type", ["praise", "complaint"], False),
    ],
)
def test_optional_fields_stay_open(study, people, rng, name, values, optional):
    people[name] = rng.choice(values, 600)
    table = study(blanked(people, rng.random(600) < 0.3, name))
    assert table.left_open(name).any() == optional
    assert not table.left_open(name, fill=[name]).any()


def test_a_row_has_a_debit_or_a_credit(study, people, rng):
    debit, lost = rng.random(600) < 0.6, rng.random(600) < 0.05
    people["credit"] = people["value"].mask(debit | lost)
    table = study(blanked(people, ~debit | lost))
    assert (table.left_open("value") == (~debit & ~lost)).all()
    assert (table.left_open("credit") == (debit & ~lost)).all()
    assert "where credit has a value" in table.reasons("value").max()
