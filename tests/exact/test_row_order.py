"""Fills that the order of the rows decides."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from training import invented_words

from prpmi import Imputer, PrpmiError
from prpmi.io import table as records


def impute(table, **options):
    return Imputer(preset="fast", settings={"methods": ["groups"]}, **options).impute(table)


def assert_derived(table, gaps, **options):
    """Hide the `gaps`, given as column and positions, and expect each back."""
    table = table.astype(str).replace("nan", None)
    gappy = table.copy()
    for name, rows in gaps.items():
        gappy.loc[rows, name] = None
    result = impute(gappy, **options)
    cells = result.cells.set_index(["column", "row"])
    for name, rows in gaps.items():
        ours = cells.loc[name].loc[np.add(rows, 1)]
        assert ours["value"].tolist() == table.loc[rows, name].tolist()
        assert (ours["basis"] == "derived").all()
        assert (ours["confidence"] >= 0.95).all()
    return result


@pytest.fixture
def ledger():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"account": rng.choice(["cash", "bank"], 60)})
    table["paid"], table["spent"] = rng.integers(1, 900, (2, 60))
    table["left"] = 5000 + (table["paid"] - table["spent"]).groupby(table["account"]).cumsum()
    return table


@pytest.fixture
def orders():
    names = np.repeat(invented_words(8), [3, 1, 4, 2, 5, 3, 2, 4])
    return pd.DataFrame({"buyer": names, "boxes": np.arange(24) * 7 % 11})


@pytest.mark.parametrize(
    "values",
    [
        [f"T-{n:03}/b" for n in range(95, 125)],
        [f"row {n}" for n in range(5, 35)],
        range(400, 100, -10),
        pd.date_range("2023-12-31 22:00", periods=30, freq="20min"),
        pd.date_range("2023-01-31", periods=30, freq="ME"),
        pd.date_range("2023-01", periods=30, freq="QS"),
        pd.bdate_range("2024-02-01", periods=30),
    ],
)
def test_numberings_and_regular_times_go_on(values):
    table = pd.DataFrame({"key": values, "word": invented_words(30)})
    assert_derived(table, {"key": [0, 4, 5, 6, 17, 28, 29]})


def test_three_cells_start_a_numbering():
    table = pd.DataFrame({"id": [f"A{n}" for n in range(1, 21)], "word": invented_words(20)})
    assert_derived(table, {"id": list(range(3, 20))})


def test_a_numbering_that_skips_settles_only_the_gaps_that_fit():
    ids = [f"N{n}" for n in range(100, 150) if n % 9]
    ids[3] = ids[8] = None  # N103, and one of N108 and N109
    cells = impute(pd.DataFrame({"id": ids, "word": invented_words(len(ids))})).cells
    assert cells["value"].tolist() == ["N103", ""]


@pytest.mark.parametrize("step", [1, -1])
def test_a_balance_runs_within_its_account_in_either_order(ledger, step):
    table = ledger[::step].reset_index(drop=True)
    result = assert_derived(table, {"left": [10, 11, 12, 40], "spent": [25]})
    assert "within each account" in repr(result)
    first = result.cells.iloc[0]
    assert first["source"].startswith("rows ")
    assert "left = left above" in first["evidence"]


def test_an_empty_debit_beside_a_credit_is_zero_and_stays_empty(ledger):
    credit = ledger["account"] == "cash"
    table = pd.DataFrame({"in": ledger["paid"].where(credit), "out": ledger["spent"].mask(credit)})
    table["sum"] = (table["in"].fillna(0) - table["out"].fillna(0)).cumsum().astype(int)
    cells = assert_derived(table, {"sum": [7, 30, 31]}).cells
    assert (cells.loc[cells["column"] != "sum", "value"] == "").all()


def test_a_reading_starts_where_the_last_one_ended(ledger):
    ends = ledger["paid"].cumsum()
    table = pd.DataFrame({"start": ends.shift(fill_value=0), "end": ends})
    assert_derived(table, {"start": [9], "end": [20]})


@pytest.mark.parametrize("seed", range(5))
def test_chance_makes_no_rule(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 4, (12 + 20 * seed, 8)))
    cells = impute(table.mask(rng.random(table.shape) < 0.1)).cells
    assert "row order" not in set(cells["method"])


def test_a_saved_rule_holds_only_in_a_table_that_bears_it_out(ledger, tmp_path):
    Imputer(preset="fast", settings={"methods": ["groups"]}).fit(ledger).save(tmp_path / "m")
    imputer, later = Imputer.load(tmp_path / "m"), ledger.assign(left=ledger["left"] + 10**6)
    gappy = later.assign(left=later["left"].mask(later.index == 30))
    assert imputer.impute(gappy).table["left"].tolist() == later["left"].tolist()
    assert imputer.impute(gappy.sample(frac=1, random_state=0)).cells["basis"][0] != "derived"


def test_the_size_of_a_chunk_changes_nothing(ledger, orders, monkeypatch):
    table = ledger[:24].assign(buyer=orders["buyer"].mask(orders["buyer"].duplicated()))
    table.loc[[3, 4, 5, 6, 7, 15], "left"] = None
    whole = impute(table, fill_down="buyer").cells
    assert (whole["basis"] == "derived").all()
    for size in (1, 5):
        monkeypatch.setattr(records, "CHUNK_ROWS", size)
        assert_frame_equal(impute(table, fill_down="buyer").cells, whole)


def test_fill_down_is_named_and_then_obeyed(orders, cli):
    orders.assign(buyer=orders["buyer"].mask(orders["buyer"].duplicated())).to_csv(
        "t.csv", index=False
    )
    assert "--fill-down buyer" in " ".join(cli("run", "t.csv", "--preset=fast").output.split())
    assert pd.read_csv("t.filled.csv")["buyer"].isna().sum() == 16
    cli("run", "t.csv", "--preset=fast", "--fill-down=Buyer", "--min-confidence=1")
    assert_frame_equal(pd.read_csv("t.filled.csv"), orders)
    assert pd.read_csv("t.filled.cells.csv")["source"][:3].tolist() == ["row 1", "row 1", "row 5"]
    with pytest.raises(PrpmiError, match="both"):
        impute(orders, fill_down="buyer", leave="buyer")


@pytest.mark.parametrize("mark", ['"', "〃", "ditto"])
def test_a_ditto_mark_takes_the_value_above(orders, mark):
    table = orders.assign(rate=orders["buyer"].factorize()[0] * 1.5).astype(str)
    marked = table.copy()
    marked.loc[table["buyer"].duplicated(), ["buyer", "rate"]] = mark
    result = impute(marked)
    assert_frame_equal(result.table, table)
    assert result.summary.columns["rate"].kind == "number"
    assert_frame_equal(impute(marked, leave=["buyer", "rate"]).table, marked)


def test_a_name_or_a_sign_is_no_ditto_mark():
    table = pd.DataFrame(
        {"name": ["eevee", "ditto", "mew", "abra"], "unit": ["cm", '"', "cm", '"']}
    )
    assert_frame_equal(impute(table).table, table)


def test_a_subtotal_settles_the_one_gap_above_it(cli):
    lines = ["shop,item,sold"]
    for shop, sold in {"North": (12, 30, 7), "South": (25, 41, 9), "West": (8, 15, 33)}.items():
        lines += [f"{shop},{item},{n}" for item, n in zip(("tea", "jam", "oil"), sold, strict=True)]
        lines.append(f"{shop} Total,,{sum(sold)}")
    Path("t.csv").write_text("\n".join(lines).replace("jam,41", "jam,"))
    cli("run", "t.csv", "--preset=fast")
    assert Path("t.filled.csv").read_text() == "\n".join(lines)
    for cells in (
        pd.read_csv("t.filled.cells.csv"),
        impute(pd.read_csv("t.csv"), fill="sold").cells,
    ):
        assert "total: 75; the others: 34" in cells.set_index("column").loc["sold", "evidence"]
    Path("u.csv").write_text(Path("t.csv").read_text().replace(",75", ",34"))
    cli("run", "u.csv", "--preset=fast")
    assert pd.read_csv("u.filled.cells.csv")["basis"][0] != "derived"


def test_an_added_column_is_no_obstacle_to_a_saved_model(ledger, cli):
    ledger.assign(left=ledger["left"].mask(ledger.index == 30)).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--preset=fast", "--add=note", "-o", "m")
    cli("run", "t.csv", "--model", "m")
    assert pd.read_csv("t.filled.csv")["left"].tolist() == ledger["left"].tolist()


def test_a_saved_series_reads_the_new_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2024", periods=400)})
    table["level"] = (rng.normal(size=400).cumsum() + 50).round(1)
    imputer, later = Imputer(preset="fast").fit(table[:300]), table[300:]
    hidden = np.arange(100) % 10 == 5
    cells = imputer.impute(later.assign(level=later["level"].mask(hidden))).cells
    assert np.abs(cells["value"].astype(float) - later["level"][hidden].to_numpy()).mean() < 1
    assert "day 2025-01" in cells["evidence"].iloc[-1]


def test_texts_that_differ_beside_their_number_are_no_numbering():
    table = pd.DataFrame({"seat": ["oak 1", "elm 2", "fir 3", ""], "note": list("wxyz")})
    [cell] = Imputer(preset="fast").impute(table).outcomes
    assert cell.value != "fir 4"


@pytest.mark.parametrize("direction", [1, -1])
def test_a_gap_in_a_sorted_column_lies_between_its_neighbours(direction):
    days = np.sort(np.random.default_rng(0).integers(0, 60, 120))[::direction]
    dates = pd.Series(np.datetime64("2026-01-01") + days).dt.strftime("%Y-%m-%d")
    table = pd.DataFrame({"day": dates.mask(dates.index % 7 == 3), "kind": list("abc") * 40})
    cells = Imputer(preset="fast").impute(table).outcomes
    for cell in cells:
        assert [cell.low, cell.high] == sorted(dates[[cell.row - 2, cell.row]])
        assert cell.low <= cell.value <= cell.high
        assert (cell.confidence > 0.9) == (cell.low == cell.high) == (cell.basis == "derived")
        assert cell.source == f"rows {cell.row - 1} and {cell.row + 1}"
    assert {cell.basis for cell in cells} == {"derived", "estimated"}


def test_three_examples_that_count_up_give_way_to_what_each_row_tells():
    days = pd.Series(pd.date_range("2026-02-25", periods=12))
    table = pd.DataFrame({"order": [f"SO-{1041 + n}" for n in range(12)], "day": days.astype(str)})
    invoices = "INV-" + days.dt.strftime("%y%m") + table["order"].str[2:]
    table["invoice"] = invoices[:3]
    assert Imputer(preset="fast").impute(table).table["invoice"].tolist() == invoices.tolist()
