"""A logistic model of relevance on some twenty features: too small to remember its examples.

A passage is relevant if it is about the row and tells the column's value. The two probabilities are
modelled apart, so that a long page on the right topic cannot pass for the row's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from prpmi.retrieve.relevance.overlap import ABOUT, TELLS, OverlapFeatures
from prpmi.retrieve.relevance.passages import Pair
from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.optimize import fit_map

LEEWAY = 1.4
"""The factor by which known cells may raise a weight above its prior."""
UNSTATED_WEIGHT = 0.35
"""The relevance of a passage that is about the row but states no answer: it may imply one."""
_TINY = 1e-9


@dataclass(frozen=True)
class OverlapClassifier:
    """Scores a passage by the words that it shares with the row."""

    overlap: OverlapFeatures
    weights: Floats
    unstated_weight: float

    @classmethod
    def untrained(cls) -> "OverlapClassifier":
        """With the prior weights, for a column whose known cells had no passages."""
        overlap = OverlapFeatures.fit(())
        return cls(overlap, overlap.prior, UNSTATED_WEIGHT)

    @classmethod
    def from_labels(cls, pairs: Sequence[Pair], relevant: Floats) -> "OverlapClassifier":
        """Learn from labels between 0 and 1."""
        overlap = OverlapFeatures.fit(pairs)
        weights = _fit(overlap.prior, overlap.features(pairs), relevant, np.zeros(len(pairs)))
        return cls(overlap, weights, 0.0)

    @classmethod
    def from_answers(
        cls, pairs: Sequence[Pair], has_answer: Bools, base_rates: Floats
    ) -> "OverlapClassifier":
        """Learn from which passages hold their row's answer, as any does at its base rate.

        Where passages never state answers, the `ABOUT` features keep their prior weights.
        """
        overlap = OverlapFeatures.fit(pairs)
        features, seen = overlap.features(pairs), has_answer.astype(float)
        weights = _fit(overlap.prior, features, seen, base_rates, _bounds(overlap))
        return cls(overlap, weights, UNSTATED_WEIGHT)

    def predict_proba(self, pairs: Sequence[Pair]) -> Floats:
        """How relevant each passage is, from 0 to 1."""
        about, tells = _factors(self.weights, self.overlap.features(pairs))
        return about * (self.unstated_weight + (1 - self.unstated_weight) * tells)

    def posterior(self, pairs: Sequence[Pair], has_answer: Bools, base_rates: Floats) -> Floats:
        """Each passage's relevance given whether it holds the answer, to use as a label."""
        about, tells = _factors(self.weights, self.overlap.features(pairs))
        telling = about * tells * has_answer
        unstated = np.where(has_answer, base_rates, 1 - base_rates)
        relevant = telling + self.unstated_weight * about * (1 - tells) * unstated
        return relevant / (telling + (1 - about * tells) * unstated + _TINY)


def _factors(weights: Floats, features: Floats) -> tuple[Floats, Floats]:
    terms = features * weights
    return expit(terms[:, : -len(TELLS)].sum(axis=1)), expit(terms[:, -len(TELLS) :].sum(axis=1))


def _fit(
    prior: Floats, features: Floats, seen: Floats, base_rates: Floats, bounds: Floats | None = None
) -> Floats:
    """The most probable weights, where a passage is `seen` if it is relevant or by chance."""
    of_about, of_tells = np.hsplit(features, [-len(TELLS)])

    def loss(weights: Floats) -> tuple[float, Floats]:
        about, tells = _factors(weights, features)
        explained = (1 - base_rates) * about * tells
        expected = np.clip(base_rates + explained, _TINY, 1 - _TINY)
        log_loss = -float(seen @ np.log(expected) + (1 - seen) @ np.log1p(-expected))
        errors = (expected - seen) / (expected * (1 - expected)) * explained
        return log_loss, np.append(errors * (1 - about) @ of_about, errors * (1 - tells) @ of_tells)

    return fit_map(loss, prior, bounds=bounds, rough=False)


def _bounds(overlap: OverlapFeatures) -> Floats:
    """Known cells may make the test of being about the row far stricter, but only a little laxer.

    That sequels often share a director must not make one's page pass for another's.
    """
    bias, *weights = ABOUT.values()
    bounds = [
        (-np.inf, bias / LEEWAY),
        *((0, w * LEEWAY) if w > 0 else (-np.inf, w) for w in weights),
        (0, 0 if overlap.named > 0.5 else np.inf),  # lacking the name, where most rows find it
        *((0, np.inf) for _ in overlap.columns[1:]),
        *((-np.inf, np.inf) for _ in TELLS),
    ]
    return np.array(bounds)
