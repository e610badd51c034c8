from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prpmi import PrpmiError


@pytest.mark.parametrize(
    ("cells", "value", "text"),
    [
        (["3", "5"], 4.2, "4"),
        (["27.0", "35.0"], 30.4, "30.0"),
        (["1.50", "2.25", "3.00"], 2.1, "2.10"),
        (["1.5", "2.25", "3"], 2.0, "2"),
        (["0.1", "0.30000000000000004", "0.7"], 0.4321, "0.4"),
        (["$5", "$1,250.50"], 1100.2, "$1,100.20"),
        (["$5.00", "($7.25)"], -3, "($3.00)"),
        (["1.234,50 €", "7,25 €"], 1000, "1.000,00 €"),
        (["1 234", "98 765"], 45678, "45 678"),
        (["1,23,456", "12,34,567"], 999999, "9,99,999"),
        (["12.5%", "7.0%"], 9.04, "9.0%"),
        (["1 night", "3 nights"], 1.2, "1 night"),
        (["+4", "-3"], 2, "+2"),
        (["4", "3-"], -2, "2-"),
        (["-0.5", "0.5"], -0.01, "0.0"),
        ([".250", ".312"], 0.3, ".300"),
        (["1.20e-05", "3.45e-03"], 0.000123456, "1.23e-04"),
        (["3", "5"], 99, "5"),
        (["1952", "1957", "1962", "1967", "1972", "1977"] * 4, 1960, "1962"),
    ],
)
def test_fills_keep_the_form(profiled, cells, value, text):
    assert profiled({"x": cells}).columns["x"].form.format([value]).tolist() == [text]


@pytest.mark.parametrize(
    ("first", "between", "last"),
    [
        ("2024-01-30", "2024-01-31", "2024-02-01"),
        ("1/30/99", "1/31/99", "2/1/99"),
        ("30.01.2024", "31.01.2024", "01.02.2024"),
        ("March 1st, 2024", "March 2nd, 2024", "March 3rd, 2024"),
        ("Mon, 01 Jan 2024", "Tue, 02 Jan 2024", "Wed, 03 Jan 2024"),
        ("01-JAN-23", "01-FEB-23", "04-MAR-23"),
        ("1. Februar 2023", "2. März 2023", "31. März 2023"),
        ("2024-01", "2024-02", "2024-03"),
        ("7:10 a.m.", "12:10 p.m.", "5:10 p.m."),
        ("07:10", "08:15", "09:20"),
        ("0:59:00", "13:29:30", "26:00:00"),
        ("2024-01-01T23:00:00.250+01:00", "2024-01-02T00:00:00.500+01:00",
         "2024-01-02T01:00:00.750+01:00"),
    ],
)  # fmt: skip
def test_the_middle_of_two_dates_is_spelt_like_them(profiled, first, between, last):
    table = profiled({"x": [first, last]})
    assert table.columns["x"].form.format([table.rows.numbers["x"].mean()]).tolist() == [between]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-13", "13/02/2024", "Feb 13, 2024", "13 février 2024", "2/13/24", "20240213"],
        ["1234.5", "1,234.50", "1.234,5", " 1 234,5", "1.2345e3", "１２３４.５"],
        ["12 oz", "12.0 oz.", "12 Ounces", "12", "0.75 lb"],
        ["$1.5M", "$1,500K", "$1500000", "$1.5M"],
        ["19:10", "7:10 PM", "7:10 p.m."],
        ["2024-01-01 12:00Z", "2024-01-01 13:00+01:00"],
    ],
)
def test_mixed_spellings_parse_alike(profiled, cells):
    numbers = profiled({"x": cells}).rows.numbers["x"]
    assert numbers == pytest.approx([numbers[0]] * len(cells))


def test_another_currency_has_no_value(profiled):
    assert np.isnan(profiled({"x": ["$4", "$5", "$6", "€7"]}).rows.numbers["x"][-1])


def test_range_and_step(profiled):
    form = profiled({"x": ["1.25", "2.50"]}).columns["x"].form
    assert form.step == 0.01
    assert form.format([9.0, np.nan], clip=False).tolist() == ["9.00", ""]


@pytest.mark.parametrize(
    ("table", "options", "value"),
    [
        ({"x": ["1,234", "987"]}, {}, 1234),
        ({"x": ["1.125", "2"]}, {}, 1.125),
        ({"x": ["1.230", "987"]}, {}, 1230),
        ({"x": ["1.234", "5.678"]}, {}, 1.234),
        ({"x": ["1.234", "987"], "y": ["0,5", "2"]}, {}, 1234),
        ({"x": ["1.234", "987"]}, {"decimal_mark": "."}, 1.234),
        ({"x": ["02/01/1970", "03/04/1970"], "y": ["25/12/2020", ""]}, {}, 1),
        ({"x": ["02/01/1970", "03/04/1970"]}, {"day_first": False}, 31),
    ],
)
def test_doubt_is_settled_by_evidence_or_a_setting(profiled, table, options, value):
    assert profiled(table, columns=options).rows.numbers["x"][0] == value


@pytest.mark.parametrize(
    ("cells", "setting"),
    [(["1.234", "987"], "decimal_mark"), (["01/02/2024", "03/04/2024"], "day_first")],
)
def test_true_doubt_names_the_column_a_value_and_the_setting(profiled, cells, setting):
    with pytest.raises(PrpmiError, match=rf"'x'.*{cells[0]}.*columns\.{setting}"):
        profiled({"x": cells})


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%b %d, %Y", "%A %d %B %Y", "%H:%M:%S"]
)
def test_dates_come_back_as_written(profiled, layout):
    seconds = np.random.default_rng(0).integers(0, 10**9, 100).tolist()
    cells = [(datetime(1980, 1, 1) + timedelta(seconds=s)).strftime(layout) for s in seconds]
    table = profiled({"x": cells})
    assert table.columns["x"].form.format(table.rows.numbers["x"]).tolist() == cells


@pytest.mark.parametrize("layout", ["{:.0f}", "{:,.2f}", "£{:,.1f}", "{:.3f} km", "{:+.1f}%"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_numbers_come_back_as_written(profiled, layout, marks):
    values = np.random.default_rng(0).normal(500, 2000, 100)
    cells = [layout.format(value).translate(str.maketrans(",.", marks)) for value in values]
    table = profiled({"x": cells})
    assert table.columns["x"].form.format(table.rows.numbers["x"]).tolist() == cells


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("0129.,-+e/: $%(k)NA²", max_size=9), max_size=6))
def test_any_cells_parse_the_same_alone_and_together(profiled, cells):
    table = profiled({"x": cells}, columns={"decimal_mark": ".", "day_first": True})
    alone = [table.parse({"x": [cell]})[0].text["x"][0] for cell in cells]
    assert alone == table.rows.text["x"].tolist()
    if form := table.columns["x"].form:
        assert ((form.format(table.rows.numbers["x"]) != "") == table.rows.known("x")).all()
