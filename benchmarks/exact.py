"""Hide a tenth of the cells of each table in a folder, and score the fills called derived.

Also times the search for programs, formulas and row order, as a share of the rest of the run.

    python benchmarks/exact.py FOLDER [--rows 500] [--part 0/1] [--misses]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from prpmi import Imputer, PrpmiError
from prpmi.constraints.search import RuleTester
from prpmi.methods.programs.method import KnownRows
from prpmi.pipeline import order, plan

spent = Counter()


def timed(owner, name):
    function = getattr(owner, name)

    def run(*arguments):
        start = time.thread_time()
        result = function(*arguments)
        spent[name] += time.thread_time() - start
        return result

    setattr(owner, name, run)


def is_right(value, truth):
    numbers = pd.to_numeric(pd.Series([value, truth]).str.replace(",", ""), errors="coerce")
    return value.casefold().split() == truth.casefold().split() or bool(
        np.isclose(*numbers, rtol=1e-9, atol=0)
    )


def score(path, options):
    table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding_errors="replace")
    table = table[: options.rows]
    hidden = (np.random.default_rng(0).random(table.shape) < 0.1) & (table != "")
    settings = {"methods": options.methods.split(",")} if options.methods else {}
    spent.clear()
    start = time.process_time()
    cells = Imputer(preset="fast", settings=settings).impute(table.mask(hidden, "")).cells
    seconds, counts = time.process_time() - start, Counter()
    for cell in cells[cells["basis"] == "derived"].itertuples():
        truth = table[cell.column][cell.row - 1]
        if hidden[cell.column][cell.row - 1] and truth.strip() not in ("NA", "N/A", "-", ""):
            right = is_right(cell.value, truth)
            counts.update({cell.method: 1, f"{cell.method} wrong": int(not right)})
            if options.misses and not right:
                print(f"  {cell.value!r} for {truth!r} at {cell.confidence:.2f}: {cell.evidence}")
    kind = "with" if counts else "without"
    counts.update({f"seconds {kind}": seconds, f"search {kind}": spent.total()})
    print(path.name, {key: round(value, 2) for key, value in (counts + spent).items()}, flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--part", default="0/1", help="K/N: every Nth table from the Kth")
    parser.add_argument("--methods", help="in place of those of the preset fast")
    parser.add_argument("--misses", action="store_true")
    options, total = parser.parse_args(), Counter()
    timed(KnownRows, "predictor")
    timed(RuleTester, "formula")
    timed(plan, "find_recurrences")
    timed(order, "read_columns")
    first, step = map(int, options.part.split("/"))
    for path in sorted(options.folder.glob("*.csv"))[first::step]:
        try:
            total.update(score(path, options))
        except PrpmiError as error:
            print(path.name, error)
    for method in ("rule", "program", "row order"):
        print(f"{method}: {total[f'{method} wrong']} wrong of {total[method]}")
    rest = total["seconds without"] - total["search without"]
    print(f"tables without a derived fill: {total['search without'] / (rest or 1):.1%} longer")


if __name__ == "__main__":
    main()
