"""Propose the known values whose own meaning is nearest to the row's.

This is the language model's warm-started head without its training. It links "Andes" to "Peru"
even where no similar row is known.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from prpmi.methods.kernel.views import EmbeddingView
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.types import (
    Candidates,
    FitResult,
    LabeledSamples,
    Samples,
    batches,
    concatenate,
    top_candidates,
    uncited,
)

_MOST_VALUES = 2000
_TUNING_CELLS = 600
_SCALE = 10.0
_LEAST_WEIGHT = 0.1
_LEAST_GAIN = 0.1
"""In nats a cell, over guessing by frequency."""


@dataclass(frozen=True)
class LabelEmbeddingClassifier:
    """Compares embeddings of the row's texts with those of the column's values."""

    method: ClassVar[str] = "nearest meaning"

    views: tuple[EmbeddingView, ...]
    values: Texts
    vectors: Floats
    counts: Ints
    weights: Floats
    """One for each view, then one for the logarithm of a value's count."""

    def predict(self, samples: Samples, quick: bool = False) -> Candidates:
        """The nearest values for each sample."""
        parts = []
        for cells in batches(len(samples)):
            features = self.features(samples.take(cells), quick)
            chances = softmax(np.where(self.counts > 0, features @ self.weights, -np.inf), axis=1)
            rows, values = top_candidates(chances)
            offer = Candidates(rows, self.values[values], chances[rows, values], uncited)
            parts.append((cells, offer))
        return concatenate(parts)

    def features(self, samples: Samples, quick: bool) -> Floats:
        """(samples, values, weights): what the weights apply to."""
        nearness = [_SCALE * view.features(samples, quick) @ self.vectors.T for view in self.views]
        frequency = np.log1p(self.counts, dtype=np.float32)
        return np.stack([*nearness, np.broadcast_to(frequency, nearness[0].shape)], axis=-1)


def fit_label_embeddings(
    examples: LabeledSamples, views: tuple[EmbeddingView, ...], scored: Bools
) -> FitResult | None:
    """Fit to the first examples and score the marked, unless the values' meanings tell nothing."""
    count = len(scored)
    values, labels = np.unique(examples.answers[:count], return_inverse=True)
    if not views or not 1 < len(values) <= _MOST_VALUES:
        return None
    vectors = views[0].embedder.embed(values, quick=True)
    naming = LabelEmbeddingClassifier(
        views, values, vectors - vectors.mean(axis=0), np.bincount(labels), np.zeros(0)
    )
    unseen = []
    for fold in np.unique(examples.folds[:count][scored]):
        if len(cells := np.flatnonzero(examples.folds[:count] == fold)) < count:
            counts = naming.counts - np.bincount(labels[cells], minlength=len(values))
            unseen.append((cells, replace(naming, counts=counts)))
    if not unseen or (weights := _weigh(examples, labels, *unseen[0])) is None:
        return None
    kept = np.flatnonzero(weights[:-1] >= _LEAST_WEIGHT * np.abs(weights[:-1]).max())
    if not len(kept):
        return None
    naming = replace(naming, views=tuple(views[i] for i in kept), weights=weights[[*kept, -1]])
    oof = concatenate(
        [
            (
                cells,
                replace(naming, counts=one.counts).predict(examples.samples.take(cells), True),
            )
            for cells, one in unseen
        ]
    )
    importances = {views[i].source.name: float(weights[i] / weights[kept].sum()) for i in kept}
    scored = examples.marking(np.flatnonzero(scored))
    name = examples.samples.column.name
    return FitResult(name, naming, oof, scored, importances)


def _weigh(
    examples: LabeledSamples, labels: Ints, cells: Ints, naming: LabelEmbeddingClassifier
) -> Floats | None:
    """The weights that best explain `cells`, which `naming` has not counted."""
    cells = cells[naming.counts[labels[cells]] > 0][:_TUNING_CELLS]
    if not len(cells):
        return None
    features = naming.features(examples.samples.take(cells), quick=True)
    right = (np.arange(len(cells)), labels[cells])
    by_frequency = np.append(np.zeros(len(naming.views)), 1.0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.where(naming.counts > 0, features @ weights, -np.inf), axis=1)
        drift = weights - by_frequency
        slope = np.tensordot(np.exp(logs), features, 2) - features[right].sum(axis=0)
        return drift @ drift / 2 - logs[right].sum(), drift + slope

    best = minimize(loss, by_frequency, jac=True, method="L-BFGS-B", options={"maxiter": 15})
    return best.x if loss(by_frequency)[0] - best.fun > _LEAST_GAIN * len(cells) else None
