"""Decide which columns the kernel serves, and how it reads their rows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from prpmi.propose.effort import row_tokens, token_budget
from prpmi.propose.inputs import Input
from prpmi.propose.kernel.embeddings import MOST_CHARACTERS, Embedder
from prpmi.propose.kernel.fitting import Training
from prpmi.propose.kernel.naming import learn_naming
from prpmi.propose.kernel.views import Features, MeaningView, View, fit_views
from prpmi.propose.records import Examples, Learned, Lesson, each_column
from prpmi.shared.progress import track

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
_SETTLED = 0.985
"""Where the cheap methods are right this often, embeddings cannot pay."""


def learn_kernels(lesson: Lesson) -> Iterator[Learned]:
    """Fit where the rows' words tell something, or trees have too few rows or too many classes.

    A number's one kernel reads embeddings too. A category gets them from `learn_meanings`.
    """
    served, embedder = _served(lesson), _embedder(lesson)

    def learn(name: str) -> list[Learned]:
        numeric = lesson.examples[name].numbers is not None
        return list(_learn(lesson, name, embedder if numeric else None, _share(len(served))))

    return each_column(learn, served, "Comparing rows")


def learn_meanings(lesson: Lesson) -> Iterator[Learned]:
    """Fit a second kernel, with embeddings, to each category that the cheap methods leave open."""
    served, embedder = _served(lesson), _embedder(lesson)
    for name in track(served if embedder else [], "Comparing meanings"):
        if lesson.accuracy.get(name, 1.0) < _SETTLED and _wordy(lesson.examples[name]):
            yield from _learn(lesson, name, embedder, _share(len(served)))


def needs_no_denoiser(lesson: Lesson, name: str) -> bool:
    """Whether the column is a category in rows of mostly text, all of which the kernel reads."""
    examples = lesson.examples[name]
    if examples.numbers is not None or len(examples) > _MOST_ROWS * _share(len(lesson.examples)):
        return False
    inputs, wordy = examples.inputs, len(_wordy(examples))
    joined_fields = any(source.origin == "field" for source in inputs)
    return wordy > 0 and len(inputs) - wordy <= _FEW_PLAIN_INPUTS and not joined_fields


def _share(columns: int) -> float:
    """The share of the rows with which so many solves cost as much as one with all."""
    return columns ** (-1 / 3)


def _served(lesson: Lesson) -> list[str]:
    return [
        name
        for name, examples in lesson.examples.items()
        if len(examples) > 2 and (_hard_for_trees(examples) or _wordy(examples))
    ]


def _embedder(lesson: Lesson) -> Embedder | None:
    encoder = lesson.settings.model.encoder
    return Embedder(encoder, lesson.runtime) if encoder else None


def _wordy(examples: Examples) -> list[Input]:
    return [source for source in examples.inputs if source.wordy][:_MOST_INPUTS]


def _hard_for_trees(examples: Examples) -> bool:
    if examples.numbers is not None:
        return False
    return len(examples) <= _SMALL_TABLE or len(set(examples.answers)) > _MANY_CLASSES


def _learn(lesson: Lesson, name: str, embedder: Embedder | None, share: float) -> Iterator[Learned]:
    examples, most = lesson.examples[name], _MOST_ROWS * share
    wordy = _wordy(examples)
    plain = sorted((s for s in examples.inputs if not s.wordy), key=lambda one: one.numeric)
    if embedder:
        most = min(most, token_budget(lesson) / row_tokens(examples, wordy, 2, MOST_CHARACTERS))
    training = Training.of(examples, _affordable(examples, int(most)), int(_TUNING_ROWS * share))

    def read(sources: Iterable[Input]) -> list[tuple[View, Features]]:
        return [pair for source in sources for pair in fit_views(source, training.questions)]

    cheap = read(wordy)
    meanings = tuple(MeaningView.fit(s, embedder, training.sampled) for s in wordy if embedder)
    needed = _hard_for_trees(examples) or needs_no_denoiser(lesson, name)
    if not (
        needed
        or _tell_something([features for _, features in cheap], training.targets)
        or _tell_something(
            [view.features(training.sampled, quick=True) for view in meanings],
            training.targets[training.sample],
        )
    ):
        return
    if examples.numbers is None and (naming := learn_naming(examples, meanings, training.scored)):
        yield naming
    if cheap := [*cheap, *read(plain[: _MOST_INPUTS - len(wordy)])]:
        yield training.fit(cheap, meanings)


def _affordable(examples: Examples, most: int) -> int:
    """How many of the first examples the budget allows as anchors."""
    count = min(len(examples), max(most, _FEWEST_ROWS))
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
