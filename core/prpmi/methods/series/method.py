"""Fit each column from its neighbours in time or, where whole groups lack it, from its group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.methods.series.categories import fit_neighbour_classifier
from prpmi.methods.series.history import Covariates
from prpmi.methods.series.numbers import fit_interpolation
from prpmi.methods.series.training import MaskedSeries
from prpmi.profile.groups import group_keys, in_words
from prpmi.shared.arrays import Bools, Floats, Texts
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
from prpmi.validation.cross_fit import cross_fit
from prpmi.validation.holdout import NEARLY_ALL, Grouping, Groupings

MOST_CANDIDATES = 5
UNKNOWN = "\x1e"
"""The key of known cells whose group is not known. No row has it."""


@dataclass(frozen=True)
class GroupPredictor:
    """The known cells of one column, with their groups."""

    method: ClassVar[str] = "same group"

    columns: tuple[str, ...]
    keys: Texts
    texts: Texts
    numbers: Floats | None

    @cached_property
    def _groups(self) -> pd.DataFrame:
        table = pd.DataFrame({"key": self.keys, "text": self.texts, "number": self.numbers})
        if self.numbers is not None:
            return table.groupby("key", as_index=False)["number"].mean().astype({"key": object})
        votes = table.groupby(["key", "text"], as_index=False).size()
        votes["probability"] = votes["size"] / (votes.groupby("key")["size"].transform("sum") + 1)
        votes = votes.sort_values("size", ascending=False, kind="stable")
        return votes.groupby("key").head(MOST_CANDIDATES).astype({"key": object})

    def predict(self, samples: Samples) -> Prediction:
        """The mean of each cell's group, or its commonest values."""
        keys = pd.Series(group_keys(samples.rows, self.columns), dtype=object, name="key")
        found = keys.reset_index().merge(self._groups, on="key")
        cells = found["index"].to_numpy()

        def cite(cell: int) -> Citation:
            group = in_words([f"{name} {samples.rows.text[name][cell]}" for name in self.columns])
            return Citation(f"other rows with {group}")

        if self.numbers is None:
            values, probs = found["text"].to_numpy(object), found["probability"].to_numpy()
            return Candidates(cells, values, probs, lambda entry: cite(cells[entry]))
        means = np.full(len(samples), np.nan)
        means[cells] = found["number"]
        return Estimates(means, cite)


def _fit_group(data: TrainingData, examples: LabeledSamples, by: Grouping) -> FitResult | None:
    """Keep the column's known cells by group, unless all its gaps lie in groups with none."""
    positions, numbers = examples.positions, examples.numbers
    keys = np.array(group_keys(data.rows.take(positions), by.columns), dtype=object)
    keys[by.groups[positions] < 0] = UNKNOWN
    if by.share > NEARLY_ALL:
        return None

    def fit(train: Bools) -> GroupPredictor:
        known = None if numbers is None else numbers[train]
        return GroupPredictor(by.columns, keys[train], examples.answers[train], known)

    return cross_fit(examples, fit, importances=dict.fromkeys(by.columns, 1 / len(by.columns)))


def fit_series(data: TrainingData) -> Iterator[FitResult]:
    timeline = data.timeline
    groupings = Groupings(data.rows, timeline)
    covariates = Covariates.of((data.whole or data).rows, timeline) if timeline else None

    def fit(name: str) -> list[FitResult]:
        examples, result = data.examples[name], None
        numeric = examples.numbers is not None
        if covariates and (masked := MaskedSeries.of(data, name, covariates)):
            result = (fit_interpolation if numeric else fit_neighbour_classifier)(masked)
        if result is None and examples.grouped and name in data.wanted:
            grouping = groupings.lacking(name, data.wanted[name])
            result = _fit_group(data, examples, grouping) if grouping else None
        return [result] if result else []

    served = [
        name
        for name, examples in data.examples.items()
        if (timeline or examples.grouped) and examples.repeats_or_numeric
    ]
    return each_column(fit, served, "Reading neighbours", boosts=True)
