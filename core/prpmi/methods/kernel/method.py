"""Decide which columns the kernel serves, and how it reads their rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from prpmi.methods.budget import row_tokens, token_budget
from prpmi.methods.kernel.label_embeddings import fit_label_embeddings
from prpmi.methods.kernel.model import Training
from prpmi.methods.kernel.views import (
    MOST_CHARACTERS,
    Embedder,
    EmbeddingView,
    Features,
    View,
    fit_views,
)
from prpmi.shared.progress import track
from prpmi.types import Coverage, FitResult, Input, LabeledSamples, TrainingData, each_column

_MOST_ROWS = 10_000
"""The solve is cubic in rows. Several columns share this budget."""
_FEWEST_ROWS = 200
_TUNING_ROWS = 1200
_MOST_DUALS = 25_000_000
_MOST_INPUTS = 24
_SMALL_TABLE = 1500
_MANY_CLASSES = 50
_FEW_PLAIN_INPUTS = 3
_SHUFFLES = 12
_LEAST_DEVIATIONS = 4.0
_TESTED_OUTPUTS = 8
_EMBEDDED_SHARE = 0.6
"""Of the token budget, which the language model then gets in full."""
_SETTLED = 0.985
"""Where the cheap methods are right this often, embeddings cannot pay."""


def fit_kernels(data: TrainingData) -> Iterator[FitResult]:
    """Fit where the rows' words tell something, or trees have too few rows or too many classes."""
    served = _served(data)
    share = _share(len(served))

    def learn(name: str) -> list[FitResult]:
        examples = data.examples[name]
        training = _training(examples, _MOST_ROWS * share, share)
        views = _read(_wordy(examples), training)
        if not _needed(data, name) and not _tell([f for _, f in views], training.targets):
            return []
        kernel = training.fit(views + _read(_plain(examples), training))
        covers = Coverage.ALL if _reads_all(data, name) else Coverage.NONE
        return [replace(kernel, covers=covers)] if kernel else []

    return each_column(learn, served, "Comparing rows")


def fit_embeddings(data: TrainingData) -> Iterator[FitResult]:
    """Add a second kernel, and the nearest meaning, where sentence embeddings tell more."""
    served, encoder = _served(data), data.settings.model.encoder
    embedder = Embedder(encoder, data.runtime)
    for name in track(served if encoder else [], "Comparing meanings"):
        examples = data.examples[name]
        if (
            _wordy(examples)
            and examples.repeats_or_numeric
            and data.accuracy.get(name, 0.0) < _SETTLED
        ):
            yield from _learn_meanings(data, name, embedder, _share(len(served)))


def _reads_all(data: TrainingData, name: str) -> bool:
    """Whether the column is a category in rows of mostly text, all of which the kernel reads."""
    examples = data.examples[name]
    if examples.numbers is not None or len(examples) > _MOST_ROWS * _share(len(data.examples)):
        return False
    inputs, wordy = examples.inputs, len(_wordy(examples))
    joined_fields = any(source.origin == "field" for source in inputs)
    return wordy > 0 and len(inputs) - wordy <= _FEW_PLAIN_INPUTS and not joined_fields


def _share(columns: int) -> float:
    """The share of the rows with which so many solves cost as much as one with all."""
    return max(columns, 1) ** (-1 / 3)


def _served(data: TrainingData) -> list[str]:
    return [
        name
        for name, examples in data.examples.items()
        if len(examples) > 2 and (_hard_for_trees(examples) or _wordy(examples))
    ]


def _wordy(examples: LabeledSamples) -> list[Input]:
    return [source for source in examples.inputs if source.wordy][:_MOST_INPUTS]


def _hard_for_trees(examples: LabeledSamples) -> bool:
    if examples.numbers is not None:
        return False
    return len(examples) <= _SMALL_TABLE or len(set(examples.answers)) > _MANY_CLASSES


def _plain(examples: LabeledSamples) -> list[Input]:
    plain = sorted((one for one in examples.inputs if not one.wordy), key=lambda one: one.numeric)
    return plain[: _MOST_INPUTS - len(_wordy(examples))]


def _needed(data: TrainingData, name: str) -> bool:
    return _hard_for_trees(data.examples[name]) or _reads_all(data, name)


def _learn_meanings(
    data: TrainingData, name: str, embedder: Embedder, share: float
) -> Iterator[FitResult]:
    examples = data.examples[name]
    wordy, rows = _wordy(examples), min(len(examples), _MOST_ROWS * share)
    embedded = (
        _EMBEDDED_SHARE * token_budget(data) / row_tokens(examples, wordy, 2, MOST_CHARACTERS)
    )
    if examples.numbers is not None and embedded < rows:
        return  # a blend learns only from the cells that all its methods scored
    training = _training(examples, min(rows, max(embedded, _FEWEST_ROWS)), share)
    meanings = tuple(EmbeddingView.fit(source, embedder, training.sampled) for source in wordy)
    samples = (view.features(training.sampled, quick=True) for view in meanings)
    if not _needed(data, name) and not _tell(samples, training.targets[training.sample]):
        return
    if examples.numbers is None and (
        naming := fit_label_embeddings(examples, meanings, training.scored)
    ):
        yield naming
    if kernel := training.fit(_read(wordy + _plain(examples), training), meanings):
        yield kernel


def _read(sources: Iterable[Input], training: Training) -> list[tuple[View, Features]]:
    return [pair for source in sources for pair in fit_views(source, training.samples)]


def _training(examples: LabeledSamples, most: float, share: float) -> Training:
    """As many of the first examples as the budget allows."""
    count = min(len(examples), int(most))
    while examples.numbers is None and count * len(set(examples.answers[:count])) > _MOST_DUALS:
        count = int(0.9 * count)
    return Training.of(examples, count, int(_TUNING_ROWS * share))


def _tell(views: Iterable[Features], targets: sparse.csr_matrix) -> bool:
    """Whether rows that are alike in some view have more alike answers than shuffled rows do."""
    commonest = np.argsort(-targets.getnnz(axis=0), kind="stable")[:_TESTED_OUTPUTS]
    answers, rng = targets[:, commonest].toarray(), np.random.default_rng(0)
    answers -= answers.mean(axis=0)
    trials = np.hstack([answers, *(rng.permutation(answers) for _ in range(_SHUFFLES))])
    for features in views:
        pulls = ((features.T @ trials) ** 2).sum(axis=0).reshape(1 + _SHUFFLES, -1).sum(axis=1)
        if pulls[0] > pulls[1:].mean() + _LEAST_DEVIATIONS * pulls[1:].std():
            return True
    return False
