"""Time and peak memory of `prpmi-cli run` as tables grow, with and without Ray.

    python benchmarks/scale.py [--preset NAME] [--most-rows N] [--wide-rows N] [--no-ray]

Each figure comes from a fresh process, start-up included. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

ROWS = (20, 500, 5_000, 50_000, 500_000)
COLUMNS, WIDE_COLUMNS = 10, 150
GAP_SHARE = 0.05
PARTITIONS = 4
CLI = (sys.executable, "-c", "from prpmi.cli import main; main()")
# A child inherits its parent's peak memory, so a small process starts the one that is measured.
MEASURED = (
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)",
)
RSS_UNIT = 1 if sys.platform == "darwin" else 1024
SYLLABLES = np.array([a + b for a in "bdklmnprst" for b in "aeiou"], dtype=object)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def make_table(rows: int, columns: int) -> pd.DataFrame:
    """Names that hint at a trade, cities in regions, and measures with three common causes."""
    world, rng = np.random.default_rng(0), np.random.default_rng(rows)

    def words(source: np.random.Generator, count: int) -> np.ndarray:
        return source.choice(SYLLABLES, (count, 3)).sum(axis=1)

    trade, city = rng.integers(8, size=rows), rng.integers(60, size=rows)
    cells = {
        "name": words(rng, rows) + " " + words(world, 8)[trade],
        "trade": words(world, 8)[trade],
        "city": words(world, 60)[city],
        "region": words(world, 6)[city % 6],
    }
    causes = rng.normal(size=(rows, 3))
    for number in range(columns - len(cells)):
        level = causes @ world.normal(size=3) + 0.4 * rng.normal(size=rows)
        if number % 3 == 2:
            cells[f"grade {number}"] = words(world, 4)[np.digitize(level, [-1, 0, 1])]
        else:
            cells[f"measure {number}"] = (50 + 10 * level).round(1)
    table = pd.DataFrame(cells)
    return table.mask((rng.random(table.shape) < GAP_SHARE) & (table.columns != "name"))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(*arguments: object) -> Cost:
    """Run prpmi-cli once, never on a cluster of the user's."""
    start = time.perf_counter()
    done = subprocess.run(
        [*MEASURED, *CLI, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "RAY_ADDRESS": "local"},
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(time.perf_counter() - start, int(done.stdout.split()[-1]) * RSS_UNIT / 1e9)


def fit_and_fill(
    folder: Path, preset: str, rows: int, columns: int, base: Cost | None, of: str
) -> Cost:
    """Print the cost of a whole run, and its ratio to `base`."""
    path = folder / f"{rows}x{columns}.csv"
    make_table(rows, columns).to_csv(path, index=False)
    cost = measure("run", path, "--preset", preset)
    ratio = f"{cost.seconds / base.seconds:5.1f} times the time of {of}" if base else ""
    size = f"{rows:>9,} rows {columns:>4} columns"
    print(f"{size} {cost.seconds:7.1f} s {cost.gigabytes:5.2f} GB  {ratio}", flush=True)
    return cost


def saved_model(folder: Path, preset: str, rows: int, with_ray: bool) -> None:
    """Print a saved model's speed on a folder of partitions."""
    model, parts = folder / "model", folder / "parts"
    measure("fit", folder / f"{min(rows, 5_000)}x{COLUMNS}.csv", "--preset", preset, "-o", model)
    parts.mkdir()
    table = make_table(rows, COLUMNS)
    for number in range(PARTITIONS):
        table[number::PARTITIONS].to_csv(parts / f"{number}.csv", index=False)
    local = measure("run", parts, "--model", model)
    speed = f"{rows / local.seconds:9,.0f} rows/s"
    print(f"Saved model, {rows:,} rows: {speed} {local.gigabytes:5.2f} GB", flush=True)
    if with_ray:
        ray = measure("run", parts, "--model", model, "--engine", "ray")
        speed, ratio = f"{rows / ray.seconds:9,.0f} rows/s", local.seconds / ray.seconds
        print(f"The same on a local Ray: {speed} {ratio:5.2f} times the speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", choices=("fast", "default"), default="fast")
    parser.add_argument("--most-rows", type=int, choices=ROWS[1:], default=ROWS[-1])
    parser.add_argument("--wide-rows", type=int, choices=ROWS[1:], default=5_000)
    parser.add_argument("--no-ray", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, preset, costs, before = Path(name), options.preset, {}, 0
        for rows in ROWS[: ROWS.index(options.most_rows) + 1]:
            base, of = costs.get(before), f"{before:,} rows"
            costs[rows] = fit_and_fill(folder, preset, rows, COLUMNS, base, of)
            before = rows
        narrow = costs.get(options.wide_rows)
        fit_and_fill(folder, preset, options.wide_rows, WIDE_COLUMNS, narrow, f"{COLUMNS} columns")
        saved_model(folder, preset, options.most_rows, not options.no_ray)


if __name__ == "__main__":
    main()
