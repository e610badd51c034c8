"""Regress a number on a few other numbers, whichever of them a row has.

Trees need many rows to follow a straight line. Here the column and its best predictors are taken
as jointly normal, which gives a regression for every pattern of gaps among the predictors.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from prpmi.methods.features import FeatureSpec, as_prediction
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.types import N_FOLDS, FitResult, LabeledSamples, Prediction, Samples, TrainingData
from prpmi.validation.cross_fit import cross_fit, folds_to_score
from prpmi.values.scale import mean_and_deviation, winsorize

MIN_CELLS = 4
MAX_CELLS = 2_000
MAX_PREDICTORS = 7
EM_STEPS = 8
RIDGE = 1e-6


@dataclass(frozen=True)
class Linear:
    """A joint normal distribution of some predictors and, last, the column itself."""

    method: ClassVar[str] = "regression"

    predictors: tuple[str, ...]
    centres: Floats
    scales: Floats
    covariance: Floats
    """Of the values less `centres`, over `scales`."""

    def predict(self, samples: Samples) -> Prediction:
        """The conditional mean and spread of each cell."""
        return as_prediction(self.outputs(samples.rows), None, samples.rows, self.predictors)

    def outputs(self, rows: Rows) -> Floats:
        """The outputs that `as_prediction` takes."""
        values = FeatureSpec(self.predictors, ()).encode(rows)
        values = (values - self.centres[:-1]) / self.scales[:-1]
        shown = ~np.isnan(values)
        (slopes, variances), patterns = self._regressions, _patterns(shown)
        means = (np.where(shown, values, 0) * slopes[patterns, -1, :-1]).sum(axis=1)
        outputs = np.column_stack([means, np.abs(variances[patterns, -1, -1]) ** 0.5])
        outputs[patterns == 0] = np.nan
        return outputs * self.scales[-1] + (self.centres[-1], 0)

    @cached_property
    def _regressions(self) -> tuple[Floats, Floats]:
        return _condition(self.covariance, np.arange(2 ** len(self.predictors)))


def fit_linear(data: TrainingData) -> Iterable[FitResult]:
    """Fit each number column that other numbers help to tell."""
    layout = FeatureSpec(FeatureSpec.numbers_of(data.rows), ())
    for name, examples in data.examples.items():
        others = layout.without(name)
        if examples.numbers is not None and others.numbers and len(examples) >= MIN_CELLS:
            cells = np.arange(min(len(examples), N_FOLDS * MAX_CELLS))
            rows = examples.samples.rows.view(cells)
            table = np.column_stack([others.encode(rows), examples.numbers[cells]])
            yield from _learn(data, examples, others.numbers, winsorize(table))


def _learn(
    data: TrainingData, examples: LabeledSamples, names: tuple[str, ...], table: Floats
) -> Iterable[FitResult]:
    if not examples.can_cross_fit:
        return
    # With rows to spare, the model that is scored is the one that serves. A refit could meet
    # other outliers, and so give spreads that no out-of-fold cell has calibrated.
    held = folds_to_score(data, examples)
    folds = examples.folds[: len(table)]
    linear, importances = _fit(names, table[folds != held[0]] if len(held) == 1 else table)

    def fit(train: Bools) -> Linear:
        return linear if len(held) == 1 else _fit(names, table[train[: len(table)]])[0]

    if importances:
        yield cross_fit(examples, fit, linear, held, importances=importances)


def _fit(names: tuple[str, ...], table: Floats) -> tuple[Linear, dict[str, float]]:
    """The model of the last column of `table`, and each predictor's share of what it explains."""
    centres, scales = mean_and_deviation(table[:MAX_CELLS])
    values = (table[:MAX_CELLS] - centres) / scales
    gains = _select(np.nan_to_num(values))
    kept = [*gains, len(names)]
    shifts, covariance = _estimate(values[:, kept])
    centres, scales = centres[kept] + shifts * scales[kept], scales[kept]
    linear = Linear(tuple(names[i] for i in gains), centres, scales, covariance)
    return linear, {names[i]: gain / sum(gains.values()) for i, gain in gains.items()}


def _select(values: Floats) -> dict[int, float]:
    """Add predictors of the last column while each explains more than the best of chance would."""
    count, width = values.shape
    residual, gains = values.T @ values / count, dict[int, float]()
    while len(gains) < min(MAX_PREDICTORS, count - 2) and residual[-1, -1] > RIDGE:
        explained = residual[-1, :-1] ** 2 / (residual.diagonal()[:-1] + RIDGE)
        best = int(explained.argmax())
        left = max(1 - explained[best] / residual[-1, -1], 1e-12)
        if -(count - len(gains) - 2) * np.log(left) < 2 * np.log(width):
            break
        gains[best] = float(explained[best])
        residual = residual - np.outer(residual[best], residual[best]) / residual[best, best]
    return gains


def _estimate(values: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of rows with gaps, by expectation-maximisation."""
    shown = ~np.isnan(values)
    patterns, groups, counts = np.unique(_patterns(shown), return_inverse=True, return_counts=True)
    complete = values[shown.all(axis=1)]
    # The complete rows are the better start, as they keep a tight relation tight.
    start = complete if len(complete) > 3 * values.shape[1] else np.nan_to_num(values)
    mean, covariance = start.mean(axis=0), _scatter(start)
    for _ in range(EM_STEPS):
        slopes, variances = _condition(covariance, patterns)
        filled = mean + np.einsum("rij,rj->ri", slopes[groups], np.where(shown, values - mean, 0))
        unseen = np.tensordot(counts, variances, 1) / len(values)
        mean, covariance = filled.mean(axis=0), _scatter(filled) + unseen
    return mean, covariance


def _scatter(values: Floats) -> Floats:
    return np.atleast_2d(np.cov(values, rowvar=False, bias=True))


def _patterns(shown: Bools) -> Ints:
    """Each row's known cells as the bits of a number."""
    return shown @ (1 << np.arange(shown.shape[1]))


def _condition(covariance: Floats, patterns: Ints) -> tuple[Floats, Floats]:
    """For each pattern, the slopes of every column on the known ones, and the covariance left."""
    width = len(covariance)
    shown = patterns[:, None] >> np.arange(width) & 1
    block = covariance * shown[:, :, None] * shown[:, None, :]
    block += np.eye(width) * (1 - shown + RIDGE)[:, None, :]
    slopes = np.linalg.solve(block, covariance * shown[:, :, None]).transpose(0, 2, 1)
    return slopes, covariance - slopes @ covariance
