"""Propose the categories that a series has just before and after a gap."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.profile.rows import Rows
from prpmi.propose.denoiser.boosting import Forest
from prpmi.propose.records import Candidates, Learned, Questions
from prpmi.propose.series.history import History, Neighbours, at
from prpmi.propose.series.posing import Posing
from prpmi.shared.arrays import Floats, Ints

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
    def of(cls, history: History, codes: Ints, rows: Rows, near: Neighbours) -> "_Options":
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
            np.abs(history.companions.encode(rows)[cells] - history.companion_numbers[positions]),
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

    def propose(self, questions: Questions) -> Candidates:
        """The values around each cell, with their chances."""
        near = self.history.around(questions.rows)
        if not near.found.any():
            none = np.empty(0, dtype=int)
            return _candidates(self.history, none, none, np.empty(0))
        options = _Options.of(self.history, self._codes, questions.rows, near)
        chances = self.forest.predict(options.features)[:, 0]
        return _candidates(self.history, options.cells, options.positions, chances)


def learn_nearest(posing: Posing) -> Learned | None:
    """Fit the column, unless neighbours agree no more often than strangers."""
    history, near = posing.history, posing.neighbours
    codes, answers = pd.factorize(history.texts)[0], posing.examples.answers[posing.cells]
    nearest = np.where(near.before >= 0, near.before, near.after)[:, 0]
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    if np.mean(history.texts[nearest] == answers) <= by_chance + LEAST_GAIN * (1 - by_chance):
        return None
    options = _Options.of(history, codes, posing.rows, near)
    right = history.texts[options.positions] == answers[options.cells]
    forest, chances = posing.boosted(options.features, 1.0 * right, options.cells, classes=2)
    shown = posing.shown[options.cells]
    held_back = _candidates(
        history, posing.cells[options.cells[shown]], options.positions[shown], chances[shown]
    )
    placing = (*history.timeline.entity, *history.timeline.time)
    reliance = dict.fromkeys(placing, 1 / len(placing))
    return Learned(history.column, Nearest(history, forest), held_back, reliance=reliance)


def _candidates(history: History, cells: Ints, positions: Ints, chances: Floats) -> Candidates:
    totals = np.maximum(np.bincount(cells, chances), 1)
    return Candidates(
        cells,
        history.texts[positions],
        chances / totals[cells],
        lambda entry: history.cite(positions[[entry]]),
    )
