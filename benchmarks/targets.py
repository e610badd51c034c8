"""The tasks with a `target`: hide one column in a fold of rows, fill it, and count the hits."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

PEERS = ("prpmi", "frequent", "svm", "skrub")


def run_task(task: dict, folder: Path, method: str, options: dict) -> dict:
    """One method's hits on one fold and, for prpmi, what it claimed about them."""
    table, truth = masked_table(task, folder)
    if method != "prpmi":
        target = task["target"]
        known, rows = table[target] != "", table.drop(columns=target)
        fills = FILLERS[method](rows[known], table[target][known], rows.loc[truth.index])
        return {"right": same(fills, truth)}

    import prpmi

    sources = {name: folder / task[name] for name in ("lake", "docs") if name in task}
    imputer = prpmi.Imputer(fill=[task["target"]], every_gap=True, **{**sources, **options})
    result = imputer.impute(table)
    cells = result.cells[result.cells["column"] == task["target"]]
    cells = cells.set_index(cells["row"] - 1).loc[truth.index]
    measured = {
        "right": same(cells["value"], truth),
        "confidences": cells["confidence"].fillna(0).round(4).tolist(),
    }
    if scores := result.summary.columns[task["target"]].scores:
        measured["interval"] = scores.interval(len(truth))
        measured["reliable"] = (cells["confidence"] >= scores.threshold(0.95)).tolist()
    return measured


def masked_table(task: dict, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The task's table with the fold's cells blank, and the values that they held."""
    target = task["target"]
    table = pd.read_csv(folder / task["table"], dtype=str, keep_default_na=False)
    table = table[[name for name in table if name in (*task["columns"], target)]]
    hidden = (np.arange(len(table)) % task["every"] == task["fold"]) & (table[target] != "")
    return table.assign(**{target: table[target].mask(hidden, "")}), table[target][hidden]


def same(fills, truth) -> list[bool]:
    """Compare after case folding and splitting into words and punctuation."""

    def tokens(text: str) -> list[str]:
        return re.findall(r"\w+|[^\w\s]", text.casefold())

    return [tokens(fill) == tokens(answer) for fill, answer in zip(fills, truth, strict=True)]


def fill_frequent(rows: pd.DataFrame, answers: pd.Series, asked: pd.DataFrame):
    return [answers.mode()[0]] * len(asked)


def fill_svm(rows: pd.DataFrame, answers: pd.Series, asked: pd.DataFrame):
    """A linear SVM on the TF-IDF of the row's character 2- to 4-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    model = make_pipeline(grams, LinearSVC(random_state=0))
    return model.fit(rows.agg(" ".join, axis=1), answers).predict(asked.agg(" ".join, axis=1))


def fill_skrub(rows: pd.DataFrame, answers: pd.Series, asked: pd.DataFrame):
    """skrub's TableVectorizer with a random forest."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from skrub import TableVectorizer

    model = make_pipeline(TableVectorizer(), RandomForestClassifier(n_jobs=-1, random_state=0))
    return model.fit(rows, answers).predict(asked)


FILLERS = {"frequent": fill_frequent, "svm": fill_svm, "skrub": fill_skrub}
