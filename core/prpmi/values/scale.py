"""The centre, spread, range and step of a numeric column, robust to outliers."""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Bools, Floats

TAIL = 0.01
WILD = 20.0
"""A value is wild this many times the width of the column's bulk away from that bulk."""
MIN_VALUES = 10


def winsorize(values: Floats) -> Floats:
    """Each column with its wild values moved to the edge of the others."""
    if values.ndim == 2:
        return np.array([winsorize(column) for column in values.T]).reshape(values.T.shape).T
    known = np.sort(values[~np.isnan(values)])
    if len(known) < MIN_VALUES:
        return values
    tail = max(1, int(TAIL * len(known)))
    low, high = known[tail], known[-1 - tail]
    reach = WILD * (high - low) or np.inf
    usual = known[(known >= low - reach) & (known <= high + reach)]
    return values.clip(usual[0], usual[-1])


def mean_and_deviation(values: Floats, flat: float = 1.0) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is `flat` if the column does not vary."""
    known = ~np.isnan(values)
    counts, values = np.maximum(known.sum(axis=0), 1), np.where(known, values, 0)
    # Dividing by a power of two loses nothing, and keeps the squares of huge values finite.
    units = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])
    means = (values / units).sum(axis=0) / counts
    deviations = np.sqrt(((values / units - means) ** 2 * known).sum(axis=0) / counts)
    return means * units, np.where(deviations > 1e-13, deviations * units, flat)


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
        centre, deviation = map(float, mean_and_deviation(winsorize(numbers), flat=step))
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
