import json
import random
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from prpmi import Imputer, PrpmiError
from prpmi.io import table as tables
from prpmi.values.headings import likeness

SOCKETS = ["AM4", "AM5", "LGA 1700", "LGA 1851", "sTR5"]
LAYOUTS = {
    "txt": "{name}\nCores: 8\n{heading}: {value}\nCooler socket: none\n",
    "md": "# {name} specifications\n\n- **Cores:** 8\n- **{heading}:** {value}\n",
    "table.md": "# Acme® {name}\n\n| Feature | Value |\n|---|---|\n| {heading} | {value} |\n",
    "html": "<title>{name} | Shop</title><table><tr><th>{heading}<td>{value}</table>",
    "list.html": "<h1>{name} datasheet</h1><dl><dt>Cores<dd>8<dt>{heading}<dd>{value}</dl>",
    "long.txt": "Acme {name}\n====\n" + "It runs cool.\n" * 80 + "{heading}:{value}",
    "prose.md": "# {name}\n\nRevision 2\n\nModel: BX-80\nCores: 8. {heading}: {value}.\n",
    "named.txt": "Model: {name}\nCores ..... 8\n{heading} ..... {value}\n",
}


def chips(folder, count, seed):
    """Write sheets for look-alike products. Some have none, and some sheets are silent."""
    rng, stated = random.Random(seed), {}
    folder.mkdir()
    for number in range(count):
        name = f"Zeta {5000 + 100 * (number // 4)}{['', 'X', ' Pro', '+'][number % 4]}"
        ending, layout = rng.choice(list(LAYOUTS.items()))
        heading = rng.choice(["Socket", "SOCKET", "Socket type", "Supported sockets"])
        heading, value, stated[name] = rng.choices(
            [(heading, one := rng.choice(SOCKETS), one), (heading, "n/a", ""), ("Fan", "AM4", "")],
            [8, 1, 1],
        )[0]
        if rng.random() < 0.15:
            stated[name] = ""
        else:
            stem = name if ending == "txt" else f"sheet{number}"
            text = layout.format(name=name, heading=heading, value=value)
            (folder / f"{stem}.{ending}").write_text(text)
    return pd.DataFrame({"product": list(stated), "price": range(90, 90 + count)}), stated


def added(table, column="Socket", **sources):
    result = Imputer(preset="fast", add=column, **sources).impute(table)
    return result.table.iloc[:, -1].fillna("").tolist(), result


@pytest.mark.parametrize("seed", [0, 1])
def test_sheets_fill_what_they_state_and_nothing_else(tmp_path, seed):
    table, stated = chips(tmp_path / "sheets", 240, seed)
    values, result = added(table, docs=tmp_path / "sheets")
    assert values == list(stated.values())
    filled = result.cells.query("value != ''")
    assert filled["confidence"].isna().all()
    assert set(filled["basis"]) == {"quoted"}
    assert "Typing a few examples" in repr(result)


def test_a_few_typed_examples_measure_the_same_fills(tmp_path):
    table, stated = chips(tmp_path / "sheets", 80, 2)
    table["Socket"] = [*list(stated.values())[:8], *[""] * 72]
    values, result = added(table, "socket", docs=tmp_path / "sheets")
    assert list(result.table) == ["product", "price", "Socket"]
    assert all(
        value == truth for value, truth in zip(values, stated.values(), strict=True) if truth
    )
    assert result.cells.query("value != ''")["confidence"].notna().all()


@pytest.mark.parametrize("ending", ["md", "html", "csv", "turned.md", "txt"])
def test_one_long_catalogue_serves_every_row(tmp_path, ending):
    names = [f"Zeta {number}" for number in range(100, 105 if ending == "turned.md" else 190)]
    sockets = [SOCKETS[place % 5] for place in range(len(names))]
    rows = [
        ("Model", "Cores", "Socket"),
        *((n, "8", s) for n, s in zip(names, sockets, strict=True)),
    ]
    lines = [" | ".join(row) for row in (zip(*rows, strict=True) if "turned" in ending else rows)]
    text = {
        "html": f"<table><tr><td>{'<tr><td>'.join(lines).replace(' | ', '<td>')}</table>",
        "csv": "\n".join(lines).replace(" | ", ","),
        "txt": "\n".join(f"Model: {name}\nSocket: {socket}\n" for name, _, socket in rows[1:]),
    }.get(ending, "\n".join(f"| {line} |" for line in [lines[0], "--- | ---", *lines[1:]]))
    (tmp_path / f"catalogue.{ending}").write_text(text)
    table = pd.DataFrame({"product": [*names, "Zeta 999"]})
    assert added(table, docs=tmp_path)[0] == [*sockets, ""]


def test_a_word_in_every_title_names_the_kind_and_no_variant(tmp_path):
    for name in ("100", "200", "300 Turbo", "400 Turbo", "500"):
        (tmp_path / f"{name}.md").write_text(
            f"# Zeta {name} Desktop Processor\nCPU socket: S{name}"
        )
    table = pd.DataFrame({"product": ["Zeta 100", "Zeta 300", "Zeta 400 Turbo"]})
    assert added(table, docs=tmp_path)[0] == ["S100", "", "S400 Turbo"]


def test_sheets_that_disagree_fill_nothing(tmp_path):
    for number, socket in enumerate(["AM4", "AM5"]):
        (tmp_path / f"{number}.md").write_text(f"# Zeta 100\nSocket: {socket}")
    assert added(pd.DataFrame({"product": ["Zeta 100", "Zeta 200"]}), docs=tmp_path)[0] == ["", ""]


@pytest.mark.parametrize(
    ("heading", "name", "description", "same"),
    [
        ("currencycode", "Currency", "", True),
        ("CountryCurrencyCode", "currency", "", True),
        ("# of Cores", "cores", "", True),
        ("Mass (kg)", "Weight", "", True),
        ("Thermal design power", "TDP", "", True),
        ("Power draw", "watts", "the power draw", True),
        ("currency_rate", "currency", "", False),
        ("Core type", "cores", "", False),
        ("Socket count", "socket", "", False),
        ("Shipping weight", "weight", "", False),
        ("Min clock", "max clock", "", False),
        ("Power", "watts", "the power draw", False),
    ],
)
def test_headings_match_by_meaning(heading, name, description, same):
    assert bool(likeness(heading, name, description, "country")) == same


COUNTRIES = pd.DataFrame({"country": ["Norway", "Japan", "Atlantis", "Peru"], "rank": [3, 9, 1, 4]})
CODES = ["NOK", "JPY", "", "578"]


@pytest.fixture
def lake(tmp_path):
    (folder := tmp_path / "lake").mkdir()
    (folder / "money.csv").write_text("country,currencycode\nJapan,JPY\nPeru,578\nNorway,NOK\n")
    return folder


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl", "json"])
def test_every_format_gets_the_column(cli, lake, monkeypatch, ending):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 1)
    write, read, options = {
        "csv": (COUNTRIES.to_csv, pd.read_csv, {}),
        "tsv": (COUNTRIES.to_csv, pd.read_csv, {"sep": "\t"}),
        "xlsx": (COUNTRIES.to_excel, pd.read_excel, {}),
        "parquet": (COUNTRIES.to_parquet, pd.read_parquet, {}),
        "jsonl": (COUNTRIES.to_json, pd.read_json, {"orient": "records", "lines": True}),
        "json": (COUNTRIES.to_json, pd.read_json, {"orient": "records"}),
    }[ending]
    write(f"t.{ending}", index=False, **options)
    cli("run", f"t.{ending}", "--preset", "fast", "--lake", lake, "--add", "Currency=ISO code")
    filled = read(f"t.filled.{ending}", **options)
    pd.testing.assert_frame_equal(filled.iloc[:, :2], COUNTRIES)
    assert ["" if pd.isna(cell) else str(cell) for cell in filled["Currency"]] == CODES


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_frames_of_other_libraries_get_the_column(lake, convert):
    filled = Imputer(preset="fast", lake=lake, add="Currency").impute(convert(COUNTRIES)).table
    assert pa.table(filled)["Currency"].to_pylist() == [code or None for code in CODES]


def test_an_empty_column_needs_no_option(lake):
    table = COUNTRIES.assign(Currency="")
    assert Imputer(preset="fast", lake=lake).impute(table).table["Currency"].tolist() == CODES


def test_a_saved_model_adds_the_column_to_later_tables(lake, tmp_path):
    Imputer(preset="fast", lake=lake, add={"money": "currency"}).fit(COUNTRIES).save(tmp_path / "m")
    loaded = Imputer.load(tmp_path / "m", lake=lake)
    assert loaded.transform(COUNTRIES[:2])["money"].tolist() == CODES[:2]
    assert loaded.get_feature_names_out().tolist() == ["country", "rank", "money"]


def test_a_reviewer_can_decide_on_added_cells(cli, lake):
    from prpmi.pipeline.decisions import Fingerprint

    COUNTRIES.to_csv("t.csv", index=False)
    cli(
        "run",
        "t.csv",
        "--preset",
        "fast",
        "--lake",
        lake,
        "--add",
        "Currency",
        "--report",
        "r.html",
    )
    cells = COUNTRIES.astype(str).assign(Currency="")
    fingerprint = Fingerprint(list(cells))
    fingerprint.add({name: cells[name].to_numpy(object) for name in cells})
    assert fingerprint.digest() in Path("r.html").read_text()
    decision = {"row": 3, "column": "Currency", "was": "", "decision": "corrected", "value": "ORI"}
    table = {"name": "t.csv", "columns": list(cells), "digest": fingerprint.digest()}
    decisions = {"format": "prpmi-decisions", "version": 1, "table": table, "decisions": [decision]}
    Path("d.json").write_text(json.dumps(decisions))
    cli("apply", "t.csv", "d.json", "-o", "done.csv")
    assert "Atlantis,1,ORI" in Path("done.csv").read_text()


def test_without_a_source_the_column_stays_empty_and_says_why():
    values, result = added(COUNTRIES, "Currency")
    assert values == [""] * 4
    assert "--plugin llm can fill it" in repr(result)
    with pytest.raises(PrpmiError, match="needs a name"):
        added(COUNTRIES, "=nameless")


def test_a_record_may_hold_an_added_column(tmp_path):
    table, stated = chips(tmp_path / "sheets", 8, 0)
    imputer = Imputer(preset="fast", add="Socket", docs=tmp_path / "sheets").fit(table)
    assert list(imputer.complete({"product": next(iter(stated)), "Socket": "AM4"})) == ["price"]
