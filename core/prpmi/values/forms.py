"""Read numbers and dates from cell text, and write them back in the same form."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from prpmi.shared.arrays import Floats, Texts
from prpmi.values.dates import DateNotation
from prpmi.values.distinct import factorize
from prpmi.values.numbers import NumberNotation

BOUNDS = ("<", ">", "≤", "≥")
TIME_UNITS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1}
GRID_VALUES = 6
GRID_CELLS = 20
"""It takes this many distinct values and cells to show that a column moves in larger steps."""

_PLAIN_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_EXACT_INTEGERS = 2.0**53
_FINEST_STEP = 300


@dataclass(frozen=True)
class Form:
    """How one column spells its values."""

    decimals: int
    """The decimals that a fill is rounded to. Dates count days, minutes or seconds."""
    notation: NumberNotation | DateNotation = NumberNotation()  # noqa: RUF009 (it is frozen)
    limits: tuple[float, float] | None = None
    """The least and the greatest known value."""
    stride: int = 1
    """The known values lie this many units of the last decimal apart, as 1952, 1957, 1962 do."""
    censored: bool = False
    """Whether a bound such as "<0.5" is a value. It keeps its text, and counts as half."""

    @property
    def step(self) -> float:
        """The column's resolution, in the unit of its values."""
        return self.stride / 10.0 ** min(self.decimals, _FINEST_STEP)

    def parse(self, texts: Texts) -> Floats:
        """The value of each text, or NaN."""
        distinct, positions = factorize(texts)
        return self.read([" ".join(text.split()) for text in distinct])[positions]

    def format(self, values: Floats, *, clip: bool = True) -> Texts:
        """Each value rounded and spelt as the column would, or "" for NaN.

        With `clip`, values also keep to the known range and to the column's step.
        """
        values = np.asarray(values, dtype=np.float64)
        if clip and self.limits:
            low, high = self.limits
            if self.stride > 1:
                values = low + np.round((values - low) / self.step) * self.step
            values = np.clip(values, low, high)
        distinct, positions = np.unique(values, return_inverse=True)
        texts = [self._write(value, clip) for value in distinct.tolist()]
        return np.array(texts, dtype=object)[positions]

    def read(self, texts: Sequence[str]) -> Floats:
        """The values of texts that have no stray spaces."""
        if self.notation.plain and _PLAIN_CHARACTERS.fullmatch("".join(texts)):
            with suppress(ValueError):
                values = np.array([float(text or "nan") for text in texts])
                return np.where(np.isinf(values), np.nan, values)
        return np.array([self._read(text) for text in texts])

    def respell(self, texts: list[str], values: Floats) -> list[str]:
        """One spelling for each of the `values` read from `texts`, unrounded, or "" for NaN."""
        plain = self.notation.plain
        if plain and _PLAIN_CHARACTERS.fullmatch("".join(texts)):
            return np.where(np.isnan(values), "", np.array(texts, dtype=object)).tolist()
        return [
            ""
            if math.isnan(value)
            else text
            if (plain and _PLAIN_CHARACTERS.fullmatch(text)) or text.startswith(BOUNDS)
            else self.notation.write(value, None)
            for text, value in zip(texts, values.tolist(), strict=True)
        ]

    def canonical(self, texts: Texts) -> Texts:
        """One spelling for each value, so that equal numbers are equal texts."""
        distinct, positions = factorize(texts)
        spelt = [
            text if text.startswith(BOUNDS) else self._spell(value)
            for text, value in zip(distinct, self.read(distinct).tolist(), strict=True)
        ]
        return np.array(spelt, dtype=object)[positions]

    def spell_all(self, values: Floats) -> Texts:
        """Each value with all the decimals that it has, or "" for NaN."""
        distinct, positions = np.unique(values, return_inverse=True)
        return np.array([self._spell(value) for value in distinct.tolist()], dtype=object)[
            positions
        ]

    def steps(self, differences: Floats) -> Floats:
        """`differences` in the column's steps, without floating-point noise."""
        return np.round(differences / self.step, 6)

    def rounded(self, values: Floats) -> Floats:
        """The nearest values on the column's steps, also outside its range."""
        start = round(self.limits[0], self.decimals) if self.limits and self.stride > 1 else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = start + np.rint((values - start) / self.step) * self.step
        if isinstance(self.notation, DateNotation) and self.notation.monthly:
            return self.parse(self.format(values.ravel(), clip=False)).reshape(values.shape)
        return np.where(np.isfinite(rounded), rounded, values)

    def distance(self, size: float) -> str:
        """A difference between two values, in the column's unit and to two digits."""
        if not isinstance(self.notation, DateNotation):
            return self.notation.write(float(f"{size:.2g}"), None).lstrip("+")
        seconds = size * self.notation.unit
        unit = next(
            (u for u in TIME_UNITS if TIME_UNITS[u] <= max(seconds, self.notation.unit)), "s"
        )
        return f"{float(f'{seconds / TIME_UNITS[unit]:.2g}'):g} {unit}"

    def _spell(self, value: float) -> str:
        return self.notation.write(float(f"{value:.15g}"), None) if math.isfinite(value) else ""

    def spanning(self, values: Floats, cells: int) -> "Form":
        """This form with the range and the step of the known `values`, from `cells` cells."""
        values = np.unique(values[~np.isnan(values)])
        if not len(values):
            return self
        form = replace(self, limits=(float(values[0]), float(values[-1])), stride=1)
        monthly = isinstance(self.notation, DateNotation) and self.notation.monthly
        fine = values[-1] / 2 - values[0] / 2 > _EXACT_INTEGERS / 2 * form.step
        if len(values) < GRID_VALUES or cells < GRID_CELLS or monthly or fine:
            return form
        units = np.round((values - values[0]) / form.step).astype(np.int64)
        return replace(form, stride=max(int(np.gcd.reduce(units)), 1))

    def _read(self, text: str) -> float:
        if self.notation.plain and _PLAIN_CHARACTERS.fullmatch(text):
            with suppress(ValueError):
                return value if math.isfinite(value := float(text)) else math.nan
        if self.censored and text.startswith(BOUNDS):
            bound = self.notation.read(text[1:].lstrip("= "))
            return bound / 2 if text[0] in "<≤" and bound > 0 else bound
        return self.notation.read(text)

    def _write(self, value: float, clip: bool) -> str:
        if not math.isfinite(value):
            return ""
        # Rounding would carry a value past a limit that has more decimals than is usual.
        if clip and self.limits:
            rounded = round(value, self.decimals)
            if not self.limits[0] <= rounded <= self.limits[1]:
                return self.notation.write(self.limits[rounded > self.limits[1]], None)
        return self.notation.write(value, self.decimals)
