"""Predict a category from the values that its series has just before and after the gap."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.methods.boosting import Forest
from prpmi.methods.series.history import History, Window, at
from prpmi.methods.series.training import MaskedSeries
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.types import Candidates, FitResult, Samples

LEAST_GAIN = 0.05
"""The share of a random guess's errors that the nearest value must avoid."""


def _options(history: History, codes: Ints, rows: Rows, near: Window) -> tuple[Ints, Ints, Floats]:
    """For each distinct value around a cell: the cell, its nearest position, and its features."""
    window = np.stack([near.before, near.after], axis=2).reshape(len(rows), -1)
    values = at(codes, window)
    same = values[:, :, None] == values[:, None, :]
    cells, slots = np.nonzero((window >= 0) & ~np.tril(same, k=-1).any(axis=2))
    positions, matches = window[cells, slots], same[cells, slots]
    distances = np.abs(at(history.times, window[:, :2]) - near.times[:, None])[cells]
    features = [
        matches[:, :4],
        matches.sum(axis=1) / (window >= 0).sum(axis=1)[cells],
        distances,
        np.abs(history.times[positions] - near.times[cells]) / np.nansum(distances, axis=1),
        np.abs(history.covariates.encode(rows)[cells] - history.covariate_numbers[positions]),
    ]
    return cells, positions, np.column_stack(features)


@dataclass(frozen=True)
class NeighbourClassifier:
    """A column's known categories, and trees that score those around a gap."""

    method: ClassVar[str] = "time series"

    history: History
    forest: Forest

    @cached_property
    def _codes(self) -> Ints:
        return pd.factorize(self.history.texts)[0]

    def predict(self, samples: Samples) -> Candidates:
        near = self.history.around(samples.rows)
        if not near.found.any():
            none = np.empty(0, dtype=int)
            return _candidates(self.history, none, none, np.empty(0))
        cells, positions, features = _options(self.history, self._codes, samples.rows, near)
        probs = self.forest.predict(features)[:, 0]
        return _candidates(self.history, cells, positions, probs)


def fit_neighbour_classifier(masked: MaskedSeries) -> FitResult | None:
    """Fit the column, unless neighbours agree no more often than random rows."""
    history, near = masked.history, masked.neighbours
    codes, answers = pd.factorize(history.texts)[0], masked.examples.answers[masked.cells]
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    if np.mean(history.texts[near.nearest] == answers) <= by_chance + LEAST_GAIN * (1 - by_chance):
        return None
    cells, positions, features = _options(history, codes, masked.rows, near)
    right = history.texts[positions] == answers[cells]
    forest, probs = masked.cross_fit_trees(features, 1.0 * right, cells, classes=2)
    scored = masked.scored[cells]
    oof = _candidates(history, masked.cells[cells[scored]], positions[scored], probs[scored])
    keys = (*history.timeline.entity, *history.timeline.time)
    importances = dict.fromkeys(keys, 1 / len(keys))
    return FitResult(
        history.column, NeighbourClassifier(history, forest), oof, importances=importances
    )


def _candidates(history: History, cells: Ints, positions: Ints, probs: Floats) -> Candidates:
    totals = np.maximum(np.bincount(cells, probs), 1)
    return Candidates(
        cells,
        history.texts[positions],
        probs / totals[cells],
        lambda entry: history.cite(positions[[entry]]),
    )
