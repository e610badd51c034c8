"""Kernel ridge regression for one column, with leave-one-out predictions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, TypeVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from prpmi.methods.features import name_cells
from prpmi.methods.kernel.ridge import (
    KernelParameters,
    KernelRows,
    Solution,
    last_rows,
    polynomial_kernel,
    tune,
)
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
from prpmi.validation.cross_fit import predict_out_of_fold

T = TypeVar("T")

_BATCHES_AT_ONCE = 8
_LEAST_PRESENCE = 0.6
_TINY = 1e-9
_IMPOSSIBLE = np.float32(-1e3)


@dataclass(frozen=True)
class KernelPredictor:
    """A fitted kernel ridge model of one column."""

    method: ClassVar[str] = "similar rows"

    views: tuple[View, ...]
    parameters: KernelParameters
    support: KernelRows
    """The training rows."""
    duals: Floats
    """(training rows, outputs): one output for each class, or one for a number."""
    answers: Texts
    """Each training row's value. Rows are sorted by it."""
    labels: Texts
    """A few words that identify each training row to a reader."""
    scale: tuple[float, float] | None
    """The mean and standard deviation of a numeric column."""
    usual_presence: float = 0.0
    """In format 1: a row whose inputs weigh less gets flatter probabilities, or no number."""
    positions: Ints | None = None
    """Each training row's place in the training data. Format 1 has none."""

    def predict(self, samples: Samples) -> Prediction:
        if self.scale is None:
            batched = self._predict(samples, self.candidates)
            return concatenate(list(zip(batches(len(samples)), batched, strict=True)))
        parts = self._predict(samples, lambda scores, kernel, _: (scores, kernel.argmax(axis=1)))
        return self.estimates(*map(np.concatenate, zip(*parts, strict=True)))

    def candidates(
        self, scores: Floats, kernel: Floats, shrinkage: Floats | float = 1.0
    ) -> Candidates:
        """The likeliest classes, given their scores and the kernel with the training rows.

        As `shrinkage` falls from 1 to 0, the class prior takes over.
        """
        bounds = np.append(self.class_starts(), len(self.answers))
        frequencies = np.log(np.diff(bounds), dtype=np.float32)
        probs = softmax(
            self.parameters.logit_scale * scores + (1 - shrinkage) * frequencies, axis=1
        )
        cells, classes = top_candidates(probs)
        spans = zip(cells, bounds[classes], bounds[classes + 1], strict=True)
        nearest = np.array([a + kernel[cell, a:b].argmax() for cell, a, b in spans], dtype=int)
        weight = self.parameters.weights.sum()
        closeness = np.maximum(kernel[cells, nearest] - 1, 0) / weight
        closeness /= 1 + self.parameters.quadratic * weight
        features = np.column_stack([scores[cells, classes], np.sqrt(closeness)]) * 3
        return Candidates(
            cells,
            self.answers[nearest],
            probs[cells, classes],
            lambda entry: self._cite(nearest[entry]) if closeness[entry] else Citation(),
            features,
        )

    def estimates(self, scores: Floats, nearest: Ints) -> Estimates:
        """Numbers in the column's units, given standard scores and each cell's nearest row."""
        mean, deviation = self.scale or (0.0, 1.0)
        means = mean + deviation * scores[:, 0].astype(np.float64)
        return Estimates(means, lambda cell: self._cite(nearest[cell]))

    def class_starts(self) -> Ints:
        """The first training row of each class."""
        return np.flatnonzero(np.append(True, self.answers[1:] != self.answers[:-1]))

    def refitted(self, rows: Ints, targets: sparse.csr_matrix) -> "KernelPredictor":
        """The model of some training `rows`, which have these `targets`."""
        support, outputs = self.support.take(rows), np.unique(targets.indices)
        upper = support.upper_kernel(self.parameters.quadratic)
        duals = Solution.of(
            upper, (targets if self.scale else targets[:, outputs]).toarray(), 1
        ).duals
        return replace(
            self,
            support=support,
            duals=duals,
            answers=self.answers[rows],
            labels=self.labels[rows],
            positions=None,
        )

    def _predict(self, samples: Samples, keep: Callable[..., T]) -> Iterator[T]:
        """For each batch, what to `keep` of its scores, kernel and shrinkage."""

        def predict(rows: KernelRows, shrinkage: Floats, cells: Ints) -> T:
            kernel = polynomial_kernel(
                self.support.similarities(rows.take(cells)), self.parameters.quadratic
            )
            return keep(
                kernel @ self.duals * shrinkage[cells, None], kernel, shrinkage[cells, None]
            )

        for cells in batches(len(samples), _BATCHES_AT_ONCE * BATCH):
            some = samples.take(cells)
            rows = KernelRows.of(
                [view.features(some) for view in self.views], self.parameters.weights
            )
            yield from parallel_map(
                partial(predict, rows, self._shrinkage(some)), batches(len(some))
            )

    def _shrinkage(self, samples: Samples) -> Floats:
        if not self.usual_presence:
            return np.ones(len(samples), dtype=np.float32)
        given = np.array([view.source.texts(samples) != "" for view in self.views])
        present = self.parameters.weights @ given
        share = np.minimum((present + _TINY) / (self.usual_presence + _TINY), 1, dtype=np.float32)
        return share if self.scale is None else np.where(share < _LEAST_PRESENCE, np.nan, 1)

    def _cite(self, row: int) -> Citation:
        example = None if self.positions is None else self.positions[row]
        quote = f"{self.labels[row]} has {self.answers[row]}"
        return Citation("similar rows", quote, example=example)


@dataclass(frozen=True)
class KernelTrainer:
    """A column's training rows. Those to score come last, as `Solution` needs."""

    examples: LabeledSamples
    cells: Ints
    scored: Bools
    """Which of the first examples, in their own order, are scored."""
    targets: sparse.csr_matrix
    """One-hot classes, or standard scores."""
    scale: tuple[float, float] | None
    sample: Ints
    """The rows on which the kernel's parameters are tuned."""

    @classmethod
    def of(cls, examples: LabeledSamples, count: int, sampled: int) -> "KernelTrainer":
        """Take the first `count` examples, and the first `sampled` to tune on."""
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
        return self.examples.samples.take(self.cells)

    @cached_property
    def sampled(self) -> Samples:
        return self.samples.take(self.sample)

    def fit(
        self, cheap: Sequence[tuple[View, Features]], costly: Sequence[View] = ()
    ) -> FitResult | None:
        """Tune and solve, unless there is no view, or none of the `costly` ones helps.

        A costly view is computed for the tuning sample alone until it is known to help.
        """
        if not cheap:
            return None
        samples = [features[self.sample] for _, features in cheap]
        samples += [view.features(self.sampled, quick=True) for view in costly]
        parameters, alignments = tune(
            samples, self.targets[self.sample], self.scale is None, len(costly)
        )
        kept = np.flatnonzero(parameters.weights).tolist()
        if costly and kept[-1] < len(cheap):
            return None
        views = tuple([*(view for view, _ in cheap), *costly][index] for index in kept)
        features = [
            cheap[index][1] if index < len(cheap) else view.features(self.samples, quick=True)
            for index, view in zip(kept, views, strict=True)
        ]
        parameters = replace(parameters, weights=parameters.weights[kept])
        rows = KernelRows.of(features, parameters.weights)
        duals, scores, kernel = self._solve(rows, parameters.quadratic)

        importances, order = _importances(views, alignments[kept]), self._by_answer
        predictor = KernelPredictor(
            views,
            parameters,
            rows.take(order),
            duals[order],
            self.examples.answers[self.cells[order]],
            self._labels(importances)[order],
            self.scale,
            positions=self.examples.positions[self.cells[order]],
        )
        oof = self._out_of_fold(predictor, scores, kernel)
        scored = self.examples.marking(self.cells[-len(scores) :])
        predict_copies = partial(self._predict_copies, predictor)
        return FitResult(self.examples.name, predictor, oof, scored, importances, predict_copies)

    def _predict_copies(self, whole: KernelPredictor, copies: Samples, cells: Ints) -> Prediction:
        """Leave-one-out does not hold for an altered row, so cross-fit on the tuning sample."""
        rows = np.flatnonzero(np.isin(self._by_answer, self.sample))
        folds, predictors = self.examples.folds[self.cells[self._by_answer[rows]]], {}
        for fold in np.unique(self.examples.folds[cells]).tolist():
            train = rows[folds != fold] if (folds != fold).any() else rows
            predictors[fold] = whole.refitted(train, self.targets[self._by_answer[train]])
        return predict_out_of_fold(predictors, copies, self.examples.folds[cells])

    @cached_property
    def _by_answer(self) -> Ints:
        return np.argsort(self.examples.answers[self.cells], kind="stable")

    @cached_property
    def _groups(self) -> Ints:
        """Rows that are left out together share a number."""
        return self.examples.folds[self.cells] if self.examples.grouped else self.cells

    def _solve(self, rows: KernelRows, quadratic: float) -> tuple[Floats, Floats, Floats]:
        """The duals, and the scored cells' held-out predictions and kernel with all rows."""
        upper, held = rows.upper_kernel(quadratic), int(self.scored.sum())
        kernel, targets = last_rows(upper, held), self.targets.toarray()
        solution = Solution.of(upper, targets, held)
        groups = self._groups[-held:] if self.examples.grouped else None
        return solution.duals, solution.held_out(targets, groups), kernel

    def _out_of_fold(
        self, predictor: KernelPredictor, scores: Floats, kernel: Floats
    ) -> Prediction:
        """Predictions for the scored cells, none of which may use a row of its own group."""
        cells, own = self.cells[-len(scores) :], self._groups[-len(scores) :]
        if self.scale:
            padded = np.full((len(self.examples), 1), np.nan)
            padded[cells] = scores
            return predictor.estimates(padded, np.zeros(len(padded), dtype=int))
        starts, groups, parts = predictor.class_starts(), self._groups[self._by_answer], []
        for batch in batches(len(cells)):
            others = own[batch, None] != groups
            possible = np.logical_or.reduceat(others, starts, axis=1)
            similarities = kernel[batch].take(self._by_answer, axis=1) * others
            part = predictor.candidates(
                np.where(possible, scores[batch], _IMPOSSIBLE), similarities
            )
            parts.append((cells[batch], part))
        return concatenate(parts)

    def _labels(self, importances: dict[str, float]) -> Texts:
        clues = (name_cells(self.samples.rows, importances, row) for row in range(len(self.cells)))
        return np.array([f"a row with {clue}" if clue else "a row" for clue in clues], dtype=object)


def _importances(views: Sequence[View], weights: Floats) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for view, weight in zip(views, weights / weights.sum(), strict=True):
        shares[view.source.name] += weight
    return {name: float(share) for name, share in shares.most_common()}
