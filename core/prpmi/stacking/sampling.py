"""Draw a column's values at random, for multiple imputation.

A cell's own noise comes from its stacker. But a fit to other known rows would have come out a
little differently, in a way that moves many cells together. So the out-of-fold errors are
regressed on the other columns, and each drawn table takes its own coefficients from the
posterior. That also undoes the flattening of slopes that a model tuned for single fills brings.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.stacking.choices import Choices, Stacker
from prpmi.stacking.gate import usual
from prpmi.types import FitResult, LabeledSamples, Predictions, Samples
from prpmi.values.column import Column
from prpmi.values.scale import Transform

_MOST_CELLS = 3_000
_MOST_FEATURES = 32
_CELLS_PER_FEATURE = 5
_MOST_CLASSES = 8
_MOST_DEVIATIONS = 4.0
_PENALTY_PER_FEATURE = 0.5
_RARE_TRIES = 8

Feature = tuple[str, str]
"""A number column with "", or any other column with one of its values."""


@dataclass(frozen=True)
class SamplerFeatures:
    """Some features of a row, standardised, with 0 for a gap and a leading 1."""

    features: tuple[Feature, ...]
    centres: Floats
    scales: Floats

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, features: Sequence[Feature], rows: Rows, targets: Floats) -> "SamplerFeatures":
        """Those of `features` that go most with the `targets` (rows, outputs)."""
        raw = np.ma.masked_invalid(_read(features, rows))
        centres, scales = raw.mean(axis=0).filled(0), raw.std(axis=0).filled(0)
        scores = ((raw - centres) / scales).filled(0)
        links = np.abs(scores.T @ (targets - targets.mean(axis=0))).max(axis=1, initial=0)
        kept = np.argsort(-links, kind="stable")[: len(rows) // _CELLS_PER_FEATURE]
        kept = kept[np.isfinite(scales[kept]) & (scales[kept] > 0)][:_MOST_FEATURES]
        return cls(tuple(features[place] for place in kept), centres[kept], scales[kept])

    def encode(self, rows: Rows) -> Floats:
        """The design matrix (rows, 1 + features)."""
        scores = np.nan_to_num((_read(self.features, rows) - self.centres) / self.scales)
        return np.hstack(
            [np.ones((len(rows), 1)), scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)]
        )


@dataclass(frozen=True)
class Sampler:
    """Normal posteriors of the shift of a number, or of each common class's log-odds."""

    design: SamplerFeatures
    means: Floats
    """(outputs, coefficients)."""
    roots: Floats
    """(outputs, coefficients, coefficients): a square root of each covariance."""
    classes: tuple[str, ...] = ()
    pool: Texts | None = None
    """Some known values, for when the truth is none of those proposed."""

    def coefficients(self, rng: np.random.Generator) -> Floats:
        """What one drawn table takes the fit's errors to be."""
        return self.means + (self.roots @ rng.normal(size=(*self.means.shape, 1)))[:, :, 0]

    def draw(
        self,
        stacker: Stacker,
        samples: Samples,
        predictions: Predictions,
        coefficients: Floats,
        rng: np.random.Generator,
    ) -> Texts:
        """A random value for each sample, spelt as it would be written."""
        shifts = self.design.encode(samples.rows) @ coefficients.T
        if samples.column.form:
            return cast(Any, usual(stacker)).draw(samples, predictions, shifts[:, 0], rng)
        return self._draw_values(stacker.choose(samples, predictions), shifts, rng)

    def _draw_values(self, choices: Choices, shifts: Floats, rng: np.random.Generator) -> Texts:
        values, odds = choices.values, choices.confidences.copy()
        unproposed = 1 - odds.sum(axis=1)
        for value, shift in zip(self.classes, shifts.T, strict=True):
            odds *= np.where(values == value, np.exp(shift)[:, None], 1)
        if self.pool is not None:
            tries = rng.choice(self.pool, (len(values), _RARE_TRIES))
            novel = (tries[:, :, None] != values[:, None, :]).all(axis=2)
            rare = tries[np.arange(len(values)), novel.argmax(axis=1)]
            values = np.column_stack([values, rare])
            odds = np.column_stack([odds, unproposed * novel.any(axis=1)])
        lots = rng.random((len(odds), 1)) * odds.sum(axis=1, keepdims=True)
        return values[np.arange(len(values)), (odds.cumsum(axis=1) >= lots).argmax(axis=1)]


def find_features(rows: Rows, columns: Mapping[str, Column]) -> list[Feature]:
    """Each number column, and the commoner values of the other columns."""
    return [
        (name, value)
        for name, column in columns.items()
        if not column.mostly_unique
        for value in ([""] if column.form else _contrasts(rows.text[name][:_MOST_CELLS]))
    ]


def fit_sampler(
    examples: LabeledSamples,
    learned: Sequence[FitResult],
    stacker: Stacker,
    features: Sequence[Feature],
) -> Sampler:
    """Regress a column's out-of-fold errors on the `features` of the other columns."""
    samples, cells = examples.samples, _scored(examples, learned)
    predictions = [(one.predictor.method, one.oof) for one in learned]
    features = [feature for feature in features if feature[0] != samples.column.name]
    rows, classes = samples.rows.take(cells), tuple[str, ...]()
    if examples.numbers is not None:
        transform = samples.column.transform or Transform()
        means, widths = (one[cells] for one in cast(Any, stacker).estimate(samples, predictions))
        targets = transform.nearest(transform.forward(examples.numbers[cells]), means)[:, None]
        errors = (targets[:, 0] - means) / widths
        errors = errors.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)[:, None]
        variances, unit = np.ones(errors.shape), float(errors.std())
    else:
        choices, classes = stacker.choose(samples, predictions), _contrasts(examples.answers[cells])
        named = np.array(classes, dtype=object)
        targets = (examples.answers[cells, None] == named).astype(float)
        hits = choices.values[cells, :, None] == named
        chances = (hits * choices.confidences[cells, :, None]).sum(axis=1)
        errors, variances, unit = (targets - chances) * hits.any(axis=1), chances * (1 - chances), 1
    design = SamplerFeatures.of(features, rows, targets)
    means, roots = _posteriors(design.encode(rows), errors, variances)
    drawn_freely = examples.numbers is None and not samples.column.mostly_unique
    pool = examples.answers[:_MOST_CELLS] if drawn_freely else None
    return Sampler(design, means, roots * unit, classes, pool)


def _posteriors(design: Floats, errors: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """One Newton step from "no shift" for each output, and the root of its covariance."""
    prior = _PENALTY_PER_FEATURE * design.shape[1] * np.eye(design.shape[1])
    covariances = np.linalg.inv((design.T * variances.T[:, None, :]) @ design + prior)
    means = (covariances @ (errors.T @ design)[:, :, None])[:, :, 0]
    return means, np.linalg.cholesky(covariances)


def _scored(examples: LabeledSamples, learned: Sequence[FitResult]) -> Ints:
    """The examples that every method scored or, if they share none, all."""
    scored = np.ones(len(examples), dtype=bool)
    for one in learned:
        if one.scored is not None and (scored & one.scored).any():
            scored &= one.scored
    return np.flatnonzero(scored)[:_MOST_CELLS]


def _contrasts(cells: Texts) -> tuple[str, ...]:
    """The commoner values but for the commonest, which they are set against."""
    ranked = Counter(cells[cells != ""]).most_common(_MOST_CLASSES + 1)
    return tuple(value for value, count in ranked[1:] if count > 1)


def _read(features: Sequence[Feature], rows: Rows) -> Floats:
    columns = [
        np.where(rows.known(name), rows.text[name] == value, np.nan)
        if value
        else rows.numbers[name]
        for name, value in features
    ]
    return np.array(columns, dtype=float).reshape(len(features), len(rows)).T
