"""The centre, spread, range and step of a numeric column, robust to outliers."""

from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Floats
from prpmi.values.dates import DAY, DateNotation
from prpmi.values.forms import Form
from prpmi.values.text import heading_words

TAIL = 0.01
WILD = 20.0
"""A value is wild this many times the width of the column's bulk away from that bulk."""
MIN_VALUES = 10
_WIDE = 10
"""A skewed column spans this factor between its first and its last decile."""
_DIRECTION = {"dir", "direction", "bearing", "heading", "azimuth", "aspect", "compass", "wd", "hue"}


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


_UNSEEN = 0.04
CLOSE = 0.25
"""In format 1, a fill is close within this many standard deviations of the truth."""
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


@dataclass(frozen=True)
class Transform:
    """Puts a column on a scale where its errors are alike: logarithmic, or round a circle."""

    unit: float = 0.0
    """Sizes well above this are compared by their ratio."""
    period: float = 0.0
    cut: float = 0.0
    """Where a circle is opened into a line: its emptiest point."""

    @classmethod
    def of(cls, name: str, numbers: Floats, form: Form) -> "Transform | None":
        """The transform that the known `numbers` call for, if any."""
        levels = np.unique(numbers)
        if len(levels) < MIN_VALUES:
            return None
        period, named = _period(name, levels, form)
        if period:
            arcs = np.diff(levels, append=levels[0] + period)
            widest = int(arcs.argmax())
            wraps = arcs[-1] < period / 12 if named else arcs[-1] < arcs[widest] / 4 > period / 16
            if wraps or (named and arcs[widest] > 1.5 * arcs[-1]):
                return cls(period=period, cut=float(levels[widest] + arcs[widest] / 2))
        sizes = np.abs(winsorize(numbers))
        sizes = sizes[sizes > 0]
        one_sided = levels[0] >= 0 or levels[-1] <= 0
        if (
            isinstance(form.notation, DateNotation)
            or not one_sided
            or len(sizes) < 0.7 * len(numbers)
        ):
            return None
        low, high = np.quantile(sizes, [0.1, 0.9])
        skewed = high > _WIDE * low and _skewness(sizes) > max(1, 2 * abs(_skewness(np.log(sizes))))
        return cls(unit=float(np.quantile(sizes, 0.02))) if skewed else None

    def forward(self, values: Floats) -> Floats:
        if self.period:
            return (values - self.cut) % self.period
        return np.arcsinh(values / self.unit) if self.unit else values

    def inverse(self, values: Floats) -> Floats:
        if self.period:
            return (values + self.cut) % self.period
        return np.sinh(values.clip(-700, 700)) * self.unit if self.unit else values

    def nearest(self, values: Floats, others: Floats) -> Floats:
        """On a circle, `values` moved by whole turns to lie nearest to `others`."""
        if not self.period:
            return values
        return values - self.period * np.nan_to_num(np.round((values - others) / self.period))


def _period(name: str, levels: Floats, form: Form) -> tuple[float, bool]:
    """The length of the circle that a column could lie on, or 0, and whether its form says so."""
    if isinstance(form.notation, DateNotation):
        period, named = ("${year}" not in form.notation.layout) * DAY / form.notation.unit, True
    elif levels[-1] > 24:
        period, named = 360.0, bool(_DIRECTION.intersection(heading_words(name)))
    else:
        period, named = 24.0 * ("hour" in heading_words(name)), False
    return (period, named) if levels[0] >= 0 and levels[-1] <= period else (0.0, False)


def _skewness(values: Floats) -> float:
    centre, deviation = mean_and_deviation(values)
    return float((((values - centre) / deviation) ** 3).mean())


def levels_of(numbers: Floats) -> Floats | None:
    """A column's distinct values, if hardly any cell holds a value of its own."""
    levels, counts = np.unique(numbers, return_counts=True)
    return levels if (counts == 1).sum() <= _UNSEEN * len(numbers) else None
