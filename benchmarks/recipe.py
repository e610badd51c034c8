"""Time the default preset against the paper's recipe and against plain BERT, on Restaurant.

    python benchmarks/recipe.py FOLDER

The recipe would take hours, so two short fits give the time of a step, which is then scaled.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd
import torch
from scale import timed
from targets import masked_table
from transformers import AutoModel, AutoTokenizer

import prpmi
from prpmi.settings import PRESETS

PAPER = PRESETS["paper"].settings["model"]
SHORT_FIT = 24
LONG_FIT = 184


def command_line(table: pd.DataFrame) -> float:
    """Seconds for `prpmi-cli run`, from a cold start."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        command = [Path(sys.executable).with_name("prpmi-cli"), "run", path]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))


def paper_recipe(known: pd.DataFrame, target: str) -> float:
    """The recipe's seconds of training, scaled from the steps between two short fits."""
    imputer = prpmi.Imputer(fill=[target], preset="paper", settings={"model.epochs": 1})
    _, short, long = (timed(lambda n=n: imputer.fit(known[:n])) for n in (8, SHORT_FIT, LONG_FIT))
    step = (long - short) / ((LONG_FIT - SHORT_FIT) / PAPER["batch_size"])
    steps = PAPER["epochs"] * math.ceil(len(known) / PAPER["batch_size"])
    print(f"paper's recipe: {step:.2f} s a step, {steps:,} steps, {step * steps:,.0f} s scaled")
    return step * steps


def plain_bert(rows: pd.DataFrame) -> float:
    """Rows a second through bert-base, in batches of 32."""
    tokenizer = AutoTokenizer.from_pretrained(PAPER["backbone"])
    encoder = AutoModel.from_pretrained(PAPER["backbone"]).eval()
    texts = [" ".join(f"{k} {v}" for k, v in row.items()) for row in rows.to_dict("records")]

    @torch.inference_mode()
    def forward(texts: list[str]) -> None:
        for start in range(0, len(texts), 32):
            encoder(**tokenizer(texts[start : start + 32], padding=True, return_tensors="pt"))

    forward(texts[:32])
    return len(texts) / timed(lambda: forward(texts))


def saved_model(table: pd.DataFrame, rows: pd.DataFrame, target: str, preset: str) -> float:
    """Rows a second through a loaded model, each row with a gap and none of them seen before."""
    with tempfile.TemporaryDirectory() as folder:
        prpmi.Imputer(fill=[target], preset=preset).fit(table).save(folder)
        imputer = prpmi.Imputer.load(folder)
    imputer.impute(table[:32].assign(**{target: ""}))
    return len(rows) / timed(lambda: imputer.impute(rows))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    [task] = (
        t for t in json.loads((folder / "tasks.json").read_text()) if t["name"] == "restaurant"
    )
    target = task["target"]
    table, _ = masked_table({**task, "fold": 0}, folder)
    ours = command_line(table)
    recipe = paper_recipe(table[table[target] != ""], target)
    print(f"default preset: {ours:.1f} s, {recipe / ours:.0f} times faster")

    rows = table[1::2].assign(**{target: ""})
    bert = plain_bert(rows)
    print(f"plain bert-base: {bert:,.0f} rows a second")
    for preset in ("default", "fast"):
        rate = saved_model(table[::2], rows, target, preset)
        print(f"saved {preset} model: {rate:,.0f} rows a second, {rate / bert:.1f} times as many")


if __name__ == "__main__":
    main()
