"""Infer a column's kind and spelling from its cells.

What one cell cannot settle, such as the decimal mark, goes by the column's other cells, then by the
user's setting, then by the table's other columns.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prpmi.shared.errors import PrpmiError
from prpmi.values.casing import usual_spellings
from prpmi.values.column import Column
from prpmi.values.dates import (
    DateNotation,
    Moments,
    calendar_day,
    fields_of,
    is_ambiguous,
    learn_dates,
    serial_days,
    shown_order,
    slashed,
    split_moment,
)
from prpmi.values.distinct import commonest, sample, tally
from prpmi.values.forms import BOUNDS, Form
from prpmi.values.kinds import Kind, are_codes, is_boolean, is_mostly_unique, label_kind
from prpmi.values.markers import AMONG_NUMBERS, ANYWHERE, MAYBE_ZERO, lacks_only_zero, lookalikes
from prpmi.values.numbers import MARKS, NIL, Numeral, learn_numbers, split_numeral

NEAR = 3
"""Values within this factor of a range could belong to it."""


def shown_mark(numerals: Iterable[Numeral]) -> str | None:
    """The decimal mark of the numerals that can be read one way only."""
    readings = ([mark for mark in MARKS if numeral.read_with(mark)] for numeral in numerals)
    return commonest(((marks[0], 1) for marks in readings if len(marks) == 1), None)


def likely_mark(column: str, numerals: Collection[Numeral]) -> str:
    """The decimal mark of a column whose every mark has three digits after it."""
    marked = [numeral for numeral in numerals if numeral.value(".") != numeral.value(",")]
    marked = [numeral for numeral in marked if numeral.read(".")]
    bare = [abs(n.value(".")) for n in numerals if n.digits.isdigit() and n.value(".")]
    marks = {numeral.digits[-4:-3] for numeral in marked}
    if not marks or (len(marks) == 1 and not bare):
        return "."  # the readings differ by a factor throughout, and give the same fills
    if len(marks) == 1:
        (mark,) = marks
        small = [abs(numeral.value(mark)) for numeral in marked]
        alike = min(small) / NEAR <= min(bare) and max(bare) <= max(small) * NEAR
        if alike == (mark == "."):
            return "."
        # Whoever drops the decimals of 987.000 would also drop the last zero of 1.230.
        if any(numeral.digits.endswith("0") for numeral in marked):
            return "," if mark == "." else "."
    value = marked[0].digits
    raise PrpmiError(
        f"In column {column!r}, {value!r} could be {value[:-4]}{value[-3:]} or a number with three "
        "decimals. Say which mark comes before the decimals: "
        "--set columns.decimal_mark=. or --set columns.decimal_mark=,"
    )


def likely_order(column: str, moments: Moments) -> bool:
    """Whether the day comes first, in a column that has no day past the twelfth."""
    dates = slashed(moments)
    doubtful = list(filter(is_ambiguous, dates))
    clocks = sum(count for moment, count in moments.items() if "year" not in fields_of(moment))
    if not doubtful or 2 * clocks > sum(moments.values()):
        return True
    if len(dates) == len(moments):
        # With one of the two fixed, both readings put the dates in the same order.
        firsts, nexts = ({int(fields[part]) for fields in dates} for part in ("first", "next"))
        if len(firsts) == 1 or len(nexts) == 1:
            years = {fields["year"] for fields in dates}
            return (len(firsts) == 1) == (len(years) > 1)
    value = next(moment.string for moment in moments if fields_of(moment) == doubtful[0])
    raise PrpmiError(
        f"In column {column!r}, {value!r} could have the day or the month first, and no other date "
        "shows which. Say so with --set columns.day_first=true or --set columns.day_first=false."
    )


STRAY_SHARE = 0.2
"""A column stays numeric with up to this share of other texts."""
NEAR_YEARS = 20
FEW_LEVELS = 10
STRAY_SHARE_AMONG_LEVELS = 0.02
"""Among few numbers, a common text such as "5+" is one more level of a category."""

_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?[0-9.,]+ ?\S{0,8}")


@dataclass(frozen=True)
class Survey:
    """One column's cells, counted, with what the user and the source say about them."""

    name: str
    counts: Mapping[str, int]
    """The cells that are not empty, stripped."""
    missing: set[str]
    not_missing: set[str]
    chosen: Kind | None
    """The user's choice of kind."""
    declared: Kind | None
    """The source's own type."""

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark that the column's text shows."""
        return shown_mark(self._numerals) if self._scale is Kind.NUMBER else None

    @cached_property
    def shown_order(self) -> bool | None:
        """Whether the column's text shows that the day comes first."""
        return shown_order(self._sample) if self._scale is Kind.DATE else None

    def column(self, mark: str | None, day_first: bool | None) -> Column:
        """Decide on the column, with the table's conventions for what it does not show."""
        if self._scale is Kind.DATE:
            order = day_first if self.shown_order is None else self.shown_order
            order = likely_order(self.name, self._moments) if order is None else order
            dates, decimals = learn_dates(self._moments, order)
            dates = replace(dates, serials=bool(self._serials))
            return self._numeric(Form(decimals, dates)) or self.labels()
        if self._scale is Kind.NUMBER:
            mark = self.shown_mark or ("." if self.declared and self.declared.numeric else mark)
            mark = mark or likely_mark(self.name, self._numerals)
            numbers, decimals = learn_numbers(self._numerals, mark)
            if self.chosen is Kind.INTEGER:
                decimals = 0
            elif decimals or self.chosen is Kind.NUMBER:
                decimals = max(decimals, numbers.least_decimals, 1)
            return self._numeric(Form(decimals, numbers)) or self.labels()
        return self.labels()

    @cached_property
    def _quantities(self) -> dict[str, int]:
        """The cells that would be no gaps among numbers."""
        return self._without((AMONG_NUMBERS - self.not_missing) | self.missing)

    @cached_property
    def _sample(self) -> Counter[str]:
        return tally((" ".join(text.split()), n) for text, n in sample(self._quantities).items())

    @cached_property
    def _numerals(self) -> Counter[Numeral]:
        return tally((parts, n) for t, n in self._sample.items() if (parts := split_numeral(t)))

    @cached_property
    def _moments(self) -> Moments:
        return {moment: n for t, n in self._sample.items() if (moment := split_moment(t))}

    @cached_property
    def _serials(self) -> int:
        """How many cells are a spreadsheet's day numbers, near the column's written dates."""
        dated = (fields for fields in map(fields_of, self._moments) if "year" in fields)
        years = [day.year for fields in dated if (day := calendar_day(fields, True))]
        return sum(
            count
            for text, count in (self._sample.items() if years else ())
            if min(years) - NEAR_YEARS
            <= 1970 + serial_days(text) / 365.25
            <= max(years) + NEAR_YEARS
        )

    @cached_property
    def _scale(self) -> Kind | None:
        """DATE or NUMBER where the cells may well be such, else None."""
        if self.chosen or not self._quantities:
            kind = self.chosen or self.declared
            return (kind if kind is Kind.DATE else Kind.NUMBER) if kind and kind.numeric else None
        if (self.declared and not self.declared.numeric) or is_boolean(self._quantities):
            return None
        cells, numbers = self._sample.total(), self._numerals.total()
        moments = sum(self._moments.values()) + self._serials
        if numbers > self._serials and are_codes(self.name, self._sample):
            return None
        # A date such as 20240131 is a number too, so it takes all of the numbers to be one.
        if 2 * moments > cells and moments >= numbers:
            return Kind.DATE
        akin = sum(n for t, n in self._sample.items() if _BOUND.fullmatch(t) or NIL.fullmatch(t))
        return Kind.NUMBER if numbers and 2 * (numbers + akin) > cells else None

    def _numeric(self, form: Form) -> Column | None:
        """The column on the scale of `form`, unless too many of its cells are not on it."""
        texts = list(self._quantities)
        values = form.parse(np.array(texts, dtype=object))
        strays = {texts[i]: self._quantities[texts[i]] for i in np.flatnonzero(np.isnan(values))}
        read = sum(self._quantities.values()) - sum(strays.values())
        if self.chosen and strays and not read:
            raise PrpmiError(
                f"Column {self.name!r} cannot be of the kind {self.chosen}: none of its cells, "
                f"such as {min(strays)[:40]!r}, can be read as one. Choose another kind."
            )
        if not self.chosen and not _are_few(strays, read, len(texts) - len(strays)):
            return None
        kind = Kind.NUMBER if form.decimals else Kind.INTEGER
        kind = Kind.DATE if isinstance(form.notation, DateNotation) else kind
        zeros = kind is not Kind.DATE and lacks_only_zero(self.name, values)
        maybe_zero = MAYBE_ZERO - self.missing - self.not_missing if zeros else set()
        markers = self.missing | (self.counts.keys() - self._quantities.keys())
        return Column(
            self.name,
            kind,
            form=replace(
                form.spanning(values, read), censored=any(t.startswith(BOUNDS) for t in strays)
            ),
            markers=tuple(sorted(markers - maybe_zero)),
            literals=tuple(sorted(self.not_missing)),
            maybe_zero=tuple(sorted(maybe_zero)),
            stored_as=self.declared or "",
        )

    def labels(self) -> Column:
        others = self._without(ANYWHERE | self.missing)
        literals = (lookalikes(others) | self.not_missing) - self.missing
        markers = (ANYWHERE - literals) | self.missing
        if self._quantities and all(text[:1].isdigit() for text in self._quantities):
            markers |= AMONG_NUMBERS - literals
        counts = self._without(markers)
        unique = is_mostly_unique(counts) and not is_boolean(counts)
        declared = self.declared if self.declared in (Kind.CATEGORY, Kind.BOOLEAN) else None
        kind = self.chosen or declared or label_kind(counts, unique)
        if self.chosen or declared:
            unique = kind is Kind.IDENTIFIER or (unique and kind is Kind.TEXT)
        return Column(
            self.name,
            kind,
            mostly_unique=unique,
            markers=tuple(sorted(self.missing | (markers & self.counts.keys()))),
            literals=tuple(sorted(literals)),
            spellings=usual_spellings(counts) if kind in (Kind.CATEGORY, Kind.BOOLEAN) else {},
            stored_as=self.declared or "",
        )

    def _without(self, texts: frozenset[str] | set[str]) -> dict[str, int]:
        counts = dict(self.counts)
        for text in texts:
            counts.pop(text, None)
        return counts


def _are_few(strays: Mapping[str, int], cells: int, levels: int) -> bool:
    """Whether `strays` are exceptions beside `cells` numbers with `levels` distinct values."""
    if levels <= FEW_LEVELS and cells > 2 * levels:
        return sum(strays.values()) <= max(STRAY_SHARE_AMONG_LEVELS * cells, 1)
    words = sum(count for text, count in strays.items() if not _BOUND.fullmatch(text))
    if words < cells and levels > FEW_LEVELS >= 3 * len(strays):
        return True  # a word or two, such as "withheld", that stand in for many of the numbers
    return words <= max(STRAY_SHARE * (cells + words), 2 if cells > 3 else 1 if cells > 1 else 0)
