"""A logistic model of relevance on some twenty features: too small to remember its examples.

A passage is relevant if it is about the row and tells the column's value. The two chances are
modelled apart, so that a long page on the right topic cannot pass for the row's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from prpmi.retrieve.relevance.features import ABOUT, TELLS
from prpmi.retrieve.relevance.overlap import Overlap, Pair
from prpmi.shared.arrays import Bools, Floats

PULL = 1.0
"""How strongly the weights are drawn to their starting values."""
LEEWAY = 1.4
"""The factor by which known cells may favour a passage more than at the start."""
UNSAID = 0.35
"""What a passage about the row is worth without the answer in so many words: it may imply it."""
_TINY = 1e-9

Bounds = list[tuple[float | None, float | None]]


@dataclass(frozen=True)
class WordJudge:
    """Judges a passage by the words that it shares with the row."""

    overlap: Overlap
    weights: Floats
    unsaid: float

    @classmethod
    def untaught(cls) -> "WordJudge":
        """A judge with the starting weights, for a column whose known cells had no passages."""
        overlap = Overlap.learn(())
        return cls(overlap, overlap.start, UNSAID)

    @classmethod
    def from_labels(cls, pairs: Sequence[Pair], relevant: Floats) -> "WordJudge":
        """Learn from labels between 0 and 1."""
        overlap = Overlap.learn(pairs)
        features, never = overlap.features(pairs), np.zeros(len(pairs))
        weights = _fit(overlap.start, features, relevant, never, None)
        return cls(overlap, weights, 0.0)

    @classmethod
    def from_answers(cls, pairs: Sequence[Pair], holds: Bools, by_chance: Floats) -> "WordJudge":
        """Learn from which passages hold their row's answer, as any passage may `by_chance`.

        Where passages never state answers, the signs of being about the row keep their weights.
        """
        overlap = Overlap.learn(pairs)
        features, seen = overlap.features(pairs), holds.astype(float)
        weights = _fit(overlap.start, features, seen, by_chance, _bounds(overlap))
        return cls(overlap, weights, UNSAID)

    def chances(self, pairs: Sequence[Pair]) -> Floats:
        """How relevant each passage is, from 0 to 1."""
        about, tells = _factors(self.weights, self.overlap.features(pairs))
        return about * (self.unsaid + (1 - self.unsaid) * tells)

    def hindsight(self, pairs: Sequence[Pair], holds: Bools, by_chance: Floats) -> Floats:
        """How relevant each passage is, given whether it holds the answer: labels to teach with."""
        about, tells = _factors(self.weights, self.overlap.features(pairs))
        telling = about * tells * holds
        unstated = np.where(holds, by_chance, 1 - by_chance)
        worth = telling + self.unsaid * about * (1 - tells) * unstated
        return worth / (telling + (1 - about * tells) * unstated + _TINY)


def _factors(weights: Floats, features: Floats) -> tuple[Floats, Floats]:
    terms = features * weights
    return expit(terms[:, : -len(TELLS)].sum(axis=1)), expit(terms[:, -len(TELLS) :].sum(axis=1))


def _fit(
    start: Floats, features: Floats, seen: Floats, by_chance: Floats, bounds: Bounds | None
) -> Floats:
    """The weights under which `seen` is likeliest, near those at the `start`."""
    about_features, tells_features = np.hsplit(features, [-len(TELLS)])

    def loss(weights: Floats) -> tuple[float, Floats]:
        about, tells = _factors(weights, features)
        earned = (1 - by_chance) * about * tells
        expected = np.clip(by_chance + earned, _TINY, 1 - _TINY)
        misfit = -(seen @ np.log(expected) + (1 - seen) @ np.log1p(-expected))
        slope = (expected - seen) / (expected * (1 - expected)) * earned
        slopes = np.append(
            slope * (1 - about) @ about_features, slope * (1 - tells) @ tells_features
        )
        drift = weights - start
        return float(misfit + PULL * (drift @ drift) / 2), slopes + PULL * drift

    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x


def _bounds(overlap: Overlap) -> Bounds:
    """Known cells may make the test of being about the row far stricter, but only a little laxer.

    That sequels often share a director must not make one's page pass for another's.
    """
    bias, *signs = ABOUT.values()
    return [
        (None, bias / LEEWAY),
        *((0, w * LEEWAY) if w > 0 else (None, w) for w in signs),
        (0, 0 if overlap.named > 0.5 else None),  # lacking the name, where most rows find it
        *((0, None) for _ in overlap.columns[1:]),
        *((None, None) for _ in TELLS),
    ]
