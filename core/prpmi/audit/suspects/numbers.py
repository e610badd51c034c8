"""Doubt a number that a slipped decimal point, a lost sign or a wild entry explains best."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from prpmi.audit.suspects.forecasts import Forecast
from prpmi.audit.suspects.records import LEAST_CHANCE, LIKELY, Suspect
from prpmi.profile.column import Column
from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind
from prpmi.shared.arrays import Floats

METHOD = "outlier"
_FACTORS = np.array([10, 100, 1000, 0.1, 0.01, 0.001, -1])
_SLIP = 2e-4
"""The prior chance of a slip by each factor."""
_WILD = 1e-4
"""The prior chance of a wild entry, for each e-fold of distance."""
_DEGREES = 2
"""The forecasts' errors are given the heavy tails of Student's t with so many degrees."""
_HALF_INTERVAL = student.ppf(0.95, _DEGREES)
_MISLED = 0.1
"""The chance that a right value owes nothing to its forecast."""
_CROWD = 0.03
"""It takes this share of a column to make a value ordinary. Fewer may be slips alike."""


@dataclass(frozen=True)
class Numbers:
    """A numeric column, with its known values in order."""

    column: Column
    form: Form
    values: Floats
    ranked: Floats

    @classmethod
    def of(cls, column: Column, form: Form, values: Floats) -> "Numbers":
        """Sort the known values."""
        return cls(column, form, values, np.sort(values[~np.isnan(values)]))

    def density(self, values: Floats) -> Floats:
        """How crowded the column is at each of its `values`. It fades beyond the usual range."""
        ranked, crowd = self.ranked, max(2, round(_CROWD * len(self.ranked)))
        padded = np.pad(ranked, crowd, constant_values=(-np.inf, np.inf))
        above = padded[np.searchsorted(ranked, values, "left") + 2 * crowd] - values
        below = values - padded[np.searchsorted(ranked, values, "right") - 1]
        reach = np.maximum(np.minimum(above, below), self.form.step / 2)
        low, high = np.quantile(np.unique(ranked), [_CROWD, 1 - _CROWD], method="nearest")
        spread = max(high - low, self.form.step)
        return np.asarray(crowd / len(ranked) / (2 * reach) * np.minimum(1, spread / reach))


@np.errstate(over="ignore", invalid="ignore")  # the largest floats are simply not doubted
def doubt_numbers(numbers: Numbers, forecast: Forecast) -> Iterator[Suspect]:
    """Weigh each value's density under its forecast against that of the slips."""
    form, choices = numbers.form, forecast.choices
    assert choices.bounds is not None
    values, centres = numbers.values[forecast.rows], form.parse(choices.values[:, 0])
    widths = np.maximum(np.ptp(choices.bounds, axis=1) / (2 * _HALF_INTERVAL), form.step / 2)

    def expected(points: Floats) -> Floats:
        return np.asarray(student.pdf(points, _DEGREES, centres, widths))

    right = (1 - _MISLED) * expected(values) + _MISLED * numbers.density(values)
    scalable = (values != 0) & (numbers.column.kind is not Kind.DATE)
    mended = values / _FACTORS[:, None]
    slips = _SLIP * scalable * expected(mended) / np.abs(_FACTORS)[:, None]
    wrong = slips.sum(axis=0) + _WILD / (np.abs(values - centres) + widths)
    chances = wrong / (wrong + right)
    for cell in np.flatnonzero(chances >= LEAST_CHANCE):
        best = slips[:, cell].argmax()
        sure = slips[best, cell] > LIKELY * wrong[cell]
        value, suggestion, low, high = form.format(
            np.array([values[cell], mended[best, cell] if sure else np.nan, *choices.bounds[cell]]),
            clip=False,
        )
        evidence = f"rows like this one have {low}" + (f" to {high}" if high != low else "")
        row, name = int(forecast.rows[cell]) + 1, numbers.column.name
        yield Suspect(row, name, value, suggestion, chances[cell], METHOD, "known rows", evidence)
