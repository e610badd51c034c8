"""Answer all the gaps of one record from a single pass of the network, without the blend."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from prpmi.choose.ranking import ranked
from prpmi.choose.records import RANKS
from prpmi.choose.scale import CLOSE, Scale
from prpmi.choose.uncertainty import COVERAGE
from prpmi.profile.forms import Form
from prpmi.propose.denoiser.network import NetworkColumn
from prpmi.propose.records import Candidates, Estimates, Examples, Learned
from prpmi.shared.arrays import Floats

_FEWEST_CELLS = 30
_QUANTILES = 100


@dataclass(frozen=True)
class OnePass:
    """One column's outputs of the network, calibrated on held-back cells."""

    column: NetworkColumn
    trust: float = 1.0
    """What the network's chances for classes are scaled by."""
    misses: tuple[float, ...] = ()
    """For a number: the percentiles of its errors, in predicted spreads."""
    close: float = 0.0

    @classmethod
    def of(cls, examples: Examples, learned: Sequence[Learned]) -> "OnePass | None":
        """Calibrate the network, if it is among the `learned` and was tested enough."""
        one = next((one for one in learned if isinstance(one.proposer, NetworkColumn)), None)
        if one is None:
            return None
        column, form = cast(NetworkColumn, one.proposer), examples.questions.column.form
        if form is None:
            values, chances = ranked(cast(Candidates, one.held_back), len(examples))
            trust = (values[:, 0] == examples.answers).sum() / (chances[:, 0].sum() + 1)
            return cls(column, min(float(trust), 1))
        numbers, held = cast(Floats, examples.numbers), cast(Estimates, one.held_back)
        misses = np.abs(held.means - numbers) / cast(Floats, held.spreads)
        if np.isfinite(misses).sum() < _FEWEST_CELLS:
            return None
        quantiles = np.nanquantile(misses, np.arange(1, _QUANTILES) / _QUANTILES)
        close = max(CLOSE * Scale.of(numbers, form.step).deviation, form.step / 2)
        return cls(column, misses=tuple(quantiles.tolist()), close=close)

    def classes(self, outputs: Floats) -> list[tuple[str, float]]:
        """The likeliest classes with their confidences, given the network's `outputs`."""
        chances = self.column.network.coding.decode(outputs, self.column.feature)[0].tolist()
        pairs = sorted(zip(self.column.classes or (), chances, strict=False), key=lambda p: -p[1])
        return [(value, self.trust * chance) for value, chance in pairs[:RANKS]]

    def number(self, outputs: Floats, form: Form) -> tuple[str, float, str, str]:
        """The value, its chance of being close, and its 90% interval."""
        mean, spread = self.column.network.coding.decode(outputs, self.column.feature)[0].tolist()
        reach = spread * self.misses[round(COVERAGE * _QUANTILES) - 1]
        value, low, high = form.format(np.array([mean, mean - reach, mean + reach]))
        return value, bisect(self.misses, self.close / spread) / _QUANTILES, low, high
