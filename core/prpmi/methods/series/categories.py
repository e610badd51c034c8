"""Propose the categories that a series has just before and after a gap."""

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
"""The share of chance's misses that the nearest value must get right."""


@dataclass(frozen=True)
class _Options:
    """The distinct values among the neighbours of some cells, one entry for each pair."""

    cells: Ints
    positions: Ints
    """Where in the history the nearest neighbour with that value is."""
    features: Floats

    @classmethod
    def of(cls, history: History, codes: Ints, rows: Rows, near: Window) -> "_Options":
        window = np.stack([near.before, near.after], axis=2).reshape(len(rows), -1)
        values = at(codes, window)
        same = values[:, :, None] == values[:, None, :]
        cells, slots = np.nonzero((window >= 0) & ~np.tril(same, k=-1).any(axis=2))
        positions, matches = window[cells, slots], same[cells, slots]
        away = np.abs(at(history.times, window[:, :2]) - near.times[:, None])[cells]
        own_away = np.abs(history.times[positions] - near.times[cells])
        features = [
            matches[:, :4],
            matches.sum(axis=1) / (window >= 0).sum(axis=1)[cells],
            away,
            own_away / np.nansum(away, axis=1),
            np.abs(history.covariates.encode(rows)[cells] - history.covariate_numbers[positions]),
        ]
        return cls(cells, positions, np.column_stack(features))


@dataclass(frozen=True)
class Nearest:
    """The known categories of one column, and how far to trust those around a gap."""

    method: ClassVar[str] = "time series"

    history: History
    forest: Forest

    @cached_property
    def _codes(self) -> Ints:
        return pd.factorize(self.history.texts)[0]

    def predict(self, samples: Samples) -> Candidates:
        """The values around each cell, with their chances."""
        near = self.history.around(samples.rows)
        if not near.found.any():
            none = np.empty(0, dtype=int)
            return _candidates(self.history, none, none, np.empty(0))
        options = _Options.of(self.history, self._codes, samples.rows, near)
        chances = self.forest.predict(options.features)[:, 0]
        return _candidates(self.history, options.cells, options.positions, chances)


def fit_nearest(masked: MaskedSeries) -> FitResult | None:
    """Fit the column, unless neighbours agree no more often than strangers."""
    history, near = masked.history, masked.neighbours
    codes, answers = pd.factorize(history.texts)[0], masked.examples.answers[masked.cells]
    nearest = np.where(near.before >= 0, near.before, near.after)[:, 0]
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    if np.mean(history.texts[nearest] == answers) <= by_chance + LEAST_GAIN * (1 - by_chance):
        return None
    options = _Options.of(history, codes, masked.rows, near)
    right = history.texts[options.positions] == answers[options.cells]
    forest, chances = masked.boosted(options.features, 1.0 * right, options.cells, classes=2)
    shown = masked.shown[options.cells]
    oof = _candidates(
        history, masked.cells[options.cells[shown]], options.positions[shown], chances[shown]
    )
    placing = (*history.timeline.entity, *history.timeline.time)
    importances = dict.fromkeys(placing, 1 / len(placing))
    return FitResult(history.column, Nearest(history, forest), oof, importances=importances)


def _candidates(history: History, cells: Ints, positions: Ints, chances: Floats) -> Candidates:
    totals = np.maximum(np.bincount(cells, chances), 1)
    return Candidates(
        cells,
        history.texts[positions],
        chances / totals[cells],
        lambda entry: history.cite(positions[[entry]]),
    )
