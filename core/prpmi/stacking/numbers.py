"""Choose a number for each gap, with its chance of being close and a 90% interval.

Estimates are blended. A value that some source states replaces the blend where out-of-fold cells
show it to be the better bet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.blend import EstimateMatrix
from prpmi.stacking.choices import RANKS, Choices, CVScores
from prpmi.stacking.classes import ClassStacker, fit_class_stacker
from prpmi.stacking.uncertainty import Stack, Uncertainty
from prpmi.types import (
    Candidates,
    Citation,
    Estimates,
    FitResult,
    LabeledSamples,
    Prediction,
    Samples,
)
from prpmi.values.forms import Form
from prpmi.values.scale import CLOSE, Scale, winsorize

Predictions = Sequence[tuple[str, Prediction]]


@dataclass(frozen=True)
class Fills:
    """One way to fill some cells."""

    values: Floats
    """NaN where it has none."""
    confidences: Floats
    bounds: Floats


@dataclass(frozen=True)
class Stated:
    """Chooses among stated values, and knows how far off they tend to be."""

    stacker: ClassStacker
    uncertainty: Uncertainty
    scale: Scale

    @classmethod
    def fit(
        cls,
        examples: LabeledSamples,
        learned: Sequence[FitResult],
        usable: Bools,
        scale: Scale,
        seed: int,
    ) -> "Stated | None":
        """Learn from the `usable` examples, if any method states values."""
        sources = [
            replace(one, scored=usable if one.scored is None else usable & one.scored)
            for one in learned
            if isinstance(one.oof, Candidates)
        ]
        if not sources:
            return None
        stacker, _ = fit_class_stacker(examples, sources, seed)
        predictions = [(one.predictor.method, one.oof) for one in sources]
        values, features = _read(stacker.choose(examples.samples, predictions), examples.samples)
        cells, numbers = usable & ~np.isnan(values), cast(Floats, examples.numbers)
        means = scale.standardise(values[cells])
        return cls(stacker, Uncertainty.fit(means, features[cells], numbers[cells], scale), scale)

    def offer(self, samples: Samples, predictions: Predictions) -> tuple[Choices, Fills]:
        """The stated values by their chance of being exact, and the best of them as a fill."""
        candidates = [(method, one) for method, one in predictions if isinstance(one, Candidates)]
        choices, scale = self.stacker.choose(samples, candidates), self.scale
        values, features = _read(choices, samples)
        close, widths = self.uncertainty.assess(features)
        low, high = scale.restore(scale.standardise(values) + widths * np.array([[-1], [1]]))
        bounds = np.column_stack([np.fmin(low, values), np.fmax(high, values)])
        return choices, Fills(values, np.maximum(close, choices.confidences[:, 0]), bounds)


def rank_stated(values: Texts, confidences: Floats, stated: Choices, wins: Bools) -> None:
    """Put the stated values in place of each estimate where the best one `wins`, else after it."""
    for cell in np.flatnonzero(~wins & (stated.values[:, 0] != "")):
        others = np.flatnonzero(stated.values[cell] != values[cell, 0])[: RANKS - 1]
        values[cell, 1 : len(others) + 1] = stated.values[cell, others]
        confidences[cell, 1 : len(others) + 1] = stated.confidences[cell, others]
    values[wins], confidences[wins] = stated.values[wins], stated.confidences[wins]


def _read(choices: Choices, samples: Samples) -> tuple[Floats, Floats]:
    """Each cell's best stated value, and as a sign of doubt its chance of being wrong."""
    values = cast(Form, samples.column.form).parse(choices.values[:, 0])
    return values, np.log(1.01 - choices.confidences[:, :1])


TYPICAL = "typical value"
_MOST_CELLS = 12_000


@dataclass(frozen=True)
class Verdict:
    """All that was weighed for some cells."""

    weights: Floats
    estimated: Fills
    best: Fills
    stated_wins: Bools
    stated: Choices | None = None


@dataclass(frozen=True)
class NumberStacker:
    """Picks each cell's number."""

    scale: Scale
    stack: Stack
    stated: Stated | None
    shares: tuple[float, ...] = ()

    def choose(self, samples: Samples, predictions: Predictions) -> Choices:
        """Choose for each sample, given each predictor's method and prediction."""
        verdict = self.weigh(samples, predictions)
        values = np.full((len(samples), RANKS), "", dtype=object)
        confidences = np.zeros(values.shape)
        values[:, 0] = cast(Form, samples.column.form).format(verdict.estimated.values)
        confidences[:, 0] = verdict.estimated.confidences
        if stated := verdict.stated:
            rank_stated(values, confidences, stated, verdict.stated_wins)
            confidences[:, 0] = verdict.best.confidences
            confidences = np.minimum.accumulate(confidences, axis=1)
        estimates = [(method, one) for method, one in predictions if isinstance(one, Estimates)]
        heaviest = verdict.weights.argmax(axis=1).tolist()

        def explain(cell: int) -> tuple[str, Citation]:
            if stated and verdict.stated_wins[cell]:
                return stated.explain(cell)
            if heaviest[cell] == len(estimates):
                return TYPICAL, Citation("the mean of the column's known values")
            method, prediction = estimates[heaviest[cell]]
            return method, prediction.cite(cell)

        return Choices(values, confidences, explain, verdict.best.bounds)

    def draw(self, samples: Samples, predictions: Predictions, rng: np.random.Generator) -> Floats:
        """A random value from each cell's predictive distribution."""
        matrix = _panel(predictions, np.full(len(samples), self.scale.centre), self.scale)
        drawn = self.scale.restore(self.stack.draw(matrix, rng))
        if self.stated is None:
            return drawn
        verdict = self.weigh(samples, predictions)
        kept = verdict.stated_wins & (rng.random(len(drawn)) < verdict.best.confidences)
        return np.where(kept, verdict.best.values, drawn)

    def weigh(
        self, samples: Samples, predictions: Predictions, typical: Floats | None = None
    ) -> Verdict:
        """Blend the estimates, and set the best stated value against the result."""
        scale = self.scale
        typical = np.full(len(samples), scale.centre) if typical is None else typical
        blended = self.stack.apply(_panel(predictions, typical, scale))
        spanned = scale.restore(blended.means[:, None] + blended.widths[:, None] * (0, -1, 1))
        estimated = Fills(spanned[:, 0], blended.confidences, spanned[:, 1:])
        if self.stated is None:
            return Verdict(blended.weights, estimated, estimated, np.zeros(len(samples), bool))

        choices, offered = self.stated.offer(samples, predictions)
        # Being exactly right counts as much again as being close, and a blend seldom is.
        exact_share = min(1, scale.step / (2 * CLOSE * scale.deviation))
        worth = offered.confidences + choices.confidences[:, 0]
        wins = ~np.isnan(offered.values) & (worth > estimated.confidences * (1 + exact_share))
        best = Fills(
            np.where(wins, offered.values, estimated.values),
            np.where(wins, offered.confidences, estimated.confidences),
            np.where(wins[:, None], offered.bounds, estimated.bounds),
        )
        return Verdict(blended.weights, estimated, best, wins, choices)


def fit_number_stacker(
    examples: LabeledSamples, learned: Sequence[FitResult], seed: int
) -> tuple[NumberStacker, CVScores]:
    """Fit a stacker, and grade each half of the out-of-fold cells with one fitted to the other."""
    numbers, samples = cast(Floats, examples.numbers), examples.samples
    scale = Scale.of(numbers, cast(Form, samples.column.form).step)
    predictions = [(one.predictor.method, one.oof) for one in learned]
    winsorized = winsorize(numbers)
    typical, scored = _typical(winsorized, examples.folds, scale), _scored(examples, learned)
    matrix = _panel(predictions, typical, scale)

    def fit(usable: Bools) -> NumberStacker:
        cells = usable & scored
        stack = Stack.fit(matrix.where(cells), winsorized[cells], scale, examples.grouped)
        return NumberStacker(scale, stack, Stated.fit(examples, learned, usable, scale, seed))

    halves = examples.folds % 2
    if len(np.unique(halves[scored])) < 2:
        halves = np.cumsum(scored) % 2
    fills, confidences = np.zeros((2, len(examples)))
    for half in (halves == 0, halves == 1):
        best = fit(~half).weigh(samples, predictions, typical).best
        fills[half], confidences[half] = best.values[half], best.confidences[half]
    graded = scored & examples.asked
    errors = (fills - numbers)[graded]

    stacker = fit(np.ones(len(examples), dtype=bool))
    shares = _shares(stacker, stacker.weigh(samples, predictions, typical), learned, scored)
    return replace(stacker, shares=shares), CVScores(
        confidences[graded], scale.close(errors), errors
    )


def _scored(examples: LabeledSamples, learned: Sequence[FitResult]) -> Bools:
    """The examples that every estimate covers. A lone known value can test nothing."""
    scored = np.full(len(examples), len(examples) > 1)
    for one in learned:
        if one.scored is not None and isinstance(one.oof, Estimates):
            scored &= one.scored
    return scored & (np.cumsum(scored) <= _MOST_CELLS)


def _typical(numbers: Floats, folds: Ints, scale: Scale) -> Floats:
    """For each example, the mean of the other folds."""
    values = scale.standardise(numbers)
    others = np.maximum(len(values) - np.bincount(folds), 1)
    means = (values.sum() - np.bincount(folds, values)) / others
    return means[folds] * scale.deviation + scale.centre


def _panel(predictions: Predictions, typical: Floats, scale: Scale) -> EstimateMatrix:
    estimates = [one for _, one in predictions if isinstance(one, Estimates)]
    return EstimateMatrix.of(estimates, typical, scale)


def _shares(
    stacker: NumberStacker, verdict: Verdict, learned: Sequence[FitResult], scored: Bools
) -> tuple[float, ...]:
    """Each method's mean weight in the fills of the `scored` cells."""
    count = max(scored.sum(), 1)
    blended = iter(verdict.weights[scored & ~verdict.stated_wins].sum(axis=0) / count)
    sources = stacker.stated.stacker.shares if stacker.stated else ()
    stated = iter(np.array(sources) * verdict.stated_wins[scored].sum() / count)
    return tuple(
        float(next(blended if isinstance(one.oof, Estimates) else stated)) for one in learned
    )
