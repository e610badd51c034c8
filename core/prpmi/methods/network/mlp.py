"""A residual multi-layer perceptron, trained to restore the hidden cells of masked rows.

It is written in NumPy because a model this small trains in about the time that torch takes to
load, and answers one record in microseconds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prpmi.methods.features import FeatureSpec
from prpmi.methods.network.coding import FeatureEncoder
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.progress import track
from prpmi.types import TrainingData
from prpmi.validation.masking import Masker
from prpmi.values.scale import winsorize

MOMENTUM = 0.9
SQUARE_MOMENTUM = 0.99
WEIGHT_DECAY = 0.15
ORTHOGONAL_SIZE = 0.2
"""The root mean square of an orthogonal update, which is about that of Adam's."""
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4


@dataclass(frozen=True)
class Trace:
    """What a forward pass leaves for the backward pass."""

    reads: list[Floats]
    """The input of each layer."""
    gates: list[tuple[Floats, Floats]]
    """Each block's signals and gates."""
    outputs: Floats


@dataclass(frozen=True)
class Mlp:
    """An input layer, gated residual blocks of two layers each, and an output layer.

    A block multiplies linear signals by tanh gates. That lets the flag of a gap switch the
    weights of the other cells, which plain ReLU layers learn slowly.
    """

    weights: list[Floats]
    biases: list[Floats]

    @classmethod
    def random(
        cls, inputs: int, width: int, blocks: int, outputs: int, rng: np.random.Generator
    ) -> "Mlp":
        """An untrained network, whose outputs are all 0."""
        shapes = [(inputs, width), *[(width, 2 * width), (width, width)] * blocks, (width, outputs)]
        gains = [1.0, *[1.0, 0.5] * blocks, 0.0]
        weights = [
            (rng.standard_normal(shape) * gain / shape[0] ** 0.5).astype(np.float32)
            for shape, gain in zip(shapes, gains, strict=True)
        ]
        return cls(weights, [np.zeros(size, dtype=np.float32) for _, size in shapes])

    @property
    def parameters(self) -> list[Floats]:
        """Each weight, then each bias."""
        return self.weights + self.biases

    def copy(self, dtype: type) -> "Mlp":
        """A network that further training leaves alone."""
        return Mlp([w.astype(dtype) for w in self.weights], [b.astype(dtype) for b in self.biases])

    def forward(self, inputs: Floats) -> Trace:
        """Run the network on `inputs` (rows, inputs)."""
        stream = self._layer(0, inputs)
        reads, gates, width = [inputs, stream], [], stream.shape[1]
        for layer in range(1, len(self.weights) - 1, 2):
            both = self._layer(layer, stream)
            signal, gate = both[:, :width], np.tanh(both[:, width:])
            gated = signal * gate
            stream = stream + self._layer(layer + 1, gated)
            gates.append((signal, gate))
            reads += [gated, stream]
        return Trace(reads, gates, self._layer(-1, stream))

    def backward(self, trace: Trace, slopes: Floats) -> list[Floats]:
        """The gradient of each of the `parameters`, given that of the outputs."""
        deltas, stream = [slopes], slopes @ self.weights[-1].T
        for block, (signal, gate) in reversed(list(enumerate(trace.gates))):
            gated = stream @ self.weights[2 * block + 2].T
            of_signal = gated * gate
            both = np.concatenate([of_signal, (gated - of_signal * gate) * signal], axis=1)
            deltas += [stream, both]
            stream = stream + both @ self.weights[2 * block + 1].T
        deltas = [stream, *reversed(deltas)]
        ones = np.ones(len(slopes), dtype=slopes.dtype)
        return [
            *(read.T @ delta for read, delta in zip(trace.reads, deltas, strict=True)),
            *(ones @ delta for delta in deltas),
        ]

    def _layer(self, layer: int, inputs: Floats) -> Floats:
        outputs = inputs @ self.weights[layer]
        outputs += self.biases[layer]
        return outputs


class Optimiser:
    """Muon for the hidden weights and AdamW for the rest. It changes a network in place."""

    def __init__(self, mlp: Mlp) -> None:
        self.mlp = mlp
        self.means = [np.zeros_like(parameter) for parameter in mlp.parameters]
        self.squares = [np.zeros_like(parameter) for parameter in mlp.parameters]
        self.steps = 0

    def step(self, gradients: list[Floats], rate: float) -> None:
        """Move every parameter against its gradient."""
        self.steps += 1
        unbias = (1 - SQUARE_MOMENTUM**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        state = zip(self.mlp.parameters, gradients, self.means, self.squares, strict=True)
        for position, (parameter, gradient, mean, square) in enumerate(state):
            mean += (1 - MOMENTUM) * (gradient - mean)
            parameter *= 1 - rate * WEIGHT_DECAY
            if position < len(self.mlp.weights) - 1:
                parameter -= rate * ORTHOGONAL_SIZE * max(mean.shape) ** 0.5 * _orthogonal(mean)
            else:
                square += (1 - SQUARE_MOMENTUM) * (gradient * gradient + 1e-16 - square)
                parameter -= rate * unbias * mean / np.sqrt(square)


def _orthogonal(matrix: Floats) -> Floats:
    """`matrix` with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * (gram @ gram)) @ matrix
    return matrix


WIDTH = 64
BLOCKS = 3
BATCH = 512
RATE = 0.015
EPOCHS = 35
MAX_STEPS = 700
WARM_UP = 0.05
FINISH_STEPS = 0.12
"""The further steps on all cells once the out-of-fold ones are scored, as a share of the others."""
FINISH_RATE = 0.002


class Trainer:
    """Trains networks on one table, with the loss on cells that are known and hidden."""

    def __init__(self, data: TrainingData, layout: FeatureSpec) -> None:
        features = layout.encode(data.rows)
        features[:, : len(layout.numbers)] = winsorize(features[:, : len(layout.numbers)])
        self.layout, self.settings = layout, data.settings
        self.coding = FeatureEncoder.fit(layout, features)
        self.values = self.coding.standardise(features)
        self.known = ~np.isnan(features)
        self.masker = Masker.of(data)
        self.folds = np.tile(data.folds[:, None], features.shape[1])
        for feature, name in enumerate(layout.sources):
            if name in data.examples:
                examples = data.examples[name]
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
