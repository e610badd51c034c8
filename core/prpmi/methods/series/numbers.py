"""Estimate a number from its neighbours in time and the rest of its row.

Linear interpolation is the baseline. A robust regression on the series' trend and on the
covariates' own interpolation residuals corrects it, and boosted trees correct what is left.
"""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, TypeVar, cast

import numpy as np

from prpmi.methods.boosting import Forest
from prpmi.methods.series.history import History, Window, at
from prpmi.methods.series.training import MaskedSeries
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.types import Estimates, FitResult, Samples

T = TypeVar("T")

REWEIGHTINGS = 8
RIDGE = 2.0
"""The L2 penalty, as a number of cells."""
CLIP_QUANTILE = 0.99
"""Inputs are clipped at this quantile of their sizes, which bounds extrapolation."""
MAX_LOG_SCALE = 6.0
"""Log scales stay this near their mean."""
FLOOR = 0.05
"""The smallest scale, as a share of the typical step between known values."""
OUTLIERS = 0.05
"""The share of the linear model's errors that are clipped before trees learn them."""


@dataclass(frozen=True)
class RobustRegression:
    """Least absolute deviations without an intercept, by reweighted ridge regression."""

    weights: Floats
    limits: Floats

    @classmethod
    def fit(cls, inputs: Floats, outputs: Floats) -> "RobustRegression":
        sizes = [np.abs(column[column != 0]) for column in inputs.T]
        limits = np.array([np.quantile(size, CLIP_QUANTILE) if len(size) else 0 for size in sizes])
        inputs = inputs.clip(-limits, limits)
        weights: Floats = np.zeros(len(limits))
        residuals = np.abs(outputs[outputs != 0])
        for _ in range(REWEIGHTINGS if len(residuals) else 0):
            sample_weights = 1 / np.maximum(
                np.abs(outputs - inputs @ weights), np.median(residuals) / 4
            )
            weights = _ridge(inputs, outputs, sample_weights)
        return cls(weights, limits)

    def terms(self, inputs: Floats) -> Floats:
        """What each input adds to the output (cells, inputs)."""
        return inputs.clip(-self.limits, self.limits) * self.weights

    def predict(self, inputs: Floats) -> Floats:
        return self.terms(inputs).sum(axis=1)


@dataclass(frozen=True)
class ScaleModel:
    """The expected size of an error, whose logarithm is linear in some features."""

    centres: Floats
    weights: Floats
    typical: float

    @classmethod
    def fit(cls, features: Floats, errors: Floats, floor: float) -> "ScaleModel":
        """Fit to the sizes of errors, none of which counts as less than `floor`."""
        centres, sizes = features.mean(axis=0), np.abs(errors) + floor
        logarithms = np.log(sizes)
        weights = _ridge(features - centres, logarithms - logarithms.mean(), np.ones(len(sizes)))
        shape = cls(centres, weights, 1.0).predict(features)
        return cls(centres, weights, float(sizes.sum() / shape.sum()))

    def predict(self, features: Floats) -> Floats:
        logarithms = ((features - self.centres) * self.weights).sum(axis=1)
        return self.typical * np.exp(logarithms.clip(-MAX_LOG_SCALE, MAX_LOG_SCALE))


def _ridge(inputs: Floats, outputs: Floats, sample_weights: Floats) -> Floats:
    """Weighted ridge regression that does not depend on the inputs' units."""
    gram = inputs.T @ (inputs * sample_weights[:, None])
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    penalised = gram / np.outer(lengths, lengths) + np.eye(len(gram)) * RIDGE / len(inputs)
    return np.linalg.solve(penalised, inputs.T @ (outputs * sample_weights) / lengths) / lengths


@dataclass(frozen=True)
class WindowFeatures:
    """Features from the neighbours of some cells. Each cell has at least one neighbour."""

    line: Floats
    """The linear interpolation, or the nearest known value at the end of a series."""
    regressors: Floats
    """(cells, regressors): possible corrections to the line, in the column's units."""
    owners: Ints
    """The covariate that each regressor comes from, or -1."""
    offsets: Floats
    """(cells, offsets): the neighbours and their trends, less the line."""
    context: Floats
    """(cells, features): times, distances and the covariates' changes."""
    scale_features: Floats
    """(cells, features): what predicts the size of an error."""

    @classmethod
    def of(cls, history: History, rows: Rows, near: Window, floor: float) -> "WindowFeatures":
        """`floor` is a small change in value, which no scale falls under."""
        values = history.rows.numbers[history.column]
        sides = np.stack([near.before, near.after])
        known, distances = at(values, sides), np.abs(at(history.times, sides) - near.times[:, None])
        both = (near.before[:, 0] >= 0) & (near.after[:, 0] >= 0)
        # Each side weighs as much as the other is far.
        weights = np.where(
            both, distances[::-1, :, 0] / distances[:, :, 0].sum(axis=0), sides[:, :, 0] >= 0
        )
        line = np.nansum(weights * known[:, :, 0], axis=0)

        window = np.hstack([known[0, :, ::-1], known[1]])
        steps = np.abs(np.diff(window, axis=1))
        scale = _mean(steps, default=10 * floor) + floor
        own = _trend_terms(known, distances, weights, line, window)

        current = history.covariates.encode(rows)
        neighbouring = at(history.covariate_numbers, sides[:, :, 0])
        expected = np.where(weights[..., None] > 0, weights[..., None] * neighbouring, 0).sum(
            axis=0
        )
        shifts = current - expected
        ratios = _ratio(shifts, (np.abs(current) + np.abs(expected)) / 2)
        regressors = np.nan_to_num(np.hstack([own, shifts, ratios * np.abs(line)[:, None]]))
        owners = np.r_[np.full(own.shape[1], -1), np.tile(np.arange(shifts.shape[1]), 2)]

        distance = np.nanmin(distances[:, :, 0], axis=0)
        level = np.abs(window - line[:, None])
        scale_features = [
            *np.log([scale, distance, np.nanmax(distances[:, :, 0], axis=0), np.abs(line) + scale]),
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
            # Interpolation and extrapolation get separate coefficients.
            np.hstack([regressors * both[:, None], regressors * ~both[:, None]]),
            np.tile(owners, 2),
            np.column_stack([own, *(known[:, :, :2] - line[:, None])]),
            np.column_stack([*distances[:, :, 0], near.times, line, scale, shifts, ratios]),
            np.column_stack(scale_features),
        )

    def features(self, unit: Floats) -> Floats:
        """The trees' features, with the offsets in each cell's `unit`."""
        return np.hstack([self.offsets / unit[:, None], self.context])


def _trend_terms(
    known: Floats, distances: Floats, weights: Floats, line: Floats, window: Floats
) -> Floats:
    """Extrapolations of each side's short and long trend, and local levels, less the line."""
    nearest, distance = known[:, :, 0], distances[:, :, 0]
    slopes = _ratio(nearest[..., None] - known[:, :, 1:], distances[:, :, 1:] - distance[..., None])
    spacing = distances[:, :, 1] - distance
    terms = []
    for slope, reach in (
        (slopes[:, :, 0], distance),
        (slopes[:, :, 0], np.sqrt(distance * spacing)),
        (_mean(slopes, default=np.nan), distance),
        (_mean(slopes, default=np.nan), np.sqrt(distance * spacing)),
    ):
        # The squared weights make the first of these the cubic through both sides' slopes.
        offset = (nearest - line) * (1 - _ratio(reach, distance))
        extrapolated = nearest + slope * reach - line - offset
        terms.append(np.nansum(weights**2 * extrapolated, axis=0))
    middle = window.shape[1] // 2
    terms.append(_mean(window[:, middle - 2 : middle + 2], default=0) - line)
    terms.append(_mean(window, default=0) - line)
    terms.append(np.nanmedian(window, axis=1) - line)
    return np.column_stack(terms)


def _mean(values: Floats, default: float) -> Floats:
    """The mean of the last axis without its NaNs, or `default` where nothing else is left."""
    counts = np.isfinite(values).sum(axis=-1)
    return np.where(counts > 0, np.nansum(values, axis=-1) / np.maximum(counts, 1), default)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom == 0, np.nan, bottom)


@dataclass(frozen=True)
class Interpolation:
    """The known values of one column, and the models that interpolate between them."""

    method: ClassVar[str] = "time series"

    history: History
    floor: float
    unit: ScaleModel
    """The expected error of linear interpolation. Corrections are learned in this unit."""
    linear: RobustRegression | None
    forest: Forest | None
    spread: ScaleModel

    def predict(self, samples: Samples) -> Estimates:
        """An estimate for each cell whose series has a known value."""
        near = self.history.around(samples.rows)
        cells = np.flatnonzero(near.found)
        near = near.take(cells)
        if not len(cells):
            return _estimates(self.history, len(samples), cells, near, np.empty(0), np.empty(0))
        around = WindowFeatures.of(self.history, samples.rows.take(cells), near, self.floor)
        means, unit = around.line.copy(), self.unit.predict(around.scale_features)
        if self.linear:
            means += unit * self.linear.predict(around.regressors / unit[:, None])
        if self.forest:
            means += unit * self.forest.predict(around.features(unit))[:, 0]
        spreads = self.spread.predict(around.scale_features)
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
    units = ScaleModel.fit(around.scale_features, truth - around.line, floor)
    unit = units.predict(around.scale_features)
    residuals = (truth - around.line) / unit

    regression = _cross_fit_linear(masked, around.regressors / unit[:, None], residuals)
    linear, linear_oof = _if_better(*regression, residuals)
    left = residuals - linear_oof
    if np.abs(left * unit).mean() >= np.abs(truth - np.median(truth)).mean():
        return None
    limit, cells = np.quantile(np.abs(left), 1 - OUTLIERS), np.arange(len(left))
    trees = masked.cross_fit_trees(around.features(unit), left.clip(-limit, limit), cells, 0)
    forest, corrections = _if_better(*trees, left)
    means = around.line + unit * (linear_oof + corrections)
    spread = ScaleModel.fit(around.scale_features, means - truth, floor / 4)

    scored = masked.scored
    oof = _estimates(
        history,
        len(masked.examples),
        masked.cells[scored],
        masked.neighbours.take(scored),
        means[scored],
        spread.predict(around.scale_features[scored]),
    )
    predictor = Interpolation(history, floor, units, linear, forest, spread)
    importances = _importances(history, around, linear, unit, truth)
    return FitResult(history.column, predictor, oof, importances=importances)


def _cross_fit_linear(
    masked: MaskedSeries, x: Floats, y: Floats
) -> tuple[RobustRegression, Floats]:
    oof = np.zeros(len(y))
    for block in np.unique(masked.blocks):
        train, test = masked.trains & (masked.blocks != block), masked.blocks == block
        oof[test] = RobustRegression.fit(x[train], y[train]).predict(x[test])
    return RobustRegression.fit(x[masked.trains], y[masked.trains]), oof


def _if_better(model: T, oof: Floats, residuals: Floats) -> tuple[T | None, Floats]:
    """A model and its out-of-fold predictions, or none and zeros if they reduce no error."""
    useless = np.abs(residuals - oof).sum() >= np.abs(residuals).sum()
    return (None, np.zeros(len(oof))) if useless else (model, oof)


def _estimates(
    history: History, count: int, cells: Ints, near: Window, means: Floats, spreads: Floats
) -> Estimates:
    """Estimates for `count` cells, of which only `cells` have neighbours."""
    numbers, cited = np.full((2, count), np.nan), np.full((count, 2), -1)
    numbers[:, cells] = means, spreads
    cited[cells] = np.column_stack([near.before[:, 0], near.after[:, 0]])
    return Estimates(numbers[0], lambda cell: history.cite(cited[cell]), numbers[1])


def _importances(
    history: History,
    around: WindowFeatures,
    linear: RobustRegression | None,
    unit: Floats,
    truth: Floats,
) -> dict[str, float]:
    """Covariates count by how far they move the line, and time and entity share the line."""
    keys = (*history.timeline.entity, *history.timeline.time)
    line = float(np.abs(around.line - np.median(truth)).mean())
    moves = Counter[str]()
    moves.update(dict.fromkeys(keys, line / len(keys)))
    if linear:
        terms = linear.terms(around.regressors / unit[:, None]) * unit[:, None]
        for number, name in enumerate(history.covariates.columns):
            moves[name] += np.abs(terms[:, around.owners == number].sum(axis=1)).mean()
    return {name: float(move / moves.total()) for name, move in moves.items() if move > 0}
