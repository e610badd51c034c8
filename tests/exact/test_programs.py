"""Programs from examples, from the table to the written fill."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from training import invented_words

from prpmi import Imputer
from prpmi.methods.programs import numbers
from prpmi.methods.programs.language import Row
from prpmi.profile.schema import Rows

FIRST, LAST = np.array(invented_words(160)).reshape(2, -1).tolist()
RNG = np.random.default_rng(0)
AMOUNTS = RNG.integers(1_000, 900_000, 80).tolist()
MOMENTS = [datetime(2021, 1, 1) + timedelta(minutes=int(n)) for n in RNG.integers(2e6, size=80)]


def impute(table, **options):
    return Imputer(preset="fast", **options).impute(table)


def examples(inputs, answers, known):
    table = pd.DataFrame(inputs).rename(columns=lambda place: f"in{place}")
    return table.assign(out=[*answers[:known], *[None] * (len(answers) - known)])


def in_zone(moment):
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Paris"))


TASKS = {
    "login": lambda a, b, n, t: ((a, b), f"{a[0]}.{b}@firm.example".lower()),
    "turned name": lambda a, b, n, t: ((f"{a} {b}",), f"{b.upper()}, {a}"),
    "between marks": lambda a, b, n, t: ((f"{a} [{b} {n}] x",), f"{b} {n}"),
    "padding": lambda a, b, n, t: ((str(n),), f"K-{n:08}"),
    "list": lambda a, b, n, t: (
        (";".join([a, b, a][: 2 + n % 2]),),
        " | ".join([a, b, a][: 2 + n % 2]),
    ),
    "layout": lambda a, b, n, t: ((f"{t:%Y-%m-%d}",), f"{t:%a} the {t:%d} of {t:%B}"),
    "due date": lambda a, b, n, t: ((f"{t:%Y-%m-%d}",), f"{t + timedelta(45):%d %b %Y}"),
    "night shift": lambda a, b, n, t: (
        (f"{t:%H:%M}", f"{t + timedelta(minutes=n % 600 + 700):%H:%M}"),
        f"{n % 600 + 700} min",
    ),
    "money": lambda a, b, n, t: ((f"{a} paid {n / 100}",), f"${n / 100:,.2f}"),
    "units": lambda a, b, n, t: ((f"{n} yd",), f"{n * 0.9144 / 1000:.6f} km"),
    "two numbers": lambda a, b, n, t: ((str(n), str(t.day)), f"{n * t.day:,}"),
    "hexadecimal": lambda a, b, n, t: ((str(n),), f"0x{n:X}"),
}


@pytest.mark.parametrize("task", TASKS)
def test_a_few_examples_at_the_top_finish_a_column(task):
    rows = map(TASKS[task], FIRST[:12], LAST, AMOUNTS, MOMENTS)
    inputs, answers = zip(*rows, strict=True)
    cells = impute(examples(inputs, answers, known=3)).cells
    assert cells["value"].tolist() == list(answers[3:])
    assert (cells["basis"] == "derived").all()
    assert cells["confidence"].median() > 0.8


def test_the_rule_is_shown_with_the_rows_values():
    names = list(zip(FIRST[:6], LAST, strict=False))
    result = impute(examples(names, [f"{b}, {a}" for a, b in names], known=2))
    rule = 'out = in1 & ", " & in0'
    assert result.cells["evidence"][0] == f"{rule}, with in1: {LAST[2]}; in0: {FIRST[2]}"
    assert result.cells["confidence"].min() > 0.9
    assert rule in repr(result)


def test_rival_programs_lower_the_confidence_where_they_disagree():
    names = ["Ann Lee", "Bob Stone", "Carla Diaz", "Omar Haddad", "Mary Jo Park"]
    cells = impute(examples(names, ["Lee", "Stone", "Diaz", "", ""], 3), every_gap=True).cells
    assert cells["confidence"][0] > 0.9
    assert cells["confidence"][1] < 0.7


def test_a_few_wrong_cells_and_missing_inputs_do_no_harm():
    table = pd.DataFrame({"first": FIRST, "last": LAST})
    table["name"] = table["first"] + " " + table["last"]
    table["mail"] = truth = (table["first"] + "_" + table["last"]).str.lower() + "@firm.example"
    table.loc[[1, 20, 41], "mail"] = "office@elsewhere.example"
    table.loc[70:, "mail"] = table.loc[[5, 75], "name"] = table.loc[[6, 76], "last"] = None
    assert impute(table).table["mail"][70:].tolist() == truth[70:].tolist()


def test_summer_time_is_followed():
    answers = [f"{in_zone(t):%Y-%m-%d %H:%M}" for t in MOMENTS]
    cells = impute(examples([f"{t:%Y-%m-%d %H:%M}" for t in MOMENTS], answers, 60)).cells
    assert cells["value"].tolist() == answers[60:]


def test_each_group_has_its_own_rule_or_none():
    table = pd.DataFrame({"kind": ["card", "cash", "other", "card"] * 20, "paid": AMOUNTS})
    rates = table["kind"].map({"card": 0.029, "cash": 0.004, "other": np.nan})
    truth = (table["paid"] * rates.fillna(pd.Series(RNG.uniform(0.1, 0.2, 80)))).round(2)
    cells = impute(table.assign(fee=truth[:68])).cells.set_index(table.index[68:])
    ruled = rates[68:].notna()
    assert ((cells["basis"] == "derived") == ruled).all()
    assert np.allclose(cells["value"][ruled].astype(float), truth[68:][ruled], atol=0.011)


def test_a_threshold_is_in_doubt_only_between_the_known_cells():
    scores = [*range(10, 46), *range(61, 97), 3, 200, 55]
    grades = ["low" if n < 50 else "high" for n in scores]
    cells = impute(examples(scores, grades, 72), every_gap=True).cells
    assert cells["value"][:2].tolist() == ["low", "high"]
    assert cells["confidence"][2] < 0.9 < cells["confidence"][:2].min()


def test_a_sparse_copy_stays_open_unless_its_cells_are_examples_at_the_top():
    table = pd.DataFrame({"price": AMOUNTS[:40]})
    scattered = impute(table.assign(refund=table["price"][3::8])).cells
    assert (scattered["value"] == "").all()
    assert impute(table.assign(refund=table["price"][:5])).table["refund"].tolist() == AMOUNTS[:40]


@pytest.mark.parametrize("rows", [5, 8, 30])
def test_unrelated_columns_give_no_sure_rule(rows):
    table = pd.DataFrame({"a": FIRST, "b": LAST, "n": AMOUNTS, "t": MOMENTS})[:rows]
    table = table.assign(m=np.random.default_rng(rows).integers(10, 99, rows))
    cells = impute(table.mask(np.eye(rows, 5, dtype=bool))).cells
    assert "derived" not in set(cells["basis"])


def test_a_saved_program_is_data_and_reaches_past_what_it_saw(tmp_path):
    table = pd.DataFrame({"day": [f"{t:%Y-%m-%d}" for t in MOMENTS]})
    table = table.assign(month=table["day"].str[:7], year=table["day"].str[:4].astype(int))
    imputer = Imputer(preset="fast").fit(table)
    imputer.save(tmp_path / "m")
    later = pd.DataFrame({"day": ["2031-07-19", "1999-01-02"], "month": None, "year": np.nan})
    result = Imputer.load(tmp_path / "m").impute(later)
    assert result.cells["value"].tolist() == ["2031-07", "2031", "1999-01", "1999"]
    assert result.cells["confidence"].min() > 0.9
    assert_frame_equal(result.cells, imputer.impute(later).cells)
    assert "date_text" in json.dumps(json.loads((tmp_path / "m" / "records.json").read_text()))
    assert Row(Rows({}, {}), 0)(("eval", "1 + 1")) is None


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 3_999), st.integers(-(10**9), 10**9))
def test_numbers_are_written_as_they_are_read(whole, cents):
    assert numbers.arabic(numbers.roman(whole)) == whole
    assert numbers.text(cents / 100, "#,##0.00") == f"{cents / 100:,.2f}"
    assert float(numbers.text(cents / 100, "0.###########E0")) == cents / 100


def test_a_column_that_gives_only_its_initial_is_read_among_many():
    answers = [f"{last}, {first[0]}." for first, last in zip(FIRST, LAST, strict=True)]
    table = examples(zip(FIRST, LAST, AMOUNTS, MOMENTS, LAST[::-1], strict=True), answers, 70)
    assert impute(table).table["out"].tolist() == answers
