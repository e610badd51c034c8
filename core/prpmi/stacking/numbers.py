"""Choose a number for each gap: an exact candidate if it is likely right, and else an estimate.

The methods' estimates are blended into a distribution. Its likeliest values join the exact
candidates of the other methods, and a class stacker gives each its chance of being right.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.blend import EstimateMatrix
from prpmi.stacking.choices import LEAST_STATED, LIKELY, RANKS, Choices, CVScores, backing, ranked
from prpmi.stacking.classes import ClassStacker, cross_fit_classes
from prpmi.stacking.uncertainty import COVERAGE, Stack
from prpmi.types import (
    Basis,
    Candidates,
    Citation,
    Estimates,
    FitResult,
    LabeledSamples,
    Predictions,
    Samples,
    uncited,
)
from prpmi.values.forms import BOUNDS, Form
from prpmi.values.scale import Scale, Transform, levels_of, winsorize

TYPICAL = "typical value", Citation("the column's known values", basis=Basis.ESTIMATED)
_MOST_CELLS = 12_000
_MOST_CANDIDATE_CELLS = 3_000
_HOPELESS = 0.15
"""Estimates that seldom have this chance of being exact are not worth a class stacker."""
_ESTIMATE_HANDICAP = 0.9
"""Where a source and an estimate tie, the source is the one that also knows a new value."""
_NEARBY = np.array([0, -1, 1])


class Estimate(NamedTuple):
    """The blended estimate of some cells."""

    values: Floats
    bounds: Floats
    weights: Floats
    """(cells, methods), with the column's typical value last."""
    nearby: Floats
    chances: Floats
    """(cells, 3): the chance of each of the `nearby` values, the first of which is the estimate."""


@dataclass(frozen=True)
class NumberStacker:
    """Picks each cell's number."""

    form: Form
    transform: Transform
    scale: Scale
    """Of the transformed values. It reaches as far beyond the known ones as an estimate may."""
    levels: Floats | None
    """The column's values, if it has no others."""
    stack: Stack
    leader: int = -1
    """On a circle: the method to whose estimate the others are aligned."""
    exact: ClassStacker | None = None
    shares: tuple[float, ...] = ()
    least: float = LIKELY
    """The chance above which an exact candidate is written in place of the estimate."""

    def choose(self, samples: Samples, predictions: Predictions) -> Choices:
        """Choose for each sample, given each method's name and prediction."""
        estimate = self.blend(self.matrix(predictions, len(samples)))
        estimators = [(name, one) for name, one in predictions if isinstance(one, Estimates)]
        heaviest = estimate.weights.argmax(axis=1).tolist()

        def explain_estimate(cell: int) -> tuple[str, Citation]:
            if heaviest[cell] == len(estimators):
                return TYPICAL
            name, prediction = estimators[heaviest[cell]]
            return name, prediction.cite(cell)

        offers = [*_exact_offers(predictions, self.form), ("", self.offer(estimate))]
        merged = (
            self.exact.combine([one for _, one in offers], len(samples))
            if self.exact
            else offers[-1][1]
        )
        choices, wins = self.decide(estimate, merged)
        backers = self.exact and self.exact.explainer(samples, offers, choices.values[:, 0])

        def explain(cell: int) -> tuple[str, Citation]:
            if wins[cell] and backers and (found := backers(cell))[0]:
                return found
            name, cited = explain_estimate(cell)
            return name, replace(cited, basis=Basis.PREDICTED if wins[cell] else Basis.ESTIMATED)

        return replace(choices, explain=explain)

    def matrix(
        self, predictions: Predictions, count: int, typical: Floats | None = None
    ) -> EstimateMatrix:
        """The methods' estimates side by side, on the column's own scale."""
        estimates = [
            replace(one, means=self.transform.forward(one.means))
            for _, one in predictions
            if isinstance(one, Estimates)
        ]
        typical = np.full(count, self.scale.centre) if typical is None else typical
        if self.leader >= 0:
            lead = estimates[self.leader].means
            estimates = [replace(e, means=self.transform.nearest(e.means, lead)) for e in estimates]
            typical = self.transform.nearest(typical, lead)
        return EstimateMatrix.of(estimates, typical, self.scale)

    def blend(self, matrix: EstimateMatrix) -> Estimate:
        """Each cell's estimate, interval and likeliest values."""
        blended = self.stack.apply(matrix)
        values = self.restore(blended.means)
        ends = self.restore(blended.means[:, None] + blended.widths[:, None] * (-1, 1))
        if self.transform.period:
            whole = blended.widths * self.scale.deviation >= self.transform.period / 2
            ends[whole] = self.form.limits
        elif limits := self.form.limits:
            inside = ((values >= limits[0]) & (values <= limits[1]))[:, None]
            ends = np.where(inside, ends.clip(*limits), ends)
        nearby, edges = self._around(values)
        edges = self.transform.forward(edges.reshape(len(values), -1))
        centres = blended.means * self.scale.deviation + self.scale.centre
        edges = self.scale.standardise(self.transform.nearest(edges, centres[:, None]))
        below = self.stack.below(matrix, edges).reshape(len(values), len(_NEARBY), 2)
        chances = np.nan_to_num(np.diff(below, axis=2)[:, :, 0]).clip(0) * np.isfinite(nearby)
        return Estimate(values, ends, blended.weights, nearby, chances)

    def restore(self, standardised: Floats) -> Floats:
        """The nearest values that the column can hold."""
        values = self.scale.limit(standardised) * self.scale.deviation + self.scale.centre
        values = self.transform.inverse(values)
        if self.levels is not None:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        values = self.form.rounded(values)
        return values % self.transform.period if self.transform.period else values

    def offer(self, estimate: Estimate) -> Candidates:
        """The estimate and its neighbours as exact candidates."""
        cells, ranks = np.nonzero((estimate.chances > 0.01) | (_NEARBY == 0))
        texts = self.form.spell_all(estimate.nearby[cells, ranks])
        return _merged(Candidates(cells, texts, estimate.chances[cells, ranks], uncited))

    def decide(self, estimate: Estimate, merged: Candidates) -> tuple[Choices, Bools]:
        """The choices, and the cells where an exact candidate wins."""
        count, texts = len(estimate.values), self.form.spell_all(estimate.values)
        values, chances = ranked(merged, count)
        own = np.append(merged.probabilities, 0)[backing(merged, texts)]
        # Candidates that differ only in their last digits together beat a far estimate.
        rivals = self.form.parse(values.ravel()).reshape(values.shape)
        close = (
            np.abs(rivals - rivals[:, :1]) < np.abs(estimate.values - rivals[:, 0])[:, None] / 100
        )
        wins = np.maximum(chances[:, 0], (chances * close).sum(axis=1)) > self.least
        values = np.column_stack([np.where(wins, values[:, 0], texts), values])
        chances = np.column_stack([np.where(wins, chances[:, 0], own), chances])
        repeated = (values == values[:, :1]) & (np.arange(RANKS + 1) > 0)
        order = np.argsort(repeated, axis=1, kind="stable")[:, :RANKS]
        values, chances = (
            np.take_along_axis(values, order, 1),
            np.take_along_axis(chances, order, 1),
        )
        numbers, bounds = self.form.parse(values[:, :1].ravel()), estimate.bounds.copy()
        if not self.transform.period:
            bounds = np.column_stack(
                [np.fmin(bounds[:, 0], numbers), np.fmax(bounds[:, 1], numbers)]
            )
        sure = (chances[:, 0] >= COVERAGE) & np.array(
            [not t.startswith(BOUNDS) for t in values[:, 0]], bool
        )
        bounds[sure] = numbers[sure, None]
        return Choices(values, chances, lambda _: TYPICAL, bounds), wins

    def estimate(self, samples: Samples, predictions: Predictions) -> tuple[Floats, Floats]:
        """Each cell's estimate on the column's own scale, and half the width of its interval."""
        blended = self.stack.apply(self.matrix(predictions, len(samples)))
        deviation, widest = self.scale.deviation, self.scale.high - self.scale.low
        widths = np.minimum(blended.widths * deviation, widest) + self.scale.step / 2
        return blended.means * deviation + self.scale.centre, widths + 1e-9 * deviation

    def draw(
        self, samples: Samples, predictions: Predictions, shifts: Floats, rng: np.random.Generator
    ) -> Texts:
        """A random value for each cell. The estimate first moves by `shifts` half widths."""
        moves = shifts * self.estimate(samples, predictions)[1]
        # Without this, rounding would swallow every move smaller than half a step.
        moves += self.scale.step * rng.uniform(-0.5, 0.5, len(moves))
        drawn = self.stack.draw(self.matrix(predictions, len(samples)), rng)
        values = self.restore(drawn + moves / self.scale.deviation)
        if self.form.limits and not self.transform.period:
            centres = self.restore(self.scale.standardise(self.estimate(samples, predictions)[0]))
            values = values.clip(
                np.fmin(self.form.limits[0], centres), np.fmax(self.form.limits[1], centres)
            )
        texts = self.form.spell_all(values)
        if self.exact is None or (self.levels is not None and len(self.exact.shares) < 3):
            return texts
        choices = self.choose(samples, predictions)
        chances = choices.confidences[:, 0]
        kept = (chances > COVERAGE) & (rng.random(len(texts)) < chances)
        return np.where(kept, choices.values[:, 0], texts)

    def _around(self, values: Floats) -> tuple[Floats, Floats]:
        """Each value with its two neighbours, and the ends of the range that rounds to each."""
        if self.levels is None:
            nearby = values[:, None] + _NEARBY * self.form.step
            return self.form.rounded(nearby), nearby[:, :, None] + np.array(
                [-0.5, 0.5]
            ) * self.form.step
        places = np.searchsorted(self.levels, values)[:, None] + _NEARBY
        reach = np.ptp(self.levels) + self.form.step
        middles = (self.levels[1:] + self.levels[:-1]) / 2
        outer = self.form.step / 2 if self.transform.period else reach
        edges = np.array([self.levels[0] - outer, *middles, self.levels[-1] + outer])
        nearby = np.append(self.levels, np.nan)[places]
        return nearby, edges[(places[:, :, None] + (0, 1)).clip(0, len(self.levels))]


def fit_number_stacker(
    examples: LabeledSamples,
    results: Sequence[FitResult],
    seed: int,
    like: NumberStacker | None = None,
) -> tuple[NumberStacker, CVScores]:
    """Fit a stacker, and score each half of the cells with a blend fitted to the other.

    It keeps the scale and the levels of a stacker that it is to be `like`.
    """
    predictions = [(one.predictor.method, one.oof) for one in results]
    scored = _scored(examples, results)
    blank = replace(like, exact=None) if like else _untrained(examples, predictions)
    targets = winsorize(blank.transform.forward(cast(Floats, examples.numbers)))
    matrix = blank.matrix(
        predictions, len(examples), _typical(targets, examples.folds, blank.scale)
    )
    if blank.leader >= 0:
        lead = matrix.means[:, blank.leader] * blank.scale.deviation + blank.scale.centre
        targets = blank.transform.nearest(targets, lead)

    def fit(cells: Bools) -> NumberStacker:
        stack = Stack.fit(matrix.where(cells), targets[cells], blank.scale, examples.grouped)
        return replace(blank, stack=stack)

    halves = examples.folds % 2
    if len(np.unique(halves[scored])) < 2:
        halves = np.cumsum(scored) % 2
    stacker, cells = fit(scored), np.flatnonzero(scored)
    if not len(cells):
        nothing = CVScores(np.zeros(0), np.zeros(0, bool))
        return replace(stacker, shares=(0.0,) * len(results)), nothing
    first, second = (fit(scored & (halves != h)).blend(matrix.where(scored)) for h in (0, 1))
    for ours, theirs in zip(first, second, strict=True):
        ours[halves[cells] == 1] = theirs[halves[cells] == 1]
    estimate, answers = first, stacker.form.canonical(examples.answers[cells])
    stacker, merged = _with_exact(stacker, estimate, results, examples, cells, seed)
    choices, wins = stacker.decide(estimate, merged)
    fills, numbers = stacker.form.parse(choices.values[:, 0]), cast(Floats, examples.numbers)[cells]
    assert choices.bounds is not None
    scores = CVScores(
        choices.confidences[:, 0],
        choices.values[:, 0] == answers,
        stacker.transform.nearest(fills, numbers) - numbers,
        fills,
        np.ptp(choices.bounds, axis=1) / 2,
    )
    won = wins.mean() * np.array(stacker.exact.shares if stacker.exact else [1.0])
    of_sources, blended = iter(won), iter(estimate.weights.mean(axis=0) * (1 - won[:-1].sum()))
    shares = [next(blended if isinstance(one.oof, Estimates) else of_sources) for one in results]
    return replace(stacker, shares=tuple(map(float, shares))), scores.where(examples.asked[cells])


def _with_exact(
    stacker: NumberStacker,
    estimate: Estimate,
    results: Sequence[FitResult],
    examples: LabeledSamples,
    cells: Ints,
    seed: int,
) -> tuple[NumberStacker, Candidates]:
    """`stacker` with a class stacker if one can help, and the candidates of the scored `cells`."""
    own, sources = stacker.offer(estimate), [r for r in results if isinstance(r.oof, Candidates)]
    if not sources and np.quantile(estimate.chances[:, 0], 0.95) <= _HOPELESS:
        return stacker, own
    named = _exact_offers([("", one.oof.of_cells(cells)) for one in sources], stacker.form)
    offers, first = [one for _, one in named], np.arange(len(cells)) < _MOST_CANDIDATE_CELLS
    exact, merged, _ = cross_fit_classes(
        [*offers, own],
        [*(first if one.scored is None else first & one.scored[cells] for one in sources), first],
        [*(one.prior for one in sources), 0.0],
        stacker.form.canonical(examples.answers[cells]),
        examples.folds[cells],
        seed,
        np.array([*[1] * len(offers), _ESTIMATE_HANDICAP]),
    )
    quoted = sum(share for one, share in zip(offers, exact.shares, strict=False) if _quotes(one))
    return replace(stacker, exact=exact, least=LEAST_STATED if quoted > LIKELY else LIKELY), merged


def _quotes(offer: Candidates) -> bool:
    cited = offer.cite(int(offer.probabilities.argmax())) if len(offer.cells) else Citation()
    return cited.outside or cited.basis is Basis.QUOTED


def _untrained(examples: LabeledSamples, predictions: Predictions) -> NumberStacker:
    """A stacker that knows the column's scale and levels."""
    column, numbers = examples.samples.column, cast(Floats, examples.numbers)
    form, transform = cast(Form, column.form), column.transform or Transform()
    levels, counts = np.unique(numbers, return_counts=True)
    closed = levels_of(numbers) is not None and not form.censored
    known = Scale.of(transform.forward(numbers), 1.0 if transform.unit else form.step)
    span, errors = known.high - known.low, []
    low, high = known.low - span, known.high + span
    if not transform.period:
        # Zero, a full share and a value on which many cells pile up are ends that stay.
        ends = [
            end
            for end in (-100.0, -1.0, 0.0, 1.0, 100.0)
            if end == 0 or min(abs(levels[[0, -1]] / end - 1)) < 0.1
        ]
        ends += [levels[at] for at in (0, -1) if closed or counts[at] > 2 * counts.mean()]
        stops = transform.forward(np.array(ends))
        low, high = (
            stops[stops <= known.low].max(initial=low),
            stops[stops >= known.high].min(initial=high),
        )
    else:
        means = [one.means for _, one in predictions if isinstance(one, Estimates)]
        misses = [np.abs(transform.nearest(one, numbers) - numbers) for one in means]
        errors = [np.ma.masked_invalid(one).mean() or np.inf for one in misses]
    scale = replace(
        known, low=float(low), high=float(high), step=0.0 if transform.unit else form.step
    )
    leader = int(np.argmin(errors)) if errors else -1
    return NumberStacker(form, transform, scale, levels if closed else None, Stack(()), leader)


def _exact_offers(predictions: Predictions, form: Form) -> list[tuple[str, Candidates]]:
    return [
        (name, _merged(replace(one, values=form.canonical(one.values))))
        for name, one in predictions
        if isinstance(one, Candidates)
    ]


def _merged(offer: Candidates) -> Candidates:
    """`offer` with each value once for a cell, as spellings of one number must be."""
    codes, distinct = pd.factorize(offer.values)
    keys = offer.cells.astype(np.int64) * len(distinct) + codes
    _, kept, groups = np.unique(keys, return_index=True, return_inverse=True)
    chances = np.bincount(groups, offer.probabilities, len(kept)).clip(max=1)[
        offer.values[kept] != ""
    ]
    kept = kept[offer.values[kept] != ""]
    features = None if offer.features is None else offer.features[kept]
    return Candidates(
        offer.cells[kept], offer.values[kept], chances, lambda at: offer.cite(kept[at]), features
    )


def _scored(examples: LabeledSamples, results: Sequence[FitResult]) -> Bools:
    """The examples that every estimate covers. A lone known value can test nothing."""
    scored = np.full(len(examples), len(examples) > 1)
    for one in results:
        if one.scored is not None and isinstance(one.oof, Estimates):
            scored &= one.scored
    return scored & (np.cumsum(scored) <= _MOST_CELLS)


def _typical(numbers: Floats, folds: Ints, scale: Scale) -> Floats:
    """For each example, the mean of the other folds."""
    values = scale.standardise(numbers)
    others = np.maximum(len(values) - np.bincount(folds), 1)
    means = (values.sum() - np.bincount(folds, values)) / others
    return means[folds] * scale.deviation + scale.centre
