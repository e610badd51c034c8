"""A residual multi-layer perceptron and its optimiser.

They are written in NumPy because a model this small trains in about the time that torch takes
to load, and answers one record in microseconds.
"""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Floats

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
