"""The range, spread and step of a numeric column."""

from dataclasses import dataclass

import numpy as np

from prpmi.propose.denoiser.features import measure
from prpmi.shared.arrays import Bools, Floats

CLOSE = 0.25
"""A fill is close within this many standard deviations of the truth."""
_FINEST_STEP = 1e-9
_FARTHEST = 1e4
"""In standard deviations, as is the finest step worth rounding to. No column reaches so far."""


@dataclass(frozen=True)
class Scale:
    """What the known values of a column allow."""

    low: float
    high: float
    centre: float
    deviation: float
    step: float
    """The smallest difference that the column's form can write."""

    @classmethod
    def of(cls, numbers: Floats, step: float) -> "Scale":
        """Measure the known `numbers`, of which there is at least one."""
        centre, deviation = map(float, measure(numbers, flat=step))
        return cls(float(numbers.min()), float(numbers.max()), centre, deviation, step)

    def standardise(self, values: Floats) -> Floats:
        """`values` in standard deviations from the mean."""
        return (values - self.centre) / self.deviation

    def restore(self, standardised: Floats) -> Floats:
        """The nearest values that lie in the column's range and on its steps."""
        above = standardised.clip(-_FARTHEST, _FARTHEST) * self.deviation + (self.centre - self.low)
        if self.step > _FINEST_STEP * self.deviation:
            above = np.rint(above / self.step) * self.step
        return (self.low + above).clip(self.low, self.high)

    def close(self, errors: Floats) -> Bools:
        """Which errors are small enough to count as right."""
        return np.abs(errors) <= max(CLOSE * self.deviation, self.step / 2)
