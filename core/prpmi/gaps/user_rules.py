"""Turn the rules that users write into rules about this table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from prpmi.gaps.cells import listed
from prpmi.gaps.rules import AllEmpty, Between, Condition, Ground, OneOf, Rule
from prpmi.gaps.settings import GapRule
from prpmi.profile.column import Column
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.shared.errors import PrpmiError, unknown_name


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
            yield Rule(name, Ground.USER, condition, reason)


def _condition(rule: GapRule, rows: Rows, columns: Mapping[str, Column]) -> tuple[Condition, str]:
    if rule.where is None:
        return AllEmpty(), ""
    column = columns[rule.where]
    start = f" where {column.name} is "
    if rule.equals:
        words = listed([text or "empty" for text in rule.equals], "or")
        return _one_of(column, rule.equals, rows), start + words
    low = None if rule.above is None else float(np.nextafter(_value(column, rule.above), np.inf))
    high = None if rule.below is None else float(np.nextafter(_value(column, rule.below), -np.inf))
    bounds = {"above": rule.above, "below": rule.below}
    words = listed([f"{side} {bound}" for side, bound in bounds.items() if bound is not None])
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
