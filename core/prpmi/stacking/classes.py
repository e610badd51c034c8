"""Choose among candidate values, with a confidence learned from out-of-fold cells.

The stacker starts from the mixture of predictors that best explains those cells, and a
conditional logit corrects it as far as their number allows. A costly predictor may have scored
only some cells. It then joins in a later round, beside the result of the round before.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.choices import Choices, CVScores, backing, ranked
from prpmi.stacking.logit import Alternatives
from prpmi.types import (
    N_FOLDS,
    Basis,
    Candidates,
    Citation,
    FitResult,
    LabeledSamples,
    Predictions,
    Samples,
    uncited,
)

NONE_OF_THESE = ""
_FLOOR = 1e-3
_SURE = 0.9


@dataclass(frozen=True)
class CandidateMatrix:
    """Every value proposed for each cell, and "none of these", sorted by cell."""

    cells: Ints
    values: Texts
    votes: Floats
    """(options, predictors): each predictor's probability."""
    entries: Ints
    """(options, predictors): the option's place in each prediction, or -1."""
    features: Floats
    """(options, features): the predictors' own features, zero where they did not propose."""

    @classmethod
    def of(cls, predictions: Sequence[Candidates], count: int) -> "CandidateMatrix":
        """Merge predictions for the same `count` cells."""
        named = [np.array([NONE_OF_THESE], dtype=object), *(p.values for p in predictions)]
        codes, ids = pd.factorize(np.concatenate(named))
        _, *parts = np.split(codes, np.cumsum([len(values) for values in named[:-1]]))
        keys = [
            prediction.cells.astype(np.int64) * len(ids) + part
            for prediction, part in zip(predictions, parts, strict=True)
        ]
        options = np.unique(np.concatenate([np.arange(count) * len(ids), *keys]))
        cells, value_ids = np.divmod(options, len(ids))
        votes = np.zeros((len(options), len(predictions)))
        entries = np.full(votes.shape, -1)
        features = [np.zeros((len(options), 0))]
        for index, (prediction, key) in enumerate(zip(predictions, keys, strict=True)):
            places = np.searchsorted(options, key)
            votes[places, index] = prediction.probabilities
            spent = np.bincount(cells[places], prediction.probabilities, minlength=count)
            votes[value_ids == 0, index] = np.maximum(1 - spent, 0)
            entries[places, index] = np.arange(len(places))
            if prediction.features is not None:
                features.append(np.zeros((len(options), prediction.features.shape[1])))
                features[-1][places] = prediction.features
        return cls(cells, ids[value_ids], votes, entries, np.nan_to_num(np.hstack(features)))

    def right(self, answers: Texts) -> Bools:
        """Which option of each cell is right."""
        right = self.values == answers[self.cells]
        missed = np.bincount(self.cells, right, minlength=len(answers)) == 0
        return right | (missed[self.cells] & (self.values == NONE_OF_THESE))

    def unproven(self, right: Bools, used: Bools) -> Bools:
        """Which predictors' sure values are not mostly right, among the `used` options."""
        sure = (self.votes >= _SURE) & (used & (self.values != NONE_OF_THESE))[:, None]
        return sure[right].sum(axis=0) <= sure[~right].sum(axis=0)

    def options(
        self, mixture: Floats, trusted: Sequence[int], unproven: Sequence[int]
    ) -> Alternatives:
        """The options for a logit that starts from a `mixture` of the predictors."""
        none = (self.values == NONE_OF_THESE)[:, None]
        starts = np.flatnonzero(none)
        votes = np.where(none, 0, self.votes)
        leads = np.maximum.reduceat(votes, starts)[self.cells]
        pooled = self._pooled(mixture, leads, list(trusted), list(unproven))
        mixed = np.log(pooled + _FLOOR)[:, None]
        logs = np.log1p(self.votes / _FLOOR) / 3
        of_values = [mixed / 3, logs, votes, (votes == leads) & (votes > 0), self.features]
        of_none = [np.ones_like(mixed), mixed / 3, logs, leads]
        features = np.hstack([np.hstack(of_values) * ~none, np.hstack(of_none) * none])
        return Alternatives(self.cells, mixed[:, 0], features)

    def _pooled(
        self, mixture: Floats, leads: Floats, trusted: list[int], unproven: list[int]
    ) -> Floats:
        """The mixed votes. A sure value that no other predictor could list keeps its own vote.

        Methods that choose among known values tie with a copy on every known cell, and then
        outvote it just where it names a new value. The `trusted` predictors, which have a prior,
        do not give way so, and the `unproven` ones claim nothing.
        """
        alone = (self.entries >= 0).sum(axis=1) == 1
        surest = np.delete(self.votes, unproven, axis=1).max(axis=1, initial=0)
        kept = np.where(alone & (surest >= _SURE), surest, 0)
        kept *= 1 - (leads - self.votes)[:, trusted].clip(0) @ mixture[trusted]
        claimed = np.bincount(self.cells, kept)[self.cells]
        return (self.votes @ mixture * np.maximum(1 - claimed, 0) + kept) / np.maximum(claimed, 1)


_PENALTY = 3.0
_LATE_PENALTY = 8.0
_ENOUGH_CELLS = 2000
"""With this many scored cells, a predictor needs no round of its own."""
_MOST_CELLS = 12_000
_MIXING_STEPS = 25
_WEIGHTY = 0.02
"""A predictor with less of the strongest one's support for a value is not cited for it."""


@dataclass(frozen=True)
class Round:
    """One weighing of some predictors, and of the previous round's result."""

    predictors: tuple[int, ...]
    mixture: Floats
    weights: Floats
    trusted: tuple[int, ...] = ()
    unproven: tuple[int, ...] = ()


@dataclass(frozen=True)
class ClassStacker:
    """Picks each cell's likeliest value."""

    rounds: tuple[Round, ...]
    shares: tuple[float, ...]
    trust: float
    """Below 1, and lower the fewer known cells there were: every confidence is scaled by it."""

    def choose(self, samples: Samples, predictions: Predictions) -> Choices:
        """Choose for each sample, given each method's name and prediction."""
        offers = cast(list[tuple[str, Candidates]], predictions)
        values, chances = ranked(
            self.combine([one for _, one in offers], len(samples)), len(samples)
        )
        return Choices(values, chances, self.explainer(samples, offers, values[:, 0]))

    def combine(self, offers: Sequence[Candidates], count: int) -> Candidates:
        """Every candidate of `count` cells, with its calibrated probability."""
        result: list[Candidates] = []
        for step in self.rounds:
            matrix = CandidateMatrix.of([*result, *(offers[i] for i in step.predictors)], count)
            options = matrix.options(step.mixture, step.trusted, step.unproven)
            result = [_result(matrix, options.chances(step.weights))]
        return replace(result[0], probabilities=result[0].probabilities * self.trust)

    def explainer(
        self, samples: Samples, named: Sequence[tuple[str, Candidates]], chosen: Texts
    ) -> Callable[[int], tuple[str, Citation]]:
        """Gives the method and the citation behind a cell's `chosen` value."""
        offers = [offer for _, offer in named]
        entries = np.column_stack([backing(offer, chosen) for offer in offers])
        votes = [np.append(o.probabilities, 0)[at] for o, at in zip(offers, entries.T, strict=True)]
        support = np.where(entries >= 0, np.column_stack(votes) * self.shares, -1)
        weighty = (entries >= 0) & (support >= support.max(axis=1, keepdims=True) * _WEIGHTY)
        order, counts = np.argsort(-support, axis=1, kind="stable"), weighty.sum(axis=1)

        def explain(cell: int) -> tuple[str, Citation]:
            backers = order[cell, : counts[cell]].tolist()
            return _best_explanation(
                [(named[i][0], offers[i].cite(entries[cell, i])) for i in backers]
            )

        return explain


def fit_class_stacker(
    examples: LabeledSamples, results: Sequence[FitResult], seed: int
) -> tuple[ClassStacker, CVScores]:
    """Fit a stacker, and score it on cells that the scored weights never saw."""
    offers, count = [cast(Candidates, one.oof) for one in results], len(examples)
    masks = [np.ones(count, bool) if one.scored is None else one.scored for one in results]
    priors = [one.prior for one in results]
    stacker, oof, scored = cross_fit_classes(
        offers, masks, priors, examples.answers, examples.folds, seed
    )
    values, chances = ranked(oof, count)
    scores = CVScores(chances[:, 0], values[:, 0] == examples.answers)
    return stacker, scores.where(scored & examples.asked)


def cross_fit_classes(
    offers: Sequence[Candidates],
    masks: Sequence[Bools],
    priors: Sequence[float],
    answers: Texts,
    folds: Ints,
    seed: int,
    handicaps: Floats | None = None,
) -> tuple[ClassStacker, Candidates, Bools]:
    """A stacker of `offers` that cover `masks`, its out-of-fold result, and the cells of that.

    An offer's prior counts as so many further cells on which its probabilities were just right.
    Of offers that do equally well, those whose `handicaps` are below 1 lose their weight.
    """
    handicaps = np.ones(len(offers)) if handicaps is None else handicaps
    rounds: list[Round] = []
    shares = np.zeros(len(offers))
    result: list[Candidates] = []
    for predictors, scored in _plan_rounds(masks):
        if rounds and not scored.any():
            break
        matrix = CandidateMatrix.of([*result, *(offers[i] for i in predictors)], len(answers))
        right, used = matrix.right(answers), scored[matrix.cells]
        earlier = [sum(priors[i] for step in rounds for i in step.predictors)] * len(result)
        imagined = np.array([*earlier, *(priors[i] for i in predictors)])
        factors = [*[1] * len(result), *handicaps[list(predictors)]]
        mixture = _mixture(matrix.votes[right & used] * factors, imagined)
        trusted = tuple(np.flatnonzero(imagined).tolist())
        unproven = tuple(np.flatnonzero(matrix.unproven(right, used) & (imagined == 0)).tolist())
        options = matrix.options(mixture, trusted, unproven)
        penalty = (_LATE_PENALTY if rounds else _PENALTY) + imagined.max()
        weights = options.where(used).fit(right[used], penalty)
        chances = options.chances(weights)
        parts = _grading_folds(folds, scored, seed)[matrix.cells]
        for fold in np.unique(parts[used]):
            held, rest = used & (parts == fold), used & (parts != fold)
            unseen = options.where(rest).fit(right[rest], penalty, start=weights)
            chances[held] = options.where(held).chances(unseen)
        if (
            rounds
            and not imagined.max()
            and not _gains(chances[right & used], matrix.votes[right & used, 0])
        ):
            continue
        shares *= mixture[0]
        shares[list(predictors)] = mixture[len(result) :]
        rounds.append(Round(predictors, mixture, weights, trusted, unproven))
        result, graded = [_result(matrix, chances)], scored
    trust = 1 - 1 / (len(answers) + max(priors) + 2)
    oof = replace(result[0], probabilities=result[0].probabilities * trust)
    return ClassStacker(tuple(rounds), tuple(shares.tolist()), trust), oof, graded


def _gains(after: Floats, before: Floats) -> bool:
    """Whether the right options' log-probabilities rose by more than their standard error."""
    rises = np.log((after + _FLOOR) / (before + _FLOOR))
    return bool(rises.sum() > rises.std() * len(rises) ** 0.5)


def _plan_rounds(masks: Sequence[Bools]) -> list[tuple[tuple[int, ...], Bools]]:
    """Group the predictors by the cells that they scored, most first."""
    plan: list[tuple[tuple[int, ...], Bools]] = []
    scored = np.ones(len(masks[0]), bool)
    for index in sorted(range(len(masks)), key=lambda i: -masks[i].sum()):
        scored = scored & masks[index]
        joins = plan and scored.sum() >= min(_ENOUGH_CELLS, 0.9 * plan[-1][1].sum())
        plan.append(((*(plan.pop()[0] if joins else ()), index), scored))
    return [(predictors, cells & (np.cumsum(cells) <= _MOST_CELLS)) for predictors, cells in plan]


def _grading_folds(folds: Ints, scored: Bools, seed: int) -> Ints:
    if len(np.unique(folds[scored])) > 1:
        return folds
    return np.random.default_rng(seed).integers(N_FOLDS, size=len(folds))


def _mixture(votes: Floats, priors: Floats) -> Floats:
    """The predictors' weights that best explain their `votes` for the right options, by EM."""
    mixture = np.full(votes.shape[1], 1 / votes.shape[1])
    for _ in range(_MIXING_STEPS):
        credit = (votes + 1e-6) * mixture
        counts = (credit / credit.sum(axis=1, keepdims=True)).sum(axis=0) + priors + 0.5
        mixture = counts / counts.sum()
    return mixture


def _result(matrix: CandidateMatrix, chances: Floats) -> Candidates:
    real = matrix.values != NONE_OF_THESE
    return Candidates(matrix.cells[real], matrix.values[real], chances[real], uncited)


def _best_explanation(backers: Sequence[tuple[str, Citation]]) -> tuple[str, Citation]:
    """The strongest backer with outside evidence, else with a rule or a quote, else any."""
    if not backers:
        return "", Citation()
    exact = [one for one in backers if one[1].outside] or [
        one for one in backers if one[1].basis is not Basis.PREDICTED
    ]
    cited = next((citation for _, citation in backers if citation.source), backers[0][1])
    return exact[0] if exact else (backers[0][0], cited)
