"""The `mixed` tasks: hide cells in every column of a table, fill them, and score the fills.

With `"gaps": "dependent"` in a task, a cell's chance of being hidden depends on another column.
"""

from pathlib import Path

import numpy as np
import pandas as pd

PEERS = ("prpmi", "lightgbm", "miceforest", "iterative", "knn")


def run_task(task: dict, folder: Path, method: str, options: dict) -> dict:
    """One method's error on numbers, accuracy in % on the rest and, for prpmi, coverage in %."""
    truth = pd.read_csv(folder / task["table"], keep_default_na=False, na_values=[""])
    hidden = hidden_cells(truth, task) & truth.notna()
    table = truth.mask(hidden)
    if method != "prpmi":
        return score(FILLERS[method](table), truth, hidden)

    import prpmi

    result = prpmi.Imputer(every_gap=True, **options).impute(table)
    scores = score(result.table, truth, hidden) | coverage(result.cells, truth)
    return scores | claims(result, truth, hidden)


def claims(result, truth: pd.DataFrame, hidden: pd.DataFrame) -> dict:
    """Each fill's confidence, whether it was right, and whether --precision keeps it."""
    parts = []
    for name, fills in result.cells.groupby("column"):
        fills = fills[hidden[name].to_numpy()[fills["row"] - 1]]
        answers, values = (t[name].to_numpy()[fills["row"] - 1] for t in (truth, result.table))
        right = values == answers
        scores = result.summary.columns[name].scores
        reliable = fills["confidence"] >= (scores.threshold(0.95) if scores else np.inf)
        parts.append(fills.assign(right=right, reliable=reliable))
    cells = pd.concat(parts)
    confidences = cells["confidence"].fillna(0).round(4).tolist()
    return {"confidences": confidences, **cells[["right", "reliable"]].to_dict("list")}


def coverage(cells: pd.DataFrame, truth: pd.DataFrame) -> dict:
    """The % of hidden numbers in their 90% intervals: in all, and by fifth of the fills."""
    parts = []
    for name, fills in cells[cells["low"] != ""].groupby("column"):
        answers = truth[name].to_numpy()[fills["row"] - 1]
        low, value, high = (fills[part].astype(float) for part in ("low", "value", "high"))
        fifth = pd.qcut(value.rank(method="first"), 5, labels=False)
        part = pd.DataFrame(
            {"inside": 100 * ((low <= answers) & (answers <= high)), "fifth": fifth}
        )
        parts.append(part[pd.notna(answers)])
    inside = pd.concat(parts)
    fifths = inside.groupby("fifth")["inside"].mean().round(1).tolist()
    return {"coverage": float(inside["inside"].mean()), "fifths": fifths}


def hidden_cells(truth: pd.DataFrame, task: dict) -> pd.DataFrame:
    """Hide cells at random, or with a chance that grows with the next number column's value."""
    chance = np.full(truth.shape, task["rate"])
    if task.get("gaps") == "dependent":
        ranks = truth.select_dtypes("number").rank(pct=True).fillna(0.5)
        for position, name in enumerate(truth):
            others = ranks.drop(columns=name, errors="ignore")
            chance[:, position] *= 2 * others.iloc[:, position % others.shape[1]]
    return pd.DataFrame(np.random.default_rng(0).random(truth.shape) < chance, columns=list(truth))


def score(filled: pd.DataFrame, truth: pd.DataFrame, hidden: pd.DataFrame) -> dict:
    """RMSE over the standard deviation, and accuracy, each averaged over its columns."""
    errors, accuracies = [], []
    for name, column in truth.items():
        fills, answers = filled[name][hidden[name]], column[hidden[name]]
        if pd.api.types.is_numeric_dtype(column):
            misses = fills.to_numpy(dtype=float) - answers.to_numpy()
            errors.append(np.sqrt(np.mean(misses**2)) / column.std())
        else:
            accuracies.append(np.mean(fills.to_numpy(dtype=object) == answers.to_numpy()))
    return {"error": float(np.mean(errors)), "accuracy": 100 * float(np.mean(accuracies))}


def with_categories(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def fill_lightgbm(table: pd.DataFrame) -> pd.DataFrame:
    """One LightGBM with its default settings for each column."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    table = with_categories(table)
    filled = table.copy()
    for name, column in table.items():
        gaps, others = column.isna(), table.drop(columns=name)
        model = LGBMClassifier if column.dtype == "category" else LGBMRegressor
        fitted = model(verbose=-1, random_state=0, n_jobs=0).fit(others[~gaps], column[~gaps])
        filled.loc[gaps, name] = fitted.predict(others[gaps])
    return filled


def fill_miceforest(table: pd.DataFrame) -> pd.DataFrame:
    """Three iterations without mean matching."""
    from miceforest import ImputationKernel

    kernel = ImputationKernel(with_categories(table), mean_match_candidates=0, random_state=0)
    kernel.mice(3)
    return kernel.complete_data()


def fill_iterative(table: pd.DataFrame) -> pd.DataFrame:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return fill_encoded(table, IterativeImputer(random_state=0))


def fill_knn(table: pd.DataFrame) -> pd.DataFrame:
    from sklearn.impute import KNNImputer

    return fill_encoded(table, KNNImputer())


def fill_encoded(table: pd.DataFrame, imputer) -> pd.DataFrame:
    """Run a scikit-learn imputer on standardised numbers and one-hot categories."""
    numbers = table.select_dtypes("number")
    blocks = {
        name: ((cells - cells.mean()) / cells.std()).to_frame() for name, cells in numbers.items()
    }
    for name, cells in table.drop(columns=list(numbers)).items():
        blocks[name] = pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0)
    encoded = pd.concat(blocks, axis=1)
    encoded[:] = imputer.fit_transform(encoded.to_numpy())
    filled = {
        name: encoded[name][name] * cells.std() + cells.mean()
        if name in numbers
        else encoded[name].idxmax(axis=1)
        for name, cells in table.items()
    }
    return pd.DataFrame(filled)


FILLERS = {
    "lightgbm": fill_lightgbm,
    "miceforest": fill_miceforest,
    "iterative": fill_iterative,
    "knn": fill_knn,
}
