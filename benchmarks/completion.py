"""Measure multiple imputation and form completion.

    python benchmarks/completion.py draws [TABLE.csv OUTCOME PREDICTOR...] [--trials 200]
    python benchmarks/completion.py speed TABLE.csv...
    python benchmarks/completion.py calibration TABLE.csv... [--rows 300] [--denoiser default]

`draws` hides cells of a small sample, pools a regression over drawn tables by Rubin's rules, and
counts how often each slope's 95% interval holds the population's. Without a table, the
populations are simulated. `speed` times `complete` beside IterativeImputer's `transform`.
`calibration` gives `complete` one, two and half of the fields of unseen rows, and scores each
first suggestion. Its error is shown for labels alone too, since estimates are seldom exact and
easily calibrated, and beside it the error that chance alone would give so many labels.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from tables import calibration_error

from prpmi import DenoisingImputer, Imputer

POPULATION = 100_000
GAP_RATE = 0.3
TRAINING_ROWS = 2_000
RECORDS = 30
FOLDS = 4
"""A small table is held out in so many parts, in turn."""


def simulated() -> dict[str, pd.DataFrame]:
    """Populations whose first column is the outcome."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, POPULATION))
    b = 0.5 * a + b
    flag = (a + rng.logistic(size=POPULATION) > 0).astype(int)
    skewed = np.exp(b / 2)
    return {
        "normal": pd.DataFrame({"y": a + 0.5 * b + noise, "a": a, "b": b}).round(3),
        "skewed and binary": pd.DataFrame(
            {"y": 0.5 * a + skewed + flag + noise, "a": a, "skewed": skewed, "flag": flag}
        ).round(3),
    }


def with_gaps(sample: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The outcome goes missing by the first predictor's size, and the later ones at random."""
    hidden = rng.random(sample.shape) < GAP_RATE
    hidden[:, 0] = rng.random(len(sample)) < 2 * GAP_RATE * sample.iloc[:, 1].rank(pct=True)
    hidden[:, 1] = False
    return sample.mask(hidden)


def regression(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first column's slopes on the others, and their robust (HC3) variances."""
    values = table.to_numpy(dtype=float)
    design = np.column_stack([np.ones(len(values)), values[:, 1:]])
    solver = np.linalg.pinv(design)
    slopes = solver @ values[:, 0]
    errors = (values[:, 0] - design @ slopes) / (1 - (design * solver.T).sum(axis=1))
    return slopes[1:], (solver**2 @ errors**2)[1:]


def pooled(tables: list[pd.DataFrame]) -> tuple[np.ndarray, np.ndarray]:
    """Rubin's rules: each slope, and half the width of its 95% interval."""
    slopes, variances = np.array([regression(table) for table in tables]).transpose(1, 0, 2)
    count = len(tables)
    between = (1 + 1 / count) * slopes.var(axis=0, ddof=1) if count > 1 else 0
    total = variances.mean(axis=0) + between
    freedom = 1 / ((between / total) ** 2 / max(count - 1, 1) + 1 / len(tables[0]))
    return slopes.mean(axis=0), stats.t.ppf(0.975, freedom) * np.sqrt(total)


def measure_draws(name: str, population: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    truth, lines = regression(population)[0], []
    for trial in range(options.trials):
        rng = np.random.default_rng([options.seed, trial])
        sample = population.sample(options.rows, replace=True, random_state=rng, ignore_index=True)
        gappy = with_gaps(sample, rng)
        imputer = Imputer(preset="fast", every_gap=True, seed=trial)
        if options.denoiser:
            imputer = DenoisingImputer(preset=options.denoiser, every_gap=True, seed=trial)
        imputer.fit(gappy)
        ways = {
            "no gaps": [sample],
            "single fill": [imputer.transform(gappy)],
            "draws": imputer.draw(gappy, options.draws),
        }
        for way, tables in ways.items():
            slopes, reach = pooled(tables)
            for column, error, half in zip(sample.columns[1:], slopes - truth, reach, strict=True):
                lines.append((name, column, way, abs(error) <= half, error, half))
    results = pd.DataFrame(lines, columns=["table", "slope", "way", "holds", "bias", "half width"])
    return results.groupby(["table", "way", "slope"], sort=False).mean().sort_index()


def measure_speed(path: str) -> dict[str, object]:
    """Milliseconds of CPU time for one record that lacks half of its fields."""
    table = pd.read_csv(path).dropna().sample(TRAINING_ROWS + RECORDS, random_state=0)
    rng = np.random.default_rng(0)
    hidden = rng.permuted(np.tile(np.arange(table.shape[1]) % 2 == 0, (RECORDS, 1)), axis=1)
    training, records = table[:TRAINING_ROWS], table[TRAINING_ROWS:].mask(hidden)
    training = training.mask(rng.random(training.shape) < 0.1)
    codes = pd.concat([training, records]).apply(as_numbers).to_numpy()
    line: dict[str, object] = {"table": Path(path).parent.name or path, "columns": table.shape[1]}
    imputer = DenoisingImputer().fit(training)
    for name, call in {
        "complete": imputer.complete,
        "blend": partial(imputer.complete, blend=True),
    }.items():
        line[name] = milliseconds(call, records.to_dict("records"))
    forest = ExtraTreesRegressor(10, min_samples_leaf=5, random_state=0)
    for name, estimator in {"default": None, "10 extra trees": forest}.items():
        with warnings.catch_warnings(action="ignore"):
            rival = IterativeImputer(estimator, random_state=0).fit(codes[:TRAINING_ROWS])
        line[f"Iterative ({name})"] = milliseconds(rival.transform, codes[TRAINING_ROWS:, None])
    return line


def measure_calibration(path: str, options: argparse.Namespace) -> list[dict[str, object]]:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
    size, fitted = min(options.rows, len(table) // FOLDS), []
    for start in range(0, min(options.rows, FOLDS * size), size):
        held = table[start : start + size]
        imputer = (DenoisingImputer if options.denoiser else Imputer)(
            preset=options.denoiser or "fast"
        )
        imputer.fit(table.drop(held.index)[:TRAINING_ROWS])
        fitted += [(imputer, record) for record in held.to_dict("records")]
    rng, lines = np.random.default_rng(options.seed), []
    records = fitted[: options.rows]
    for label, count in {"one": 1, "two": 2, "half": table.shape[1] // 2}.items():
        start, found = time.process_time(), []
        for imputer, record in records:
            given = rng.choice(table.columns, count, replace=False)
            found += scored(imputer, record, {name: record[name] for name in given})
        cells = pd.DataFrame(found, columns=["confidence", "right", "covered"], dtype=float)
        labels = cells[cells["covered"].isna()]
        lucky = rng.random((20, len(labels))) < labels["confidence"].to_numpy()
        line = {"table": Path(path).parent.name, "given": label, "cells": len(cells)}
        line |= {
            "ECE": calibration_error(cells["confidence"], cells["right"]),
            "labels": len(labels),
            "right": labels["right"].mean(),
            "their ECE": calibration_error(labels["confidence"], labels["right"]),
            "by chance": np.mean([calibration_error(labels["confidence"], one) for one in lucky]),
            "intervals hold": cells["covered"].mean(),
            "ms": 1000 * (time.process_time() - start) / len(records),
        }
        lines.append(line)
    return lines


def scored(imputer, record: dict[str, str], given: dict[str, str]) -> Iterator[tuple]:
    """Each first suggestion's confidence, whether it is right, and whether its interval holds."""
    for name, suggestions in imputer.complete(given).items():
        if not suggestions:
            continue
        best, column = suggestions[0], imputer.model_.schema.columns[name]
        cells = np.array([record[name], best.value, best.low, best.high], dtype=object)
        texts, numbers, _ = column.parse(cells)
        if texts[0] and numbers is None:
            yield best.confidence, texts[0] == texts[1], np.nan
        elif texts[0]:
            truth, value, low, high = numbers
            yield best.confidence, truth == value, low <= truth <= high


def as_numbers(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "if" else column.rank(method="dense")


def milliseconds(call, records) -> float:
    """The median time of a call, once whatever it builds on first use is built."""
    times = []
    for record in [*records, *records]:
        start = time.process_time()
        call(record)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times[len(records) :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["draws", "speed", "calibration"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--denoiser", metavar="PRESET", help="DenoisingImputer, not Imputer(fast)")
    for option, default in {"trials": 200, "rows": 300, "draws": 10, "seed": 0}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    if options.what == "speed":
        print(pd.DataFrame(map(measure_speed, options.names)).round(2).to_string(index=False))
        return
    if options.what == "calibration":
        lines = [line for path in options.names for line in measure_calibration(path, options)]
        print(pd.DataFrame(lines).round(3).to_string(index=False))
        return
    path, *columns = options.names or [""]
    populations = {path: pd.read_csv(path)[columns].dropna()} if path else simulated()
    for name, population in populations.items():
        print(measure_draws(name, population, options).round(3).to_string())


if __name__ == "__main__":
    main()
