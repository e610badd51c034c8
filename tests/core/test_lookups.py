import json
from pathlib import Path

import pandas as pd
import pytest

from prpmi import Imputer, PrpmiError
from prpmi.config import build_settings

ORDERS = (
    "sku;shop;price\nA1;north;1,50\nA1;south;1,50\nB2;north;\nB2;south;n/a\nZ9;north;\n;north;\n"
)
PRICES = "code,shop,list price\nA1,north,1.5\nB2,north,1200.125\nB2,south,7\n"
LOOKUP = "price=list price from prices.csv on sku=code, shop"


@pytest.fixture
def cli(cli):
    Path("orders.csv").write_text(ORDERS)
    Path("prices.csv").write_text(PRICES)
    return cli


def prices(path="orders.filled.csv"):
    return [line.split(";")[2] for line in Path(path).read_text().splitlines()[3:]]


def looked_up(keys, theirs, on):
    table = pd.DataFrame({"name": keys, "size": None})
    source = pd.DataFrame({"name": theirs, "size": [f"v{n}" for n in range(len(theirs))]})
    lookup = {"column": "size", "table": source, "on": on}
    cells = Imputer(preset="fast", lookup=lookup).impute(table).cells
    return (cells["value"] + cells["reason"].str.extract(": (.*)")[0].fillna("")).tolist()


def test_a_lookup_bypasses_the_guards_and_nothing_else_fills_its_column(cli):
    options = ("--lookup", LOOKUP, "--ignore=sku", "--key=sku", "--min-confidence=1", "--every-gap")
    summary = json.loads(cli("run", "orders.csv", "--preset=fast", "--json", *options).stdout)
    cells = pd.read_csv("orders.filled.cells.csv")
    assert prices() == ["1200,125", "7,00", "", ""]
    assert cells.loc[0, ["source", "basis", "sku"]].tolist() == [
        "prices.csv, row 2, column list price",
        "quoted",
        "B2",
    ]
    assert summary["columns"]["price"]["reasons"] == {"Lookup in prices.csv: key not found.": 2}


@pytest.mark.parametrize(
    "text",
    [
        'lookup = "price=list price from ../prices.csv on sku=code, shop"',
        '[[lookup]]\ncolumn = "Price"\ntake = "list_price"\ntable = "../prices.csv"\n'
        'on = ["sku=code", "shop"]',
    ],
)
def test_a_settings_file_dictates_it_for_a_saved_model_too(cli, text):
    Path("job").mkdir()
    Path("job/a.toml").write_text(text)
    cli("fit", "orders.csv", "--preset=fast", "--config=job/a.toml", "-o", "model")
    cli("run", "orders.csv", "--model=model", "--config=job/a.toml")
    assert prices() == ["1200,125", "7,00", "", ""]
    cli("run", "orders.csv", "--model=model")
    assert prices() == ["", "n/a", "", ""]


def test_exact_keys_are_exact():
    found = looked_up(["7.0", "007", "ab", "twice"], ["7", "AB", "twice", "twice"], "name")
    assert found == ["v0", *["key not found."] * 2, "the key has several different values."]


def test_fuzzy_keys_allow_spellings_but_no_other_names():
    theirs = ["Müller GmbH", "Acme Ltd", "Australia", "Nigeria", "Route 66", "Doe, Jane"]
    alike = ["muller gmbh.", "ACME", "Austrlia", "Nigerla", "route-66", "Jane Doe"]
    assert looked_up(alike, theirs, "name~") == [f"v{n}" for n in range(6)]
    others = ["Austria", "Niger", "Route 67", "Route", "Ltd"]
    assert set(looked_up(others, theirs, "name~")) == {"key not found."}


def test_a_record_is_completed_by_it(cli):
    orders = pd.read_csv("orders.csv", sep=";", decimal=",")
    imputer = Imputer(preset="fast", lookup=LOOKUP).fit(orders)
    assert imputer.complete({"sku": "B2", "shop": "north"})["price"][0].value == "1200.125"
    assert imputer.complete({"sku": "Z9", "shop": "north"})["price"] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--lookup=price"], "COL from TABLE on KEY"),
        (["--lookup=price from prices.csv on shop"], "in prices.csv called 'price'"),
        (["--lookup=price=shop from prices.csv on code"], "no column 'code'"),
        (["--lookup=price from absent.csv on shop"], "absent.csv"),
        (["--lookup", LOOKUP, "--ignore=price"], "both filled and left"),
        (["--lookup", LOOKUP, "-o", "prices.csv", "--overwrite"], "would replace the input"),
    ],
)
def test_a_faulty_lookup_is_refused(cli, options, cause):
    assert cause in cli("run", "orders.csv", "--preset=fast", *options, status=1).stderr


def test_several_lakes_and_documents_serve_one_run(products, tmp_path):
    codes = {name: [f"{name}{row * row}" for row in products.index] for name in ("bin", "lot")}
    for name, values in codes.items():
        (tmp_path / name).mkdir()
        products[["title"]].assign(**{name: values}).to_csv(tmp_path / name / "t.csv", index=False)
        (tmp_path / f"{name}.txt").write_text(f"The {name} of a kettle.")
    table = products[["title"]].assign(**codes)
    table.loc[:4, list(codes)] = None
    sources = {"lake": [tmp_path / n for n in codes], "docs": sorted(tmp_path.glob("*.txt"))}
    imputer = Imputer(preset="fast", **sources).fit(table)
    assert sorted(imputer.model_.retrievers) == ["docs", "docs 2", "lake", "lake 2"]
    assert imputer.transform(table)[list(codes)].to_dict("list") == codes
    with pytest.raises(PrpmiError, match="is empty"):
        Imputer(lake=[tmp_path, ""]).fit(table)


def test_a_gap_is_no_key():
    found = looked_up(["N/A", "a"], ["N/A", "a"], "name")
    assert found[-2:] == ["key not found.", "v1"]


def test_a_new_table_is_read_though_it_prints_like_the_last():
    imputer, table = Imputer(preset="fast"), pd.DataFrame({"name": [50, 1], "size": [None, "s"]})
    for size in ("m", "l"):
        source = pd.DataFrame({"name": range(100), "size": ["s"] * 50 + [size] + ["s"] * 49})
        imputer.set_params(lookup={"column": "size", "table": source, "on": "name"})
        fitted = imputer.fit(table) if size == "m" else imputer
        assert fitted.transform(table)["size"][0] == size


def test_a_plugin_named_lookup_keeps_its_settings():
    layers = {"lookup": {"file": "facts.json"}}, {"lookup.key": "sku"}, {"lookup": LOOKUP}
    settings = build_settings(*layers)
    assert settings.plugin_settings == {"lookup": {"file": "facts.json", "key": "sku"}}
    assert [one.column for one in settings.lookup] == ["price"]
