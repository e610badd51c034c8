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
from prpmi.propose.series.surroundings import Surroundings
from prpmi.shared.arrays import Floats, Ints

FLOOR = 0.05
"""The smallest scale, as a share of the typical step between known values."""
REWEIGHTINGS = 8
RIDGE = 2.0
"""The penalty on each weight, in cells."""
OUTLIERS = 0.02
"""The share of the linear model's errors that are clipped before trees learn them."""
MOST_SPREAD = 5.0
"""Logarithms of spreads stay this near their mean."""


@dataclass(frozen=True)
class Interpolation:
    """The known values of one column, and how to read between them."""

    method: ClassVar[str] = "time series"

    history: History
    floor: float
    weights: Floats
    forest: Forest | None
    spread: "Spread"

    def propose(self, questions: Questions) -> Estimates:
        """An estimate for each cell whose series has a known value."""
        near = self.history.around(questions.rows)
        cells = np.flatnonzero(near.found)
        means = spreads = np.empty(0)
        if len(cells):
            rows = questions.rows.take(cells)
            around = Surroundings.of(self.history, rows, near.take(cells), self.floor)
            means = around.line + around.pulls @ self.weights
            if self.forest:
                means += around.scale * self.forest.predict(around.features)[:, 0]
            spreads = self.spread.predict(around.doubts)
        return _estimates(self.history, len(questions), cells, near.take(cells), means, spreads)


@dataclass(frozen=True)
class Spread:
    """The expected size of an error, whose logarithm is linear in some signs."""

    centres: Floats
    weights: Floats
    typical: float

    @classmethod
    def fit(cls, signs: Floats, errors: Floats, floor: float) -> "Spread":
        """Fit to the sizes of held-back errors."""
        centres, sizes = signs.mean(axis=0), np.abs(errors) + floor
        logarithms = np.log(sizes)
        weights = _ridge(signs - centres, logarithms - logarithms.mean(), np.ones(len(sizes)))
        shape = cls(centres, weights, 1.0).predict(signs)
        return cls(centres, weights, float(sizes.sum() / shape.sum()))

    def predict(self, signs: Floats) -> Floats:
        """The expected size of each error."""
        logarithms = (signs - self.centres) @ self.weights
        return self.typical * np.exp(logarithms.clip(-MOST_SPREAD, MOST_SPREAD))


def learn_interpolation(posing: Posing) -> Learned | None:
    """Fit the column, unless its neighbours tell no more than its median does."""
    history, trains = posing.history, posing.trains
    truth = cast(Floats, posing.examples.numbers)[posing.cells]
    steps = np.abs(np.diff(history.rows.numbers[history.column]))
    if not steps.any():
        return None
    floor = FLOOR * float(np.median(steps[steps > 0]))
    around = Surroundings.of(history, posing.rows, posing.neighbours, floor)
    pulls, misses = around.pulls / around.scale[:, None], (truth - around.line) / around.scale

    bends = np.zeros(len(truth))
    for part in np.unique(posing.parts):
        train, check = trains & (posing.parts != part), posing.parts == part
        bends[check] = pulls[check] @ _least_absolute(pulls[train], misses[train])
    weights = _least_absolute(pulls[trains], misses[trains])
    if np.abs(misses - bends).mean() > np.abs(misses).mean():
        bends, weights = np.zeros_like(bends), np.zeros_like(weights)
    left = misses - bends
    if np.abs(left * around.scale).mean() >= np.abs(truth - np.median(truth)).mean():
        return None

    limit = np.quantile(np.abs(left), 1 - OUTLIERS)
    everything = np.arange(len(truth))
    forest, corrections = posing.boosted(around.features, left.clip(-limit, limit), everything, 0)
    helps = around.scale @ np.abs(left - corrections) < around.scale @ np.abs(left)
    means = around.line + around.scale * (bends + helps * corrections)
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
    proposer = Interpolation(history, floor, weights, forest if helps else None, spread)
    reliance = _reliance(history, around, weights, truth)
    return Learned(history.column, proposer, held_back, reliance=reliance)


def _estimates(
    history: History, count: int, cells: Ints, near: Neighbours, means: Floats, spreads: Floats
) -> Estimates:
    """Estimates for `count` cells, of which only `cells` have neighbours."""
    numbers, cited = np.full((2, count), np.nan), np.full((count, 2), -1)
    numbers[:, cells] = means, spreads
    cited[cells] = np.column_stack([near.before[:, 0], near.after[:, 0]])
    return Estimates(numbers[0], lambda cell: history.cite(cited[cell]), numbers[1])


def _reliance(
    history: History, around: Surroundings, weights: Floats, truth: Floats
) -> dict[str, float]:
    """Companions count by how far they move the line, and time and entity share the line."""
    placing = (*history.timeline.entity, *history.timeline.time)
    line = float(np.abs(around.line - np.median(truth)).mean())
    moves = Counter[str]()
    moves.update(dict.fromkeys(placing, line / len(placing)))
    first = len(weights) - 2 * len(history.companions.columns)
    for number, name in enumerate(history.companions.columns):
        pair = slice(first + 2 * number, first + 2 * number + 2)
        moves[name] += np.abs(around.pulls[:, pair] @ weights[pair]).mean()
    return {name: float(move / moves.total()) for name, move in moves.items() if move > 0}


def _least_absolute(inputs: Floats, outputs: Floats) -> Floats:
    """Weights with about the least absolute error, by reweighted ridge regression."""
    weights = np.zeros(inputs.shape[1])
    if not outputs.any():
        return weights
    small = np.median(np.abs(outputs[outputs != 0])) / 4
    for _ in range(REWEIGHTINGS):
        trust = 1 / np.maximum(np.abs(outputs - inputs @ weights), small)
        weights = _ridge(inputs, outputs, trust)
    return weights


def _ridge(inputs: Floats, outputs: Floats, trust: Floats) -> Floats:
    """Weighted ridge regression that does not depend on the inputs' units."""
    gram = inputs.T @ (inputs * trust[:, None])
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    penalised = gram / np.outer(lengths, lengths) + np.eye(len(gram)) * RIDGE / len(inputs)
    return np.linalg.solve(penalised, inputs.T @ (outputs * trust) / lengths) / lengths
