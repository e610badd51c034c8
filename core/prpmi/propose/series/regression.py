"""Small linear models that wild cells cannot sway."""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Floats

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
    """The expected size of an error, whose logarithm is linear in some signs."""

    centres: Floats
    weights: Floats
    typical: float

    @classmethod
    def fit(cls, signs: Floats, errors: Floats, floor: float) -> "Spread":
        """Fit to the sizes of errors, none of which counts as less than `floor`."""
        centres, sizes = signs.mean(axis=0), np.abs(errors) + floor
        logarithms = np.log(sizes)
        weights = _ridge(signs - centres, logarithms - logarithms.mean(), np.ones(len(sizes)))
        shape = cls(centres, weights, 1.0).predict(signs)
        return cls(centres, weights, float(sizes.sum() / shape.sum()))

    def predict(self, signs: Floats) -> Floats:
        """The expected size of each error."""
        logarithms = ((signs - self.centres) * self.weights).sum(axis=1)
        return self.typical * np.exp(logarithms.clip(-MOST_SPREAD, MOST_SPREAD))


def _ridge(inputs: Floats, outputs: Floats, trust: Floats) -> Floats:
    """Weighted ridge regression that does not depend on the inputs' units."""
    gram = inputs.T @ (inputs * trust[:, None])
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    penalised = gram / np.outer(lengths, lengths) + np.eye(len(gram)) * RIDGE / len(inputs)
    return np.linalg.solve(penalised, inputs.T @ (outputs * trust) / lengths) / lengths
