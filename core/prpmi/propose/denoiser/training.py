"""Train the network to restore the hidden cells of masked rows."""

import math
from collections.abc import Iterator

import numpy as np

from prpmi.propose.denoiser.coding import Coding
from prpmi.propose.denoiser.copies import Masker
from prpmi.propose.denoiser.features import Layout
from prpmi.propose.denoiser.mlp import Mlp, Optimiser
from prpmi.propose.denoiser.moments import tame
from prpmi.propose.records import Lesson
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.progress import track

WIDTH = 64
BLOCKS = 3
BATCH = 512
RATE = 0.015
EPOCHS = 35
MAX_STEPS = 700
WARM_UP = 0.05
FINISH_STEPS = 0.12
"""The further steps on all cells once the held-back ones are scored, as a share of the others."""
FINISH_RATE = 0.002


class Trainer:
    """Trains networks on one table, with the loss on cells that are known and hidden."""

    def __init__(self, lesson: Lesson, layout: Layout) -> None:
        features = layout.encode(lesson.rows)
        features[:, : len(layout.numbers)] = tame(features[:, : len(layout.numbers)])
        self.layout, self.settings = layout, lesson.settings
        self.coding = Coding.fit(layout, features)
        self.values = self.coding.standardise(features)
        self.known = ~np.isnan(features)
        self.masker = Masker.of(lesson)
        self.folds = np.tile(lesson.folds[:, None], features.shape[1])
        for feature, name in enumerate(layout.sources):
            if name in lesson.examples:
                examples = lesson.examples[name]
                self.folds[examples.positions, feature] = examples.folds

    def train(self, fold: int) -> Iterator[Mlp]:
        """Yield the network before it has seen the cells of `fold`, and then at the end.

        Both are in double precision, so that the size of a batch cannot tip a rounded fill.
        """
        rng = np.random.default_rng([self.settings.seed, fold])
        batch = min(BATCH, len(self.values) // 4)
        steps = min(EPOCHS * len(self.values) / batch, MAX_STEPS) * self.settings.denoiser.effort
        inputs = self.coding.inputs(self.values[:1], self.known[:1]).shape[1]
        mlp = Mlp.random(inputs, WIDTH, BLOCKS, self.coding.outputs, rng)
        optimiser = Optimiser(mlp)
        for usable, rates in (
            (self.known & (self.folds != fold), _schedule(RATE, steps)),
            (self.known, _schedule(FINISH_RATE, steps * FINISH_STEPS)),
        ):
            batches = self._batches(usable, batch, rng)
            for rate in track(rates, "Training the network"):
                rows, shown, asked = next(batches)
                values = self.values[rows]
                trace = mlp.forward(self.coding.inputs(values, shown))
                slopes = self.coding.slopes(trace.outputs, values, asked)
                optimiser.step(mlp.backward(trace, slopes), rate)
            yield mlp.copy(np.float64)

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


def _schedule(peak: float, steps: float) -> list[float]:
    """Learning rates that rise quickly and then fall evenly to nothing."""
    count = math.ceil(steps)
    done = (np.arange(count) + 0.5) / count
    return (peak * np.minimum(done / WARM_UP, 1 - done)).tolist()
