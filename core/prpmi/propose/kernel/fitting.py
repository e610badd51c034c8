"""Fit one column's kernel, and score known cells without them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from prpmi.propose.kernel.proposer import KernelProposer, presence
from prpmi.propose.kernel.ridge import Anchors, Solution, last_rows
from prpmi.propose.kernel.tuning import Tuning, tune
from prpmi.propose.kernel.views import Features, View
from prpmi.propose.records import Examples, Learned, Proposal, Questions, batches, joined
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

_SPARSEST_ROWS = 0.05
_LABEL_CELLS, _LABEL_CHARACTERS = 3, 60
_IMPOSSIBLE = np.float32(-1e3)


@dataclass(frozen=True)
class Training:
    """The examples that become anchors. Those to score come last, as `Solution` needs."""

    examples: Examples
    cells: Ints
    scored: Bools
    """Which of the first examples, in their own order, are scored."""
    targets: sparse.csr_matrix
    """One-hot classes, or standard scores."""
    scale: tuple[float, float] | None
    sample: Ints
    """The anchors on which the views are weighed."""

    @classmethod
    def of(cls, examples: Examples, count: int, sampled: int) -> "Training":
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
    def questions(self) -> Questions:
        """The anchors' rows."""
        return self.examples.questions.take(self.cells)

    @cached_property
    def sampled(self) -> Questions:
        """The sample's rows."""
        return self.questions.take(self.sample)

    def fit(
        self, cheap: Sequence[tuple[View, Features]], dear: Sequence[View] = ()
    ) -> Learned | None:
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
            cheap[index][1] if index < len(cheap) else view.features(self.questions, quick=True)
            for index, view in zip(kept, views, strict=True)
        ]
        tuning = Tuning(tuning.weights[kept], tuning.curve, tuning.sharpness)
        anchors = Anchors.of(features, tuning.weights)
        duals, scores, kernel = self._solve(anchors, tuning.curve)

        reliance, order = _reliance(views, uses[kept]), self._by_answer
        proposer = KernelProposer(
            views,
            tuning,
            anchors.take(order),
            duals[order],
            self.examples.answers[self.cells[order]],
            self._labels(reliance)[order],
            self.scale,
            float(np.quantile(presence(views, tuning.weights, self.questions), _SPARSEST_ROWS)),
        )
        held_back = self._held_back(proposer, scores, kernel)
        scored = self.examples.marking(self.cells[-len(scores) :])
        return Learned(self.questions.column.name, proposer, held_back, scored, reliance)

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

    def _held_back(self, proposer: KernelProposer, scores: Floats, kernel: Floats) -> Proposal:
        """Proposals for the scored cells, none of which may lean on a row of its own group."""
        cells, own = self.cells[-len(scores) :], self._groups[-len(scores) :]
        if self.scale:
            padded = np.full((len(self.examples), 1), np.nan)
            padded[cells] = scores
            return proposer.estimates(padded, np.zeros(len(padded), dtype=int))
        starts, groups, parts = proposer.class_starts(), self._groups[self._by_answer], []
        for batch in batches(len(cells)):
            others = own[batch, None] != groups
            possible = np.logical_or.reduceat(others, starts, axis=1)
            nearness = kernel[batch].take(self._by_answer, axis=1) * others
            offer = proposer.candidates(np.where(possible, scores[batch], _IMPOSSIBLE), nearness)
            parts.append((cells[batch], offer))
        return joined(parts)

    def _labels(self, reliance: dict[str, float]) -> Texts:
        text = self.questions.rows.text
        shown = [text[name] for name in reliance if name in text][:_LABEL_CELLS]
        rows = (
            [cells[row][:_LABEL_CHARACTERS] for cells in shown] for row in range(len(self.cells))
        )
        return np.array([f"the row ({', '.join(filter(None, row))})" for row in rows], dtype=object)


def _reliance(views: Sequence[View], weights: Floats) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for view, weight in zip(views, weights / weights.sum(), strict=True):
        shares[view.source.name] += weight
    return {name: float(share) for name, share in shares.most_common()}
