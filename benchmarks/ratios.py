"""How the time of `prpmi-cli run` changes with the preset, the cores and the columns.

    python benchmarks/ratios.py

The tables are those of scale.py, whose text tells nothing about the columns that stay unsure.
Needs Linux, and a machine that does nothing else.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from scale import make_table, measure

CORES = sorted(os.sched_getaffinity(0))


def seconds(rows: int, columns: int, preset: str = "fast", cores: int = len(CORES)) -> float:
    os.sched_setaffinity(0, CORES[:cores])
    with TemporaryDirectory() as folder:
        make_table(rows, columns).to_csv(path := Path(folder, "table.csv"), index=False)
        return measure("run", path, "--preset", preset).seconds


def report(work: str, first: float, second: float) -> None:
    print(f"{work}: {first:.1f} s against {second:.1f} s, {first / second:.2f} times", flush=True)


def main() -> None:
    for rows in (500, 5_000):
        report(
            f"default against fast, {rows:,} x 10", seconds(rows, 10, "default"), seconds(rows, 10)
        )
    wide = seconds(5_000, 60, cores=1)
    report("60 columns against 6, on one core", wide, seconds(5_000, 6, cores=1))
    for size, alone in (((5_000, 60), wide), ((500_000, 10), seconds(500_000, 10, cores=1))):
        report(f"one core against {len(CORES)}, {size[0]:,} x {size[1]}", alone, seconds(*size))


if __name__ == "__main__":
    main()
