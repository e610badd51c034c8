"""Weigh a reranker's probabilities against the choices of all other methods.

Few cells can be tried, so the conditional logit has few weights and an informed prior.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Texts
from prpmi.stacking.choices import (
    LEAST_STATED,
    LIKELY,
    Choices,
    CVScores,
    backing,
    merge_choices,
    ranked,
)
from prpmi.stacking.classes import NONE_OF_THESE, CandidateMatrix
from prpmi.stacking.logit import Alternatives
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.types import N_FOLDS, Candidates, Citation, LabeledSamples, Reranker, Samples, uncited
from prpmi.values.column import Column

SURE = 0.9
"""From this confidence, the reranker is not asked."""
PRIOR = np.array([0.4, 1.0, -1.3, 0.2, 1.0])
"""Fitted across tasks. For a value: the log-probabilities of the other methods and of the reranker.
For "none of these": a constant, and the same two."""
PENALTY = 3.0
_FLOOR = 3e-3


@dataclass(frozen=True)
class Reranking:
    """How the reranker serves one column."""

    state: Any
    weights: Floats | None = field(default_factory=PRIOR.copy)
    """None where the column has no known cell, so that nothing can be measured."""

    def apply(
        self, reranker: Reranker, samples: Samples, earlier: Choices, settings: Settings
    ) -> tuple[Choices, Bools]:
        """The final choices, and which cells did not lie past the reranker's cap."""
        reached = np.ones(len(samples), dtype=bool)
        cells = np.flatnonzero((earlier.confidences[:, 0] < SURE) | (earlier.values[:, 0] == ""))
        if not len(cells):
            return earlier, reached
        offer, asked = reranker.predict(self.state, samples.take(cells), earlier.values[cells])
        reached[cells] = asked
        cells, offer = cells[asked], offer.of_cells(np.flatnonzero(asked))
        if not len(cells):
            return earlier, reached
        before = earlier.take(cells)
        if self.weights is None:
            values, chances = ranked(offer, len(cells))
            values[chances <= (0 if settings.every_gap else LIKELY)] = ""
            after = replace(before, values=values)
        else:
            matrix = _matrix(before, offer)
            after = _choose(samples.column, before, matrix, _options(matrix).chances(self.weights))
        entries = backing(offer, after.values[:, 0])

        def explain(cell: int) -> tuple[str, Citation]:
            told = before.explain(cell)
            stands = after.values[cell, 0] == before.values[cell, 0] and (
                told[1].outside or before.confidences[cell, 0] > LIKELY
            )
            if entries[cell] >= 0 and not stands:
                return reranker.name, offer.cite(entries[cell])
            return (
                told if after.values[cell, 0] == before.values[cell, 0] else (told[0], Citation())
            )

        parts = [(np.arange(len(samples)), earlier), (cells, replace(after, explain=explain))]
        return merge_choices(parts), reached


@dataclass(frozen=True)
class Trial:
    """The weights that some held-back cells teach, and their scores without and with them."""

    weights: Floats
    before: CVScores
    after: CVScores
    """Cross-validated."""

    @classmethod
    def of(cls, examples: LabeledSamples, earlier: Choices, offer: Candidates) -> "Trial":
        """Fit to the `earlier` choices and the reranker's `offer`, both out of fold."""
        column, matrix = examples.samples.column, _matrix(earlier, offer)
        answers = column.form.canonical(examples.answers) if column.form else examples.answers
        options, right = _options(matrix), matrix.right(answers)
        options = replace(options, offsets=options.features @ PRIOR)
        chances = np.zeros(len(right))
        for fold in np.unique(matrix.cells % N_FOLDS):
            held = matrix.cells % N_FOLDS == fold
            unseen = options.where(~held).fit(right[~held], PENALTY)
            chances[held] = options.where(held).chances(unseen)
        after = _choose(column, earlier, matrix, chances)
        scores = (_scores(examples, answers, one) for one in (earlier, after))
        return cls(PRIOR + options.fit(right, PENALTY), *scores)

    def __len__(self) -> int:
        return len(self.after)

    @property
    def gains(self) -> bool:
        """Whether more cells were right with the reranker."""
        return bool(self.after.right.sum() > self.before.right.sum())


def _matrix(earlier: Choices, offer: Candidates) -> CandidateMatrix:
    cells, ranks = np.nonzero(earlier.values != "")
    proposed = Candidates(
        cells, earlier.values[cells, ranks], earlier.confidences[cells, ranks], uncited
    )
    return CandidateMatrix.of([proposed, offer], len(earlier.values))


def _options(matrix: CandidateMatrix) -> Alternatives:
    none, logs = (matrix.values == NONE_OF_THESE)[:, None], np.log(matrix.votes + _FLOOR)
    features = np.hstack([logs * ~none, none, logs * none])
    return Alternatives(matrix.cells, np.zeros(len(none)), features)


def _choose(column: Column, earlier: Choices, matrix: CandidateMatrix, chances: Floats) -> Choices:
    """Rank the options. An estimate gives way only to a number that may well be exact."""
    real, count = matrix.values != NONE_OF_THESE, len(earlier.values)
    merged = Candidates(matrix.cells[real], matrix.values[real], chances[real], uncited)
    values, confidences = ranked(merged, count)
    if earlier.bounds is None or column.form is None:
        return replace(earlier, values=values, confidences=confidences)
    stays = confidences[:, 0] <= LEAST_STATED
    values[stays] = earlier.values[stays]
    for rank in range(values.shape[1]):
        confidences[:, rank] = np.append(merged.probabilities, 0)[backing(merged, values[:, rank])]
    numbers = column.form.parse(values[:, 0])[:, None]
    lows, highs = np.fmin(earlier.bounds[:, :1], numbers), np.fmax(earlier.bounds[:, 1:], numbers)
    bounds = np.where(confidences[:, :1] >= COVERAGE, numbers, np.hstack([lows, highs]))
    return Choices(values, confidences, earlier.explain, bounds)


def _scores(examples: LabeledSamples, answers: Texts, choices: Choices) -> CVScores:
    scores = CVScores(choices.confidences[:, 0], choices.values[:, 0] == answers)
    form = examples.samples.column.form
    if form is None or choices.bounds is None:
        return scores
    fills, widths = form.parse(choices.values[:, 0]), np.ptp(choices.bounds, axis=1) / 2
    return replace(scores, errors=fills - form.parse(answers), fills=fills, widths=widths)
