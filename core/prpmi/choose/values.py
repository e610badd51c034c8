"""Choose among candidate values, with a confidence learned from held-back cells.

The chooser starts from the mixture of proposers that best explains those cells, and a
conditional logit corrects it as far as their number allows. A costly proposer may have scored
only some cells. It then joins in a later round, beside the result of the round before.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from prpmi.choose.ballot import NONE_OF_THESE, Ballot
from prpmi.choose.ranking import backing, ranked
from prpmi.choose.records import Choices, Grades
from prpmi.propose.records import (
    FOLDS,
    Candidates,
    Citation,
    Examples,
    Learned,
    Proposal,
    Questions,
    uncited,
)
from prpmi.shared.arrays import Bools, Floats, Ints

_PENALTY = 3.0
_LATE_PENALTY = 8.0
_ENOUGH_CELLS = 2000
"""With this many scored cells, a proposer needs no round of its own."""
_MOST_CELLS = 12_000
_MIXING_STEPS = 25
_WEIGHTY = 0.02
"""A proposer with less of the strongest one's support for a value is not cited for it."""


@dataclass(frozen=True)
class Round:
    """One weighing of some proposers, and of the previous round's result."""

    proposers: tuple[int, ...]
    mixture: Floats
    weights: Floats


@dataclass(frozen=True)
class ValueChooser:
    """Picks each cell's likeliest value."""

    rounds: tuple[Round, ...]
    shares: tuple[float, ...]
    trust: float
    """Below 1, and lower the fewer known cells there were: every confidence is scaled by it."""

    def choose(self, questions: Questions, proposals: Sequence[tuple[str, Proposal]]) -> Choices:
        """Choose for each question, given each proposer's method and proposal."""
        offers = [cast(Candidates, proposal) for _, proposal in proposals]
        result: list[Candidates] = []
        for step in self.rounds:
            ballot = Ballot.of([*result, *(offers[i] for i in step.proposers)], len(questions))
            result = [_result(ballot, ballot.options(step.mixture).chances(step.weights))]
        values, chances = ranked(result[0], len(questions))
        entries = np.column_stack([backing(offer, values[:, 0]) for offer in offers])
        votes = [np.append(o.probabilities, 0)[at] for o, at in zip(offers, entries.T, strict=True)]
        support = np.where(entries >= 0, np.column_stack(votes) * self.shares, -1)
        weighty = (entries >= 0) & (support >= support.max(axis=1, keepdims=True) * _WEIGHTY)
        order, counts = np.argsort(-support, axis=1, kind="stable"), weighty.sum(axis=1)

        def explain(cell: int) -> tuple[str, Citation]:
            backers = (
                (proposals[index][0], offers[index].cite(entries[cell, index]))
                for index in order[cell, : counts[cell]].tolist()
            )
            return _best_explanation(backers, bool(questions.evidence[cell]))

        return Choices(values, chances * self.trust, explain)


def learn_value_chooser(
    examples: Examples, learned: Sequence[Learned], seed: int
) -> tuple[ValueChooser, Grades]:
    """Fit a chooser, and grade it on cells that the graded weights never saw."""
    rounds: list[Round] = []
    shares = np.zeros(len(learned))
    result: list[Candidates] = []
    for proposers, scored in _plan_rounds(learned, len(examples)):
        offers = [cast(Candidates, learned[i].held_back) for i in proposers]
        ballot = Ballot.of([*result, *offers], len(examples))
        right, used = ballot.right(examples.answers), scored[ballot.cells]
        mixture = _mixture(ballot.votes[right & used])
        options = ballot.options(mixture)
        penalty = _LATE_PENALTY if rounds else _PENALTY
        weights = options.where(used).fit(right[used], penalty)
        chances = options.chances(weights)
        folds = _grading_folds(examples.folds, scored, seed)[ballot.cells]
        for fold in np.unique(folds[used]):
            held, rest = used & (folds == fold), used & (folds != fold)
            unseen = options.where(rest).fit(right[rest], penalty, start=weights)
            chances[held] = options.where(held).chances(unseen)
        shares *= mixture[0]
        shares[list(proposers)] = mixture[len(result) :]
        rounds.append(Round(proposers, mixture, weights))
        result = [_result(ballot, chances)]
    trust = (len(examples) + 1) / (len(examples) + 2)
    values, chances = ranked(result[0], len(examples))
    graded = scored & examples.asked
    grades = Grades(trust * chances[graded, 0], (values[:, 0] == examples.answers)[graded])
    return ValueChooser(tuple(rounds), tuple(shares.tolist()), trust), grades


def _plan_rounds(learned: Sequence[Learned], count: int) -> list[tuple[tuple[int, ...], Bools]]:
    """Group the proposers by the cells that they scored, most first."""
    masks = [np.ones(count, bool) if one.scored is None else one.scored for one in learned]
    plan: list[tuple[tuple[int, ...], Bools]] = []
    scored = np.ones(count, bool)
    for index in sorted(range(len(masks)), key=lambda i: -masks[i].sum()):
        scored = scored & masks[index]
        joins = plan and scored.sum() >= min(_ENOUGH_CELLS, 0.9 * plan[-1][1].sum())
        plan.append(((*(plan.pop()[0] if joins else ()), index), scored))
    return [(proposers, cells & (np.cumsum(cells) <= _MOST_CELLS)) for proposers, cells in plan]


def _grading_folds(folds: Ints, scored: Bools, seed: int) -> Ints:
    if len(np.unique(folds[scored])) > 1:
        return folds
    return np.random.default_rng(seed).integers(FOLDS, size=len(folds))


def _mixture(votes: Floats) -> Floats:
    """The proposers' weights that best explain their `votes` for the right options, by EM."""
    mixture = np.full(votes.shape[1], 1 / votes.shape[1])
    for _ in range(_MIXING_STEPS):
        credit = (votes + 1e-6) * mixture
        counts = (credit / credit.sum(axis=1, keepdims=True)).sum(axis=0) + 0.5
        mixture = counts / counts.sum()
    return mixture


def _result(ballot: Ballot, chances: Floats) -> Candidates:
    real = ballot.values != NONE_OF_THESE
    return Candidates(ballot.cells[real], ballot.values[real], chances[real], uncited)


def _best_explanation(
    backers: Iterable[tuple[str, Citation]], has_evidence: bool
) -> tuple[str, Citation]:
    """Of the backers, strongest first: one that cites outside evidence, else one that cites."""
    method, best = "", Citation()
    for name, citation in backers:
        if citation.outside:
            return name, citation
        if not method or (citation.source and not best.source):
            method, best = method or name, citation
        if best.source and not has_evidence:
            break
    return method, best
