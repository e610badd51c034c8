"""Score tasks from other projects' benchmarks, and count the sure fills that are wrong.

    python benchmarks/outside.py TASKS.jsonl.gz [--preset NAME] [--plugin NAME] [--every-gap]

Each line is a task: `group`, `columns`, `rows` with gaps, perhaps a `lake` table, and `answers` as
(row from 0, column, right values). A cell with no right value should stay open.
"""

import argparse
import gzip
import json
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from prpmi import Imputer, PrpmiError

SURE = 0.9


def frame(table: dict) -> pd.DataFrame:
    return pd.DataFrame(table["rows"], columns=table["columns"])


def loosely(text: str) -> str | float:
    number = pd.to_numeric(text, errors="coerce")
    return " ".join(text.casefold().split()) if pd.isna(number) else float(number)


def score(task: dict, options: argparse.Namespace) -> Iterator[dict]:
    """One record for each of the task's answers. A refused task leaves all its cells open."""
    spell = loosely if options.loose else str.strip
    with TemporaryDirectory() as lake:
        if "lake" in task:
            frame(task["lake"]).to_csv(Path(lake, "lake.csv"), index=False)
        imputer = Imputer(
            sorted({column for _, column, _ in task["answers"]}),
            lake=lake if "lake" in task else None,
            preset=options.preset,
            retrievers=options.plugin,
            every_gap=options.every_gap,
        )
        try:
            outcomes = imputer.impute(frame(task)).outcomes
        except PrpmiError:
            outcomes = []
    fills = {(one.row - 1, one.column): one for one in outcomes if one.value}
    for row, column, answers in task["answers"]:
        fill = fills.get((row, column))
        yield {
            "group": task["group"],
            "stated": bool(answers),
            "filled": bool(fill),
            "right": bool(fill) and spell(fill.value) in map(spell, answers),
            "sure": bool(fill) and (fill.confidence or 0) >= SURE,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--plugin", action="append", default=[])
    parser.add_argument("--every-gap", action="store_true")
    parser.add_argument("--loose", action="store_true", help="ignore case and a number's spelling")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with gzip.open(options.tasks, "rt", encoding="utf-8") as lines:
        cells = pd.DataFrame(cell for line in lines for cell in score(json.loads(line), options))
    sure = cells[cells["sure"]]
    print(f"right, as a mean of groups: {cells.groupby('group')['right'].mean().mean():.1%}")
    print(f"F1: {2 * cells['right'].sum() / (cells['filled'].sum() + cells['stated'].sum()):.1%}")
    print(f"sure fills: {len(sure):,}, of which {(~sure['right']).sum():,} are wrong")


if __name__ == "__main__":
    main()
