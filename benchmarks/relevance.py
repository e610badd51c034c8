"""Report how far the relevance scorers agree with the Buy table's model-labelled scores.

    python benchmarks/relevance.py FOLDER [SCORER...]

Every fifth row is held out. Each scorer learns from the other rows, once from their known
manufacturers and once from their scores. It should do no better on those than on the rest.
"""

import json
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pandas as pd

from prpmi import Passage
from prpmi.profile.schema import infer_schema
from prpmi.retrieve.relevance.passages import pairs_of
from prpmi.retrieve.relevance.scorer import fit_scorer
from prpmi.settings import Settings
from prpmi.types import N_FOLDS, LabeledSamples, Samples

TARGET = "manufacturer"
EVERY = 5


def read_samples(folder: Path) -> tuple[Samples, np.ndarray]:
    """Each row's sample, whose passages carry their labels as relevance, and its answer."""
    table = pd.read_csv(folder / "table.csv", dtype=str, keep_default_na=False)
    table = table.drop_duplicates("name")
    passages = defaultdict(list)
    for line in pd.read_json(folder / "relevance.jsonl", lines=True).itertuples():
        passages[line.name].append(Passage(line.text, "", relevance=line.score))
    cells = {name: table[name].to_numpy(object) for name in table}
    schema = infer_schema(cells, Settings())
    rows, _ = schema.parse(cells)
    blank = rows.hide({TARGET: np.ones(len(rows), bool)})
    evidence = [passages[name] for name in table["name"]]
    return Samples(schema.columns[TARGET], blank, evidence), rows.text[TARGET]


def agreement(samples: Samples, scores: list[float]) -> dict:
    found = [(cell, pair.passage.relevance) for cell, pair in pairs_of(samples)]
    table = pd.DataFrame(found, columns=["cell", "label"]).assign(score=scores)
    by_cell = table.groupby("cell")
    chosen = table.loc[by_cell["score"].idxmax(), "label"].to_numpy()
    return {
        "passages": len(table),
        "equal": (table["score"].round() == table["label"]).mean(),
        "within 1": ((table["score"].round() - table["label"]).abs() <= 1).mean(),
        "mean error": (table["score"] - table["label"]).abs().mean(),
        "Spearman": table["score"].corr(table["label"], "spearman") if np.ptp(scores) else np.nan,
        "best is best": (chosen == by_cell["label"].max().to_numpy()).mean(),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("scorers", nargs=-1, type=click.Choice(["cheap", "cross-encoder"]))
def main(folder: Path, scorers: tuple[str, ...]) -> None:
    samples, answers = read_samples(folder / "paper_buy")
    held = np.arange(len(samples)) % EVERY == 0
    known, unseen = np.flatnonzero(~held), samples.take(np.flatnonzero(held))
    examples = LabeledSamples(
        samples.take(known), known, answers[known], None, known % N_FOLDS, ~held[known]
    )
    seen = examples.samples.take(np.arange(len(unseen)))
    fives = [5.0 for _ in pairs_of(unseen)]
    lines = [{"scorer": "always 5", "labels": "", "rows": "held out", **agreement(unseen, fives)}]
    with tempfile.TemporaryDirectory() as scratch:
        labels = Path(scratch) / "labels.jsonl"
        with labels.open("w", encoding="utf-8") as file:
            for _, (_, row, passage) in pairs_of(examples.samples):
                line = {"row": row, "text": passage.text, "score": passage.relevance}
                print(json.dumps(line), file=file)
        for name in scorers or ("cheap", "cross-encoder"):
            for source, path in {"cells": None, "file": labels}.items():
                settings = Settings(relevance={"scorer": name, "file": path})
                scorer = fit_scorer({TARGET: examples}, settings)
                for rows, some in {"held out": unseen, "learned from": seen}.items():
                    scores = scorer.scores(TARGET, [pair for _, pair in pairs_of(some)])
                    line = {"scorer": name, "labels": source, "rows": rows}
                    lines.append(line | agreement(some, scores))
    print(pd.DataFrame(lines).round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
