"""Estimate a number from its neighbours in time and the rest of its row.

The straight line between the nearest known values is the start. A linear model bends it by the
series' own trend and by how far the row's other columns leave their lines, and trees correct
what is left.
"""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from prpmi.propose.denoiser.boosting import Forest
from prpmi.propose.records import Estimates, Learned, Questions
from prpmi.propose.series.history import History, Neighbours
from prpmi.propose.series.posing import Posing
from prpmi.propose.series.regression import RobustLine, Spread
from prpmi.propose.series.surroundings import Surroundings
from prpmi.shared.arrays import Floats, Ints

FLOOR = 0.05
"""The smallest scale, as a share of the typical step between known values."""
OUTLIERS = 0.05
"""The share of the linear model's errors that are clipped before trees learn them."""


@dataclass(frozen=True)
class Interpolation:
    """The known values of one column, and how to read between them."""

    method: ClassVar[str] = "time series"

    history: History
    floor: float
    unit: Spread
    """How far the straight line tends to be off. Corrections are learned in this unit."""
    bend: RobustLine | None
    forest: Forest | None
    spread: Spread

    def propose(self, questions: Questions) -> Estimates:
        """An estimate for each cell whose series has a known value."""
        near = self.history.around(questions.rows)
        cells = np.flatnonzero(near.found)
        near = near.take(cells)
        if not len(cells):
            return _estimates(self.history, len(questions), cells, near, np.empty(0), np.empty(0))
        around = Surroundings.of(self.history, questions.rows.take(cells), near, self.floor)
        means, unit = around.line.copy(), self.unit.predict(around.doubts)
        if self.bend:
            means += unit * self.bend.predict(around.pulls / unit[:, None])
        if self.forest:
            means += unit * self.forest.predict(around.features(unit))[:, 0]
        spreads = self.spread.predict(around.doubts)
        return _estimates(self.history, len(questions), cells, near, means, spreads)


def learn_interpolation(posing: Posing) -> Learned | None:
    """Fit the column, unless its neighbours tell no more than its median does."""
    history = posing.history
    truth = cast(Floats, posing.examples.numbers)[posing.cells]
    steps = np.abs(np.diff(history.rows.numbers[history.column]))
    if not steps.any():
        return None
    floor = FLOOR * float(np.median(steps[steps > 0]))
    around = Surroundings.of(history, posing.rows, posing.neighbours, floor)
    units = Spread.fit(around.doubts, truth - around.line, floor)
    unit = units.predict(around.doubts)
    misses = (truth - around.line) / unit

    bend, bends = _fit_bend(posing, around.pulls / unit[:, None], misses)
    left = misses - bends
    if np.abs(left * unit).mean() >= np.abs(truth - np.median(truth)).mean():
        return None
    forest, corrections = _fit_forest(posing, around.features(unit), left)
    means = around.line + unit * (bends + corrections)
    spread = Spread.fit(around.doubts, means - truth, floor / 4)

    shown = posing.shown
    held_back = _estimates(
        history,
        len(posing.examples),
        posing.cells[shown],
        posing.neighbours.take(shown),
        means[shown],
        spread.predict(around.doubts[shown]),
    )
    proposer = Interpolation(history, floor, units, bend, forest, spread)
    reliance = _reliance(history, around, bend, unit, truth)
    return Learned(history.column, proposer, held_back, reliance=reliance)


def _fit_bend(posing: Posing, pulls: Floats, misses: Floats) -> tuple[RobustLine | None, Floats]:
    """The linear model and its held-back outputs, or none and zeros if it does not help."""
    bends = np.zeros(len(misses))
    for part in np.unique(posing.parts):
        train, check = posing.trains & (posing.parts != part), posing.parts == part
        bends[check] = RobustLine.fit(pulls[train], misses[train]).predict(pulls[check])
    if np.abs(misses - bends).sum() >= np.abs(misses).sum():
        return None, np.zeros(len(misses))
    return RobustLine.fit(pulls[posing.trains], misses[posing.trains]), bends


def _fit_forest(posing: Posing, features: Floats, misses: Floats) -> tuple[Forest | None, Floats]:
    """The trees and their held-back outputs, or none and zeros if they do not help."""
    limit = np.quantile(np.abs(misses), 1 - OUTLIERS)
    forest, outputs = posing.boosted(
        features, misses.clip(-limit, limit), np.arange(len(misses)), 0
    )
    if np.abs(misses - outputs).sum() >= np.abs(misses).sum():
        return None, np.zeros(len(misses))
    return forest, outputs


def _estimates(
    history: History, count: int, cells: Ints, near: Neighbours, means: Floats, spreads: Floats
) -> Estimates:
    """Estimates for `count` cells, of which only `cells` have neighbours."""
    numbers, cited = np.full((2, count), np.nan), np.full((count, 2), -1)
    numbers[:, cells] = means, spreads
    cited[cells] = np.column_stack([near.before[:, 0], near.after[:, 0]])
    return Estimates(numbers[0], lambda cell: history.cite(cited[cell]), numbers[1])


def _reliance(
    history: History, around: Surroundings, bend: RobustLine | None, unit: Floats, truth: Floats
) -> dict[str, float]:
    """Companions count by how far they move the line, and time and entity share the line."""
    placing = (*history.timeline.entity, *history.timeline.time)
    line = float(np.abs(around.line - np.median(truth)).mean())
    moves = Counter[str]()
    moves.update(dict.fromkeys(placing, line / len(placing)))
    if bend:
        terms = bend.terms(around.pulls / unit[:, None]) * unit[:, None]
        for number, name in enumerate(history.companions.columns):
            moves[name] += np.abs(terms[:, around.owners == number].sum(axis=1)).mean()
    return {name: float(move / moves.total()) for name, move in moves.items() if move > 0}
