"""Choose a number for each gap, with its chance of being close and a 90% interval.

Estimates are blended. A value that some source states is never averaged with them: it is taken
as it stands where held-back cells show it to be the better bet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from prpmi.choose.blend import Blend, Panel
from prpmi.choose.records import RANKS, Choices, Grades
from prpmi.choose.scale import CLOSE, Scale
from prpmi.choose.uncertainty import Uncertainty
from prpmi.choose.values import ValueChooser, learn_value_chooser
from prpmi.profile.forms import Form
from prpmi.propose.records import (
    Candidates,
    Citation,
    Estimates,
    Examples,
    Learned,
    Proposal,
    Questions,
)
from prpmi.shared.arrays import Bools, Floats

TYPICAL = "typical value"
_MOST_CELLS = 6_000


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

    chooser: ValueChooser
    uncertainty: Uncertainty


@dataclass(frozen=True)
class Verdict:
    """All that was weighed for some cells."""

    means: Floats
    weights: Floats
    signs: Floats
    estimated: Fills
    best: Fills
    stated_wins: Bools
    stated: Choices | None = None


@dataclass(frozen=True)
class NumberChooser:
    """Picks each cell's number."""

    scale: Scale
    blend: Blend
    uncertainty: Uncertainty
    stated: Stated | None = None
    shares: tuple[float, ...] = ()

    def choose(self, questions: Questions, proposals: Sequence[tuple[str, Proposal]]) -> Choices:
        """Choose for each question, given each proposer's method and proposal."""
        verdict = self.weigh(questions, proposals)
        estimates = [(method, one) for method, one in proposals if isinstance(one, Estimates)]
        values = np.full((len(questions), RANKS), "", dtype=object)
        confidences = np.zeros(values.shape)
        values[:, 0] = _form(questions).format(verdict.estimated.values)
        confidences[:, 0] = verdict.estimated.confidences
        if stated := verdict.stated:
            _add_stated(values, confidences, stated, verdict.stated_wins)
            confidences[:, 0] = verdict.best.confidences
            confidences = np.minimum.accumulate(confidences, axis=1)

        def explain(cell: int) -> tuple[str, Citation]:
            if stated and verdict.stated_wins[cell]:
                return stated.explain(cell)
            heaviest = int(verdict.weights[cell].argmax())
            if heaviest == len(estimates):
                return TYPICAL, Citation("the mean of the column's known values")
            method, proposal = estimates[heaviest]
            return method, proposal.cite(cell)

        return Choices(values, confidences, explain, verdict.best.bounds)

    def draw(
        self,
        questions: Questions,
        proposals: Sequence[tuple[str, Proposal]],
        rng: np.random.Generator,
    ) -> Floats:
        """A random value from each cell's predictive distribution."""
        verdict = self.weigh(questions, proposals)
        drawn = self.scale.restore(self.uncertainty.draw(verdict.means, verdict.signs, rng))
        sure = verdict.stated_wins & (rng.random(len(drawn)) < verdict.best.confidences)
        return np.where(sure, verdict.best.values, drawn)

    def weigh(
        self,
        questions: Questions,
        proposals: Sequence[tuple[str, Proposal]],
        typical: Floats | None = None,
    ) -> Verdict:
        """Blend the estimates, and set the best stated value against the result."""
        scale = self.scale
        typical = np.full(len(questions), scale.centre) if typical is None else typical
        means, weights, signs = self.blend.apply(_panel(proposals, typical, scale))
        chances, widths = self.uncertainty.assess(signs)
        spanned = scale.restore(means[:, None] + widths[:, None] * (0, -1, 1))
        estimated = Fills(spanned[:, 0], chances, spanned[:, 1:])
        verdict = Verdict(means, weights, signs, estimated, estimated, np.zeros(len(means), bool))
        if self.stated is None:
            return verdict

        choices = self.stated.chooser.choose(questions, _candidates(proposals))
        values, stated_signs = _read_stated(choices, _form(questions), means, scale)
        close, widths = self.stated.uncertainty.assess(stated_signs)
        exact = choices.confidences[:, 0]
        close = np.maximum(close, exact)
        # Being exactly right counts as much again as being close.
        exact_by_luck = chances * min(1, scale.step / (2 * CLOSE * scale.deviation))
        wins = ~np.isnan(values) & (close + exact > chances + exact_by_luck)
        ends = scale.restore(scale.standardise(values)[:, None] + widths[:, None] * (-1, 1))
        ends = np.column_stack([np.fmin(ends[:, 0], values), np.fmax(ends[:, 1], values)])
        best = Fills(
            np.where(wins, values, estimated.values),
            np.where(wins, close, chances),
            np.where(wins[:, None], ends, estimated.bounds),
        )
        return replace(verdict, best=best, stated_wins=wins, stated=choices)


def learn_number_chooser(
    examples: Examples, learned: Sequence[Learned], seed: int
) -> tuple[NumberChooser, Grades]:
    """Fit a chooser, and grade each half of the held-back cells with one fitted to the other."""
    pupil = _Pupil.of(examples, learned, seed)
    scored = np.ones(len(examples), dtype=bool)
    for one in learned:
        if one.scored is not None and isinstance(one.held_back, Estimates):
            scored &= one.scored
    scored &= np.cumsum(scored) <= _MOST_CELLS
    halves = examples.folds % 2
    if len(np.unique(halves[scored])) < 2:
        halves = np.cumsum(scored) % 2

    fills, confidences = np.zeros((2, len(examples)))
    for half in (halves == 0, halves == 1):
        best = pupil.verdict(pupil.fit(~half, scored)).best
        fills[half], confidences[half] = best.values[half], best.confidences[half]
    graded = scored & examples.asked & (len(examples) > 1)
    errors = (fills - pupil.numbers)[graded]
    grades = Grades(confidences[graded], pupil.scale.close(errors), errors)

    chooser = pupil.fit(np.ones(len(examples), dtype=bool), scored)
    return replace(chooser, shares=pupil.shares(chooser, scored)), grades


@dataclass(frozen=True)
class _Pupil:
    """Fits choosers to parts of one column's held-back cells."""

    examples: Examples
    learned: Sequence[Learned]
    seed: int
    numbers: Floats
    scale: Scale
    typical: Floats
    """For each cell, the mean of the other folds."""

    @classmethod
    def of(cls, examples: Examples, learned: Sequence[Learned], seed: int) -> "_Pupil":
        numbers, folds = cast(Floats, examples.numbers), examples.folds
        scale = Scale.of(numbers, _form(examples.questions).step)
        others = len(numbers) - np.bincount(folds)[folds]
        totals = numbers.sum() - np.bincount(folds, numbers)[folds]
        typical = np.where(others > 0, totals / np.maximum(others, 1), scale.centre)
        return cls(examples, learned, seed, numbers, scale, typical)

    @property
    def proposals(self) -> list[tuple[str, Proposal]]:
        return [(one.proposer.method, one.held_back) for one in self.learned]

    def verdict(self, chooser: NumberChooser) -> Verdict:
        return chooser.weigh(self.examples.questions, self.proposals, self.typical)

    def fit(self, usable: Bools, scored: Bools) -> NumberChooser:
        # A lone known value is its own typical value, which shows nothing.
        scale, cells = self.scale, usable & scored & (len(usable) > 1)
        panel = _panel(self.proposals, self.typical, scale)
        blend = Blend.fit(panel.where(cells), scale.standardise(self.numbers[cells]))
        means, _, signs = blend.apply(panel)
        uncertainty = Uncertainty.fit(means[cells], signs[cells], self.numbers[cells], scale)
        return NumberChooser(scale, blend, uncertainty, self._fit_stated(usable, means))

    def _fit_stated(self, usable: Bools, means: Floats) -> Stated | None:
        sources = [
            replace(one, scored=usable if one.scored is None else usable & one.scored)
            for one in self.learned
            if isinstance(one.held_back, Candidates)
        ]
        if not sources:
            return None
        questions, scale = self.examples.questions, self.scale
        chooser, _ = learn_value_chooser(self.examples, sources, self.seed)
        choices = chooser.choose(questions, _candidates(self.proposals))
        values, signs = _read_stated(choices, _form(questions), means, scale)
        cells = usable & ~np.isnan(values)
        uncertainty = Uncertainty.fit(
            scale.standardise(values[cells]), signs[cells], self.numbers[cells], scale
        )
        return Stated(chooser, uncertainty)

    def shares(self, chooser: NumberChooser, scored: Bools) -> tuple[float, ...]:
        verdict, count = self.verdict(chooser), max(scored.sum(), 1)
        blended = iter(verdict.weights[scored & ~verdict.stated_wins].sum(axis=0) / count)
        sources = chooser.stated.chooser.shares if chooser.stated else ()
        stated = iter(np.array(sources) * verdict.stated_wins[scored].sum() / count)
        return tuple(
            float(next(blended if isinstance(one.held_back, Estimates) else stated))
            for one in self.learned
        )


def _form(questions: Questions) -> Form:
    return cast(Form, questions.column.form)


def _panel(proposals: Sequence[tuple[str, Proposal]], typical: Floats, scale: Scale) -> Panel:
    estimates = [one for _, one in proposals if isinstance(one, Estimates)]
    return Panel.of(estimates, typical, scale.centre, scale.deviation)


def _candidates(proposals: Sequence[tuple[str, Proposal]]) -> list[tuple[str, Proposal]]:
    return [(method, one) for method, one in proposals if isinstance(one, Candidates)]


def _read_stated(
    choices: Choices, form: Form, means: Floats, scale: Scale
) -> tuple[Floats, Floats]:
    """Each cell's best stated value, and as signs of doubt its odds and distance from the blend."""
    values = form.parse(choices.values[:, 0])
    distances = np.nan_to_num(np.abs(scale.standardise(values) - means))
    doubts = np.log(1.001 - choices.confidences[:, 0])
    return values, np.column_stack([doubts, np.log1p(distances)])


def _add_stated(values: np.ndarray, confidences: Floats, stated: Choices, wins: Bools) -> None:
    """Rank the stated values before the estimate where they win, and else after it."""
    for cell in np.flatnonzero(stated.values[:, 0] != ""):
        options = [
            o for o in zip(stated.values[cell], stated.confidences[cell], strict=True) if o[0]
        ]
        options.insert(int(wins[cell]), (values[cell, 0], confidences[cell, 0]))
        distinct: dict[str, float] = {}
        for value, chance in options:
            distinct.setdefault(value, chance)
        for rank, (value, chance) in enumerate(list(distinct.items())[:RANKS]):
            values[cell, rank], confidences[cell, rank] = value, chance
