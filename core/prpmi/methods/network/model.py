"""The trained network, and its predictions for one column."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from prpmi.methods.features import FeatureSpec, as_prediction
from prpmi.methods.network.coding import FeatureEncoder
from prpmi.methods.network.mlp import Mlp
from prpmi.methods.network.neighbours import Memory
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats
from prpmi.stacking.choices import RANKS, ranked
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.types import Candidates, Estimates, FitResult, LabeledSamples, Prediction, Samples
from prpmi.values.forms import Form

PROBES = 2_000
ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Network:
    """A trained network with its view of a row."""

    layout: FeatureSpec
    coding: FeatureEncoder
    mlp: Mlp

    def predict(self, rows: Rows, feature: int) -> Floats:
        """The outputs for one feature, as `as_prediction` takes them."""
        values = self.coding.standardise(self.layout.encode(rows))
        outputs = np.concatenate([self.coding.decode(part, feature) for part in self._run(values)])
        return np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, outputs)

    def remember(self, values: Floats) -> Memory:
        """Fill the gaps of standardised rows."""
        parts = [self.coding.best_guesses(part) for part in self._run(values)]
        guesses, doubts = np.concatenate(parts, axis=1, dtype=np.float32)
        gaps = np.isnan(values)
        return Memory(self.layout, self.coding, np.where(gaps, guesses, values), doubts * gaps)

    def importances(self, values: Floats, feature: int) -> Floats:
        """How far one feature's outputs move when each other feature comes from another row."""
        width = values.shape[1]
        rows = values[: max(PROBES // width, 2)].copy()
        rows[:, feature] = np.nan
        probes, others = np.tile(rows, (width + 1, 1, 1)), np.roll(rows, 1, axis=0)
        probes[np.arange(width), :, np.arange(width)] = np.where(np.isnan(others), rows, others).T
        probes[:, np.isnan(rows)] = np.nan
        parts = [self.coding.decode(part, feature) for part in self._run(probes.reshape(-1, width))]
        outputs = np.concatenate(parts).reshape(width + 1, len(rows), -1)
        if feature < len(self.layout.numbers):
            outputs = outputs[:, :, :1]
        moves = ((outputs[:-1] - outputs[-1]) ** 2).sum(axis=(1, 2))
        moves[feature] = 0
        return moves / (moves.sum() or 1)

    def _run(self, values: Floats) -> Iterable[Floats]:
        for start in range(0, max(len(values), 1), ROWS_AT_ONCE):
            part = values[start : start + ROWS_AT_ONCE]
            yield self.mlp.forward(self.coding.inputs(part, ~np.isnan(part))).outputs


@dataclass(frozen=True)
class NetworkColumn:
    """The shared network's answers for one column."""

    method: ClassVar[str] = "network"

    network: Network
    feature: int
    classes: tuple[str, ...] | None
    relies_on: tuple[str, ...]

    def predict(self, samples: Samples) -> Prediction:
        """Estimates of a number, or the likeliest classes."""
        outputs = self.network.predict(samples.rows, self.feature)
        return as_prediction(outputs, self.classes, samples.rows, self.relies_on)


_FEWEST_CELLS = 30
_QUANTILES = 100


@dataclass(frozen=True)
class OnePass:
    """One column's outputs of the network, calibrated on out-of-fold cells."""

    column: NetworkColumn
    trust: float = 1.0
    """What the network's chances for classes are scaled by."""
    misses: tuple[float, ...] = ()
    """For a number: the percentiles of its errors, in predicted spreads."""
    close: float = 0.0
    """Errors up to this size count as right."""

    @classmethod
    def of(cls, examples: LabeledSamples, one: FitResult) -> "OnePass | None":
        """Calibrate the network on its out-of-fold predictions, if there are enough."""
        column, form = cast(NetworkColumn, one.predictor), examples.samples.column.form
        if form is None:
            values, chances = ranked(cast(Candidates, one.oof), len(examples))
            trust = (values[:, 0] == examples.answers).sum() / (chances[:, 0].sum() + 1)
            return cls(column, min(float(trust), 1))
        if examples.samples.column.transform:
            return None  # only the stacker knows its scale
        numbers, held = cast(Floats, examples.numbers), cast(Estimates, one.oof)
        misses = np.abs(held.means - numbers) / cast(Floats, held.spreads)
        if np.isfinite(misses).sum() < _FEWEST_CELLS:
            return None
        quantiles = np.nanquantile(misses, np.arange(1, _QUANTILES) / _QUANTILES)
        return cls(column, misses=tuple(quantiles.tolist()), close=form.step / 2)

    def classes(self, outputs: Floats) -> list[tuple[str, float]]:
        """The likeliest classes with their confidences, given the network's `outputs`."""
        chances = self.column.network.coding.decode(outputs, self.column.feature)[0].tolist()
        pairs = sorted(zip(self.column.classes or (), chances, strict=False), key=lambda p: -p[1])
        return [(value, self.trust * chance) for value, chance in pairs[:RANKS]]

    def number(self, outputs: Floats, form: Form) -> tuple[str, float, str, str]:
        """The value, its chance of being right, and its 90% interval."""
        mean, spread = self.column.network.coding.decode(outputs, self.column.feature)[0].tolist()
        reach = spread * self.misses[round(COVERAGE * _QUANTILES) - 1]
        value, low, high = form.format(np.array([mean, mean - reach, mean + reach]))
        return value, bisect(self.misses, self.close / spread) / _QUANTILES, low, high
