"""Decide which columns the kernel serves, and how it reads their rows."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from prpmi.propose.kernel.embeddings import Embedder
from prpmi.propose.kernel.fitting import Training
from prpmi.propose.kernel.naming import learn_naming
from prpmi.propose.kernel.views import Features, MeaningView, View, fit_views
from prpmi.propose.records import Examples, Learned, Lesson, each_column

_MOST_ROWS = 10_000
"""The solve is cubic in rows. Several columns share this budget."""
_TUNING_ROWS = 1200
_MOST_DUALS = 25_000_000
_MOST_INPUTS = 24
_SMALL_TABLE = 1500
_MANY_CLASSES = 50
_FEW_PLAIN_INPUTS = 3
_SHUFFLES = 12
_LEAST_DEVIATIONS = 4.0
_TESTED_OUTPUTS = 8


def learn_kernels(lesson: Lesson) -> Iterator[Learned]:
    """Fit where the rows' words tell something, or trees have too few rows or too many classes."""
    encoder = lesson.settings.model.encoder
    embedder = Embedder(encoder, lesson.runtime) if encoder else None
    served = [
        name
        for name, examples in lesson.examples.items()
        if len(examples) > 2 and (_hard_for_trees(examples) or _wordy_inputs(examples))
    ]

    def learn(name: str) -> list[Learned]:
        needed = _hard_for_trees(lesson.examples[name]) or needs_no_denoiser(lesson, name)
        return list(_learn(lesson.examples[name], embedder, _share(len(served)), needed))

    return each_column(learn, served, "Comparing rows")


def needs_no_denoiser(lesson: Lesson, name: str) -> bool:
    """Whether the column is a category in rows of mostly text, all of which the kernel reads."""
    examples = lesson.examples[name]
    if examples.numbers is not None or len(examples) > _MOST_ROWS * _share(len(lesson.examples)):
        return False
    inputs, wordy = examples.inputs, _wordy_inputs(examples)
    joined_fields = any(source.origin == "field" for source in inputs)
    return wordy > 0 and len(inputs) - wordy <= _FEW_PLAIN_INPUTS and not joined_fields


def _share(columns: int) -> float:
    """The share of the rows with which so many solves cost as much as one with all."""
    return columns ** (-1 / 3)


def _wordy_inputs(examples: Examples) -> int:
    return sum(source.wordy for source in examples.inputs)


def _hard_for_trees(examples: Examples) -> bool:
    if examples.numbers is not None:
        return False
    return len(examples) <= _SMALL_TABLE or len(set(examples.answers)) > _MANY_CLASSES


def _learn(
    examples: Examples, embedder: Embedder | None, share: float, needed: bool
) -> Iterator[Learned]:
    training = Training.of(examples, _affordable(examples, int(_MOST_ROWS * share)))
    sources = sorted(examples.inputs, key=lambda one: (not one.wordy, one.numeric))[:_MOST_INPUTS]

    def read(wordy: bool) -> list[tuple[View, Features]]:
        chosen = (source for source in sources if source.wordy == wordy)
        return [pair for one in chosen for pair in fit_views(one, training.questions, embedder)]

    fitted = read(wordy=True)
    if not (needed or _tell_something([features for _, features in fitted], training.targets)):
        return
    meanings = tuple(view for view, _ in fitted if isinstance(view, MeaningView))
    if examples.numbers is None and (naming := learn_naming(examples, meanings, training.scored)):
        yield naming
    if fitted := [*fitted, *read(wordy=False)]:
        yield training.fit(fitted, int(_TUNING_ROWS * share))


def _affordable(examples: Examples, most: int) -> int:
    """How many of the first examples the budget allows as anchors."""
    count = min(len(examples), most)
    while examples.numbers is None and count * len(set(examples.answers[:count])) > _MOST_DUALS:
        count = int(0.9 * count)
    return count


def _tell_something(views: Sequence[Features], targets: sparse.csr_matrix) -> bool:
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
