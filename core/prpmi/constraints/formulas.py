"""Rules that mix sums with products, such as net = price times count times (1 - discount)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from prpmi.constraints.equation import Equation, finite, spell_product, spell_sum
from prpmi.shared.arrays import Floats


@dataclass(frozen=True)
class Formula(Equation):
    """The first column is a weighted sum of products of the others."""

    powers: Floats = field(kw_only=True)
    """(products, other columns). A column multiplies wherever it occurs, or divides."""

    @np.errstate(all="ignore")
    def gradients(self, values: Floats) -> Floats:
        gradients = np.ones(values.shape)
        for place, own in enumerate(self.powers.T):
            lowered = self.powers - np.outer(own != 0, np.eye(self.powers.shape[1])[place])
            gradients[:, place + 1] = -monomials(values[:, 1:], lowered) @ (self.weights * own)
        return finite(gradients)

    @np.errstate(all="ignore")
    def solve(self, values: Floats, place: int) -> Floats:
        others = np.where(np.arange(1, len(self.columns)) == place, 1, values[:, 1:])
        terms = monomials(others, self.powers) * self.weights
        if not place:
            return finite(terms.sum(axis=1))
        own = self.powers[:, place - 1]
        rest = values[:, 0] - terms[:, own == 0].sum(axis=1)
        return finite((rest / terms[:, own != 0].sum(axis=1)) ** own[own != 0][0])

    @cached_property
    def _text(self) -> str:
        def spelt(powers: Floats) -> str:
            factors = [pair for pair in zip(self.columns[1:], powers, strict=True) if pair[1]]
            return spell_product(sorted(factors, key=lambda factor: factor[1] < 0), 1)

        shared = self.powers[0] * (self.powers == self.powers[0]).all(axis=0)
        terms = [(spelt(own), w) for own, w in zip(self.powers - shared, self.weights, strict=True)]
        terms = [(f"{abs(w):.7g}", np.sign(w)) if name == "1" else (name, w) for name, w in terms]
        text = spell_sum(sorted(terms, key=lambda term: term[1] < 0), 0)
        if shared.any():
            above, slash, below = spelt(shared).partition(" / ")
            text = f"{above} × ({text}){slash}{below}".removeprefix("1 × ")
        return f"{self.columns[0]} = {text}"


def monomials(values: Floats, powers: Floats) -> Floats:
    """(rows, products): each row's values, raised to each set of `powers` and multiplied."""
    return (values[:, None, :] ** powers).prod(axis=2)


def bases(width: int) -> Iterator[Floats]:
    """The powers of all products of so many columns: as they are, and divided by each column."""
    plain = np.array(sorted(product((0.0, 1.0), repeat=width), key=sum))
    yield from (plain - divisor for divisor in np.vstack([np.zeros(width), np.eye(width)]))


def pruned(design: Floats, target: Floats, tolerance: Floats) -> tuple[list[int], Floats]:
    """The fewest columns of `design` that give `target`, and their weights."""
    scales, kept = np.abs(design).mean(axis=0) + 1e-300, list(range(design.shape[1]))
    best = kept, np.zeros(len(kept))
    while kept:
        scaled = design[:, kept] / scales[kept]
        inverse = np.linalg.pinv(scaled)
        weights = inverse @ target
        if np.mean(np.abs(scaled @ weights - target) > tolerance) > 0.02:
            break
        best = kept, weights / scales[kept]
        weakest = np.argmin(weights**2 / (inverse**2).sum(axis=1))
        kept = [column for place, column in enumerate(kept) if place != weakest]
    return best
