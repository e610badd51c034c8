"""A logistic model of relevance on a dozen features: too small to remember its examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from prpmi.retrieve.relevance.overlap import Overlap
from prpmi.retrieve.relevance.pairs import Pair
from prpmi.shared.arrays import Bools, Floats

PULL = 0.5
"""How strongly the weights are drawn to their starting values."""
_TINY = 1e-9


@dataclass(frozen=True)
class WordJudge:
    """Judges a passage by the words that it shares with the row."""

    overlap: Overlap
    weights: Floats

    @classmethod
    def from_scores(cls, pairs: Sequence[Pair], relevant: Floats) -> "WordJudge":
        """Learn from labels between 0 and 1."""
        overlap = Overlap.learn(pairs)
        weights, _ = _fit(overlap, overlap.features(pairs), relevant, np.zeros(len(pairs)), 1.0)
        return cls(overlap, weights)

    @classmethod
    def from_answers(
        cls, pairs: Sequence[Pair], holds: Bools, by_chance: Floats
    ) -> tuple["WordJudge", Floats]:
        """Learn from which passages hold their row's answer, and return labels for them.

        Any passage holds a common answer `by_chance`, and one about the row may leave it unsaid.
        So the model has a relevant passage state the answer at some rate, which it learns too.
        Where passages never state answers, the weights stay where they started.
        """
        overlap = Overlap.learn(pairs)
        features = overlap.features(pairs)
        weights, rate = _fit(overlap, features, holds.astype(float), by_chance, 0.0)
        prior = expit(features @ weights)
        if_relevant = by_chance + (1 - by_chance) * rate
        relevant = prior * np.where(holds, if_relevant, 1 - if_relevant)
        irrelevant = (1 - prior) * np.where(holds, by_chance, 1 - by_chance)
        return cls(overlap, weights), relevant / (relevant + irrelevant + _TINY)

    def chances(self, pairs: Sequence[Pair]) -> Floats:
        """The chance that each passage is relevant."""
        return expit((self.overlap.features(pairs) * self.weights).sum(axis=1))


def _fit(
    overlap: Overlap, features: Floats, seen: Floats, by_chance: Floats, least_rate: float
) -> tuple[Floats, float]:
    """The likeliest weights, and the rate at which relevance shows in `seen`."""

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, rate = parameters[:-1], parameters[-1]
        relevant = expit(features @ weights)
        expected = np.clip(by_chance + (1 - by_chance) * rate * relevant, _TINY, 1 - _TINY)
        misfit = -(seen @ np.log(expected) + (1 - seen) @ np.log1p(-expected))
        slope = (expected - seen) / (expected * (1 - expected)) * (1 - by_chance) * relevant
        drift = weights - overlap.start
        slopes = features.T @ (slope * rate * (1 - relevant)) + PULL * drift
        return misfit + PULL * (drift @ drift) / 2, np.append(slopes, slope.sum())

    # A sign of a match never counts against a passage, nor a sign of a mismatch for it.
    signs = [
        (0, None) if w > 0 else (None, w / 2) if w < 0 else (None, None) for w in overlap.start
    ]
    bounds = [(None, None), *signs[1:], (least_rate, 1.0)]
    start = np.append(overlap.start, max(least_rate, 0.5))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:-1], float(best[-1])
