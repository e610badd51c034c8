from dataclasses import replace

import numpy as np
import pytest

from prpmi import Kind, PrpmiError


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("qty", ["3", "", "5"], "integer"),
        ("stars", list("1234554321"), "integer"),
        ("kg", ["4.5", "30", "5"], "number"),
        ("flag", list("0110"), "boolean"),
        ("flag", ["Yes", "no", "YES"], "boolean"),
        ("pet", ["cat", "dog", "cat", ""], "category"),
        ("seat", ["A1", "B7", "C3", ""], "identifier"),
        ("seat", ["1A", "2A", "3A"], "identifier"),
        ("class", ["1st", "2nd", "1st", "2nd"], "category"),
        ("mail", ["a@example.org", "b@example.org"], "identifier"),
        ("title", ["The Long Walk", "Up", "A Quiet Day"], "text"),
        ("x", ["03001", "03001", "96001", ""], "category"),
        ("x", ["007", "042"], "identifier"),
        ("status", ["200", "404", "200", "500", "200"], "category"),
        ("sales per store", ["200", "404", "200", "500", "200"], "integer"),
        ("ZipCode", ["35233", "35233", "90210"], "category"),
        ("zip", ["35233.0", "35233.0", "90210.0"], "category"),
        ("x", ["2053258100", "2565938310", "3344933541"], "identifier"),
        ("x", ["+47 912 345 678", "+46 701 234 567"], "identifier"),
        ("x", ["9007199254740993", "9007199254740995"], "identifier"),
        ("x", [str(n) for n in range(1, 40)], "identifier"),
        ("day", [str(n) for n in range(1, 40)], "integer"),
        ("x", [str(n) for n in range(1990, 2020)], "integer"),
        ("number of rooms", ["3", "4", "12"], "integer"),
        ("version", ["1.2.10", "1.3.11", "1.2.10"], "category"),
        ("app_version", ["1.2", "1.4", "1.2", "1.2"], "category"),
        ("diagnosis code", ["250.01", "401.9", "401.9"], "category"),
        ("python", ["3.8", "3.9", "3.10", "3.11"] * 2, "category"),
        ("price", ["3.9", "3.10", "4.25", "1.5", "2.99"], "number"),
        ("price", ["3.09", "3.10", "3.11", "3.12"], "number"),
        ("period", ["202311", "202312", "202401"], "date"),
        ("income", ["202311", "202347", "202401"], "integer"),
        ("pin code", ["201301", "201301", "201305"], "category"),
        ("open", ["09:00-17:00", "08:30-17:00", "09:00-17:00"], "category"),
        ("kids", ["0", "1", "2", "3+"] * 5, "category"),
        ("length", ["90 min", "2 Seasons"] * 3 + ["1 Season", "95 min"], "category"),
        ("when", ["2024-01-31", "3 Feb 2024"], "date"),
        ("when", ["20240131", "20240203"], "date"),
        ("when", ["7:10 a.m.", "11:05 p.m."], "date"),
    ],
)
def test_kind(profiled, name, cells, kind):
    assert profiled({name: cells}).columns[name].kind == kind


@pytest.mark.parametrize("hints", [{}, {"period": Kind.NUMBER}])
@pytest.mark.parametrize("ending", ["", ".0"])
def test_an_estimate_between_packed_months_is_a_month(profiled, ending, hints):
    table = profiled({"period": [f"{month}{ending}" for month in (202311, 202403)]}, hints)
    middle = table.rows.numbers["period"].mean()
    assert table.columns["period"].form.format([middle]).tolist() == [f"202401{ending}"]


def test_accounting_formats_are_numbers(profiled):
    table = profiled({"net": [" $1,200.50 ", " $(7.25)", " $-   ", "$ -", "$-"]})
    assert table.rows.numbers["net"].tolist() == [1200.5, -7.25, 0, 0, 0]
    assert table.columns["net"].form.format([-3, 4]).tolist() == ["$(3.00)", "$4.00"]


def test_times_as_databases_export_them(profiled):
    table = profiled({"at": ["2024-01-31 10:00:00+00", "2024-01-31 12:00:00+02", "0000-00-00"]})
    assert table.rows.numbers["at"][0] == table.rows.numbers["at"][1]
    assert table.gaps["at"].tolist() == [False, False, True]


def test_mostly_unique_is_for_labels_that_occur_once(profiled):
    table = {"seat": ["A1", "B7", "C3"], "pet": ["cat", "dog", "cat"], "kg": ["4", "30", "5"]}
    assert [c.mostly_unique for c in profiled(table).columns.values()] == [True, False, False]


def test_a_run_that_another_column_follows_is_a_quantity(profiled):
    table = {"x": map(str, range(30)), "y": [str(2.5 * x) for x in range(30)]}
    assert profiled({n: list(c) for n, c in table.items()}).columns["x"].kind is Kind.INTEGER


def test_a_column_with_no_value_is_kept(profiled):
    table = profiled({"a": ["", " ", "N/A"], "b": ["", "", ""]}, {"b": Kind.NUMBER})
    assert table.gaps["a"].all()
    assert np.isnan(table.rows.numbers["b"]).all()


def test_stray_texts_are_neither_gaps_nor_values(profiled):
    table = profiled({"lead": ["0.7", "<0.5", "1.2", "see note", "3.4", "2.2", ""]})
    assert table.columns["lead"].kind is Kind.NUMBER
    assert table.rows.text["lead"].tolist() == ["0.7", "<0.5", "1.2", "", "3.4", "2.2", ""]
    assert table.gaps["lead"].tolist() == [False] * 6 + [True]


def test_codes_are_neither_gaps_nor_values(profiled):
    column = profiled({"age": ["30", "-999", "41"]}).columns["age"]
    text, numbers, gaps = replace(column, codes=(-999.0,)).parse(np.array(["-999", "7"], object))
    assert text.tolist() == ["", "7"]
    assert np.isnan(numbers[0])
    assert not gaps.any()


def test_settings_and_hints_override(profiled):
    table = profiled(
        {"a": "123", "b": ["007", "042", "100"], "c": "456", "secret": "xyz"},
        {"c": Kind.CATEGORY},
        kinds={"a": "category", "b": "integer"},
        ignore=["secret"],
    )
    assert [column.kind for column in table.columns.values()] == ["category", "integer", "category"]
    assert table.columns["b"].form.format([9]).tolist() == ["009"]


def test_wrong_overrides_are_explained(profiled):
    with pytest.raises(PrpmiError, match="Did you mean 'pet'"):
        profiled({"pet": ["cat"]}, kinds={"pets": "text"})
    with pytest.raises(PrpmiError, match=r"'pet'.*'cat'"):
        profiled({"pet": ["cat"]}, kinds={"pet": "number"})


def test_case_and_spaces_give_the_clean_rows(profiled):
    clean = ["New York", "New York", "Oslo", "New York", "Oslo", "New York", "Oslo"]
    messy = ["New York", " new  york", "OSLO ", "New York", "Oslo", "NEW\u00a0YORK", "Oslo"]
    table = profiled({"city": messy})
    assert table.rows.text["city"].tolist() == clean
    assert table.parse({"city": ["ｏｓｌｏ.", "Rome"]})[0].text["city"].tolist() == ["Oslo", "Rome"]


@pytest.mark.parametrize("values", [["AA", "Aa", "aa"], ["AaBb", "AABb", "aaBb", "ccDd"]])
def test_case_that_carries_meaning_stays(profiled, values):
    assert profiled({"genes": values * 3}).rows.text["genes"].tolist() == values * 3


def test_the_order_of_rows_changes_nothing(profiled):
    rng = np.random.default_rng(0)
    table = {
        "pet": rng.choice(["cat", "Cat", "DOG", "dog", "N/A"], 40),
        "price": [f"${x:,.2f}" for x in rng.lognormal(7, 1, 40)],
        "day": rng.choice(["13/01/2024", "2024-02-03", "4 May 2023"], 40),
    }
    table = {name: list(map(str, cells)) for name, cells in table.items()}
    assert profiled(table).schema == profiled({n: c[::-1] for n, c in table.items()}).schema
