"""One exact rule, such as total = price times quantity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.shared.arrays import Bools, Floats


@dataclass(frozen=True)
class Equation:
    """The first column is a weighted sum of the others, or a product of their powers.

    The methods take values as (rows, columns), and give NaN where they have no answer.
    """

    columns: tuple[str, ...]
    product: bool
    weights: Floats
    """The factor, or in a product the power, of each column after the first."""
    constant: float
    """What is added, or in a product multiplied."""
    rounding: Floats
    """How far each column's cells may lie from the values that obey the rule."""
    noise: float = 0.0
    """The same as a share of each value, for binary floats."""
    held: int = 0
    tested: int = 0
    """The rule `held` in so many of the `tested` rows, which know all its columns."""

    @property
    def reliability(self) -> float:
        """The probability that the rule holds in a further row."""
        return (self.held + 1) / (self.tested + 2)

    def residuals(self, values: Floats) -> Floats:
        """The left side less the right."""
        return values[:, 0] - self.solve(values, 0)

    def holds(self, values: Floats) -> Bools:
        """Whether each row obeys, as far as rounding lets one tell."""
        return np.abs(self.residuals(values)) <= self.tolerance(values)

    def breaks(self, values: Floats) -> Bools:
        """Whether each row disobeys. One that lacks a value neither holds nor breaks."""
        return np.abs(self.residuals(values)) > self.tolerance(values)

    def tolerance(self, values: Floats) -> Floats:
        """The largest residual that rounding explains."""
        return (np.abs(self.gradients(values)) * (self.rounding + self.noise * np.abs(values))).sum(
            1
        )

    @np.errstate(all="ignore")
    def gradients(self, values: Floats) -> Floats:
        """The derivative of the residual in each value."""
        gradients = np.tile(np.append(1, -self.weights), (len(values), 1))
        if self.product:
            for term, lowered in enumerate(self.weights - np.eye(len(self.weights)), 1):
                gradients[:, term] *= self.constant * (values[:, 1:] ** lowered).prod(axis=1)
        return finite(gradients)

    @np.errstate(all="ignore")
    def solve(self, values: Floats, place: int) -> Floats:
        """The value of the column at `place` that the other columns imply."""
        weights = np.append(-1, self.weights)
        others = np.arange(len(weights)) != place
        if self.product:
            rest = self.constant * (values[:, others] ** weights[others]).prod(axis=1)
            return finite(rest ** (-1 / weights[place]))
        rest = self.constant + (values[:, others] * weights[others]).sum(axis=1)
        return finite(-rest / weights[place])

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        terms = sorted(zip(self.columns[1:], self.weights, strict=True), key=lambda t: t[1] < 0)
        spell = spell_product if self.product else spell_sum
        return f"{self.columns[0]} = {spell(terms, self.constant)}"


def finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def spell_sum(terms: list[tuple[str, float]], constant: float) -> str:
    if not constant and len(terms) > 1 and all(w == 1 / len(terms) for _, w in terms):
        return f"({' + '.join(name for name, _ in terms)}) / {len(terms)}"
    parts = [(name if abs(w) == 1 else f"{abs(w):.7g} × {name}", w) for name, w in terms]
    if constant:
        parts.insert(len(parts) if terms[0][1] > 0 else 0, (f"{abs(constant):.10g}", constant))
    text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for part, sign in parts)
    return text[2:] if text.startswith("+") else f"-{text[2:]}"


def spell_product(terms: list[tuple[str, float]], constant: float) -> str:
    text = f"{constant:.7g}"
    for name, power in terms:
        text += f" {'/' if power < 0 else '×'} {name}" + f"^{abs(power):g}" * int(abs(power) != 1)
    return text.removeprefix("1 × ")
