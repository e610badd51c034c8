"""Spell text from outside the table as the table would."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from prpmi.profile.casing import Case, caseless, dominant_case
from prpmi.profile.column import Column
from prpmi.profile.dates import calendar_day
from prpmi.profile.forms import Form
from prpmi.profile.moments import YEARS, fields_of, split_moment
from prpmi.profile.numbers import NumberNotation
from prpmi.profile.numerals import split_numeral
from prpmi.profile.units import is_known_unit
from prpmi.shared.text import match_key


@dataclass(frozen=True)
class Vocabulary:
    """A column's known values, and its habits for new ones."""

    spellings: dict[str, str]
    """Each known value under its own text and its caseless key."""
    matches: dict[str, str]
    """The commonest known value under its `match_key`, with and without spaces."""
    case: Case
    markers: tuple[str, ...]
    form: Form | None
    repeats: bool = True
    """Where values seldom do, spaces count: "George Town" is not the known "Georgetown"."""

    @classmethod
    def of(cls, column: Column, known_texts: Iterable[str]) -> "Vocabulary":
        """Learn from the tidy text of a column's cells. Empty ones are skipped."""
        if column.form:
            return cls({}, {}, Case.MIXED, (), column.form)
        counts = Counter(filter(None, known_texts))
        values = sorted(counts, key=lambda value: (counts[value], value))  # the last one wins
        spellings = {caseless(value): value for value in values} | {v: v for v in values}
        spaced = {match_key(value): value for value in values}
        repeats = not column.mostly_unique
        unspaced = {match_key(value).replace(" ", ""): value for value in values if repeats}
        markers = tuple(sorted(column.gap_texts))
        return cls(spellings, unspaced | spaced, dominant_case(values), markers, None, repeats)

    def spell(self, text: str) -> str | None:
        """`text` as the column would write it, or None if it cannot be a value there."""
        if known := self.spellings.get(text):
            return known
        text = " ".join(text.split())
        if self.form:
            value = _value(self.form, text)
            finite = math.isfinite(value)
            return self.form.notation.write(value, self.form.decimals) if finite else None
        if known := self.spellings.get(text) or self.spellings.get(caseless(text)):
            return known
        if not text or text in self.markers:
            return None
        key = match_key(text)
        if self.repeats and key not in self.matches:
            key = key.replace(" ", "")
        return self.matches.get(key) or self.case.apply(text)


def _value(form: Form, text: str) -> float:
    """Read more freely than in the table: "142 min" among bare numbers, a date among years."""
    notation = form.notation
    value = notation.read(text)
    if not math.isnan(value) or not isinstance(notation, NumberNotation) or notation.unit:
        return value
    if numeral := split_numeral(text):
        fits = not numeral.currency and not notation.currency and is_known_unit(numeral.unit)
        return numeral.value(notation.mark) if fits else math.nan
    if _holds_years(form) and (moment := split_moment(text)):
        fields = fields_of(moment)
        if "year" in fields and (day := calendar_day(fields, day_first=True)):
            return float(day.year)
    return math.nan


def _holds_years(form: Form) -> bool:
    return bool(form.limits and not form.decimals and YEARS[0] <= form.limits[1] <= YEARS[1])
