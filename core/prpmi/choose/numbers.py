"""Choose a number for each gap, with its chance of being close and a 90% interval.

Estimates are blended. A value that some source states replaces the blend where held-back cells
show it to be the better bet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.choose.blend import Panel
from prpmi.choose.records import RANKS, Choices, Grades
from prpmi.choose.scale import CLOSE, Scale
from prpmi.choose.stack import Stack
from prpmi.choose.stated import Fills, Proposals, Stated, rank_stated
from prpmi.profile.forms import Form
from prpmi.propose.denoiser.moments import tame
from prpmi.propose.records import Citation, Estimates, Examples, Learned, Questions
from prpmi.shared.arrays import Bools, Floats, Ints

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
class NumberChooser:
    """Picks each cell's number."""

    scale: Scale
    stack: Stack
    stated: Stated | None
    shares: tuple[float, ...] = ()

    def choose(self, questions: Questions, proposals: Proposals) -> Choices:
        """Choose for each question, given each proposer's method and proposal."""
        verdict = self.weigh(questions, proposals)
        values = np.full((len(questions), RANKS), "", dtype=object)
        confidences = np.zeros(values.shape)
        values[:, 0] = cast(Form, questions.column.form).format(verdict.estimated.values)
        confidences[:, 0] = verdict.estimated.confidences
        if stated := verdict.stated:
            rank_stated(values, confidences, stated, verdict.stated_wins)
            confidences[:, 0] = verdict.best.confidences
            confidences = np.minimum.accumulate(confidences, axis=1)
        estimates = [(method, one) for method, one in proposals if isinstance(one, Estimates)]
        heaviest = verdict.weights.argmax(axis=1).tolist()

        def explain(cell: int) -> tuple[str, Citation]:
            if stated and verdict.stated_wins[cell]:
                return stated.explain(cell)
            if heaviest[cell] == len(estimates):
                return TYPICAL, Citation("the mean of the column's known values")
            method, proposal = estimates[heaviest[cell]]
            return method, proposal.cite(cell)

        return Choices(values, confidences, explain, verdict.best.bounds)

    def draw(self, questions: Questions, proposals: Proposals, rng: np.random.Generator) -> Floats:
        """A random value from each cell's predictive distribution."""
        panel = _panel(proposals, np.full(len(questions), self.scale.centre), self.scale)
        drawn = self.scale.restore(self.stack.draw(panel, rng))
        if self.stated is None:
            return drawn
        verdict = self.weigh(questions, proposals)
        kept = verdict.stated_wins & (rng.random(len(drawn)) < verdict.best.confidences)
        return np.where(kept, verdict.best.values, drawn)

    def weigh(
        self, questions: Questions, proposals: Proposals, typical: Floats | None = None
    ) -> Verdict:
        """Blend the estimates, and set the best stated value against the result."""
        scale = self.scale
        typical = np.full(len(questions), scale.centre) if typical is None else typical
        blended = self.stack.apply(_panel(proposals, typical, scale))
        spanned = scale.restore(blended.means[:, None] + blended.widths[:, None] * (0, -1, 1))
        estimated = Fills(spanned[:, 0], blended.confidences, spanned[:, 1:])
        if self.stated is None:
            return Verdict(blended.weights, estimated, estimated, np.zeros(len(questions), bool))

        choices, offered = self.stated.offer(questions, proposals)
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


def learn_number_chooser(
    examples: Examples, learned: Sequence[Learned], seed: int
) -> tuple[NumberChooser, Grades]:
    """Fit a chooser, and grade each half of the held-back cells with one fitted to the other."""
    numbers, questions = cast(Floats, examples.numbers), examples.questions
    scale = Scale.of(numbers, cast(Form, questions.column.form).step)
    proposals = [(one.proposer.method, one.held_back) for one in learned]
    tamed = tame(numbers)
    typical, scored = _typical(tamed, examples.folds, scale), _scored(examples, learned)
    panel = _panel(proposals, typical, scale)

    def fit(usable: Bools) -> NumberChooser:
        cells = usable & scored
        stack = Stack.fit(panel.where(cells), tamed[cells], scale, examples.grouped)
        return NumberChooser(scale, stack, Stated.fit(examples, learned, usable, scale, seed))

    halves = examples.folds % 2
    if len(np.unique(halves[scored])) < 2:
        halves = np.cumsum(scored) % 2
    fills, confidences = np.zeros((2, len(examples)))
    for half in (halves == 0, halves == 1):
        best = fit(~half).weigh(questions, proposals, typical).best
        fills[half], confidences[half] = best.values[half], best.confidences[half]
    graded = scored & examples.asked
    errors = (fills - numbers)[graded]

    chooser = fit(np.ones(len(examples), dtype=bool))
    shares = _shares(chooser, chooser.weigh(questions, proposals, typical), learned, scored)
    return replace(chooser, shares=shares), Grades(confidences[graded], scale.close(errors), errors)


def _scored(examples: Examples, learned: Sequence[Learned]) -> Bools:
    """The examples that every estimate covers. A lone known value can test nothing."""
    scored = np.full(len(examples), len(examples) > 1)
    for one in learned:
        if one.scored is not None and isinstance(one.held_back, Estimates):
            scored &= one.scored
    return scored & (np.cumsum(scored) <= _MOST_CELLS)


def _typical(numbers: Floats, folds: Ints, scale: Scale) -> Floats:
    """For each example, the mean of the other folds."""
    values = scale.standardise(numbers)
    others = np.maximum(len(values) - np.bincount(folds), 1)
    means = (values.sum() - np.bincount(folds, values)) / others
    return means[folds] * scale.deviation + scale.centre


def _panel(proposals: Proposals, typical: Floats, scale: Scale) -> Panel:
    estimates = [one for _, one in proposals if isinstance(one, Estimates)]
    return Panel.of(estimates, typical, scale)


def _shares(
    chooser: NumberChooser, verdict: Verdict, learned: Sequence[Learned], scored: Bools
) -> tuple[float, ...]:
    """Each method's mean weight in the fills of the `scored` cells."""
    count = max(scored.sum(), 1)
    blended = iter(verdict.weights[scored & ~verdict.stated_wins].sum(axis=0) / count)
    sources = chooser.stated.chooser.shares if chooser.stated else ()
    stated = iter(np.array(sources) * verdict.stated_wins[scored].sum() / count)
    return tuple(
        float(next(blended if isinstance(one.held_back, Estimates) else stated)) for one in learned
    )
