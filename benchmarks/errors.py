"""The `errors` tasks: find the wrong cells of a table, with no labels and no rules.

Only cells that are not empty are scored: an empty cell is a gap, which `run` fills.
"""

from pathlib import Path

import numpy as np
import pandas as pd

PEERS = ("prpmi", "vote")
LEAST_AGREEMENT = 0.5
LEAST_GROUP = 3


def run_task(task: dict, folder: Path, method: str, options: dict) -> dict:
    """Precision, recall and F1, the share repaired right, and the clean table's flags in %."""
    table, truth = (
        pd.read_csv(folder / task[name], dtype=str, keep_default_na=False)
        for name in ("table", "truth")
    )
    find = vote if method == "vote" else lambda cells: check(cells, options)
    flagged, repaired = find(table)
    wrong = ((table != truth) & (table != "")).to_numpy()
    found = (flagged & wrong).sum()
    return {
        "precision": float(found / max(flagged.sum(), 1)),
        "recall": float(found / wrong.sum()),
        "F1": float(2 * found / (flagged.sum() + wrong.sum())),
        "repaired": float((repaired == truth).to_numpy()[wrong].mean()),
        "% of clean": float(100 * find(truth)[0].sum() / (truth != "").to_numpy().sum()),
    }


def check(table: pd.DataFrame, options: dict) -> tuple[np.ndarray, pd.DataFrame]:
    """Which cells PRPMI flags, and the table as it would repair it."""
    import prpmi

    result = prpmi.check(table, prpmi.Imputer(**options))
    flagged = np.zeros(table.shape, dtype=bool)
    flagged[result.suspects["row"] - 1, table.columns.get_indexer(result.suspects["column"])] = True
    return flagged, result.repaired()


def vote(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Give each cell the majority value of its group, by the column whose groups agree best."""
    repaired = table.copy()
    keys = [name for name in table if table[name].nunique() * LEAST_GROUP <= len(table)]
    for name in table:
        known = table[table[name] != ""]
        votes = [majority(known, key, name) for key in keys if key != name]
        best = max(votes, key=lambda values: (values == known[name]).mean(), default=known[name])
        if (best == known[name]).mean() >= LEAST_AGREEMENT:
            repaired.loc[known.index, name] = best
    return (repaired != table).to_numpy(), repaired


def majority(table: pd.DataFrame, key: str, name: str) -> pd.Series:
    ranked = table.value_counts([key, name]).index.to_frame(index=False)
    return table[key].map(ranked.drop_duplicates(key).set_index(key)[name])
