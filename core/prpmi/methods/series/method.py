"""Fit the series methods and, for a column that whole groups lack, the group's own values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.methods.series.categories import fit_nearest
from prpmi.methods.series.history import Covariates
from prpmi.methods.series.numbers import fit_interpolation
from prpmi.methods.series.training import MaskedSeries, share_alone
from prpmi.profile.groups import group_keys, in_words
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.types import (
    Candidates,
    Citation,
    Estimates,
    FitResult,
    LabeledSamples,
    Prediction,
    Samples,
    TrainingData,
    each_column,
)
from prpmi.validation.holdout import Grouping, Groupings

MOST_CANDIDATES = 5
NEARLY_ALL = 0.99
UNKNOWN = "\x1e"
"""The key of known cells whose group is not known. No row has it."""


@dataclass(frozen=True)
class Peers:
    """The known cells of one column, with their groups."""

    method: ClassVar[str] = "same group"

    columns: tuple[str, ...]
    keys: Texts
    texts: Texts
    numbers: Floats | None

    @cached_property
    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"key": self.keys, "text": self.texts, "number": self.numbers})

    def predict(self, samples: Samples) -> Prediction:
        """The mean of each cell's group, or its commonest values."""
        keys = np.array(group_keys(samples.rows, self.columns), dtype=object)
        return self.answer(samples.rows, self.consult(self._table, keys, np.arange(len(keys))))

    def consult(self, table: pd.DataFrame, keys: Texts, cells: Ints) -> pd.DataFrame:
        """What the groups in `table` hold for each of `cells`, and how many rows say so."""
        if self.numbers is not None:
            held = table.groupby("key")["number"].agg(["mean", "size"]).reset_index()
        else:
            held = table.groupby(["key", "text"]).size().reset_index(name="votes")
            held["size"] = held.groupby("key")["votes"].transform("sum")
            held = held.sort_values("votes", ascending=False, kind="stable")
            held = held.groupby("key").head(MOST_CANDIDATES)
        asked = pd.DataFrame({"key": keys[cells], "cell": cells})
        return asked.astype({"key": object}).merge(held.astype({"key": object}), on="key")

    def answer(self, rows: Rows, found: pd.DataFrame) -> Prediction:
        """The prediction for what `consult` found."""
        cells, sizes = found["cell"].to_numpy(), found["size"].to_numpy()

        def cite(cell: int) -> Citation:
            group = in_words([f"{name} {rows.text[name][cell]}" for name in self.columns])
            return Citation(f"other rows with {group}")

        if self.numbers is None:
            chances = found["votes"].to_numpy() / (sizes + 1)
            values = found["text"].to_numpy(dtype=object)
            return Candidates(cells, values, chances, lambda entry: cite(cells[entry]))
        means = np.full(len(rows), np.nan)
        means[cells] = found["mean"]
        return Estimates(means, cite)

    def oof(self, rows: Rows, folds: Ints, asked: Ints) -> Prediction:
        """Answer the `asked` of the known cells themselves, each from the other folds."""
        found = [
            self.consult(self._table[folds != fold], self.keys, asked[folds[asked] == fold])
            for fold in np.unique(folds)
        ]
        return self.answer(rows, pd.concat(found).sort_values("cell", kind="stable"))


def fit_peers(data: TrainingData, examples: LabeledSamples, grouping: Grouping) -> FitResult | None:
    """Keep the column's known cells by group, unless all its gaps lie in groups with none."""
    if grouping.share > NEARLY_ALL:
        return None
    positions, name = examples.positions, examples.samples.column.name
    keys = np.array(group_keys(data.rows.take(positions), grouping.columns), dtype=object)
    keys[grouping.groups[positions] < 0] = UNKNOWN
    peers = Peers(grouping.columns, keys, examples.answers, examples.numbers)
    chance = np.random.default_rng(data.settings.seed).random(len(examples))
    asked = np.flatnonzero((chance >= share_alone(grouping.share, len(chance))) & (keys != UNKNOWN))
    oof = peers.oof(examples.samples.rows, data.folds[positions], asked)
    importances = dict.fromkeys(grouping.columns, 1 / len(grouping.columns))
    return FitResult(name, peers, oof, importances=importances)


def fit_series(data: TrainingData) -> Iterator[FitResult]:
    """Learn each column from its neighbours in time or, where groups lack it, from its group."""
    timeline = data.timeline
    groupings = Groupings(data.rows, timeline)
    covariates = Covariates.of((data.whole or data).rows, timeline) if timeline else None

    def learn(name: str) -> list[FitResult]:
        examples, learned = data.examples[name], None
        numeric = examples.numbers is not None
        if covariates and (masked := MaskedSeries.of(data, name, covariates)):
            learned = (fit_interpolation if numeric else fit_nearest)(masked)
        if learned is None and examples.grouped and name in data.wanted:
            grouping = groupings.lacking(name, data.wanted[name])
            learned = fit_peers(data, examples, grouping) if grouping else None
        return [learned] if learned else []

    served = [
        name
        for name, examples in data.examples.items()
        if (timeline or examples.grouped) and examples.repeats_or_numeric
    ]
    return each_column(learn, served, "Reading neighbours", boosts=True)
