"""Measure number columns so that one wild value, such as a slip of the keyboard, does no harm."""

import numpy as np

from prpmi.shared.arrays import Floats

TAIL = 0.01
WILD = 20.0
"""A value is wild this many times the width of the column's bulk away from that bulk."""
MIN_VALUES = 10


def tame(values: Floats) -> Floats:
    """Each column with its wild values moved to the edge of the others."""
    if values.ndim == 2:
        return np.array([tame(column) for column in values.T]).reshape(values.T.shape).T
    known = np.sort(values[~np.isnan(values)])
    if len(known) < MIN_VALUES:
        return values
    tail = max(1, int(TAIL * len(known)))
    low, high = known[tail], known[-1 - tail]
    reach = WILD * (high - low) or np.inf
    usual = known[(known >= low - reach) & (known <= high + reach)]
    return values.clip(usual[0], usual[-1])


def measure(values: Floats, flat: float = 1.0) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is `flat` if the column does not vary."""
    known = ~np.isnan(values)
    counts, values = np.maximum(known.sum(axis=0), 1), np.where(known, values, 0)
    # Dividing by a power of two loses nothing, and keeps the squares of huge values finite.
    units = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])
    means = (values / units).sum(axis=0) / counts
    deviations = np.sqrt(((values / units - means) ** 2 * known).sum(axis=0) / counts)
    return means * units, np.where(deviations > 1e-13, deviations * units, flat)
