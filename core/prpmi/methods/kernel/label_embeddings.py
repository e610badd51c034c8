"""Predict the known values whose own sentence embedding is nearest to the row's.

This is the language model's warm-started head without its training. It links "Andes" to "Peru" even
where no similar row is known.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, softmax

from prpmi.methods.kernel.views import EmbeddingView
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.optimize import fit_map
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
        parts = []
        for cells in batches(len(samples)):
            features = self.features(samples.take(cells), quick)
            probs = softmax(np.where(self.counts > 0, features @ self.weights, -np.inf), axis=1)
            rows, values = top_candidates(probs)
            part = Candidates(rows, self.values[values], probs[rows, values], uncited)
            parts.append((cells, part))
        return concatenate(parts)

    def features(self, samples: Samples, quick: bool) -> Floats:
        """(samples, values, weights): what the weights apply to."""
        similarities = [
            _SCALE * view.features(samples, quick) @ self.vectors.T for view in self.views
        ]
        frequency = np.log1p(self.counts, dtype=np.float32)
        return np.stack([*similarities, np.broadcast_to(frequency, similarities[0].shape)], axis=-1)


def fit_label_embeddings(
    examples: LabeledSamples, views: tuple[EmbeddingView, ...], scored: Bools
) -> Iterator[FitResult]:
    """Fit to the first examples and score the marked, unless the embeddings are uninformative."""
    values, labels = np.unique(examples.answers[: len(scored)], return_inverse=True)
    folds = examples.folds[: len(scored)]
    if not 1 < len(values) <= _MOST_VALUES or not np.ptp(folds):
        return
    vectors = views[0].embedder.embed(values, quick=True)
    prior = np.append(np.zeros(len(views)), 1.0)  # guess by frequency
    model = LabelEmbeddingClassifier(
        views, values, vectors - vectors.mean(axis=0), np.bincount(labels), prior
    )

    def without(cells: Ints) -> LabelEmbeddingClassifier:
        return replace(model, counts=np.bincount(np.delete(labels, cells), minlength=len(values)))

    tests = [np.flatnonzero(folds == fold) for fold in np.unique(folds[scored])]
    if (weights := _fit_weights(without(tests[0]), examples.samples, labels, tests[0])) is None:
        return
    kept = np.flatnonzero(weights[:-1] >= _LEAST_WEIGHT * np.abs(weights[:-1]).max())
    if not len(kept):
        return
    model = replace(model, views=tuple(views[i] for i in kept), weights=weights[[*kept, -1]])
    oof = [(test, without(test).predict(examples.samples.take(test), quick=True)) for test in tests]
    importances = {views[i].source.name: float(weights[i] / weights[kept].sum()) for i in kept}
    marked = examples.marking(np.flatnonzero(scored))
    yield FitResult(examples.name, model, concatenate(oof), marked, importances)


def _fit_weights(
    model: LabelEmbeddingClassifier, samples: Samples, labels: Ints, cells: Ints
) -> Floats | None:
    """The likeliest weights for `cells`, which `model` has not counted, if they beat its own."""
    cells = cells[model.counts[labels[cells]] > 0][:_TUNING_CELLS]
    if not len(cells):
        return None
    features = model.features(samples.take(cells), quick=True)
    right = (np.arange(len(cells)), labels[cells])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.where(model.counts > 0, features @ weights, -np.inf), axis=1)
        gradient = np.tensordot(np.exp(logs), features, 2) - features[right].sum(axis=0)
        return -logs[right].sum(), gradient

    weights = fit_map(loss, model.weights)
    gain = loss(model.weights)[0] - loss(weights)[0] - ((weights - model.weights) ** 2).sum() / 2
    return weights if gain > _LEAST_GAIN * len(cells) else None
