"""Fit the kernel proposer to each column that it can help."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from prpmi.propose.inputs import Input, find_inputs
from prpmi.propose.kernel.embeddings import Embedder
from prpmi.propose.kernel.naming import learn_naming
from prpmi.propose.kernel.proposer import KernelProposer, presence, stack
from prpmi.propose.kernel.ridge import Anchors, bend, held_out, ridge_inverse
from prpmi.propose.kernel.tuning import Tuning, tune
from prpmi.propose.kernel.views import Features, MeaningView, View, fit_views
from prpmi.propose.records import Examples, Learned, Lesson, Proposal, joined
from prpmi.shared.arrays import Floats, Ints, Texts
from prpmi.shared.progress import track

_MOST_ROWS = 10_000
"""The solve is cubic in rows. Several columns share this budget."""
_MOST_DUALS = 25_000_000
_MOST_INPUTS = 24
_TUNING_ROWS = 1200
_SMALL_TABLE = 1500
_MANY_CLASSES = 50
_FEW_PLAIN_INPUTS = 3
_LEAST_WEIGHT = 0.01
_LEAST_ALIGNMENT = 1e-6
_SPARSEST_ROWS = 0.05
_BATCH = 1024
_LABEL_CELLS, _LABEL_CHARACTERS = 3, 60


def learn_kernels(lesson: Lesson) -> Iterator[Learned]:
    """Fit where rows hold text, or where trees have too few rows or too many classes."""
    encoder = lesson.settings.model.encoder
    embedder = Embedder(encoder, lesson.runtime) if encoder else None
    inputs = {
        name: find_inputs(examples.questions, lesson.columns)
        for name, examples in lesson.examples.items()
    }
    served = [name for name in inputs if _can_help(lesson.examples[name], inputs[name])]
    for name in track(served, "Comparing rows"):
        examples = lesson.examples[name]
        sources = sorted(inputs[name], key=lambda one: (not one.wordy, one.numeric))
        yield from _learn(examples, sources[:_MOST_INPUTS], embedder, _share(len(served)))


def needs_no_denoiser(lesson: Lesson, name: str) -> bool:
    """Whether the column is a category in rows of mostly text, all of which the kernel reads."""
    examples = lesson.examples[name]
    if examples.numbers is not None or len(examples) > _MOST_ROWS * _share(len(lesson.examples)):
        return False
    inputs = find_inputs(examples.questions, lesson.columns)
    wordy = sum(source.wordy for source in inputs)
    joined_fields = any(source.origin == "field" for source in inputs)
    return wordy > 0 and len(inputs) - wordy <= _FEW_PLAIN_INPUTS and not joined_fields


def _share(columns: int) -> float:
    """The share of the rows with which so many solves cost as much as one with all."""
    return columns ** (-1 / 3)


def _can_help(examples: Examples, inputs: Sequence[Input]) -> bool:
    if any(source.wordy for source in inputs):
        return len(examples) > 2
    if examples.numbers is not None:
        return False
    return 2 < len(examples) <= _SMALL_TABLE or len(set(examples.answers)) > _MANY_CLASSES


def _learn(
    examples: Examples, sources: Sequence[Input], embedder: Embedder | None, share: float
) -> Iterator[Learned]:
    cells = _anchor_cells(examples, int(_MOST_ROWS * share))
    questions, classes = examples.questions.take(cells), examples.numbers is None
    fitted = [pair for source in sources for pair in fit_views(source, questions, embedder)]
    if not fitted:
        return
    meanings = tuple(view for view, _ in fitted if isinstance(view, MeaningView))
    if classes and (naming := learn_naming(examples, meanings, len(cells))):
        yield naming
    targets, scale = _targets(examples, cells)
    sample = np.flatnonzero(cells < _TUNING_ROWS * share)
    tuning, uses = _tune([features[sample] for _, features in fitted], targets[sample], classes)
    kept = np.flatnonzero(tuning.weights >= _LEAST_WEIGHT * tuning.weights.max())
    views = tuple(fitted[index][0] for index in kept)
    tuning = Tuning(tuning.weights[kept], tuning.curve, tuning.sharpness)
    anchors = Anchors(*stack([fitted[index][1] for index in kept], tuning.weights))
    del fitted

    kernel = bend(anchors.own_similarities(), tuning.curve)
    nearness = kernel.astype(np.float16)
    inverse = ridge_inverse(kernel)
    duals = np.ascontiguousarray((targets.T @ inverse).T)
    groups = examples.folds[cells] if examples.grouped else None
    scores = held_out(inverse, duals, targets.toarray(), groups)
    del inverse, kernel

    reliance = _reliance(views, uses[kept])
    labels = _labels(examples, cells, reliance)
    usual = float(np.quantile(presence(views, tuning.weights, questions), _SPARSEST_ROWS))
    answers = examples.answers[cells]
    proposer = KernelProposer(views, tuning, anchors, duals, answers, labels, scale, usual)
    groups = np.arange(len(cells)) if groups is None else groups
    held_back = _held_back(proposer, scores, nearness, groups, cells, len(examples))
    scored = np.arange(len(examples)) < len(cells)
    yield Learned(questions.column.name, proposer, held_back, scored, reliance)


def _anchor_cells(examples: Examples, most: int) -> Ints:
    """The first examples, as many as the budget allows, with each class's together."""
    count = min(len(examples), most)
    if examples.numbers is not None:
        return np.arange(count)
    while count * len(set(examples.answers[:count])) > _MOST_DUALS:
        count = int(0.9 * count)
    return np.argsort(examples.answers[:count], kind="stable")


def _targets(
    examples: Examples, cells: Ints
) -> tuple[sparse.csr_matrix, tuple[float, float] | None]:
    """One-hot classes, or standard scores with their scale."""
    if examples.numbers is None:
        classes = np.unique(examples.answers[cells], return_inverse=True)[1]
        ones = np.ones(len(cells), dtype=np.float32)
        return sparse.csr_matrix((ones, (np.arange(len(cells)), classes))), None
    numbers = examples.numbers[cells]
    mean, deviation = float(numbers.mean()), float(numbers.std()) or 1.0
    scores = ((numbers - mean) / deviation).astype(np.float32)
    return sparse.csr_matrix(scores[:, None]), (mean, deviation)


def _tune(
    features: Sequence[Features], targets: sparse.csr_matrix, classes: bool
) -> tuple[Tuning, Floats]:
    """The tuning, and how much each weighted view draws rows with like answers together."""
    grams = [Anchors(*stack([part], np.ones(1))).own_similarities() for part in features]
    answers = (targets[:, np.unique(targets.indices)] if classes else targets).toarray()
    tuning = tune(grams, answers, classes)
    centred = answers - answers.mean(axis=0)
    likeness = centred @ centred.T
    np.fill_diagonal(likeness, 0)
    alignments = np.array([np.vdot(gram, likeness) for gram in grams])
    return tuning, tuning.weights * np.maximum(alignments, _LEAST_ALIGNMENT)


def _held_back(
    proposer: KernelProposer, scores: Floats, kernel: Floats, groups: Ints, cells: Ints, count: int
) -> Proposal:
    """Proposals for the anchors, none of which may lean on a row of its own group."""
    if proposer.scale:
        padded = np.full((count, 1), np.nan)
        padded[cells] = scores
        return proposer.estimates(padded, np.zeros(count, dtype=int))
    starts, parts = proposer.class_starts(), []
    for start in range(0, len(cells), _BATCH):
        batch = slice(start, start + _BATCH)
        others = groups[batch, None] != groups
        possible = np.logical_or.reduceat(others, starts, axis=1)
        allowed = np.where(possible, scores[batch], np.float32(-1e3))
        offer = proposer.candidates(allowed, kernel[batch].astype(np.float32) * others)
        parts.append((cells[batch], offer))
    return joined(parts)


def _reliance(views: Sequence[View], weights: Floats) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for view, weight in zip(views, weights / weights.sum(), strict=True):
        shares[view.source.name] += weight
    return {name: float(share) for name, share in shares.most_common()}


def _labels(examples: Examples, cells: Ints, reliance: dict[str, float]) -> Texts:
    text = examples.questions.rows.text
    shown = [name for name in reliance if name in text][:_LABEL_CELLS]
    rows = ([text[name][cell][:_LABEL_CHARACTERS] for name in shown] for cell in cells)
    return np.array([f"the row ({', '.join(filter(None, row))})" for row in rows], dtype=object)
