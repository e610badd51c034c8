"""Decide which columns get a kernel model, and which views of their rows it uses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from prpmi.methods.budget import row_tokens, token_budget
from prpmi.methods.kernel.label_embeddings import fit_label_embeddings
from prpmi.methods.kernel.model import KernelTrainer
from prpmi.methods.kernel.views import (
    MAX_EMBEDDED_CHARACTERS,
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
_TESTED_ROWS = 2000
_EMBEDDED_SHARE = 0.6
"""Of the token budget, which the language model then gets in full."""
_GOOD_ENOUGH = 0.985
"""Where the cheap methods are right this often, embeddings cannot pay."""


def fit_kernels(data: TrainingData) -> Iterator[FitResult]:
    """Fit where the rows' texts are informative, or trees have too few rows or too many classes."""
    columns = _kernel_columns(data)
    share = _row_share(len(columns))

    def fit(name: str) -> list[FitResult]:
        examples = data.examples[name]
        trainer = _trainer(examples, _MOST_ROWS * share, share)
        views = _views(_text_inputs(examples), trainer)
        if not _needed(data, name) and not _any_informative([f for _, f in views], trainer.targets):
            return []
        kernel = trainer.fit(views + _views(_other_inputs(examples), trainer))
        covers = Coverage.ALL if _reads_all(data, name) else Coverage.NONE
        return [replace(kernel, covers=covers)] if kernel else []

    return each_column(fit, columns, "Comparing rows")


def fit_embeddings(data: TrainingData) -> Iterator[FitResult]:
    """Add a second kernel and a label-embedding classifier, where sentence embeddings help."""
    columns, encoder = _kernel_columns(data), data.settings.model.encoder
    embedder = None
    for name in track(columns if encoder else [], "Comparing meanings"):
        examples = data.examples[name]
        improvable = data.accuracy.get(name, 0.0) < _GOOD_ENOUGH
        if improvable and _text_inputs(examples) and examples.repeats_or_numeric:
            embedder = embedder or Embedder.pinned(encoder, data.runtime)
            yield from _fit_embedding_models(data, name, embedder, _row_share(len(columns)))


def text_is_informative(examples: LabeledSamples) -> bool:
    """Whether the n-grams of the rows' texts go with the answers more than by chance."""
    trainer = _trainer(examples, _TESTED_ROWS, 1)
    views = _views(_text_inputs(examples), trainer)
    return _any_informative([features for _, features in views], trainer.targets)


def _reads_all(data: TrainingData, name: str) -> bool:
    """Whether the column is a category in rows of mostly text, all of which the kernel reads."""
    examples = data.examples[name]
    if examples.numbers is not None or len(examples) > _MOST_ROWS * _row_share(len(data.examples)):
        return False
    inputs, texts = examples.inputs, len(_text_inputs(examples))
    joined_fields = any(source.origin == "field" for source in inputs)
    return texts > 0 and len(inputs) - texts <= _FEW_PLAIN_INPUTS and not joined_fields


def _row_share(columns: int) -> float:
    """The share of the rows with which so many solves cost as much as one with all."""
    return max(columns, 1) ** (-1 / 3)


def _kernel_columns(data: TrainingData) -> list[str]:
    return [
        name
        for name, examples in data.examples.items()
        if len(examples) > 2
        and not examples.samples.column.verbatim
        and (_hard_for_trees(examples) or _text_inputs(examples))
    ]


def _text_inputs(examples: LabeledSamples) -> list[Input]:
    return [source for source in examples.inputs if source.wordy][:_MOST_INPUTS]


def _hard_for_trees(examples: LabeledSamples) -> bool:
    if examples.numbers is not None:
        return False
    return len(examples) <= _SMALL_TABLE or len(set(examples.answers)) > _MANY_CLASSES


def _other_inputs(examples: LabeledSamples) -> list[Input]:
    others = sorted((one for one in examples.inputs if not one.wordy), key=lambda one: one.numeric)
    return others[: _MOST_INPUTS - len(_text_inputs(examples))]


def _needed(data: TrainingData, name: str) -> bool:
    return _hard_for_trees(data.examples[name]) or _reads_all(data, name)


def _fit_embedding_models(
    data: TrainingData, name: str, embedder: Embedder, share: float
) -> Iterator[FitResult]:
    examples = data.examples[name]
    texts, rows = _text_inputs(examples), min(len(examples), _MOST_ROWS * share)
    tokens = row_tokens(examples, texts, 2, MAX_EMBEDDED_CHARACTERS)
    embedded = _EMBEDDED_SHARE * token_budget(data) / tokens
    if examples.numbers is not None and embedded < rows:
        return  # the stacker learns only from the cells that all its methods scored
    trainer = _trainer(examples, min(rows, max(embedded, _FEWEST_ROWS)), share)
    embeddings = tuple(EmbeddingView.fit(source, embedder, trainer.sampled) for source in texts)
    samples = (view.features(trainer.sampled, quick=True) for view in embeddings)
    if not _needed(data, name) and not _any_informative(samples, trainer.targets[trainer.sample]):
        return
    if examples.numbers is None:
        yield from fit_label_embeddings(examples, embeddings, trainer.scored)
    if kernel := trainer.fit(_views(texts + _other_inputs(examples), trainer), embeddings):
        yield kernel


def _views(sources: Iterable[Input], trainer: KernelTrainer) -> list[tuple[View, Features]]:
    return [pair for source in sources for pair in fit_views(source, trainer.samples)]


def _trainer(examples: LabeledSamples, most: float, share: float) -> KernelTrainer:
    """As many of the first examples as the budget allows."""
    count = min(len(examples), int(most))
    while examples.numbers is None and count * len(set(examples.answers[:count])) > _MOST_DUALS:
        count = int(0.9 * count)
    return KernelTrainer.of(examples, count, int(_TUNING_ROWS * share))


def _any_informative(views: Iterable[Features], targets: sparse.csr_matrix) -> bool:
    """A permutation test of each view's kernel-target alignment."""
    commonest = np.argsort(-targets.getnnz(axis=0), kind="stable")[:_TESTED_OUTPUTS]
    answers, rng = targets[:, commonest].toarray(), np.random.default_rng(0)
    answers -= answers.mean(axis=0)
    permuted = np.hstack([answers, *(rng.permutation(answers) for _ in range(_SHUFFLES))])
    for features in views:
        alignments = (
            ((features.T @ permuted) ** 2).sum(axis=0).reshape(1 + _SHUFFLES, -1).sum(axis=1)
        )
        if alignments[0] > alignments[1:].mean() + _LEAST_DEVIATIONS * alignments[1:].std():
            return True
    return False
