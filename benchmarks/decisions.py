"""How many wrong or open cells 20 simulated decisions mend, and whether they hold a month later.

    python benchmarks/decisions.py BENCHMARKS_FOLDER

A table's rows are shuffled and cut into two months. The simulated reviewer works down the first
month's review page, gives each line's true value, and leaves its scope as the page offers it.
The second run reads both months, shuffled again.
"""

import argparse
import json
import tempfile
from pathlib import Path

import lxml.html
import numpy as np
import pandas as pd
from click.testing import CliRunner

import prpmi
from prpmi.cli import main as cli

DECISIONS = 20
TABLES = {
    "beers": ("raha_beers/clean.csv", "city", "brewery_name", ["beer_name", "style", "abv"]),
    "wines": ("wine_reviews/table.csv", "province", "winery", ["variety", "points", "price"]),
}
"""The file, the column to fill, its real key, which PRPMI is not told, and the other columns."""
GAPS = {"new keys": (0.3, 0.1), "scattered": (0, 0.4), "no known cell": (1, 1)}
"""The share of the keys that have no known value, and of the other cells that are hidden."""
UNLABELLED = [
    ("paper_buy/table.csv", "manufacturer", ["name"]),
    ("paper_restaurant/table.csv", "city", ["name", "addr", "phone", "type"]),
    ("raha_hospital/clean.csv", "condition", ["measure_name", "city"]),
    ("wine_reviews/table.csv", "country", ["province", "variety", "designation"]),
    ("walmart_products/table.csv", "category", ["title", "brand"]),
]


def review_page(table: pd.DataFrame, folder: Path) -> dict:
    """The data of the page that `run --report` writes."""
    source, page = folder / "month.csv", folder / "month.html"
    table.to_csv(source, index=False)
    arguments = ["run", str(source), "--preset=fast", f"--report={page}", "--overwrite"]
    done = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(lxml.html.parse(page).getroot().get_element_by_id("data").text)


def decide(page: dict, name: str, truth: pd.Series, order: list[int], grouped: bool) -> list[dict]:
    """The lines of the decisions file after the first few decisions in `order`."""
    together = {at: group for group in page["groups"] if grouped and group[2] for at in group[3]}
    lines, made = {}, 0
    for position in order:
        if position in lines or made == DECISIONS:
            continue
        made += 1
        value = truth[page["gaps"][position][0] - 1]
        text, is_clue, _, members = together.get(position, ("", False, False, [position]))
        for member in members if is_clue else [position]:
            row, _, fill, *_ = page["gaps"][member]
            lines[member] = {
                "row": row,
                "column": name,
                "id": page["ids"][str(row)],
                "value": value,
                "decision": "accepted" if fill == value else "corrected",
                "clue": page["clues"][name] | {"text": text} if is_clue else None,
            }
    return list(lines.values())


def mended(page: dict, truth: pd.Series, lines: list[dict]) -> int:
    """The cells that the decisions make right, less those that they make wrong."""
    fills = {row: fill for row, _, fill, *_ in page["gaps"]}
    return sum(
        int(one["value"] == truth[one["row"] - 1]) - (fills[one["row"]] == truth[one["row"] - 1])
        for one in lines
    )


def measure(whole: pd.DataFrame, name: str, key: str, gaps: tuple, folder: Path) -> dict:
    rng, truth, keys = np.random.default_rng(0), whole[name], whole[key].unique()
    hidden = whole[key].isin(keys[rng.random(len(keys)) < gaps[0]])
    hidden |= rng.random(len(whole)) < gaps[1]
    table, later = whole.assign(**{name: truth.mask(hidden, "")}), whole.index >= len(whole) // 2
    page = review_page(table[~later], folder)
    doubtful = list(range(len(page["gaps"])))
    offered = decide(page, name, truth, page["order"], grouped=True)
    file = folder / "month.decisions.json"
    file.write_text(json.dumps(page["heading"] | {"decisions": offered}))
    grown = table.sample(frac=1, random_state=1)
    before, after = (
        prpmi.Imputer(preset="fast", decisions=given).impute(grown).table[name].sort_index()
        for given in ((), file)
    )
    return {
        "wrong or open": sum(fill != truth[row - 1] for row, _, fill, *_ in page["gaps"]),
        "doubtful first": mended(page, truth, decide(page, name, truth, doubtful, False)),
        "the same, by clue": mended(page, truth, decide(page, name, truth, doubtful, True)),
        "as offered": mended(page, truth, offered),
        "undone": sum(after[one["row"] - 1] != one["value"] for one in offered),
        "later gaps": (hidden & later).sum(),
        **{
            f"{what} {when}": (cells & hidden & later).sum()
            for when, filled in (("before", before), ("after", after))
            for what, cells in (
                ("right", filled == truth),
                ("wrong", (filled != truth) & (filled != "")),
            )
        },
    }


def few_labels(whole: pd.DataFrame, name: str, folder: Path) -> dict:
    """The right and wrong cells of a column that had none known, after some rows are labelled."""
    table, counts = whole.assign(**{name: ""}), {}
    page, file = review_page(table, folder), folder / "month.decisions.json"
    for rows, order in (("first", range(len(table))), ("offered", page["order"])):
        lines = decide(page, name, whole[name], list(order), grouped=rows == "offered")
        file.write_text(json.dumps(page["heading"] | {"decisions": lines}))
        filled = prpmi.Imputer(preset="fast", decisions=file).impute(table).table[name]
        counts[f"right, {rows} rows"] = (filled == whole[name]).sum()
        counts[f"wrong, {rows} rows"] = ((filled != whole[name]) & (filled != "")).sum()
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, results = parser.parse_args().folder, {}
    for table, (file, name, key, others) in TABLES.items():
        whole = pd.read_csv(folder / file, dtype=str, keep_default_na=False)[[key, *others, name]]
        whole = whole[(whole != "").all(axis=1)].sample(frac=1, random_state=0, ignore_index=True)
        for pattern, gaps in GAPS.items():
            with tempfile.TemporaryDirectory() as scratch:
                results[table, pattern] = measure(whole, name, key, gaps, Path(scratch))
    print(pd.DataFrame(results).to_string())
    labelled = {}
    for file, name, others in UNLABELLED:
        whole = pd.read_csv(folder / file, dtype=str, keep_default_na=False)[[*others, name]]
        whole = whole[(whole != "").all(axis=1)][:600].reset_index(drop=True)
        with tempfile.TemporaryDirectory() as scratch:
            labelled[name] = few_labels(whole, name, Path(scratch))
    print(pd.DataFrame(labelled).to_string())


if __name__ == "__main__":
    main()
