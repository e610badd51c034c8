"""Find numbers that are outliers, or that break an exact rule."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from prpmi.constraints.equation import Equation
from prpmi.constraints.rulebook import Rulebook
from prpmi.pipeline.rules import RULE
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats
from prpmi.tasks.check.findings import LEAST_CHANCE, LIKELY, Suspect
from prpmi.tasks.check.forecasts import Forecast
from prpmi.values.column import Column
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind

METHOD = "outlier"
_FACTORS = np.array([10, 100, 1000, 0.1, 0.01, 0.001, -1])
_SLIP = 4e-4
"""The prior chance of a slip by each factor."""
_WILD = 2e-4
"""The prior chance of a wild entry, for each e-fold of distance."""
_DEGREES = 2
"""The forecasts' errors are given the heavy tails of Student's t with so many degrees."""
_HALF_INTERVAL = student.ppf(0.95, _DEGREES)
_MISLED = 0.1
"""The chance that a right value owes nothing to its forecast."""
_MOST_LIFT = 100
"""A mended value must suit the column too, not only a forecast that lies between its values."""
_CROWD = 0.03
"""It takes this share of a column to make a value ordinary. Fewer may be slips alike."""


@dataclass(frozen=True)
class Numbers:
    """A numeric column. Large values are compared by their ratios, as incomes and sizes vary."""

    column: Column
    form: Form
    values: Floats
    unit: float
    """A small size, above which the scale turns logarithmic."""
    ranked: Floats
    """The known values on that scale, in order, without zeros: those often stand for "none"."""

    @classmethod
    def of(cls, column: Column, form: Form, values: Floats) -> "Numbers":
        """Rank the known values."""
        known = values[np.abs(values) > 0]
        known = known if len(known) else np.zeros(1)
        unit = max(float(np.quantile(np.abs(known), _CROWD)), form.step)
        return cls(column, form, values, unit, np.sort(np.arcsinh(known / unit)))

    def density(self, values: Floats) -> Floats:
        """How crowded the column is at each of `values`. It fades beyond the usual range."""
        ranked, crowd = self.ranked, max(2, round(_CROWD * len(self.ranked)))
        points, slopes = np.arcsinh(values / self.unit), 1 / np.hypot(values, self.unit)
        padded = np.pad(ranked, crowd + 1, constant_values=(-np.inf, np.inf))
        above = padded[np.searchsorted(ranked, points, "left") + 2 * crowd + 1] - points
        below = points - padded[np.searchsorted(ranked, points, "right")]
        steps = slopes * self.form.step
        farthest = np.maximum(points - ranked[0], ranked[-1] - points)
        reach = np.maximum(np.min([above, below, farthest], axis=0), steps / 2)
        low, high = np.quantile(np.unique(ranked), [_CROWD, 1 - _CROWD], method="nearest")
        fading = np.minimum(1, np.maximum(high - low, steps) / reach)
        return np.asarray(slopes * crowd / len(ranked) / (2 * reach) * fading)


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
    scalable = numbers.column.kind is not Kind.DATE
    mended = values / _FACTORS[:, None]
    fitting = np.minimum(expected(mended), _MOST_LIFT * numbers.density(mended))
    slips = _SLIP * scalable * fitting / np.abs(_FACTORS)[:, None]
    wrong = slips.sum(axis=0) + _WILD / (np.abs(values - centres) + widths)
    chances = wrong / (wrong + right)
    for cell in np.flatnonzero((chances >= LEAST_CHANCE) & (values != 0)):
        best = slips[:, cell].argmax()
        sure = slips[best, cell] > LIKELY * wrong[cell]
        shown = np.array([values[cell], mended[best, cell] if sure else np.nan])
        value, suggestion = form.format(shown, clip=False)
        low, high = form.format(choices.bounds[cell])
        evidence = f"rows like this one have {low}" + (f" to {high}" if high != low else "")
        row, name = int(forecast.rows[cell]) + 1, numbers.column.name
        yield Suspect(row, name, value, suggestion, chances[cell], METHOD, "known rows", evidence)


_SINGLED_OUT = 0.9
"""The chance that the only cell whose change would mend the row is wrong."""


def doubt_sums(book: Rulebook, rows: Rows) -> Iterator[Suspect]:
    """One doubt for each row that breaks a rule."""
    broken: dict[int, list[Equation]] = defaultdict(list)
    for rule in book.equations:
        for row in np.flatnonzero(rule.breaks(_values(rule, rows))).tolist():
            broken[row].append(rule)
    for row, rules in broken.items():
        one, rule = rows.take(np.array([row])), rules[0]
        tries = ((name, _mend(book, each, one, name)) for each in rules for name in each.columns)
        mends = {name: text for name, text in tries if text}
        name, suggestion = mends.popitem() if len(mends) == 1 else (rule.columns[0], "")
        cells = "; ".join(f"{other}: {one.text[other][0]}" for other in rule.columns)
        evidence = f"the row breaks {rule}, with {cells}"
        if not suggestion:
            evidence += ", and any of these may be wrong"
        chance = _SINGLED_OUT if suggestion else LIKELY
        value = one.text[name][0]
        yield Suspect(row + 1, name, value, suggestion, chance, RULE, "this row", evidence)


def _mend(book: Rulebook, rule: Equation, row: Rows, name: str) -> str:
    """The value of `name` with which the row obeys every rule, or "" if there is none."""
    form, solved = book.forms[name], rule.solve(_values(rule, row), rule.columns.index(name))
    if np.isnan(solved[0]):
        return ""
    texts = form.format(solved, clip=False)
    mended = Rows(row.text, {**row.numbers, name: form.parse(texts)})
    still = any(other.breaks(_values(other, mended))[0] for other in book.equations)
    return "" if still else str(texts[0])


def _values(rule: Equation, rows: Rows) -> Floats:
    return np.column_stack([rows.numbers[name] for name in rule.columns])
