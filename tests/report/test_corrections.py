"""Decisions settle later runs, and teach their fits."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prpmi import Imputer, PrpmiError
from prpmi.io import table as tables
from prpmi.pipeline.decisions import Fingerprint, row_ids

FORMAT_2 = Path(__file__).with_name("format-2.decisions.json")
"""As the page saved it for the first 70 rows of `spending`. Never regenerate it.

Uber is Transport, Tesla is not Fuel, and T46 alone of Lidl's rows is Gifts.
"""


def decide(path, table, *decisions, version=2):
    """Write a decisions file. Each decision is a row, column, verdict, value and clue column."""
    fingerprint, ids = Fingerprint(table), list(row_ids(table.to_numpy()))
    fingerprint.add(dict(table))
    lines = []
    for row, column, decision, value, *clue in decisions:
        lines.append({"row": row, "column": column, "decision": decision, "value": value})
        lines[-1] |= {"id": ids[row - 1]} if version > 1 else {}
        for name in clue:
            lines[-1]["clue"] = {"column": name, "text": table[name][row - 1]}
    reviewed = {"name": "t.csv", "columns": list(table), "digest": fingerprint.digest()}
    content = {"format": "prpmi-decisions", "version": version, "table": reviewed}
    Path(path).write_text(json.dumps(content | {"decisions": lines}))
    return path


def categories(table, payee):
    return set(table["category"][table["payee"] == payee].fillna(""))


@pytest.fixture(scope="module")
def untaught(spending, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untaught") / "model"
    Imputer(preset="fast").fit(spending[:70]).save(folder)
    return folder


def test_decisions_hold_in_a_table_that_has_grown_and_is_reordered(cli, spending, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 30)
    spending.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    told = cli("run", "t.csv", "--preset=fast", "--every-gap", "--decisions", FORMAT_2).stderr
    filled, cells = pd.read_csv("t.filled.csv"), pd.read_csv("t.filled.cells.csv")
    assert categories(filled, "Uber") == {"Transport"}
    assert filled["ref"][filled["category"] == "Gifts"].tolist().count("T46") == 1
    assert (filled["category"][filled["payee"] == "Lidl"] == "Gifts").sum() == 1
    assert not categories(filled, "Tesla") & {"Fuel", ""}
    teslas = cells[filled["payee"][cells["row"] - 1].to_numpy() == "Tesla"]
    assert not teslas["alternatives"].str.contains("Fuel").any()
    assert (cells["basis"] == "corrected").sum() == 21
    assert "21 corrected" in told


def test_a_saved_model_keeps_them_and_has_learned_from_them(cli, spending):
    spending[:70].to_csv("t.csv", index=False)
    shutil.copy(FORMAT_2, "d.json")
    Path("prpmi.toml").write_text('decisions = "d.json"')
    cli("fit", "t.csv", "--preset=fast", "-o", "model")
    Path("d.json").unlink()
    imputer = Imputer.load("model")
    assert categories(imputer.transform(spending[70:]), "Uber") == {"Transport"}
    assert [one[:2] for one in imputer.complete({"payee": " uber"})["category"]] == [
        ("Transport", 1)
    ]
    assert "Transport" in [one.value for one in imputer.complete({"payee": "Uber BV"})["category"]]


def test_a_frame_with_types_shows_the_rows_of_its_file(spending, untaught):
    typed = spending.astype({"amount": float}).replace("", None).rename(columns=str.title)
    filled = Imputer.load(untaught, decisions=FORMAT_2).impute(typed).table
    assert filled["Category"][45] == "Gifts"
    assert set(filled["Category"][filled["Payee"] == "Uber"]) == {"Transport"}


def test_a_later_file_overrules_an_earlier_one(spending, untaught, tmp_path):
    month = spending[70:].reset_index(drop=True)

    def uber(*decisions, **options):
        files = [FORMAT_2, decide(tmp_path / "later.json", month, *decisions)]
        return Imputer.load(untaught, decisions=files, **options).impute(month).table

    assert categories(uber((6, "category", "corrected", "Taxi", "payee")), "Uber") == {"Taxi"}
    assert categories(uber((6, "category", "rejected", "Transport", "payee")), "Uber") == {""}
    for value, left in [("Transport", ""), ("Taxi", "Transport")]:
        one_row = uber((6, "category", "rejected", value))
        assert one_row["category"][[5, 12]].tolist() == [left, "Transport"]
    assert categories(uber(leave="category"), "Uber") == {""}


def test_a_rejected_value_is_neither_offered_nor_learned(spending, untaught, tmp_path):
    file = decide(
        tmp_path / "d.json", spending, (23, "category", "rejected", "Restaurants", "payee")
    )
    imputer = Imputer.load(untaught, decisions=file)
    [gap] = (one for one in imputer.impute(spending).outcomes if one.row == 23)
    assert not gap.value
    assert "rejected" in gap.reason
    offered = imputer.complete({"payee": "Pizza Hut"})["category"]
    assert "Restaurants" not in [one.value for one in offered]
    record = {"payee": "Pizza Hut 2", "amount": "20.50"}
    taught = Imputer(preset="fast", decisions=file).fit(spending[:70])
    before, after = (
        sum(one.confidence for one in m.complete(record)["category"] if one.value == "Restaurants")
        for m in (Imputer.load(untaught), taught)
    )
    assert after < before


@pytest.mark.parametrize("version", [1, 2])
def test_a_decision_on_one_of_several_equal_rows_is_for_one(version, tmp_path):
    table = pd.DataFrame({"sex": ["m", "f"] * 8, "age": [*map(str, range(20, 50, 3)), *[""] * 6]})
    decisions = (13, "age", "corrected", "77"), (12, "age", "rejected", "")
    imputer = Imputer(
        preset="fast", decisions=decide(tmp_path / "d", table, *decisions, version=version)
    )
    ages = imputer.impute(table).table["age"]
    assert (np.flatnonzero(ages == "77").tolist(), np.flatnonzero(ages == "").tolist()) == (
        [12],
        [11],
    )
    if version == 1:
        with pytest.raises(PrpmiError, match="load them into a new report"):
            imputer.impute(table[::-1])
        assert len(imputer.fit(table).transform(table[:4])) == 4


def test_format_1_settles_its_own_table(cli, towns, format_1):
    pd.DataFrame(towns.cells).to_csv("t.csv", index=False)
    cli("run", "t.csv", "--preset=fast", "--ignore=ignored", "--decisions", format_1)
    countries = pd.read_csv("t.filled.csv", keep_default_na=False)["country"]
    assert countries[[2, 3, 5]].tolist() == ["Sweden", "", "Sweden"]


def test_a_few_labels_fill_a_column_with_no_known_cell(tmp_path):
    names = [f"{first} {last}" for first in ("Ann", "Bo", "Cy") for last in ("Lee", "Ray", "Fox")]
    table = pd.DataFrame({"name": names, "surname": ""})
    labels = [(row, "surname", "corrected", names[row - 1].split()[1]) for row in (1, 5, 9)]
    imputer = Imputer(preset="fast", decisions=decide(tmp_path / "d.json", table, *labels))
    assert imputer.impute(table).table["surname"].tolist() == ["Lee", "Ray", "Fox"] * 3


def test_decisions_that_do_not_fit_are_refused(cli, spending):
    table = spending[:70].assign(amount=["", *spending["amount"][1:70]])
    table.to_csv("t.csv", index=False)
    decide("d.json", table, (1, "amount", "corrected", "fifty"))
    for command in ("apply t.csv d.json", "run t.csv --preset=fast --decisions d.json"):
        assert "cannot hold 'fifty'" in cli(*command.split(), status=1).stderr
    told = cli("run", "t.csv", "--ignore=category", "--decisions", FORMAT_2, status=1).stderr
    assert "reads no such column" in told
    told = cli("run", "t.csv", "--decisions=d.json", "--report=d.json", status=1).stderr
    assert "would replace the input" in told


def test_the_summary_tells_of_the_apostrophe(cli, spending, untaught):
    spending.to_csv("t.csv", index=False)
    decide("d.json", spending, (6, "category", "corrected", "-5 to 5"))
    for command in ("apply t.csv d.json", f"run t.csv --model={untaught} --decisions=d.json"):
        assert "apostrophe in front, first in row 6" in cli(*command.split()).stderr
    assert "'-5 to 5" in Path("t.reviewed.csv").read_text()
