import numpy as np
import pandas as pd
import pytest

from prpmi import DenoisingImputer, Imputer
from prpmi.constraints.search import find_equations
from prpmi.io.frames import open_frame
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings

A, B, C = np.random.default_rng(0).uniform(10, 90, (3, 300)).round(2)


def rules(table):
    cells = next(open_frame(pd.DataFrame(table)).chunks()).cells
    schema = infer_schema(cells, Settings())
    return [str(rule) for rule in find_equations(schema.parse(cells)[0], schema.columns)]


def impute(table, **parameters):
    return DenoisingImputer(preset="fast", **parameters).impute(table)


@pytest.mark.parametrize(
    ("computed", "rule"),
    [
        (A + B + C, "y = a + b + c"),
        (A - B, "a = b + y"),
        (A * B, "y = a × b"),
        (2 * A, "y = 2 × a"),
        (1.8 * A + 32, "y = 1.8 × a + 32"),
        ((A + B + C) / 3, "y = (a + b + c) / 3"),
        (100 * A / B, "y = 100 × a / b"),
        (10_000 * A / B**2, "y = 10000 × a / b^2"),
    ],
)
def test_a_rule_is_found_despite_rounding_and_gaps(computed, rule, with_gaps):
    table = pd.DataFrame({"a": A, "b": B, "c": C, "y": computed.round(2)})
    assert rules(with_gaps(table, 0.2)) == [rule]


@pytest.mark.parametrize("column", ["net", "tax", "gross"])
def test_parts_add_up_to_the_cent_though_each_is_a_rounded_share(column):
    net = (A / 1.19).round(2)
    table = pd.DataFrame({"net": net, "tax": (A - net).round(2), "gross": A})
    gappy = table.assign(**{column: table[column].mask(table.index % 3 == 0)})
    np.testing.assert_allclose(impute(gappy).table, table, atol=1e-9)


def test_a_rule_survives_a_few_wrong_cells():
    total = (A + B).round(2)
    total[:3] *= 10
    assert rules({"a": A, "b": B, "y": total}) == ["y = a + b"]


def test_a_multiple_of_a_column_does_not_stand_in_for_it():
    table = {"a": A, "b": B, "y": (A + B).round(2), "cost": (12.5 * B).round(3)}
    assert sorted(rules(table)) == ["cost = 12.5 × b", "y = a + b"]


def test_a_seldom_used_part_belongs_to_the_sum():
    extra = np.where(np.arange(300) % 50, 0, C)
    assert rules({"a": A, "b": B, "c": extra, "y": (A + B + extra).round(2)}) == ["y = a + b + c"]


def test_a_long_sum_is_found_in_a_wide_table_without_a_complete_row(with_gaps):
    table = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (400, 150)).round(1)).add_prefix(
        "c"
    )
    table["y"] = table.iloc[:, :6].sum(axis=1).round(1)
    assert rules(with_gaps(table, 0.1)) == ["y = c0 + c1 + c2 + c3 + c4 + c5"]


@pytest.mark.parametrize("rows", [6, 12, 40, 300])
def test_chance_and_close_fits_make_no_rule(rows):
    rng = np.random.default_rng(rows)
    small = rng.integers(0, 4, (rows, 12))
    sparse = rng.integers(1, 9, (rows, 12)) * (rng.random((rows, 12)) < 0.02)
    close = (A[:rows, None] + rng.normal(0, 0.3, (rows, 4))).round(1)
    assert rules(np.hstack([small, sparse, close])) == []


def test_a_product_holds_however_many_of_its_cells_were_gaps(orders, with_gaps):
    gappy = with_gaps(orders, 0.25)
    result = impute(gappy)
    filled = result.table
    assert np.allclose(filled.total, filled.price * filled.quantity, rtol=0, atol=0.0051)
    assert (filled.quantity % 1 == 0).all()
    assert np.allclose(filled.price, filled.price.round(2), rtol=0, atol=1e-9)
    lone = gappy.iloc[:, :3].isna().sum(axis=1) == 1
    assert np.allclose(filled[lone].iloc[:, :3], orders[lone].iloc[:, :3])
    assert "total = price × quantity" in repr(result)
    cells = result.cells.query("column == 'total'")
    settled, guessed = (cells[lone[cells.row - 1].to_numpy() == side] for side in (True, False))
    assert (settled.method == "rule").all()
    assert settled.evidence.str.startswith("total = price × quantity, with price: ").all()
    assert (settled.confidence > 0.98).all()
    assert (settled.low == settled.high).all()
    assert (guessed.low != guessed.high).mean() > 0.9


def test_a_rounded_rule_gives_way_to_an_exact_one(orders, with_gaps):
    filled = impute(with_gaps(orders.assign(tax=(0.19 * orders.total).round(2)), 0.25)).table
    assert np.allclose(filled.total, filled.price * filled.quantity, rtol=0, atol=0.0051)
    assert np.allclose(filled.tax, 0.19 * filled.total, rtol=0, atol=0.0051)


def test_the_parts_of_a_known_total_share_it_and_keep_their_range(with_gaps):
    parts = pd.DataFrame(np.random.default_rng(0).poisson([1, 4, 30], (200, 3)), columns=[*"abc"])
    filled = impute(with_gaps(parts.assign(total=parts.sum(axis=1)), 0.25)).table
    assert (filled.a + filled.b + filled.c == filled.total).all()
    assert (filled >= 0).all(axis=None)


def test_two_rules_together_settle_two_gaps():
    table = pd.DataFrame({"a": A, "b": B, "sum": (A + B).round(2), "gap": (A - B).round(2)})
    gappy = table.copy()
    gappy.loc[:19, ["a", "b"]] = np.nan
    assert np.allclose(impute(gappy, every_gap=True).table, table)


def test_a_rule_reaches_past_the_known_range_but_does_not_divide_by_zero(orders):
    imputer = DenoisingImputer(preset="fast").fit(orders)
    assert imputer.complete({"price": 100, "quantity": 50})["total"][0].value == "5000"
    assert imputer.complete({"total": 0, "quantity": 0})["price"][0].confidence < 0.9


def test_a_column_that_is_left_stays_open(orders, with_gaps):
    gappy = with_gaps(orders, 0.1)
    assert impute(gappy, leave="total").table.total.equals(gappy.total)


def test_a_small_table_is_enough_and_rules_are_saved(orders, tmp_path):
    Imputer(preset="fast").fit(orders[:10]).save(tmp_path / "model")
    suggestions = Imputer.load(tmp_path / "model").complete({"total": 21, "quantity": 6})
    assert suggestions["price"][0].value == "3.5"


@pytest.mark.parametrize(
    ("formula", "rule"),
    [
        ("a * b * (1 - c / 100)", "y = a × b × (1 - 0.01 × c)"),
        ("a * b + c", "y = c + a × b"),
        ("(a - c) / b", "y = (a - c) / b"),
    ],
)
def test_sums_and_products_mix_in_one_rule(formula, rule):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(5, 90, 120).round(2), "b": rng.integers(1, 9, 120)})
    table["c"] = rng.integers(0, 30, 120)
    table["y"] = table.eval(formula).round(2)
    gappy = table.astype(float)
    gappy.loc[:4, "y"] = gappy.loc[5:9, "b"] = np.nan
    result = DenoisingImputer(preset="fast").impute(gappy)
    assert f": {rule}." in repr(result)
    assert np.allclose(result.table, table, atol=0.011)


def test_a_rule_is_exact_only_at_its_columns_precision():
    days = pd.Timestamp("2015") + pd.to_timedelta(np.arange(200) ** 3 % 2_999, unit="D")
    table = pd.DataFrame({"day": days, "y": days.year, "m": days.month, "d": days.day})
    assert (
        "rule"
        not in repr(DenoisingImputer(preset="fast").impute(table.mask(np.eye(200, 4) > 0))).lower()
    )
    parts = np.random.default_rng(0).uniform(0, 900, (200, 3))
    table = pd.DataFrame(parts.round()).assign(total=parts.sum(axis=1).round())
    result = DenoisingImputer(preset="fast").impute(table.assign(total=table["total"][10:]))
    assert "Rule, to within rounding" in repr(result)
    assert "derived" not in set(result.cells["basis"])
    assert np.allclose(result.table["total"], table["total"], atol=2)
