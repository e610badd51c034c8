"""A conditional logit: each cell has several options, exactly one of which is right."""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Ints

_NEWTON_STEPS = 12
_HALVINGS = 8
_CONVERGED = 1e-2


@dataclass(frozen=True)
class Alternatives:
    """The options of some cells, sorted by cell."""

    cells: Ints
    offsets: Floats
    """Each option's log-odds before learning."""
    features: Floats

    def where(self, keep: Bools) -> "Alternatives":
        """The options marked in `keep`, which must keep or drop whole cells."""
        return Alternatives(self.cells[keep], self.offsets[keep], self.features[keep])

    def chances(self, weights: Floats) -> Floats:
        """Each option's probability within its cell."""
        starts, sizes = self._groups()
        scores = self.offsets + self.features @ weights
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
        return odds / np.repeat(np.add.reduceat(odds, starts), sizes)

    def fit(self, right: Bools, penalty: float, start: Floats | None = None) -> Floats:
        """The weights that best explain `right`, by Newton's method with a ridge penalty."""
        weights = np.zeros(self.features.shape[1]) if start is None else start
        if not len(self.cells):
            return np.zeros_like(weights)

        def loss(trial: Floats) -> float:
            fit = np.log(self.chances(trial)[right] + 1e-300).sum()
            return float(penalty * trial @ trial / 2 - fit)

        best = loss(weights)
        for _ in range(_NEWTON_STEPS):
            step = self._newton_step(weights, right, penalty)
            for _ in range(_HALVINGS):
                if (reached := loss(weights - step)) <= best:
                    break
                step = step / 2
            else:
                break
            weights, gain, best = weights - step, best - reached, reached
            if gain < _CONVERGED:
                break
        return weights

    def _newton_step(self, weights: Floats, right: Bools, penalty: float) -> Floats:
        chances = self.chances(weights)
        weighted = self.features * chances[:, None]
        means = np.add.reduceat(weighted, self._groups()[0])
        slope = self.features.T @ (chances - right) + penalty * weights
        curvature = weighted.T @ self.features - means.T @ means + penalty * np.eye(len(weights))
        return np.linalg.solve(curvature, slope)

    def _groups(self) -> tuple[Ints, Ints]:
        edges = np.flatnonzero(np.diff(self.cells, prepend=-1, append=-1))
        return edges[:-1], np.diff(edges)
