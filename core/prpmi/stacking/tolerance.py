"""How near a number or a date must be to count as right."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.shared.arrays import Floats
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.values.column import Column
from prpmi.values.dates import DateNotation
from prpmi.values.forms import TIME_UNITS

_AMOUNT = re.compile(rf"\s*(\d+\.?\d*|\.\d+)\s*(%|sd|{'|'.join(TIME_UNITS)})?\s*")


@dataclass(frozen=True)
class Tolerance:
    """An absolute allowance, or one in proportion to the value."""

    text: str = ""
    absolute: float = 0.0
    share: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        return self.absolute + self.share * np.abs(values)


def tolerances(
    entries: Sequence[str], columns: Mapping[str, Column], deviations: Mapping[str, float | None]
) -> dict[str, Tolerance]:
    """Each column's tolerance, from entries such as "2", "price=5%", "age=0.25sd" and "due=3d"."""
    found = {}
    for entry in sorted(entries, key=lambda entry: "=" in entry):
        named, _, text = entry.rpartition("=")
        if not (match := _AMOUNT.fullmatch(text)):
            raise PrpmiError(
                f"The tolerance {entry!r} is none. Write it as 2, 5%, 0.25sd or, for dates, 3d."
            )
        for name in [match_name(named, columns)] if named else columns:
            if one := _tolerance(float(match[1]), match[2], columns[name], deviations.get(name)):
                found[name] = Tolerance(text.strip(), *one)
            elif named:
                raise PrpmiError(
                    f"The tolerance {entry!r} does not suit a {columns[name].kind} column."
                )
    return found


def _tolerance(
    amount: float, unit: str | None, column: Column, deviation: float | None
) -> tuple[float, float] | None:
    if column.form is None:
        return None
    if unit == "sd":
        return amount * (deviation or 0), 0
    if not isinstance(notation := column.form.notation, DateNotation):
        return {None: (amount, 0), "%": (0, amount / 100)}.get(unit)
    unit = unit or ("d" if "${year}" in notation.layout else "min")
    return (amount * TIME_UNITS[unit] / notation.unit, 0) if unit in TIME_UNITS else None
