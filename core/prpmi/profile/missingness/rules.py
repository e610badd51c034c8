"""Rules that keep some of a column's gaps open: their conditions, and those that users write."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from prpmi.profile.groups import in_words
from prpmi.profile.schema import Rows
from prpmi.settings import GapRule, Settings
from prpmi.shared.arrays import Bools
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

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


class RuleKind(StrEnum):
    """Why a rule keeps gaps open."""

    USER = "user"
    SENSITIVE = "sensitive"
    TRAILING = "trailing"
    EXPLAINED = "explained"
    BLOCK = "block"
    OPTIONAL = "optional"
    MOSTLY_EMPTY = "mostly empty"
    WRITTEN_ONCE = "written once"

    @property
    def yields_to_fill(self) -> bool:
        """Whether naming the column lifts the rule. `--every-gap` lifts them all."""
        return self not in (RuleKind.USER, RuleKind.EXPLAINED)


@dataclass(frozen=True)
class Rule:
    """Gaps of one column stay open where a condition holds."""

    column: str
    kind: RuleKind
    condition: Condition
    reason: str
    """In plain words. It does not name the column, so that columns can share it."""
    count: int = 0
    """The gaps of the fitted rows that this rule is the first to keep open."""

    def applies(self, settings: Settings) -> bool:
        """Whether no option lifts this rule."""
        named = self.kind.yields_to_fill and self.column in (*settings.fill, *settings.added)
        return not (settings.every_gap or named)

    @property
    def override(self) -> str:
        """The narrowest option that lifts this rule."""
        if self.kind is RuleKind.WRITTEN_ONCE:
            return f"--fill-down {shlex.quote(self.column)}"
        return f"--fill {shlex.quote(self.column)}" if self.kind.yields_to_fill else "--every-gap"


def user_rules(
    written: Sequence[GapRule], rows: Rows, columns: Mapping[str, Column]
) -> Iterator[Rule]:
    """A rule for each column of each written rule."""
    for rule in written:
        for name in filter(None, (*rule.columns, rule.where)):
            if name not in columns:
                raise unknown_name("column", name, columns)
        condition, words = _condition(rule, rows, columns)
        reason = rule.reason or f"a rule of yours leaves it empty{words}"
        for name in rule.columns:
            yield Rule(name, RuleKind.USER, condition, reason)


def _condition(rule: GapRule, rows: Rows, columns: Mapping[str, Column]) -> tuple[Condition, str]:
    if rule.where is None:
        return AllEmpty(), ""
    column = columns[rule.where]
    start = f" where {column.name} is "
    if rule.equals:
        words = in_words([text or "empty" for text in rule.equals], "or")
        return _one_of(column, rule.equals, rows), start + words
    low = None if rule.above is None else float(np.nextafter(_value(column, rule.above), np.inf))
    high = None if rule.below is None else float(np.nextafter(_value(column, rule.below), -np.inf))
    bounds = {"above": rule.above, "below": rule.below}
    words = in_words([f"{side} {bound}" for side, bound in bounds.items() if bound is not None])
    return Between(column.name, low, high), start + words


def _one_of(column: Column, texts: Sequence[str], rows: Rows) -> OneOf:
    """Match numbers by value, and texts in whatever case the table has them."""
    if column.kind.numeric:
        numbers = tuple(_value(column, text) for text in texts if text)
        return OneOf(column.name, tuple(text for text in texts if not text), numbers)
    wanted = {text.casefold() for text in texts}
    spelt = {text for text in set(rows.text[column.name]) if text.casefold() in wanted}
    return OneOf(column.name, tuple(sorted({*texts, *spelt})))


def _value(column: Column, text: str) -> float:
    if column.form is None:
        raise PrpmiError(
            f"A rule in gaps.rules compares {column.name!r} with {text}, but that column holds "
            "neither numbers nor dates. Use equals, or set the column's kind with --kind."
        )
    value = float(column.form.parse(np.array([text], dtype=object))[0])
    if np.isnan(value) and column.kind is not Kind.DATE:
        value = float(pd.to_numeric(text, errors="coerce"))
    if np.isnan(value):
        raise PrpmiError(
            f"A rule in gaps.rules compares {column.name!r} with {text!r}, which is no "
            f"{column.kind} of that column. Write it as the column's own cells are written."
        )
    return value
