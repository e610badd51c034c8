"""Time the lake: a cold profile, discovery on a warm one, and the same with ten times the tables.

    python benchmarks/lake_speed.py BENCHMARKS_FOLDER

Discovery is the retriever's whole `fit`, for each task in `tasks.json` that names a lake. The
larger lake repeats every table, so each join has ten times the rivals.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from prpmi import KnownCells
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings
from prpmi.types import N_FOLDS
from prpmi_plugins.lake.catalog import open_lake
from prpmi_plugins.lake.retriever import LakeRetriever


def known_cells(folder: Path, task: dict) -> KnownCells:
    """The task's table with its first fold hidden."""
    table = pd.read_csv(folder / task["table"], dtype=str, keep_default_na=False)
    table.loc[:: task["every"], task["target"]] = ""
    cells = {name: table[name].to_numpy(object) for name in [*task["columns"], task["target"]]}
    schema = infer_schema(cells, Settings())
    kinds = {name: column.kind for name, column in schema.columns.items()}
    folds = np.random.default_rng(0).integers(N_FOLDS, size=len(table))
    text = schema.parse(cells)[0].text
    return KnownCells(text, kinds, [task["target"]], folds, language_models=False)


def timed(label: str, work: Callable[[], object]) -> float:
    """Run `work`, print how long it took, and return the seconds on the clock."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  {label:<24}{wall:7.2f} s {cpu:7.2f} s of CPU", flush=True)
    return wall


def measure(lake: Path, tasks: dict[str, KnownCells]) -> float:
    """Time one lake, and return the median seconds of discovery."""
    timed("cold profile", partial(open_lake, lake))
    seconds = [
        timed(name, partial(LakeRetriever(lake).fit, known)) for name, known in tasks.items()
    ]
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=10, help="how much larger the second lake is")
    options = parser.parse_args()
    listed = json.loads((options.folder / "tasks.json").read_text())
    tasks = {task["name"]: known_cells(options.folder, task) for task in listed if "lake" in task}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PRPMI_CACHE"] = str(Path(scratch, "cache"))
        print("The lake as it is")
        small = measure(options.folder / "lake", tasks)
        for copy in range(options.copies):
            shutil.copytree(options.folder / "lake", Path(scratch, "lake", str(copy)))
        print(f"{options.copies} times the tables")
        large = measure(Path(scratch, "lake"), tasks)
    print(f"Median discovery: {small:.2f} s, then {large:.2f} s ({large / small:.1f} times)")


if __name__ == "__main__":
    main()
