"""One network for all columns, and the search for neighbours that builds on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.denoiser.coding import Coding
from prpmi.propose.denoiser.copies import held_folds, scored_folds
from prpmi.propose.denoiser.features import Layout
from prpmi.propose.denoiser.mlp import Mlp
from prpmi.propose.denoiser.moments import tame
from prpmi.propose.denoiser.neighbours import NEIGHBOURS, Memory, Neighbours
from prpmi.propose.denoiser.proposals import proposal, ranked
from prpmi.propose.denoiser.targets import target_of
from prpmi.propose.denoiser.training import Trainer
from prpmi.propose.records import Examples, Learned, Lesson, Proposal, Questions, each_column
from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.threads import one_blas_thread

MIN_ROWS = 200
MIN_FEATURES = 3
MAX_CLASSES = 64
MAX_MEMORY = 20_000
MAX_SCORED = 2_500
"""The held-back cells of one fold that are scored."""
TRIAL_CELLS = 800
MIN_GAIN = 0.015
"""Neighbours are kept for a column if they take this share off the network's squared error."""
PROBES = 2_000
ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Network:
    """A trained network with its view of a row."""

    layout: Layout
    coding: Coding
    mlp: Mlp

    def predict(self, rows: Rows, feature: int) -> Floats:
        """The outputs for one feature, as `proposal` takes them."""
        values = self.coding.standardise(self.layout.encode(rows))
        outputs = np.concatenate([self.coding.decode(part, feature) for part in self._run(values)])
        return np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, outputs)

    def remember(self, values: Floats) -> Memory:
        """Fill the gaps of standardised rows."""
        parts = [self.coding.best_guesses(part) for part in self._run(values)]
        guesses, doubts = np.concatenate(parts, axis=1, dtype=np.float32)
        gaps = np.isnan(values)
        return Memory(self.layout, self.coding, np.where(gaps, guesses, values), doubts * gaps)

    def reliance(self, values: Floats, feature: int) -> Floats:
        """How far one feature's outputs move when each other feature comes from another row."""
        width = values.shape[1]
        rows = values[: max(PROBES // width, 2)].copy()
        rows[:, feature] = np.nan
        probes, others = np.tile(rows, (width + 1, 1, 1)), np.roll(rows, 1, axis=0)
        probes[np.arange(width), :, np.arange(width)] = np.where(np.isnan(others), rows, others).T
        probes[:, np.isnan(rows)] = np.nan
        parts = [self.coding.decode(part, feature) for part in self._run(probes.reshape(-1, width))]
        outputs = np.concatenate(parts).reshape(width + 1, len(rows), -1)
        if feature < len(self.layout.numbers):
            outputs = outputs[:, :, :1]
        moves = ((outputs[:-1] - outputs[-1]) ** 2).sum(axis=(1, 2))
        moves[feature] = 0
        return moves / (moves.sum() or 1)

    def _run(self, values: Floats) -> Iterable[Floats]:
        for start in range(0, max(len(values), 1), ROWS_AT_ONCE):
            part = values[start : start + ROWS_AT_ONCE]
            yield self.mlp.forward(self.coding.inputs(part, ~np.isnan(part))).outputs


@dataclass(frozen=True)
class NetworkColumn:
    """The shared network's answers for one column."""

    method: ClassVar[str] = "network"

    network: Network
    feature: int
    classes: tuple[str, ...] | None
    relies_on: tuple[str, ...]

    def propose(self, questions: Questions) -> Proposal:
        """Estimates of a number, or the likeliest classes."""
        outputs = self.network.predict(questions.rows, self.feature)
        return proposal(outputs, self.classes, questions.rows, self.relies_on)


def served_columns(lesson: Lesson, layout: Layout) -> list[str]:
    """The columns for which a network pays. It needs some rows, and numbers or categories."""
    features = layout.structured(MAX_CLASSES).sources
    if len(lesson.rows) < MIN_ROWS or len(features) < MIN_FEATURES:
        return []
    return [
        name
        for name, examples in lesson.examples.items()
        if name in features
        and np.array_equal(held_folds(lesson, examples), np.arange(scored_folds(lesson)))
        and target_of(examples, MAX_CLASSES)
    ]


def learn_network(lesson: Lesson) -> Iterable[Learned]:
    """Train the network, and add neighbours for the columns where they improve on it."""
    layout = Layout.of(lesson.rows, lesson.columns).structured(MAX_CLASSES)
    if not (served := served_columns(lesson, layout)):
        return
    trainer = Trainer(lesson, layout)
    with one_blas_thread():
        first, last = trainer.train(0)
        later = [next(trainer.train(fold)) for fold in range(1, scored_folds(lesson))]
    *tested, final = (Network(layout, trainer.coding, mlp) for mlp in (first, *later, last))
    memories = [network.remember(trainer.values[:MAX_MEMORY]) for network in tested]

    def learn(name: str) -> list[Learned]:
        return list(_learn_column(lesson.examples[name], trainer.values, final, tested, memories))

    yield from each_column(learn, served, "Scoring the network")


def _learn_column(
    examples: Examples,
    values: Floats,
    final: Network,
    tested: Sequence[Network],
    memories: Sequence[Memory],
) -> Iterable[Learned]:
    """Score one column with the network and the memory that have not seen each fold."""
    name, rows, layout = examples.questions.column.name, examples.questions.rows, final.layout
    feature = layout.sources.index(name)
    classes = next((c.values for c in layout.categories if c.name == name), None)
    shares = tested[0].reliance(values[examples.positions[:PROBES]], feature)
    reliance = {
        source: share
        for source, share in zip(layout.sources, shares.tolist(), strict=True)
        if share
    }
    relies_on = ranked(reliance)
    held = [np.flatnonzero(examples.folds == fold)[:MAX_SCORED] for fold in range(len(tested))]
    scored = examples.marking(np.concatenate(held))

    outputs = np.full((len(examples), len(classes) + 1 if classes else 2), np.nan)
    for cells, network in zip(held, tested, strict=True):
        outputs[cells] = network.predict(rows.take(cells), feature)
    proposer = NetworkColumn(final, feature, classes, relies_on)
    yield Learned(name, proposer, proposal(outputs, classes, rows, relies_on), scored, reliance)

    remembered = examples.positions < MAX_MEMORY
    members = [examples.positions[remembered & (examples.folds != f)] for f in range(len(held))]
    if min(map(len, members)) <= NEIGHBOURS or not reliance:
        return
    whole = Neighbours(
        memories[0], examples.positions[remembered], feature, shares, classes, relies_on
    )
    votes = np.full_like(outputs, np.nan)

    def vote(fold: int, cells: Ints) -> None:
        unaware = replace(whole, memory=memories[fold], members=members[fold])
        votes[cells] = unaware.predict(rows.take(cells))

    for fold, cells in enumerate(held):
        vote(fold, cells[:TRIAL_CELLS])
    numbers = examples.numbers
    labels = values[examples.positions, feature] if numbers is None else tame(numbers)
    if _gain(outputs, votes, labels, bool(classes)) >= MIN_GAIN:
        for fold, cells in enumerate(held):
            vote(fold, cells[TRIAL_CELLS:])
        yield Learned(name, whole, proposal(votes, classes, rows, relies_on), scored, reliance)


def _gain(outputs: Floats, votes: Floats, labels: Floats, classes: bool) -> float:
    """The share of the network's squared error that the best mix with `votes` takes off."""
    truth = labels[:, None] == np.arange(outputs.shape[1]) if classes else labels[:, None]
    width = truth.shape[1]
    both = ~np.isnan(outputs[:, 0] + votes[:, 0])
    errors = (truth - outputs[:, :width])[both].ravel()
    shifts = (votes - outputs)[both, :width].ravel()
    agreement = float(errors @ shifts)
    return agreement**2 / float((errors @ errors) * (shifts @ shifts)) if agreement > 0 else 0.0
