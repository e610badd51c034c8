"""How far a filled number may be from the truth, learned from held-back errors.

Signs of doubt predict the size of each error. Errors divided by that size are alike from cell to
cell, so their quantile gives split-conformal intervals, and resampling them gives random draws.
"""

import math
from dataclasses import dataclass

import numpy as np

from prpmi.choose.blend import SMALLEST_ERROR, most_likely
from prpmi.choose.scale import CLOSE, Scale
from prpmi.shared.arrays import Bools, Floats

COVERAGE = 0.9
_WHOLE_RANGE = 1e12
"""A reach that spans any column, for when too few errors are known to promise less."""
_KEPT_ERRORS = 1_000
_NEIGHBOURS = 100
_PRIOR_WIDTH = 0.5
_CLOSE_SLOPE = 1.3
"""About how fast the log-odds of being close fall with the logarithm of the error's size."""


@dataclass(frozen=True)
class Uncertainty:
    """The distribution of one kind of fill around the truth, in standard deviations."""

    size_weights: Floats
    close_weights: Floats
    reach: float
    """An interval's half width, in predicted sizes."""
    means: Floats
    """Some held-back fills, in rising order."""
    residuals: Floats
    """For each of them, the truth less the fill, in predicted sizes."""
    trust: float

    @classmethod
    def fit(cls, means: Floats, signs: Floats, numbers: Floats, scale: Scale) -> "Uncertainty":
        """Learn from the held-back `means`, their signs of doubt and the true `numbers`."""
        design, errors = _design(signs), scale.standardise(numbers) - means
        size_weights = _fit_sizes(design, np.abs(errors))
        sizes = _sizes(design, size_weights)
        # Bounds are rounded to the column's steps, which lets them reach half a step further.
        scores = np.sort(np.maximum(np.abs(errors) - scale.step / scale.deviation / 2, 0) / sizes)
        rank = math.ceil(COVERAGE * (len(scores) + 1))
        reach = float(scores[rank - 1]) + 1e-9 if rank <= len(scores) else _WHOLE_RANGE
        close = scale.close(scale.restore(means) - numbers)
        kept = np.argsort(means[:_KEPT_ERRORS], kind="stable")
        return cls(
            size_weights,
            _fit_closeness(design, close, size_weights),
            reach,
            means[kept],
            (errors / sizes)[kept],
            (len(means) + 1) / (len(means) + 2),
        )

    def assess(self, signs: Floats) -> tuple[Floats, Floats]:
        """Each fill's chance of being close, and the half width of its interval."""
        design = _design(signs)
        chances = _logistic(design @ self.close_weights)
        return self.trust * chances, self.reach * _sizes(design, self.size_weights)

    def draw(self, means: Floats, signs: Floats, rng: np.random.Generator) -> Floats:
        """Add to each mean the error of a held-back fill near it, which keeps skew and floors."""
        if not len(self.means):
            return means
        window = min(_NEIGHBOURS, len(self.means))
        nearest = np.searchsorted(self.means, means)
        first = (nearest - window // 2).clip(0, len(self.means) - window)
        residuals = self.residuals[first + rng.integers(window, size=len(means))]
        return means + residuals * _sizes(_design(signs), self.size_weights)


def _fit_sizes(design: Floats, misses: Floats) -> Floats:
    """A gamma regression, which starts from taking the first sign at its word."""
    # A floor keeps the many exact fills of a column from shrinking the sizes of the others.
    misses = misses + SMALLEST_ERROR

    def loss(weights: Floats) -> tuple[float, Floats]:
        sizes = _sizes(design, weights)
        return float((np.log(sizes) + misses / sizes).sum()), (1 - misses / sizes) @ design

    return most_likely(loss, np.eye(design.shape[1])[1], _PRIOR_WIDTH)


def _fit_closeness(design: Floats, close: Bools, size_weights: Floats) -> Floats:
    """A logistic regression, which starts from what the predicted sizes imply."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights
        value = (np.logaddexp(0, logits) - close * logits).sum()
        return float(value), (_logistic(logits) - close) @ design

    prior = -_CLOSE_SLOPE * size_weights
    prior[0] += _CLOSE_SLOPE * math.log(CLOSE) + 0.5
    return most_likely(loss, prior, _PRIOR_WIDTH)


def _design(signs: Floats) -> Floats:
    return np.concatenate([np.ones((len(signs), 1)), signs], axis=1)


def _sizes(design: Floats, weights: Floats) -> Floats:
    return np.exp((design @ weights).clip(-30, 30))


def _logistic(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2
