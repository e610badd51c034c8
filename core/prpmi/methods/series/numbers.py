"""Estimate a number from its neighbours in time and the rest of its row.

The straight line between the nearest known values is the start. A linear model bends it by the
series' own trend and by how far the row's other columns leave their lines, and trees correct
what is left.
"""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from prpmi.methods.boosting import Forest
from prpmi.methods.series.history import History, Window, at
from prpmi.methods.series.training import MaskedSeries
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.types import Estimates, FitResult, Samples

REWEIGHTINGS = 8
RIDGE = 2.0
"""The penalty on each weight, in cells."""
USUAL = 0.99
"""Inputs are clipped at this quantile of their sizes, so that no line is followed far."""
MOST_SPREAD = 6.0
"""Logarithms of spreads stay this near their mean."""


@dataclass(frozen=True)
class RobustLine:
    """A linear model through 0 with about the least absolute error."""

    weights: Floats
    limits: Floats

    @classmethod
    def fit(cls, inputs: Floats, outputs: Floats) -> "RobustLine":
        """Fit by reweighted ridge regression."""
        sizes = [np.abs(column[column != 0]) for column in inputs.T]
        limits = np.array([np.quantile(size, USUAL) if len(size) else 0 for size in sizes])
        inputs = inputs.clip(-limits, limits)
        weights: Floats = np.zeros(len(limits))
        misses = np.abs(outputs[outputs != 0])
        for _ in range(REWEIGHTINGS if len(misses) else 0):
            trust = 1 / np.maximum(np.abs(outputs - inputs @ weights), np.median(misses) / 4)
            weights = _ridge(inputs, outputs, trust)
        return cls(weights, limits)

    def terms(self, inputs: Floats) -> Floats:
        """What each input adds to the output (cells, inputs)."""
        return inputs.clip(-self.limits, self.limits) * self.weights

    def predict(self, inputs: Floats) -> Floats:
        """The output for each cell."""
        return self.terms(inputs).sum(axis=1)


@dataclass(frozen=True)
class Spread:
    """The expected size of an error, whose logarithm is linear in some features."""

    centres: Floats
    weights: Floats
    typical: float

    @classmethod
    def fit(cls, features: Floats, errors: Floats, floor: float) -> "Spread":
        """Fit to the sizes of errors, none of which counts as less than `floor`."""
        centres, sizes = features.mean(axis=0), np.abs(errors) + floor
        logarithms = np.log(sizes)
        weights = _ridge(features - centres, logarithms - logarithms.mean(), np.ones(len(sizes)))
        shape = cls(centres, weights, 1.0).predict(features)
        return cls(centres, weights, float(sizes.sum() / shape.sum()))

    def predict(self, features: Floats) -> Floats:
        """The expected size of each error."""
        logarithms = ((features - self.centres) * self.weights).sum(axis=1)
        return self.typical * np.exp(logarithms.clip(-MOST_SPREAD, MOST_SPREAD))


def _ridge(inputs: Floats, outputs: Floats, trust: Floats) -> Floats:
    """Weighted ridge regression that does not depend on the inputs' units."""
    gram = inputs.T @ (inputs * trust[:, None])
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    penalised = gram / np.outer(lengths, lengths) + np.eye(len(gram)) * RIDGE / len(inputs)
    return np.linalg.solve(penalised, inputs.T @ (outputs * trust) / lengths) / lengths


@dataclass(frozen=True)
class WindowFeatures:
    """What the neighbours of some cells say. Each cell has at least one."""

    line: Floats
    """The straight line between the nearest known values, or the nearest where there is one."""
    pulls: Floats
    """(cells, pulls): ways in which the truth may leave the line, in the column's units."""
    owners: Ints
    """The covariate that each pull comes from, or -1."""
    offsets: Floats
    """(cells, offsets): where the neighbours and their trends lie, from the line."""
    context: Floats
    """(cells, features): times, distances and the covariates' movements."""
    doubts: Floats
    """(cells, doubts): features of a large error."""

    @classmethod
    def of(cls, history: History, rows: Rows, near: Window, floor: float) -> "WindowFeatures":
        """Read the neighbours. `floor` is a small movement, which no scale falls under."""
        values = history.rows.numbers[history.column]
        sides = np.stack([near.before, near.after])
        known, away = at(values, sides), np.abs(at(history.times, sides) - near.times[:, None])
        both = (near.before[:, 0] >= 0) & (near.after[:, 0] >= 0)
        # Each side weighs as much as the other is far.
        weights = np.where(both, away[::-1, :, 0] / away[:, :, 0].sum(axis=0), sides[:, :, 0] >= 0)
        line = np.nansum(weights * known[:, :, 0], axis=0)

        window = np.hstack([known[0, :, ::-1], known[1]])
        steps = np.abs(np.diff(window, axis=1))
        scale = _mean(steps, default=10 * floor) + floor
        own = _own_pulls(known, away, weights, line, window)

        current = history.covariates.encode(rows)
        beside = at(history.covariate_numbers, sides[:, :, 0])
        expected = np.where(weights[..., None] > 0, weights[..., None] * beside, 0).sum(axis=0)
        shifts = current - expected
        ratios = _ratio(shifts, (np.abs(current) + np.abs(expected)) / 2)
        pulls = np.nan_to_num(np.hstack([own, shifts, ratios * np.abs(line)[:, None]]))
        owners = np.r_[np.full(own.shape[1], -1), np.tile(np.arange(shifts.shape[1]), 2)]

        distance = np.nanmin(away[:, :, 0], axis=0)
        level = np.abs(window - line[:, None])
        doubts = [
            *np.log([scale, distance, np.nanmax(away[:, :, 0], axis=0), np.abs(line) + scale]),
            np.log(_mean(np.abs(own[:, :2]), default=0) + floor),
            np.log(_mean(np.abs(np.diff(window, n=2, axis=1)), default=10 * floor) + floor),
            np.log(_mean(level, default=0) + floor),
            ~both,
            ~both * np.log(distance),
            np.isnan(steps).all(axis=1),
            np.isnan(shifts[:, :1]).any(axis=1),
        ]
        return cls(
            line,
            # Between known values and past the last of them, the same pull means different things.
            np.hstack([pulls * both[:, None], pulls * ~both[:, None]]),
            np.tile(owners, 2),
            np.column_stack([own, *(known[:, :, :2] - line[:, None])]),
            np.column_stack([*away[:, :, 0], near.times, line, scale, shifts, ratios]),
            np.column_stack(doubts),
        )

    def features(self, unit: Floats) -> Floats:
        """What trees read, with the offsets in each cell's `unit`."""
        return np.hstack([self.offsets / unit[:, None], self.context])


def _own_pulls(
    known: Floats, away: Floats, weights: Floats, line: Floats, window: Floats
) -> Floats:
    """How far from the line each side's trend leads, near and far, and the level around."""
    nearest, distance = known[:, :, 0], away[:, :, 0]
    slopes = _ratio(nearest[..., None] - known[:, :, 1:], away[:, :, 1:] - distance[..., None])
    spacing = away[:, :, 1] - distance
    pulls = []
    for slope, reach in (
        (slopes[:, :, 0], distance),
        (slopes[:, :, 0], np.sqrt(distance * spacing)),
        (_mean(slopes, default=np.nan), distance),
        (_mean(slopes, default=np.nan), np.sqrt(distance * spacing)),
    ):
        # The squared weights make the first of these the cubic through both sides' slopes.
        leads = nearest + slope * reach - line - (nearest - line) * (1 - _ratio(reach, distance))
        pulls.append(np.nansum(weights**2 * leads, axis=0))
    middle = window.shape[1] // 2
    pulls.append(_mean(window[:, middle - 2 : middle + 2], default=0) - line)
    pulls.append(_mean(window, default=0) - line)
    pulls.append(np.nanmedian(window, axis=1) - line)
    return np.column_stack(pulls)


def _mean(values: Floats, default: float) -> Floats:
    """The mean of the last axis without its NaNs, or `default` where nothing else is left."""
    counts = np.isfinite(values).sum(axis=-1)
    return np.where(counts > 0, np.nansum(values, axis=-1) / np.maximum(counts, 1), default)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom == 0, np.nan, bottom)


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

    def predict(self, samples: Samples) -> Estimates:
        """An estimate for each cell whose series has a known value."""
        near = self.history.around(samples.rows)
        cells = np.flatnonzero(near.found)
        near = near.take(cells)
        if not len(cells):
            return _estimates(self.history, len(samples), cells, near, np.empty(0), np.empty(0))
        around = WindowFeatures.of(self.history, samples.rows.take(cells), near, self.floor)
        means, unit = around.line.copy(), self.unit.predict(around.doubts)
        if self.bend:
            means += unit * self.bend.predict(around.pulls / unit[:, None])
        if self.forest:
            means += unit * self.forest.predict(around.features(unit))[:, 0]
        spreads = self.spread.predict(around.doubts)
        return _estimates(self.history, len(samples), cells, near, means, spreads)


def fit_interpolation(masked: MaskedSeries) -> FitResult | None:
    """Fit the column, unless its neighbours tell no more than its median does."""
    history = masked.history
    truth = cast(Floats, masked.examples.numbers)[masked.cells]
    steps = np.abs(np.diff(history.rows.numbers[history.column]))
    if not steps.any():
        return None
    floor = FLOOR * float(np.median(steps[steps > 0]))
    around = WindowFeatures.of(history, masked.rows, masked.neighbours, floor)
    units = Spread.fit(around.doubts, truth - around.line, floor)
    unit = units.predict(around.doubts)
    misses = (truth - around.line) / unit

    bend, bends = _fit_bend(masked, around.pulls / unit[:, None], misses)
    left = misses - bends
    if np.abs(left * unit).mean() >= np.abs(truth - np.median(truth)).mean():
        return None
    forest, corrections = _fit_forest(masked, around.features(unit), left)
    means = around.line + unit * (bends + corrections)
    spread = Spread.fit(around.doubts, means - truth, floor / 4)

    shown = masked.shown
    oof = _estimates(
        history,
        len(masked.examples),
        masked.cells[shown],
        masked.neighbours.take(shown),
        means[shown],
        spread.predict(around.doubts[shown]),
    )
    predictor = Interpolation(history, floor, units, bend, forest, spread)
    importances = _importances(history, around, bend, unit, truth)
    return FitResult(history.column, predictor, oof, importances=importances)


def _fit_bend(
    masked: MaskedSeries, pulls: Floats, misses: Floats
) -> tuple[RobustLine | None, Floats]:
    """The linear model and its out-of-fold outputs, or none and zeros if it does not help."""
    bends = np.zeros(len(misses))
    for part in np.unique(masked.parts):
        train, check = masked.trains & (masked.parts != part), masked.parts == part
        bends[check] = RobustLine.fit(pulls[train], misses[train]).predict(pulls[check])
    if np.abs(misses - bends).sum() >= np.abs(misses).sum():
        return None, np.zeros(len(misses))
    return RobustLine.fit(pulls[masked.trains], misses[masked.trains]), bends


def _fit_forest(
    masked: MaskedSeries, features: Floats, misses: Floats
) -> tuple[Forest | None, Floats]:
    """The trees and their out-of-fold outputs, or none and zeros if they do not help."""
    limit = np.quantile(np.abs(misses), 1 - OUTLIERS)
    forest, outputs = masked.boosted(
        features, misses.clip(-limit, limit), np.arange(len(misses)), 0
    )
    if np.abs(misses - outputs).sum() >= np.abs(misses).sum():
        return None, np.zeros(len(misses))
    return forest, outputs


def _estimates(
    history: History, count: int, cells: Ints, near: Window, means: Floats, spreads: Floats
) -> Estimates:
    """Estimates for `count` cells, of which only `cells` have neighbours."""
    numbers, cited = np.full((2, count), np.nan), np.full((count, 2), -1)
    numbers[:, cells] = means, spreads
    cited[cells] = np.column_stack([near.before[:, 0], near.after[:, 0]])
    return Estimates(numbers[0], lambda cell: history.cite(cited[cell]), numbers[1])


def _importances(
    history: History, around: WindowFeatures, bend: RobustLine | None, unit: Floats, truth: Floats
) -> dict[str, float]:
    """Covariates count by how far they move the line, and time and entity share the line."""
    placing = (*history.timeline.entity, *history.timeline.time)
    line = float(np.abs(around.line - np.median(truth)).mean())
    moves = Counter[str]()
    moves.update(dict.fromkeys(placing, line / len(placing)))
    if bend:
        terms = bend.terms(around.pulls / unit[:, None]) * unit[:, None]
        for number, name in enumerate(history.covariates.columns):
            moves[name] += np.abs(terms[:, around.owners == number].sum(axis=1)).mean()
    return {name: float(move / moves.total()) for name, move in moves.items() if move > 0}
