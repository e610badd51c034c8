"""A rule that keeps some of a column's gaps open, and the conditions that it can rest on."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from prpmi.profile.rows import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools

Gaps = Mapping[str, Bools]


@dataclass(frozen=True)
class OneOf:
    """A column has one of some values. Numbers match by value, however they are spelt."""

    column: str
    texts: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    def holds(self, rows: Rows, gaps: Gaps) -> Bools:
        met = pd.Index(rows.text[self.column], dtype=object).isin(self.texts)
        return met | np.isin(rows.numbers[self.column], self.numbers) if self.numbers else met


@dataclass(frozen=True)
class NoneOf:
    """A column has a value, but none of these."""

    column: str
    texts: tuple[str, ...]

    def holds(self, rows: Rows, gaps: Gaps) -> Bools:
        return ~OneOf(self.column, (*self.texts, "")).holds(rows, gaps)


@dataclass(frozen=True)
class Between:
    """A column's number lies within bounds, which count as inside."""

    column: str
    low: float | None = None
    high: float | None = None

    def holds(self, rows: Rows, gaps: Gaps) -> Bools:
        numbers = rows.numbers[self.column]
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        return (numbers >= low) & (numbers <= high)


@dataclass(frozen=True)
class AllEmpty:
    """Some columns all have a gap. With no column, this holds in every row."""

    columns: tuple[str, ...] = ()

    def holds(self, rows: Rows, gaps: Gaps) -> Bools:
        met = np.ones(len(rows), dtype=bool)
        for name in self.columns:
            met &= gaps[name]
        return met


Condition = OneOf | NoneOf | Between | AllEmpty


class Ground(StrEnum):
    """What a rule rests on."""

    USER = "user"
    SENSITIVE = "sensitive"
    TRAILING = "trailing"
    EXPLAINED = "explained"
    BLOCK = "block"
    OPTIONAL = "optional"
    MOSTLY_EMPTY = "mostly empty"

    @property
    def yields_to_fill(self) -> bool:
        """Whether naming the column lifts the rule. `--every-gap` lifts them all."""
        return self not in (Ground.USER, Ground.EXPLAINED)


@dataclass(frozen=True)
class Rule:
    """Gaps of one column stay open where a condition holds."""

    column: str
    ground: Ground
    condition: Condition
    reason: str
    """In plain words. It does not name the column, so that columns can share it."""
    count: int = 0
    """The gaps of the fitted rows that this rule is the first to keep open."""

    def applies(self, settings: Settings) -> bool:
        """Whether no option lifts this rule."""
        named = self.ground.yields_to_fill and self.column in settings.fill
        return not (settings.every_gap or named)

    @property
    def override(self) -> str:
        """The narrowest option that lifts this rule."""
        return f"--fill {shlex.quote(self.column)}" if self.ground.yields_to_fill else "--every-gap"
