"""Predict with the number stacker of format 1, whose confidence is the chance of being close."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Texts
from prpmi.stacking.blend import EstimateMatrix
from prpmi.stacking.choices import RANKS, Choices
from prpmi.stacking.classes import ClassStacker
from prpmi.stacking.numbers import TYPICAL
from prpmi.stacking.uncertainty import Stack, Uncertainty
from prpmi.types import (
    Basis,
    Candidates,
    Citation,
    Estimates,
    Predictions,
    Samples,
)
from prpmi.values.forms import Form
from prpmi.values.scale import CLOSE, Scale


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


@dataclass(frozen=True)
class Verdict:
    """All that was weighed for some cells."""

    weights: Floats
    estimated: Fills
    best: Fills
    stated_wins: Bools
    stated: Choices | None = None


@dataclass(frozen=True)
class CloseStacker:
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
                return TYPICAL
            method, prediction = estimates[heaviest[cell]]
            return method, replace(prediction.cite(cell), basis=Basis.ESTIMATED)

        return Choices(values, confidences, explain, verdict.best.bounds)

    def estimate(self, samples: Samples, predictions: Predictions) -> tuple[Floats, Floats]:
        """Each cell's estimate, and half the width of its interval."""
        fills = self.weigh(samples, predictions).estimated
        return fills.values, (np.ptp(fills.bounds, axis=1) + self.scale.step) / 2

    def draw(
        self, samples: Samples, predictions: Predictions, shifts: Floats, rng: np.random.Generator
    ) -> Texts:
        """A random value for each cell, moved by `shifts` half widths."""
        form, verdict = cast(Form, samples.column.form), self.weigh(samples, predictions)
        moves = shifts * self.estimate(samples, predictions)[1]
        moves += form.step * rng.uniform(-0.5, 0.5, len(moves))
        matrix = _panel(predictions, np.full(len(samples), self.scale.centre), self.scale)
        drawn = self.scale.restore(self.stack.draw(matrix, rng))
        if self.stated:
            kept = verdict.stated_wins & (rng.random(len(drawn)) < verdict.best.confidences)
            drawn = np.where(kept, verdict.best.values, drawn)
        stated = verdict.stated_wins & (drawn == verdict.best.values)
        return np.where(stated, form.format(drawn, clip=False), form.format(drawn + moves))

    def weigh(self, samples: Samples, predictions: Predictions) -> Verdict:
        """Blend the estimates, and set the best stated value against the result."""
        scale = self.scale
        typical = np.full(len(samples), scale.centre)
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


def _panel(predictions: Predictions, typical: Floats, scale: Scale) -> EstimateMatrix:
    estimates = [one for _, one in predictions if isinstance(one, Estimates)]
    return EstimateMatrix.of(estimates, typical, scale)
