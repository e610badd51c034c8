"""Average several methods' estimates, with weights that vary from cell to cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.optimize import fit_map
from prpmi.types import Estimates
from prpmi.values.scale import Scale

SMALLEST_ERROR = 1e-4
"""In standard deviations. It keeps logarithms finite where a method is exact."""
_TYPICAL_HANDICAP = 2.0
_UNTESTED_HANDICAP = 4.0
_PRIOR_WIDTHS = (2.0, 1.0)
_MAX_LOG_SPREAD = 5.0


@dataclass(frozen=True)
class EstimateMatrix:
    """Standardised estimates (cells, methods). The last method is the column's typical value."""

    means: Floats
    """0 where a method has no estimate."""
    present: Bools
    spreads: Floats
    """NaN where a method gives none."""

    @classmethod
    def of(cls, estimates: Sequence[Estimates], typical: Floats, scale: Scale) -> "EstimateMatrix":
        """Gather `estimates` and each cell's `typical` value."""
        means = scale.standardise(np.array([*(one.means for one in estimates), typical]).T)
        spreads = np.full(means.shape, np.nan)
        for method, one in enumerate(estimates):
            if one.spreads is not None:
                spreads[:, method] = one.spreads
        present = np.isfinite(means)
        # A wild cell can send a regression far beyond the column's range.
        means = scale.limit(means)
        return cls(means, present, spreads).only(present)

    def only(self, kept: Bools) -> "EstimateMatrix":
        """The marked methods, or the marked entries, with the others blank."""
        present = self.present & kept
        spreads = np.where(present, self.spreads, np.nan)
        return EstimateMatrix(np.where(present, self.means, 0), present, spreads)

    def where(self, cells: Bools) -> "EstimateMatrix":
        """The marked cells."""
        return EstimateMatrix(self.means[cells], self.present[cells], self.spreads[cells])


@dataclass(frozen=True)
class Blend:
    """A softmax over the methods, which favours each where it expects a small error."""

    errors: Floats
    """Each method's mean absolute error on out-of-fold cells."""
    usual_spreads: Floats
    parameters: Floats
    """(2, methods): each method's logit, and how fast it falls as the method's spread grows."""

    @classmethod
    def fit(cls, matrix: EstimateMatrix, answers: Floats) -> "Blend":
        """Minimise the squared error, starting from weights inverse to each method's own."""
        misses = np.abs(matrix.means - answers[:, None]) * matrix.present
        counts = matrix.present.sum(axis=0)
        # One imagined miss of a standard deviation keeps a few lucky cells from settling much.
        errors = (misses.sum(axis=0) + 1 / (1 + counts)) / np.maximum(counts, 1)
        given = np.isfinite(matrix.spreads)
        spreads = np.where(given, matrix.spreads, 0).sum(axis=0) / np.maximum(given.sum(axis=0), 1)
        errors, spreads = errors + SMALLEST_ERROR, np.where(spreads > 0, spreads, 1)
        prior = np.array([-2 * np.log(errors), np.ones(len(errors))])
        prior[0, counts == 0] -= _UNTESTED_HANDICAP
        prior[0, -1] -= _TYPICAL_HANDICAP
        doubts = cls(errors, spreads, prior).doubts(matrix)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            weights = _weights(parameters, doubts, matrix.present)
            means = (weights * matrix.means).sum(axis=1)
            residuals = means - answers
            square = (residuals @ residuals + SMALLEST_ERROR) / max(len(answers), 1)
            slopes = weights * (matrix.means - means[:, None]) * (residuals / square)[:, None]
            gradient = np.array([slopes.sum(axis=0), -(slopes * doubts).sum(axis=0)])
            return len(answers) * np.log(square) / 2, gradient

        return cls(errors, spreads, fit_map(loss, prior, np.array(_PRIOR_WIDTHS)[:, None]))

    def doubts(self, matrix: EstimateMatrix) -> Floats:
        """The logarithm of each spread over its method's usual one, or 0 without a spread."""
        ratios = np.where(np.isnan(matrix.spreads), 1, matrix.spreads / self.usual_spreads)
        return np.log(ratios + 1e-9).clip(-_MAX_LOG_SPREAD, _MAX_LOG_SPREAD)

    def apply(self, matrix: EstimateMatrix) -> tuple[Floats, Floats, Floats]:
        """Each cell's mean, the methods' weights in it, and features of the size of its error.

        The first sign is the logarithm of a guess at that size.
        """
        doubts = self.doubts(matrix)
        weights = _weights(self.parameters, doubts, matrix.present)
        means = (weights * matrix.means).sum(axis=1)
        guesses = (weights * self.errors * np.exp(doubts)).sum(axis=1)
        discord = (weights * np.abs(matrix.means - means[:, None])).sum(axis=1)
        features = np.column_stack([np.log(guesses), np.log1p(discord / guesses), doubts[:, :-1]])
        return means, weights, features


def _weights(parameters: Floats, doubts: Floats, present: Bools) -> Floats:
    logits = np.where(present, parameters[0] - parameters[1] * doubts, -np.inf)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
