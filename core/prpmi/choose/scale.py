"""The range, spread and step of a numeric column."""

from dataclasses import dataclass

import numpy as np

from prpmi.propose.denoiser.moments import measure, tame
from prpmi.shared.arrays import Bools, Floats

CLOSE = 0.25
"""A fill is close within this many standard deviations of the truth."""
_FINEST_STEP = 1e-9
"""In standard deviations: rounding to a finer step changes nothing."""


@dataclass(frozen=True)
class Scale:
    """What the known values of a column allow."""

    low: float
    high: float
    centre: float
    deviation: float
    """The standard deviation, and `centre` the mean, with wild values tamed."""
    step: float
    """The smallest difference that the column's form can write."""

    @classmethod
    def of(cls, numbers: Floats, step: float) -> "Scale":
        """Measure the known `numbers`, of which there is at least one."""
        centre, deviation = map(float, measure(tame(numbers), flat=step))
        return cls(float(numbers.min()), float(numbers.max()), centre, deviation, step)

    def standardise(self, values: Floats) -> Floats:
        """`values` in standard deviations from the mean."""
        return (values - self.centre) / self.deviation

    def limit(self, standardised: Floats) -> Floats:
        """Standardised values, kept to the column's range."""
        low, high = ((end - self.centre) / self.deviation for end in (self.low, self.high))
        return standardised.clip(low, high)

    def restore(self, standardised: Floats) -> Floats:
        """The nearest values that lie in the column's range and on its steps."""
        above = self.limit(standardised) * self.deviation + (self.centre - self.low)
        if self.step > _FINEST_STEP * self.deviation:
            above = np.rint(above / self.step) * self.step
        return (self.low + above).clip(self.low, self.high)

    def close(self, errors: Floats) -> Bools:
        """Which errors are small enough to count as right."""
        return np.abs(errors) <= max(CLOSE * self.deviation, self.step / 2)
