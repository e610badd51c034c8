"""A residual multi-layer perceptron and its optimiser.

They are written in NumPy because a model this small trains in less time than torch takes to load.
"""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Floats

MOMENTUM = 0.9
SQUARE_MOMENTUM = 0.99
WEIGHT_DECAY = 0.1
EXPERIMENT = {}


@dataclass(frozen=True)
class Mlp:
    """An input layer, residual blocks of two layers with a ReLU between, and an output layer."""

    weights: list[Floats]
    biases: list[Floats]

    @classmethod
    def random(
        cls, inputs: int, width: int, blocks: int, outputs: int, rng: np.random.Generator
    ) -> "Mlp":
        """An untrained network, whose outputs are all 0."""
        sizes = [inputs, *[width] * (2 * blocks + 1), outputs]
        gains = [1.0, *[1.0, 0.5] * blocks, 0.0]
        weights = [
            (rng.standard_normal((before, after)) * gain / before**0.5).astype(np.float32)
            for before, after, gain in zip(sizes, sizes[1:], gains, strict=False)
        ]
        return cls(weights, [np.zeros(size, dtype=np.float32) for size in sizes[1:]])

    def forward(self, inputs: Floats) -> list[Floats]:
        """What each layer reads, followed by the outputs (rows, outputs)."""
        weights, biases = self.weights, self.biases
        trace = [inputs, inputs @ weights[0] + biases[0]]
        for layer in range(1, len(weights) - 1, 2):
            stream = trace[-1]
            inner = stream @ weights[layer]
            inner += biases[layer]
            np.maximum(inner, 0, out=inner)
            update = inner @ weights[layer + 1]
            update += biases[layer + 1]
            update += stream
            trace += [inner, update]
        return [*trace, trace[-1] @ weights[-1] + biases[-1]]

    def backward(self, trace: list[Floats], slopes: Floats) -> list[Floats]:
        """The gradient of each weight, then each bias, given that of the outputs."""
        deltas = [slopes]
        stream = slopes @ self.weights[-1].T
        for layer in range(len(self.weights) - 2, 0, -2):
            inner = stream @ self.weights[layer].T
            inner *= trace[layer] > 0
            deltas += [stream, inner]
            stream = stream + inner @ self.weights[layer - 1].T
        deltas = [stream, *reversed(deltas)]
        return [
            *(read.T @ delta for read, delta in zip(trace, deltas, strict=False)),
            *(delta.sum(axis=0) for delta in deltas),
        ]

    @property
    def parameters(self) -> list[Floats]:
        """Each weight, then each bias."""
        return self.weights + self.biases

    def copy(self) -> "Mlp":
        """A network that further training leaves alone."""
        return Mlp([w.copy() for w in self.weights], [b.copy() for b in self.biases])


class Optimiser:
    """AdamW, which changes a network in place."""

    def __init__(self, mlp: Mlp) -> None:
        self.mlp = mlp
        self.means = [np.zeros_like(parameter) for parameter in mlp.parameters]
        self.squares = [np.zeros_like(parameter) for parameter in mlp.parameters]
        self.steps = 0

    def step(self, gradients: list[Floats], rate: float) -> None:
        """Move every parameter against its gradient."""
        self.steps += 1
        unbias = (1 - SQUARE_MOMENTUM**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        for i, (parameter, gradient, mean, square) in enumerate(
            zip(self.mlp.parameters, gradients, self.means, self.squares, strict=True)
        ):
            mean += (1 - MOMENTUM) * (gradient - mean)
            parameter *= 1 - rate * WEIGHT_DECAY
            if EXPERIMENT.get("muon") and i < len(self.mlp.weights) - EXPERIMENT.get("last", 1):
                parameter -= (
                    rate * EXPERIMENT["muon"] * max(parameter.shape) ** 0.5
                ) * _orthogonal(mean)
                continue
            square += (1 - SQUARE_MOMENTUM) * (gradient * gradient + 1e-16 - square)
            parameter -= (rate * unbias) * mean / np.sqrt(square)


def _orthogonal(matrix):
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(EXPERIMENT.get("ns", 4)):
        a = x @ x.T
        x = 3.4445 * x + (2.0315 * (a @ a) - 4.775 * a) @ x
    return x
