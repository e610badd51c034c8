"""One network for all columns, trained to restore the hidden cells of masked rows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.denoiser.coding import Coding
from prpmi.propose.denoiser.copies import Masker, held_folds, scored_folds
from prpmi.propose.denoiser.features import Layout
from prpmi.propose.denoiser.mlp import Mlp, Optimiser
from prpmi.propose.denoiser.proposals import proposal, ranked
from prpmi.propose.denoiser.targets import target_of
from prpmi.propose.records import Examples, Learned, Lesson, Proposal, Questions
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.progress import track

MIN_ROWS = 200
MIN_COLUMNS = 3
MAX_CLASSES = 64
WIDTH = 128
BLOCKS = 2
BATCH = 512
RATE = 0.006
EPOCHS = 40
MAX_STEPS = 1_000
WARM_UP = 0.05
HELD_BACK_UNTIL = 0.8
"""The share of the steps after which the held-back cells are scored, and join the training."""
PREDICTED_AT_ONCE = 4_096


@dataclass(frozen=True)
class Network:
    """A trained network with its view of a row."""

    layout: Layout
    coding: Coding
    mlp: Mlp

    def predict(self, rows: Rows, feature: int) -> Floats:
        """The outputs for one feature, as `proposal` takes them."""
        values = self.coding.standardise(self.layout.encode(rows))
        shown = ~np.isnan(values)
        parts = []
        for start in range(0, max(len(values), 1), PREDICTED_AT_ONCE):
            part = slice(start, start + PREDICTED_AT_ONCE)
            # In double precision, so that the size of the batch cannot tip a rounded fill.
            inputs = self.coding.inputs(values[part], shown[part]).astype(np.float64)
            parts.append(self.coding.decode(self.mlp.forward(inputs)[-1], feature))
        return np.where(shown.any(axis=1, keepdims=True), np.concatenate(parts), np.nan)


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


def learn_network(lesson: Lesson) -> Iterable[Learned]:
    """Train the network, if the table has enough rows, numbers and categories for it to pay."""
    layout = Layout.of(lesson.rows, lesson.columns).structured(MAX_CLASSES)
    served = {
        name: feature
        for feature, name in enumerate(layout.sources)
        if name in lesson.examples and _can_serve(lesson, lesson.examples[name])
    }
    if not served or len(lesson.rows) < MIN_ROWS or len(layout.sources) < MIN_COLUMNS:
        return

    trainer, held = _Trainer(lesson, layout), scored_folds(lesson)
    runs = [trainer.train(fold) for fold in range(held)]
    for name, feature in served.items():
        examples = lesson.examples[name]
        rows = examples.questions.rows
        classes = next((c.values for c in layout.categories if c.name == name), None)
        outputs = np.full((len(examples), len(classes) + 1 if classes else 2), np.nan)
        for fold, (tested, _) in enumerate(runs):
            cells = np.flatnonzero(examples.folds == fold)
            outputs[cells] = tested.predict(rows.take(cells), feature)
        relies_on = ranked(lesson.reliance.get(name, {}))
        proposer = NetworkColumn(runs[0][1], feature, classes, relies_on)
        held_back = proposal(outputs, classes, rows, relies_on)
        yield Learned(name, proposer, held_back, examples.folds < held)


def _can_serve(lesson: Lesson, examples: Examples) -> bool:
    """Whether a column suits the network, and is scored on the folds that the network scores."""
    shared_folds = np.array_equal(held_folds(lesson, examples), np.arange(scored_folds(lesson)))
    return shared_folds and target_of(examples, MAX_CLASSES) is not None


class _Trainer:
    """Trains networks on one table."""

    def __init__(self, lesson: Lesson, layout: Layout) -> None:
        features = layout.encode(lesson.rows)
        self.layout, self.settings = layout, lesson.settings
        self.coding = Coding.fit(layout, features)
        self.values = self.coding.standardise(features)
        self.known = ~np.isnan(features)
        self.masker = Masker.of(lesson)
        self.folds = np.tile(lesson.folds[:, None], features.shape[1])
        for feature, name in enumerate(layout.sources):
            if examples := lesson.examples.get(name):
                self.folds[examples.positions, feature] = examples.folds

    def train(self, fold: int) -> tuple[Network, Network]:
        """The network before it has seen the cells of `fold`, and at the end."""
        rng = np.random.default_rng([self.settings.seed, fold])
        batch = min(BATCH, len(self.values) // 4)
        steps = min(EPOCHS * len(self.values) / batch, MAX_STEPS) * self.settings.denoiser.effort
        steps = max(math.ceil(steps), 5)
        inputs = self.coding.inputs(self.values[:1], self.known[:1]).shape[1]
        mlp = Mlp.random(inputs, WIDTH, BLOCKS, self.coding.outputs, rng)
        optimiser, tested = Optimiser(mlp), mlp
        batches = self._batches(self.known & (self.folds != fold), batch, rng)
        for step in track(range(steps), "Training the network"):
            if step == int(steps * HELD_BACK_UNTIL):
                tested = mlp.copy()
                if fold:
                    break
                batches = self._batches(self.known, batch, rng)
            rows, shown, asked = next(batches)
            values = self.values[rows]
            trace = mlp.forward(self.coding.inputs(values, shown))
            gradients = mlp.backward(trace, self.coding.slopes(trace[-1], values, asked))
            done = (step + 0.5) / steps
            optimiser.step(gradients, RATE * min(done / WARM_UP, 1 - done))
        return Network(self.layout, self.coding, tested), Network(self.layout, self.coding, mlp)

    def _batches(
        self, usable: Bools, size: int, rng: np.random.Generator
    ) -> Iterator[tuple[Ints, Bools, Bools]]:
        """Endless masked copies: their rows, the cells shown and the cells asked for."""
        columns = self.masker.positions(self.layout.sources)
        copies, drawn = self.settings.denoiser.copies, None
        while True:
            if drawn is None or not copies:
                drawn = self.masker.draw(copies or 1, rng)
            rows, hidden = drawn[0], drawn[1][:, columns]
            # A strategy may never hide some column, which must still be learned.
            hidden[np.arange(len(rows)), rng.integers(len(columns), size=len(rows))] = True
            useful = np.flatnonzero((usable[rows] & hidden).any(axis=1))
            for part in np.array_split(rng.permutation(useful), max(len(useful) // size, 1)):
                cells = usable[rows[part]]
                yield rows[part], cells & ~hidden[part], cells & hidden[part]
