"""Print the runner's results."""

from collections import defaultdict

import numpy as np
import pandas as pd

BINS = 10


def print_tables(results: list[dict]) -> None:
    """A line for each task and method, then how far each group's confidences can be trusted."""
    by_task, by_group = defaultdict(list), defaultdict(list)
    for result in results:
        task, group, method, *_ = result["key"]
        by_task[task, group, method].append(result)
    lines = [{"task": t, "method": m, **averaged(folds)} for (t, _, m), folds in by_task.items()]
    for (_, group, method), folds in by_task.items():
        if "confidences" in folds[0]:
            by_group[group, method].append(folds)
    trust = [{"group": g, "method": m, **trusted(tasks)} for (g, m), tasks in by_group.items()]
    for table in filter(None, (lines, trust)):
        print(pd.DataFrame(table).round(3).to_string(index=False, na_rep=""), end="\n\n")


def averaged(folds: list[dict]) -> dict:
    numbers = [name for name, value in folds[0].items() if isinstance(value, int | float)]
    line = {name: np.mean([fold[name] for fold in folds]) for name in numbers}
    if "accuracy" not in line and "right" in folds[0]:
        right = pooled(folds, "right")
        margin = 196 * right.std() / np.sqrt(len(right))
        line = {"accuracy": round(100 * right.mean(), 1), "+-": round(margin, 1), **line}
    peak = max(fold["megabytes"] for fold in folds)
    return {
        "folds": len(folds),
        **line,
        "seconds": round(line["seconds"], 1),
        "megabytes": int(peak),
    }


def trusted(tasks: list[list[dict]]) -> dict:
    """Calibration error, what --precision 0.95 delivers, and how often the interval holds."""
    folds = [fold for task in tasks for fold in task]
    right, confidences = pooled(folds, "right"), pooled(folds, "confidences")
    line = {"cells": len(right), "ECE": calibration_error(confidences, right)}
    if graded := [fold for fold in folds if "reliable" in fold]:
        reliable = pooled(graded, "reliable")
        line["precision"] = pooled(graded, "right")[reliable].mean() if reliable.any() else np.nan
        line["coverage"] = reliable.mean()
    if bounded := [fold for fold in folds if "interval" in fold]:
        held = sum(f["interval"][0] <= np.mean(f["right"]) <= f["interval"][1] for f in bounded)
        line["interval holds"] = f"{held} of {len(bounded)}"
    return line


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum(confidences * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, right - confidences)).sum() / max(len(right), 1)


def pooled(folds: list[dict], name: str) -> np.ndarray:
    return np.concatenate([fold[name] for fold in folds])
