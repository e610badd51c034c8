"""Turn estimates into one distribution for each cell.

A cell that a method cannot speak for, such as a country without a single reading, may be far
harder than the others. So each usual pattern of methods gets a blend and a calibration of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prpmi.choose.blend import Blend, Panel
from prpmi.choose.scale import Scale
from prpmi.choose.uncertainty import Uncertainty
from prpmi.shared.arrays import Bools, Floats

_MOST_PATTERNS = 4
_ENOUGH_CELLS = 30


@dataclass(frozen=True)
class Blended:
    """Each cell's distribution, in standard deviations from the column's mean."""

    means: Floats
    weights: Floats
    """(cells, methods), with the typical value last."""
    confidences: Floats
    widths: Floats
    """Half the width of the 90% interval."""


@dataclass(frozen=True)
class Regime:
    """The blend and the calibration for cells that have estimates from the same methods."""

    pattern: Bools | None
    """Those methods, or None for any."""
    blend: Blend
    uncertainty: Uncertainty

    @classmethod
    def fit(cls, pattern: Bools | None, panel: Panel, numbers: Floats, scale: Scale) -> "Regime":
        """Learn from held-back estimates of the true `numbers`."""
        blend = Blend.fit(panel, scale.standardise(numbers))
        means, _, signs = blend.apply(panel)
        return cls(pattern, blend, Uncertainty.fit(means, signs, numbers, scale))


@dataclass(frozen=True)
class Stack:
    """Some regimes, of which the last takes any cell that is left."""

    regimes: tuple[Regime, ...]

    @classmethod
    def fit(cls, panel: Panel, numbers: Floats, scale: Scale, grouped: bool) -> "Stack":
        """Learn from held-back estimates, which were made without whole groups if `grouped`."""
        ids = panel.present @ (1 << np.arange(panel.present.shape[1]))
        _, firsts, counts = np.unique(ids, return_index=True, return_counts=True)
        regimes = []
        usual = np.argsort(-counts, kind="stable")[: _MOST_PATTERNS if len(counts) > 1 else 0]
        for first, count in zip(firsts[usual], counts[usual], strict=True):
            pattern, cells = panel.present[first], ids == ids[first]
            if grouped or count < _ENOUGH_CELLS:
                # A few groups show little, so cells with further estimates lend their errors.
                cells = panel.present[:, pattern].all(axis=1)
            if cells.sum() >= _ENOUGH_CELLS:
                lent = panel.where(cells).only(pattern)
                regimes.append(Regime.fit(pattern, lent, numbers[cells], scale))
        return cls((*regimes, Regime.fit(None, panel, numbers, scale)))

    def apply(self, panel: Panel) -> Blended:
        """Blend each cell's estimates."""
        means, confidences, widths = np.zeros((3, len(panel.means)))
        weights = np.zeros(panel.means.shape)
        for regime, cells in self._assign(panel):
            means[cells], weights[cells], signs = regime.blend.apply(panel.where(cells))
            confidences[cells], widths[cells] = regime.uncertainty.assess(signs)
        return Blended(means, weights, confidences, widths)

    def draw(self, panel: Panel, rng: np.random.Generator) -> Floats:
        """A random standardised value for each cell."""
        drawn = np.zeros(len(panel.means))
        for regime, cells in self._assign(panel):
            means, _, signs = regime.blend.apply(panel.where(cells))
            drawn[cells] = regime.uncertainty.draw(means, signs, rng)
        return drawn

    def _assign(self, panel: Panel) -> Iterator[tuple[Regime, Bools]]:
        left = np.ones(len(panel.means), dtype=bool)
        for regime in self.regimes:
            cells = (
                left if regime.pattern is None else (panel.present == regime.pattern).all(axis=1)
            )
            if cells.any():
                yield regime, cells
                left = left & ~cells
