"""A column's kind and spelling, with which its cells are read and new values are written."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prpmi.shared.arrays import Bools, Floats, Texts
from prpmi.values.casing import Case, caseless, dominant_case
from prpmi.values.dates import YEARS, calendar_day, fields_of, split_moment
from prpmi.values.distinct import factorize
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind
from prpmi.values.markers import AMONG_NUMBERS, ANYWHERE
from prpmi.values.numbers import NumberNotation, is_known_unit, split_numeral
from prpmi.values.scale import Transform
from prpmi.values.text import match_key


@dataclass(frozen=True)
class Column:
    """A column's kind, and how its cells are spelt."""

    name: str
    kind: Kind
    mostly_unique: bool = False
    """Whether most known values occur once, as ids and names do. Never so for a numeric kind."""
    form: Form | None = None
    """How to read and write the values of a numeric kind."""
    markers: tuple[str, ...] = ()
    """Texts besides the empty one that mark a gap: those seen, and those that the user named."""
    codes: tuple[float, ...] = ()
    """Extreme codes such as -999: no gap, and nothing to learn from."""
    literals: tuple[str, ...] = ()
    """Usual markers that are real values here, as NA is among country codes."""
    spellings: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    """A category's commonest spelling, by caseless key."""
    maybe_zero: tuple[str, ...] = ()
    """Markers that may mean zero here. They stay as they are, unless every gap is to be filled."""
    transform: Transform | None = None
    """The scale on which a skewed or circular column is estimated."""
    stored_as: str = ""
    """The kind that the source's own type declared, if it did."""
    verbatim: bool = False
    """Whether its values are spelt as the text that they are copied from spells them."""

    @cached_property
    def gap_texts(self) -> frozenset[str]:
        """Every text that is a gap here, whether or not the fit saw it."""
        usual = AMONG_NUMBERS if self.form else ANYWHERE
        return usual.difference(self.literals, self.maybe_zero).union(self.markers, [""])

    def parse(self, cells: Texts) -> tuple[Texts, Floats | None, Bools]:
        """The cells' tidy text, their values in a numeric column, and which of them are gaps."""
        distinct, positions = factorize(cells)
        gap_texts = self.gap_texts
        texts = [" ".join(text.split()) for text in distinct]
        texts = ["" if text in gap_texts else text for text in texts]
        gaps = np.array([not text for text in texts], dtype=bool)
        numbers = None
        if self.form:
            values = self.form.read(texts)
            for code in self.codes:
                values[values == code] = np.nan
            texts, numbers = self.form.respell(texts, values), values[positions]
        elif self.spellings:
            texts = [text and self.spellings.get(caseless(text), text) for text in texts]
        return np.array(texts, dtype=object)[positions], numbers, gaps[positions]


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
        if column.verbatim:
            ending = {caseless(text): text for text in known_texts if text.endswith(tuple("+#'!%"))}
            return cls(ending, {}, Case.MIXED, tuple(sorted(column.gap_texts)), None)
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
