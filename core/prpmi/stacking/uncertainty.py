"""Prediction intervals and random draws, calibrated on out-of-fold errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.optimize import fit_map
from prpmi.stacking.blend import SMALLEST_ERROR, Blend, EstimateMatrix
from prpmi.values.scale import Scale

COVERAGE = 0.9
_WHOLE_RANGE = 1e12
"""A reach that spans any column, for when too few errors are known to promise less."""
_KEPT_ERRORS = 1_000
_NEIGHBOURS = 100
_PRIOR_WIDTH = 0.5
_BINS, _BIN_PRIOR_CELLS = 5, 40


@dataclass(frozen=True)
class Uncertainty:
    """The distribution of one kind of fill around the truth, in standard deviations."""

    size_weights: Floats
    close_weights: Floats | None
    """In format 1: a logistic regression for the chance of being close."""
    reach: float
    """An interval's half width, in predicted sizes."""
    means: Floats
    """Some out-of-fold fills, in rising order."""
    residuals: Floats
    """For each of them, the truth less the fill, in predicted sizes."""
    trust: float
    reaches: Floats | None = None
    """In place of `reach`: one for each fifth of the `means`."""

    @classmethod
    def fit(cls, means: Floats, features: Floats, numbers: Floats, scale: Scale) -> "Uncertainty":
        """Learn from the out-of-fold `means`, their features of doubt and the true `numbers`."""
        design, errors = _design(features), scale.standardise(numbers) - means
        size_weights = _fit_sizes(design, np.abs(errors))
        sizes = _sizes(design, size_weights)
        # Bounds are rounded to the column's steps, which lets them reach half a step further.
        scores = np.maximum(np.abs(errors) - scale.step / scale.deviation / 2, 0) / sizes
        kept = np.argsort(means[:_KEPT_ERRORS], kind="stable")
        reach, bins = _conformal(scores), _bins(means[kept], means)
        reaches = np.full(_BINS, reach)
        for part in np.flatnonzero((counts := np.bincount(bins)) >= _BIN_PRIOR_CELLS):
            weight = counts[part] / (counts[part] + _BIN_PRIOR_CELLS)
            reaches[part] += weight * (_conformal(scores[bins == part]) - reach)
        trust = (len(means) + 1) / (len(means) + 2)
        return cls(size_weights, None, reach, means[kept], (errors / sizes)[kept], trust, reaches)

    def assess(self, features: Floats, means: Floats | None = None) -> tuple[Floats, Floats]:
        """Half the width of each fill's interval and, first, its chance of being close, or NaN."""
        design = _design(features)
        sizes = _sizes(design, self.size_weights)
        if self.close_weights is not None:
            return self.trust * expit(design @ self.close_weights), self.reach * sizes
        assert self.reaches is not None
        assert means is not None
        return np.full(len(sizes), np.nan), self.reaches[_bins(self.means, means)] * sizes

    def below(self, offsets: Floats, features: Floats) -> Floats:
        """The chance that the truth less the fill is under each of `offsets` (cells, any)."""
        sizes = _sizes(_design(features), self.size_weights)[:, None]
        shares = np.arange(1, len(self.residuals) + 1) / (len(self.residuals) + 1)
        if len(shares) < 2:
            return np.full(offsets.shape, 0.5)
        return np.interp(offsets / sizes, np.sort(self.residuals), shares)

    def draw(self, means: Floats, features: Floats, rng: np.random.Generator) -> Floats:
        """Add to each mean an out-of-fold error of a mean near it, which keeps skew and floors."""
        if not len(self.means):
            return means
        window = min(_NEIGHBOURS, len(self.means))
        nearest = np.searchsorted(self.means, means)
        first = (nearest - window // 2).clip(0, len(self.means) - window)
        residuals = self.residuals[first + rng.integers(window, size=len(means))]
        return means + residuals * _sizes(_design(features), self.size_weights)


def _fit_sizes(design: Floats, misses: Floats) -> Floats:
    """A gamma regression, which starts from taking the first sign at its word."""
    # A floor keeps the many exact fills of a column from shrinking the sizes of the others.
    misses = misses + SMALLEST_ERROR

    def loss(weights: Floats) -> tuple[float, Floats]:
        sizes = _sizes(design, weights)
        return float((np.log(sizes) + misses / sizes).sum()), (1 - misses / sizes) @ design

    return fit_map(loss, np.eye(design.shape[1])[1], _PRIOR_WIDTH)


def _conformal(scores: Floats) -> float:
    rank = math.ceil(COVERAGE * (len(scores) + 1))
    return float(np.sort(scores)[rank - 1]) + 1e-9 if rank <= len(scores) else _WHOLE_RANGE


def _bins(ordered: Floats, means: Floats) -> Ints:
    return np.searchsorted(ordered, means) * _BINS // (len(ordered) + 1)


def _design(features: Floats) -> Floats:
    return np.concatenate([np.ones((len(features), 1)), features], axis=1)


def _sizes(design: Floats, weights: Floats) -> Floats:
    return np.exp((design @ weights).clip(-30, 30))


_MOST_PATTERNS = 4
_ENOUGH_CELLS = 30


@dataclass(frozen=True)
class Blended:
    """Each cell's distribution, in standard deviations from the column's mean."""

    means: Floats
    weights: Floats
    """(cells, methods), with the typical value last."""
    confidences: Floats
    widths: Floats
    """Half the width of the 90% interval."""


@dataclass(frozen=True)
class Regime:
    """The blend and the calibration for cells that have estimates from the same methods."""

    pattern: Bools | None
    """Those methods, or None for any."""
    blend: Blend
    uncertainty: Uncertainty

    @classmethod
    def fit(
        cls, pattern: Bools | None, matrix: EstimateMatrix, numbers: Floats, scale: Scale
    ) -> "Regime":
        """Learn from out-of-fold estimates of the true `numbers`."""
        blend = Blend.fit(matrix, scale.standardise(numbers))
        means, _, features = blend.apply(matrix)
        return cls(pattern, blend, Uncertainty.fit(means, features, numbers, scale))


@dataclass(frozen=True)
class Stack:
    """Some regimes, of which the last takes any cell that is left."""

    regimes: tuple[Regime, ...]

    @classmethod
    def fit(cls, matrix: EstimateMatrix, numbers: Floats, scale: Scale, grouped: bool) -> "Stack":
        """Learn from out-of-fold estimates, which were made without whole groups if `grouped`."""
        ids = matrix.present @ (1 << np.arange(matrix.present.shape[1]))
        _, firsts, counts = np.unique(ids, return_index=True, return_counts=True)
        regimes = []
        usual = np.argsort(-counts, kind="stable")[: _MOST_PATTERNS if len(counts) > 1 else 0]
        for first, count in zip(firsts[usual], counts[usual], strict=True):
            pattern, cells = matrix.present[first], ids == ids[first]
            if grouped or count < _ENOUGH_CELLS:
                # A few groups show little, so cells with further estimates lend their errors.
                cells = matrix.present[:, pattern].all(axis=1)
            if cells.sum() >= _ENOUGH_CELLS:
                lent = matrix.where(cells).only(pattern)
                regimes.append(Regime.fit(pattern, lent, numbers[cells], scale))
        return cls((*regimes, Regime.fit(None, matrix, numbers, scale)))

    def apply(self, matrix: EstimateMatrix) -> Blended:
        """Blend each cell's estimates."""
        means, confidences, widths = np.zeros((3, len(matrix.means)))
        weights = np.zeros(matrix.means.shape)
        for regime, cells in self._assign(matrix):
            means[cells], weights[cells], features = regime.blend.apply(matrix.where(cells))
            confidences[cells], widths[cells] = regime.uncertainty.assess(features, means[cells])
        return Blended(means, weights, confidences, widths)

    def below(self, matrix: EstimateMatrix, points: Floats) -> Floats:
        """The chance that each cell's standardised truth is under each of its `points`."""
        chances = np.zeros(points.shape)
        for regime, cells in self._assign(matrix):
            means, _, features = regime.blend.apply(matrix.where(cells))
            chances[cells] = regime.uncertainty.below(points[cells] - means[:, None], features)
        return chances

    def draw(self, matrix: EstimateMatrix, rng: np.random.Generator) -> Floats:
        """A random standardised value for each cell."""
        drawn = np.zeros(len(matrix.means))
        for regime, cells in self._assign(matrix):
            means, _, features = regime.blend.apply(matrix.where(cells))
            drawn[cells] = regime.uncertainty.draw(means, features, rng)
        return drawn

    def _assign(self, matrix: EstimateMatrix) -> Iterator[tuple[Regime, Bools]]:
        left = np.ones(len(matrix.means), dtype=bool)
        for regime in self.regimes:
            cells = (
                left if regime.pattern is None else (matrix.present == regime.pattern).all(axis=1)
            )
            if cells.any():
                yield regime, cells
                left = left & ~cells
