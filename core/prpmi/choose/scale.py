"""The range, spread and step of a numeric column."""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Bools, Floats

CLOSE = 0.25
"""A fill is close within this many standard deviations of the truth."""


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
        low, high, centre = float(numbers.min()), float(numbers.max()), float(numbers.mean())
        return cls(low, high, centre, float(numbers.std()) or step or 1.0, step)

    def standardise(self, values: Floats) -> Floats:
        """`values` in standard deviations from the mean."""
        return (values - self.centre) / self.deviation

    def restore(self, standardised: Floats) -> Floats:
        """The nearest values that lie in the column's range and on its steps."""
        above = standardised * self.deviation + (self.centre - self.low)
        if self.step:
            above = np.rint(above / self.step) * self.step
        return (self.low + above).clip(self.low, self.high)

    def close(self, errors: Floats) -> Bools:
        """Which errors are small enough to count as right."""
        return np.abs(errors) <= max(CLOSE * self.deviation, self.step / 2)
