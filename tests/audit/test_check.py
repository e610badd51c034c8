from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prpmi
from prpmi import Field, Imputer, Retriever
from prpmi.io import table as records
from prpmi.io.listing import read_listing
from prpmi.tasks.check.labels import slips_between


def flagged(table, **options):
    suspects = prpmi.check(table, Imputer(**options)).suspects
    return {(one.row - 1, one.column): one.suggestion for one in suspects.itertuples()}


def spoil(people):
    """Put in one error of each kind, and return the suggestions that would mend them."""
    cells = [(10, "pet"), (120, "country"), (200, "height"), (250, "weight")]
    people.loc[10, "pet"] = "parrot"
    mended = {cell: people.loc[cell] for cell in cells}
    people.loc[10, "pet"] = "parot"
    people.loc[120, "country"] = "Sweden" if people.loc[120, "country"] != "Sweden" else "Norway"
    people.loc[200, "height"] += "0"
    people.loc[250, "weight"] = "7x.5"
    return mended | {(250, "weight"): ""}


def test_a_clean_table_has_no_suspects(people):
    assert flagged(people) == {}


def test_finds_each_kind_of_error(people):
    mended = spoil(people)
    assert flagged(people) == mended


@pytest.mark.parametrize("chunk_rows", [64, 16], ids=["held", "streamed"])
def test_rows_beyond_the_sample_and_the_first_chunk_are_checked(people, monkeypatch, chunk_rows):
    monkeypatch.setattr(records, "CHUNK_ROWS", chunk_rows)
    mended = spoil(people)
    assert flagged(people, settings={"max_training_rows": 150}) == mended


def test_the_order_of_the_rows_does_not_matter(people):
    spoil(people)
    ahead, back = (prpmi.check(t).suspects.drop(columns="source") for t in (people, people[::-1]))
    back["row"] = len(people) + 1 - back["row"]
    pd.testing.assert_frame_equal(ahead, back.sort_values("row", kind="stable", ignore_index=True))


def test_two_cells_that_only_contradict_each_other_get_no_suggestion(people):
    table = people[["id", "country"]].assign(code=people["country"].str[:3].str.upper())
    table.loc[9, ["country", "code"]] = ["Norway", "SWE"]
    assert flagged(table) == {(9, "country"): "", (9, "code"): ""}


@pytest.mark.parametrize("seed", range(3))
def test_rare_values_that_nothing_contradicts_are_no_errors(people, seed):
    rng = np.random.default_rng(seed)
    table = people[["town", "pet"]].assign(
        income=rng.lognormal(10, 1.2, 300).round(),
        gate=rng.choice([f"B{n}" for n in range(1, 9)], 300, p=[0.6, 0.3, 0.05, *[0.01] * 5]),
        claim=np.where(rng.random(300) < 0.04, rng.integers(500, 9000, 300), 0),
        defaulted=rng.random(300) < 0.01,
    )
    table.loc[5, "pet"] = "iguana"
    assert flagged(table) == {}


def test_a_table_of_few_distinct_rows(people):
    people.loc[3, "town"] = "Upsala"
    people.loc[3, "country"] = "Sweden"
    assert (
        flagged(people[["town", "country"]])
        == flagged(people[["town"]])
        == {(3, "town"): "Uppsala"}
    )


def test_a_misspelling_may_repeat(people):
    people.loc[[3, 40], "pet"] = "parot"
    assert flagged(people, fill="pet") == {(3, "pet"): "parrot", (40, "pet"): "parrot"}


def test_texts_among_numbers_are_listed_unless_they_look_meant(people):
    people.loc[:19, "height"] = "withheld"
    people.loc[20:22, "height"] = ["<150", "tall", "181 (in shoes)"]
    assert flagged(people, fill="height") == {(21, "height"): "", (22, "height"): "181"}
    assert (20, "height") in flagged(people, fill="height", min_confidence=0.1)


@pytest.mark.parametrize(
    ("usual", "odd", "suggestion"),
    [
        ("{} oz", "12 OZ.", "12 oz"),
        ("{} kg", "12", "12 kg"),
        ("{} kg", "12000 g", "12 kg"),
        ("${}.50", "12.50 USD", "$12.50"),
        ("{}.5", "12,5", "12.5"),
        ("2021-03-{}", "25/03/2021", "2021-03-25"),
        ("Gate A{}", "GATE A12", "Gate A12"),
    ],
)
def test_a_cell_in_another_form_is_listed(usual, odd, suggestion):
    cells = [usual.format(10 + number % 17) for number in range(200)]
    assert flagged(pd.DataFrame({"a": [*cells, odd]})) == {(200, "a"): suggestion}


def test_a_unit_is_not_stripped_from_a_value_on_another_scale():
    shares = [f"0.{number % 40 + 10}" for number in range(100)] + [f"{n}%" for n in range(20, 40)]
    assert set(flagged(pd.DataFrame({"share": shares})).values()) == {""}


@pytest.mark.parametrize(
    "cells",
    [
        ["1 year", "2 years", "3 years", "0"],
        ["$950", "$1,200", "-$35", "$12.50"],
        ["400 g", "650 g", "2 kg", "800 g"],
        ["2021-03-04 10:30", "2021-03-05 09:00", "2021-03-06"],
        ["1.5", "2", " 2.25", "+3", "1e-1"],
        ["New York", "New  York", "Oslo "],
    ],
)
def test_forms_that_belong_together_are_not_listed(cells):
    assert flagged(pd.DataFrame({"a": cells * 30})) == {}


def test_an_outside_source_can_contradict_a_cell(people):
    pets = dict(zip(people["id"], people["pet"], strict=True))

    class Register(Retriever):
        def retrieve(self, request):
            return [Field("pet", pets[request.row["id"]], "register")]

    people.loc[7, "pet"] = "cat" if pets["P0007"] != "cat" else "dog"
    suspects = prpmi.check(people, Imputer(fill="pet", retrievers=[Register()])).suspects
    assert suspects[["row", "suggestion", "source"]].to_numpy().tolist() == [
        [8, pets["P0007"], "register"]
    ]


@pytest.fixture
def places():
    """Regions lie in time zones and those in countries. A few regions straddle two zones."""
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("bdfgklmnprstaeiou"), 9)).title() for _ in range(190)]
    regions = rng.choice(120, 2000, p=rng.dirichlet(np.ones(120)))
    zones = regions // 3 ^ ((regions % 12 == 0) & (rng.random(2000) < 0.25))
    columns = {"region": regions, "zone": 120 + zones, "country": 160 + zones // 2}
    return pd.DataFrame({name: np.array(names, object)[at] for name, at in columns.items()})


def test_exceptions_that_come_in_packs_are_no_errors(places):
    assert flagged(places) == {}


def test_errors_among_many_values_are_found_and_blamed_on_the_right_cell(places):
    clean, rng = places.copy(), np.random.default_rng(1)
    cells = [(row, places.columns[row % 3]) for row in range(60)]
    for row, name in cells:
        abroad = clean[name][clean["country"] != clean.loc[row, "country"]]
        places.loc[row, name] = rng.choice(abroad) if row % 2 else clean.loc[row, name][1:]
    found = flagged(places)
    assert len(found.keys() & cells) >= 54
    assert len(found.keys() - cells) <= 3
    assert sum(found[cell] == clean.loc[cell] for cell in found) >= 42


def test_a_few_good_sources_outweigh_many_that_copy_mistakes():
    rng = np.random.default_rng(0)
    rows = []
    for ship in range(60):
        truth, copied, *own = rng.choice(9000, 9, replace=False) + 1000
        said = [truth if rng.random() < 0.9 else wrong for wrong in own[:4]]
        said += [truth if ship % 2 else copied] * 5
        rows += [(f"ship {ship}", f"site {'abcdefghi'[n]}", t, truth) for n, t in enumerate(said)]
    table = pd.DataFrame(rows, columns=["ship", "site", "tonnes", "truth"])
    found = prpmi.check(table, Imputer(fill="tonnes", ignore="truth"))
    assert (found.repaired()["tonnes"] == table["truth"]).mean() > 0.95
    assert "Rows repeat each ship, once for each site" in repr(found)


def test_a_few_sums_that_recur_are_no_entities_with_sources():
    rng = np.random.default_rng(0)
    home = rng.integers(10**5, 10**8, 1500)
    abroad, seller = home + rng.integers(10**6, size=1500), rng.integers(150, size=1500)
    home[:180], seller[:180] = np.arange(180) // 6 * 10**6, np.arange(180) % 6
    abroad[:180] = home[:180] + (seller[:180] == 0) * rng.integers(10**6, size=180)
    table = pd.DataFrame({"home": home, "world": abroad, "seller": [f"s{n}" for n in seller]})
    assert "once for each" not in repr(prpmi.check(table))


def test_values_that_change_over_time_are_no_dispute():
    rng = np.random.default_rng(0)
    rows = [
        (f"club {club}", year, f"coach {club} {'abcdefghijklm'[spell]}")
        for club in range(25)
        for year, spell in enumerate(np.cumsum(rng.random(12) < 0.15), 2000)
    ]
    assert flagged(pd.DataFrame(rows, columns=["club", "year", "coach"]), fill="coach") == {}


@pytest.mark.parametrize(
    "cells", [{"a": []}, {"a": [None]}, {"a": ["x"], "b": [1]}, {"a": [0] * 30, "b": ["x"] * 30}]
)
def test_tiny_and_constant_tables_have_no_suspects(cells):
    assert flagged(pd.DataFrame(cells)) == {}


@pytest.mark.parametrize(
    ("typed", "slips"),
    [("Bergn", 1), ("Bregen", 1), ("Bxrgxn", 1), ("Bergen", 0), ("Berlin W", 0), ("Oslo", 0)],
)
def test_counts_distinct_slips(typed, slips):
    assert len(slips_between("Bergen", typed)) == slips


def test_the_command_lists_suspects_and_repairs_only_a_copy(people, cli):
    mended = spoil(people)
    people.to_csv("people.csv", index=False)
    before = Path("people.csv").read_bytes()
    assert "Suspects: 4 of" in cli("check people.csv --repair mended.csv").stderr
    listed = read_listing(Path("people.suspects.csv"))
    assert list(listed[0])[:5] == ["row", "column", "value", "suggestion", "confidence"]
    assert [(one["row"], one["value"]) for one in listed][::3] == [("11", "parot"), ("251", "7x.5")]
    for cell, value in mended.items():
        people.loc[cell] = value or people.loc[cell]
    assert Path("mended.csv").read_text() == people.to_csv(index=False, lineterminator="\n")
    assert Path("people.csv").read_bytes() == before


@pytest.mark.parametrize("options", ["-o t.csv", "--repair t.csv", "-o x.csv --repair x.csv"])
def test_the_command_overwrites_neither_the_input_nor_its_list(cli, tmp_path, options):
    Path("t.csv").write_text("a,b\n1,2\n")
    assert cli(f"check t.csv {options}").exit_code == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a,b\n1,2\n"]


def test_a_row_that_breaks_an_exact_rule_is_listed():
    rng = np.random.default_rng(0)
    price, count = rng.uniform(1, 40, 200).round(2), rng.integers(1, 9, 200)
    orders = pd.DataFrame({"price": price, "count": count, "net": (price * count).round(2)})
    orders["tax"] = (orders["net"] * 0.2).round(2)
    assert flagged(orders) == {}
    right = orders.loc[7, "net"]
    orders.loc[7, "net"] += 3
    orders.loc[30, "price"] += 1.37
    found = flagged(orders)
    assert float(found[7, "net"]) == right
    assert float(found[30, "price"]) == price[30]
    assert len(found) == 2
