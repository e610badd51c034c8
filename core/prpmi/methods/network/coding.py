"""The network's view of a row: its inputs, its outputs and the loss between them."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from prpmi.methods.features import FeatureSpec
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.values.scale import mean_and_deviation

RAMP_INPUTS = 160
"""The number columns share about so many ramps."""
MIN_RAMPS, MAX_RAMPS = 2, 16
MAX_DEVIATIONS = 8.0
"""Inputs are clipped this far from the mean, so that one wild value does no harm."""
MIN_SPREAD = 0.1
RAMP_HEIGHT = 0.5
TAIL = 0.002
"""The normal score of a column's least value is that of this quantile."""


@dataclass(frozen=True)
class FeatureEncoder:
    """Maps the features of a `FeatureSpec` without texts to the network's inputs and outputs.

    A number enters standardised, as a normal score, and as ramps that each rise between two of
    its quantiles. It leaves as a standardised mean and the logarithm of its expected error.
    A category enters one-hot and leaves as logits. A gap enters as zeros and a flag.
    """

    centres: Floats
    scales: Floats
    knots: Floats
    """The standardised quantiles (ramps + 1, numbers)."""
    starts: Ints
    """Where each category's codes begin among those of all categories, and where the last ends."""

    @classmethod
    def fit(cls, layout: FeatureSpec, features: Floats) -> "FeatureEncoder":
        """Measure the columns."""
        numbers = features[:, : len(layout.numbers)]
        ramps = np.clip(RAMP_INPUTS // max(len(layout.numbers), 1), MIN_RAMPS, MAX_RAMPS)
        centres, scales = mean_and_deviation(numbers)
        shares = np.linspace(0, 1, ramps + 1)
        knots = np.array([np.nanquantile(z, shares) for z in ((numbers - centres) / scales).T])
        starts = np.cumsum([0, *(len(category.values) + 1 for category in layout.categories)])
        return cls(centres, scales, knots.reshape(-1, ramps + 1).T.astype(np.float32), starts)

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return 2 * len(self.centres) + int(self.starts[-1])

    @cached_property
    def _ramps(self) -> tuple[Floats, Floats, Floats]:
        """Each ramp's foot and slope, and about its mean, to centre it."""
        widths = np.diff(self.knots, axis=0)
        slopes = (widths > 1e-6) / np.maximum(widths, 1e-6)
        means = 1 - (np.arange(len(widths), dtype=np.float32) + 0.5) / len(widths)
        return self.knots[:-1], slopes, means[:, None] * (slopes > 0)

    @cached_property
    def _rises(self) -> Floats:
        """How far the normal score rises along each ramp."""
        scores = [NormalDist().inv_cdf(p) for p in np.linspace(TAIL, 1 - TAIL, len(self.knots))]
        return np.diff(scores).astype(np.float32)

    def standardise(self, features: Floats) -> Floats:
        """The features with each number in standard deviations from its mean."""
        values, count = features.copy(), len(self.centres)
        values[:, :count] = np.clip((values[:, :count] - self.centres) / self.scales, -1e3, 1e3)
        return values.astype(np.float32)

    def inputs(self, values: Floats, shown: Bools) -> Floats:
        """The inputs for standardised features, of which only the `shown` are read."""
        count, (feet, slopes, means) = len(self.centres), self._ramps
        numbers = np.where(shown[:, :count], values[:, :count], 0)
        ramps = ((numbers[:, None] - feet) * slopes).clip(0, 1) - means
        ramps *= shown[:, None, :count]
        return np.concatenate(
            [
                numbers.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS),
                self._rises @ ramps,
                RAMP_HEIGHT * ramps.reshape(len(values), feet.size),
                self._one_hot(values, shown),
                ~shown,
            ],
            axis=1,
        )

    def plain_inputs(self, values: Floats, shown: Bools) -> Floats:
        """The inputs without ramps, for estimators that users bring."""
        numbers = np.where(shown, values, 0)[:, : len(self.centres)]
        return np.hstack([numbers, self._one_hot(values, shown), ~shown], dtype=np.float64)

    def decode(self, outputs: Floats, feature: int) -> Floats:
        """One feature's mean and spread, or the chance of each of its codes."""
        count = len(self.centres)
        if feature >= count:
            start, end = 2 * count + self.starts[feature - count : feature - count + 2]
            odds = _odds(outputs[:, start:end])
            return odds / odds.sum(axis=1, keepdims=True)
        pair = outputs[:, [feature, count + feature]]
        pair[:, 1] = _spreads(pair[:, 1])
        return self.restore(pair, feature)

    def restore(self, pairs: Floats, feature: int) -> Floats:
        """Standardised means and spreads (cells, 2) in a number's own unit."""
        return pairs * self.scales[feature] + (self.centres[feature], 0)

    def best_guesses(self, outputs: Floats) -> Floats:
        """Each feature's standardised mean or likeliest code, and its doubt (2, rows, features).

        The doubt is a number's variance, or the chance that the code is wrong.
        """
        count = len(self.centres)
        chances = np.split(self._chances(outputs), self.starts[1:], axis=1)[:-1]
        variances = np.pi / 2 * _spreads(outputs[:, count : 2 * count]) ** 2
        guesses = np.column_stack([outputs[:, :count], *(c.argmax(axis=1) for c in chances)])
        doubts = np.column_stack([variances, *(1 - c.max(axis=1) for c in chances)])
        return np.array([guesses, doubts])

    def slopes(self, outputs: Floats, values: Floats, asked: Bools) -> Floats:
        """The loss's gradient at the outputs, from the `asked` cells alone.

        Squared errors are divided by their expected size, so that a column that can be told
        well is not drowned by one that cannot.
        """
        count = len(self.centres)
        wanted = asked[:, :count]
        errors = np.where(wanted, outputs[:, :count] - values[:, :count], 0)
        spreads = _spreads(outputs[:, count : 2 * count])
        means = (errors / np.maximum(spreads, MIN_SPREAD)).clip(-20, 20)
        sizes = 0.3 * wanted * (1 - (np.abs(errors) + 0.002) / spreads).clip(-5, 1)
        classes = self._chances(outputs) - self._one_hot(values, asked)
        classes *= np.repeat(asked[:, count:], np.diff(self.starts), axis=1)
        return np.concatenate([means, sizes, 2 * classes], axis=1, dtype=np.float32) / len(values)

    def _one_hot(self, values: Floats, shown: Bools) -> Floats:
        count = len(self.centres)
        rows, categories = shown[:, count:].nonzero()
        hot = np.zeros((len(values), self.starts[-1]), dtype=np.float32)
        hot[rows, self.starts[categories] + values[rows, count + categories].astype(np.intp)] = 1
        return hot

    def _chances(self, outputs: Floats) -> Floats:
        odds = _odds(outputs[:, 2 * len(self.centres) :])
        totals = np.add.reduceat(odds, self.starts[:-1], axis=1)
        return odds / np.repeat(totals, np.diff(self.starts), axis=1)


def _odds(logits: Floats) -> Floats:
    return np.exp(logits.clip(-30, 30))


def _spreads(logarithms: Floats) -> Floats:
    return np.exp(logarithms.clip(-8, 4))
