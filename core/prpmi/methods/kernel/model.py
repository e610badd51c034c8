"""Kernel ridge regression for one column, with leave-one-out predictions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, TypeVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from prpmi.methods.kernel.ridge import Anchors, Solution, Tuning, bend, last_rows, tune
from prpmi.methods.kernel.views import Features, View
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.threads import parallel_map
from prpmi.types import (
    BATCH,
    Candidates,
    Citation,
    Estimates,
    FitResult,
    LabeledSamples,
    Prediction,
    Samples,
    batches,
    concatenate,
    top_candidates,
)

T = TypeVar("T")

_BATCHES_AT_ONCE = 8
_LEAST_PRESENCE = 0.6
_TINY = 1e-9


def presence(views: Sequence[View], weights: Floats, samples: Samples) -> Floats:
    """The weight of the views that have something to read in each row."""
    return weights @ np.array([view.source.texts(samples) != "" for view in views])


@dataclass(frozen=True)
class KernelPredictor:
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

    def predict(self, samples: Samples) -> Prediction:
        """Predict from the kernel between each sample and the anchors."""
        if self.scale is None:
            offers = self._predict(samples, self.candidates)
            return concatenate(list(zip(batches(len(samples)), offers, strict=True)))
        parts = self._predict(samples, lambda scores, kernel, _: (scores, kernel.argmax(axis=1)))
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

    def _predict(self, samples: Samples, keep: Callable[..., T]) -> Iterator[T]:
        """For each batch, what to `keep` of its scores, kernel and trust."""

        def predict(rows: Anchors, trust: Floats, cells: Ints) -> T:
            kernel = bend(self.anchors.similarities(rows.take(cells)), self.tuning.curve)
            return keep(kernel @ self.duals * trust[cells, None], kernel, trust[cells, None])

        for cells in batches(len(samples), _BATCHES_AT_ONCE * BATCH):
            some = samples.take(cells)
            rows = Anchors.of([view.features(some) for view in self.views], self.tuning.weights)
            yield from parallel_map(partial(predict, rows, self._trust(some)), batches(len(some)))

    def _trust(self, samples: Samples) -> Floats:
        """What to scale the scores by in rows that lack much, which training has hardly seen."""
        present = presence(self.views, self.tuning.weights, samples)
        share = np.minimum((present + _TINY) / (self.usual_presence + _TINY), 1, dtype=np.float32)
        return share if self.scale is None else np.where(share < _LEAST_PRESENCE, np.nan, 1)

    def _cite(self, anchor: int) -> Citation:
        return Citation("similar rows", f"{self.labels[anchor]} has {self.answers[anchor]}")


_SPARSEST_ROWS = 0.05
_LABEL_CELLS, _LABEL_CHARACTERS = 3, 60
_IMPOSSIBLE = np.float32(-1e3)


@dataclass(frozen=True)
class Training:
    """The examples that become anchors. Those to score come last, as `Solution` needs."""

    examples: LabeledSamples
    cells: Ints
    scored: Bools
    """Which of the first examples, in their own order, are scored."""
    targets: sparse.csr_matrix
    """One-hot classes, or standard scores."""
    scale: tuple[float, float] | None
    sample: Ints
    """The anchors on which the views are weighed."""

    @classmethod
    def of(cls, examples: LabeledSamples, count: int, sampled: int) -> "Training":
        """Take the first `count` examples, and the first `sampled` to weigh the views on."""
        scored = examples.to_score(np.arange(count))
        cells = np.argsort(scored, kind="stable")
        sample = np.argsort(cells)[:sampled]
        if examples.numbers is None:
            classes = np.unique(examples.answers[cells], return_inverse=True)[1]
            ones = np.ones(count, dtype=np.float32)
            targets = sparse.csr_matrix((ones, (np.arange(count), classes)))
            return cls(examples, cells, scored, targets, None, sample)
        numbers = examples.numbers[cells]
        mean, deviation = float(numbers.mean()), float(numbers.std()) or 1.0
        scores = sparse.csr_matrix((numbers[:, None] - mean) / deviation, dtype=np.float32)
        return cls(examples, cells, scored, scores, (mean, deviation), sample)

    @cached_property
    def samples(self) -> Samples:
        """The anchors' rows."""
        return self.examples.samples.take(self.cells)

    @cached_property
    def sampled(self) -> Samples:
        """The sample's rows."""
        return self.samples.take(self.sample)

    def fit(
        self, cheap: Sequence[tuple[View, Features]], dear: Sequence[View] = ()
    ) -> FitResult | None:
        """Weigh the views, and solve, unless none is left or no `dear` one proves its worth.

        Until it has, a dear view reads the sample alone.
        """
        if not cheap:
            return None
        samples = [features[self.sample] for _, features in cheap]
        samples += [view.features(self.sampled, quick=True) for view in dear]
        tuning, uses = tune(samples, self.targets[self.sample], self.scale is None, len(dear))
        kept = np.flatnonzero(tuning.weights).tolist()
        if dear and kept[-1] < len(cheap):
            return None
        views = tuple([*(view for view, _ in cheap), *dear][index] for index in kept)
        features = [
            cheap[index][1] if index < len(cheap) else view.features(self.samples, quick=True)
            for index, view in zip(kept, views, strict=True)
        ]
        tuning = Tuning(tuning.weights[kept], tuning.curve, tuning.sharpness)
        anchors = Anchors.of(features, tuning.weights)
        duals, scores, kernel = self._solve(anchors, tuning.curve)

        importances, order = _importances(views, uses[kept]), self._by_answer
        predictor = KernelPredictor(
            views,
            tuning,
            anchors.take(order),
            duals[order],
            self.examples.answers[self.cells[order]],
            self._labels(importances)[order],
            self.scale,
            float(np.quantile(presence(views, tuning.weights, self.samples), _SPARSEST_ROWS)),
        )
        oof = self._out_of_fold(predictor, scores, kernel)
        scored = self.examples.marking(self.cells[-len(scores) :])
        return FitResult(
            self.samples.column.name, predictor, oof, scored, importances, handles_gaps=False
        )

    @cached_property
    def _by_answer(self) -> Ints:
        return np.argsort(self.examples.answers[self.cells], kind="stable")

    @cached_property
    def _groups(self) -> Ints:
        """The anchors that are left out together share a number."""
        return self.examples.folds[self.cells] if self.examples.grouped else self.cells

    def _solve(self, anchors: Anchors, curve: float) -> tuple[Floats, Floats, Floats]:
        """The duals, and the scored cells' held-out predictions and kernel with the anchors."""
        upper, held = anchors.upper_kernel(curve), int(self.scored.sum())
        kernel, targets = last_rows(upper, held), self.targets.toarray()
        solution = Solution.of(upper, targets, held)
        groups = self._groups[-held:] if self.examples.grouped else None
        return solution.duals, solution.held_out(targets, groups), kernel

    def _out_of_fold(
        self, predictor: KernelPredictor, scores: Floats, kernel: Floats
    ) -> Prediction:
        """Predictions for the scored cells, none of which may lean on a row of its own group."""
        cells, own = self.cells[-len(scores) :], self._groups[-len(scores) :]
        if self.scale:
            padded = np.full((len(self.examples), 1), np.nan)
            padded[cells] = scores
            return predictor.estimates(padded, np.zeros(len(padded), dtype=int))
        starts, groups, parts = predictor.class_starts(), self._groups[self._by_answer], []
        for batch in batches(len(cells)):
            others = own[batch, None] != groups
            possible = np.logical_or.reduceat(others, starts, axis=1)
            nearness = kernel[batch].take(self._by_answer, axis=1) * others
            offer = predictor.candidates(np.where(possible, scores[batch], _IMPOSSIBLE), nearness)
            parts.append((cells[batch], offer))
        return concatenate(parts)

    def _labels(self, importances: dict[str, float]) -> Texts:
        text = self.samples.rows.text
        shown = [text[name] for name in importances if name in text][:_LABEL_CELLS]
        rows = (
            [cells[row][:_LABEL_CHARACTERS] for cells in shown] for row in range(len(self.cells))
        )
        return np.array([f"the row ({', '.join(filter(None, row))})" for row in rows], dtype=object)


def _importances(views: Sequence[View], weights: Floats) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for view, weight in zip(views, weights / weights.sum(), strict=True):
        shares[view.source.name] += weight
    return {name: float(share) for name, share in shares.most_common()}
