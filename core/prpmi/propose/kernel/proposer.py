"""Propose what similar known rows hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

import numpy as np
from scipy.special import softmax

from prpmi.propose.kernel.ridge import Anchors, bend
from prpmi.propose.kernel.tuning import Tuning
from prpmi.propose.kernel.views import View
from prpmi.propose.records import (
    BATCH,
    Candidates,
    Citation,
    Estimates,
    Proposal,
    Questions,
    batches,
    joined,
    top_candidates,
)
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.shared.threads import spread

T = TypeVar("T")

_BATCHES_AT_ONCE = 8
_LEAST_PRESENCE = 0.6
_TINY = 1e-9


def presence(views: Sequence[View], weights: Floats, questions: Questions) -> Floats:
    """The weight of the views that have something to read in each row."""
    return weights @ np.array([view.source.texts(questions) != "" for view in views])


@dataclass(frozen=True)
class KernelProposer:
    """A fitted kernel ridge model of one column."""

    method: ClassVar[str] = "similar rows"

    views: tuple[View, ...]
    tuning: Tuning
    anchors: Anchors
    duals: Floats
    """(anchors, outputs): one output for each class, or one for a number."""
    answers: Texts
    """Each anchor's value. The anchors of a class stand together."""
    labels: Texts
    """A few words that identify each anchor's row to a reader."""
    scale: tuple[float, float] | None
    """The mean and standard deviation of a numeric column."""
    usual_presence: float
    """Nearly all anchors have this much. Less gives flatter probabilities, or no number."""

    def propose(self, questions: Questions) -> Proposal:
        """Predict from the kernel between each question and the anchors."""
        if self.scale is None:
            offers = self._predict(questions, self.candidates)
            return joined(list(zip(batches(len(questions)), offers, strict=True)))
        parts = self._predict(questions, lambda scores, kernel, _: (scores, kernel.argmax(axis=1)))
        return self.estimates(*map(np.concatenate, zip(*parts, strict=True)))

    def candidates(self, scores: Floats, kernel: Floats, trust: Floats | float = 1.0) -> Candidates:
        """The likeliest classes, given their scores and the kernel with the anchors.

        As `trust` falls, the classes' frequencies take over.
        """
        bounds = np.append(self.class_starts(), len(self.answers))
        frequencies = np.log(np.diff(bounds), dtype=np.float32)
        chances = softmax(self.tuning.sharpness * scores + (1 - trust) * frequencies, axis=1)
        cells, classes = top_candidates(chances)
        spans = zip(cells, bounds[classes], bounds[classes + 1], strict=True)
        nearest = np.array([a + kernel[cell, a:b].argmax() for cell, a, b in spans], dtype=int)
        weight = self.tuning.weights.sum()
        closeness = np.maximum(kernel[cells, nearest] - 1, 0) / weight
        closeness /= 1 + self.tuning.curve * weight
        signs = np.column_stack([scores[cells, classes], np.sqrt(closeness)]) * 3
        return Candidates(
            cells,
            self.answers[nearest],
            chances[cells, classes],
            lambda entry: self._cite(nearest[entry]) if closeness[entry] else Citation(),
            signs,
        )

    def estimates(self, scores: Floats, nearest: Ints) -> Estimates:
        """Numbers in the column's units, given standard scores and each cell's nearest anchor."""
        mean, deviation = self.scale or (0.0, 1.0)
        means = mean + deviation * scores[:, 0].astype(np.float64)
        return Estimates(means, lambda cell: self._cite(nearest[cell]))

    def class_starts(self) -> Ints:
        """The first anchor of each class."""
        return np.flatnonzero(np.append(True, self.answers[1:] != self.answers[:-1]))

    def _predict(self, questions: Questions, keep: Callable[..., T]) -> Iterator[T]:
        """For each batch, what to `keep` of its scores, kernel and trust."""

        def predict(rows: Anchors, trust: Floats, cells: Ints) -> T:
            kernel = bend(self.anchors.similarities(rows.take(cells)), self.tuning.curve)
            return keep(kernel @ self.duals * trust[cells, None], kernel, trust[cells, None])

        for cells in batches(len(questions), _BATCHES_AT_ONCE * BATCH):
            some = questions.take(cells)
            rows = Anchors.of([view.features(some) for view in self.views], self.tuning.weights)
            yield from spread(partial(predict, rows, self._trust(some)), batches(len(some)))

    def _trust(self, questions: Questions) -> Floats:
        """What to scale the scores by in rows that lack much, which training has hardly seen."""
        present = presence(self.views, self.tuning.weights, questions)
        share = np.minimum((present + _TINY) / (self.usual_presence + _TINY), 1, dtype=np.float32)
        return share if self.scale is None else np.where(share < _LEAST_PRESENCE, np.nan, 1)

    def _cite(self, anchor: int) -> Citation:
        return Citation("similar rows", f"{self.labels[anchor]} has {self.answers[anchor]}")
