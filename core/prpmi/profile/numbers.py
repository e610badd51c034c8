"""How a column spells its numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.profile.distinct import commonest
from prpmi.profile.numerals import NIL, Digits, Numeral, split_numeral
from prpmi.profile.units import conversion

SIGNIFICANT_DIGITS = 12
"""Digits past these are the noise of binary floats, as in 0.30000000000000004."""
USUAL_SHARE = 0.98
"""Fills get as many decimals as this share of the cells needs."""
UNIT_SHARE = 0.1
"""A currency or unit on fewer cells than this is not the column's."""

_THOUSANDS = re.compile(r"\B(?=(?:\d{3})+$)")
_LAKHS = re.compile(r"\B(?=(?:\d\d)*\d{3}$)")


@dataclass(frozen=True)
class NumberNotation:
    """Everything about a number's spelling but how far it is rounded."""

    mark: str = "."
    group: str = ""
    lakhs: bool = False
    width: int = 1
    """The least digits before the mark: 3 for "007" and 0 for ".5"."""
    whole_zeros: int = 0
    """The decimals that a whole number shows: 1 for "27.0"."""
    least_decimals: int = 0
    """The decimals that any other number shows at least: 2 for "1.50"."""
    exponent: str = ""
    """The letter before the exponent, in scientific notation."""
    positive: tuple[str, str] = ("", "")
    """What stands before and after the digits."""
    negative: tuple[str, str] = ("-", "")
    one: tuple[str, str] = ("", "")
    """The same for exactly 1, whose unit may be singular."""
    currency: str = ""
    unit: str = ""

    @cached_property
    def plain(self) -> bool:
        """Whether numbers are spelt as programs spell them."""
        return self.mark == "." and not (self.group or self.currency or self.unit)

    def read(self, text: str) -> float:
        """The value of `text` in the column's unit, or NaN."""
        if self.currency and NIL.fullmatch(text):
            return 0.0
        numeral = split_numeral(text)
        if not numeral or (self.currency and numeral.currency not in ("", self.currency)):
            return math.nan
        factor = conversion(numeral.unit, self.unit, money=bool(numeral.currency))
        return math.nan if factor is None else numeral.value(self.mark) * factor

    def write(self, value: float, decimals: int | None) -> str:
        """Spell `value` with at most `decimals` decimals, or with all that it has."""
        value = value if decimals is None or self.exponent else round(value, decimals)
        before, after = self.negative if value < 0 else self.one if value == 1 else self.positive
        if self.exponent:
            digits = f"{abs(value):.{self.least_decimals}{self.exponent}}"
            return before + digits.replace(".", self.mark) + after
        whole, _, fraction = np.format_float_positional(abs(value), trim="-").partition(".")
        fraction = fraction.ljust(self.least_decimals if fraction else self.whole_zeros, "0")
        whole = (whole.lstrip("0") if fraction else whole).zfill(self.width)
        if self.group:
            whole = (_LAKHS if self.lakhs else _THOUSANDS).sub(self.group, whole)
        return before + whole + (self.mark + fraction if fraction else "") + after


_Seen = Sequence[tuple[Numeral, Digits, int]]


def learn_numbers(numerals: Mapping[Numeral, int], mark: str) -> tuple[NumberNotation, int]:
    """The notation that most of the counted numerals follow, and their usual decimals."""
    seen = [(n, digits, count) for n, count in numerals.items() if (digits := n.read(mark))]
    currency = _usual_unit([(n.currency, count) for n, _, count in seen])
    unit = _usual_unit([(n.unit, count) for n, _, count in seen])
    seen = [(n, d, c) for n, d, c in seen if n.unit in ("", unit) and n.currency in ("", currency)]
    if not seen:
        return NumberNotation(mark), 0
    exponent = commonest((("e" if n.exponent else "", c) for n, _, c in seen), "")
    styled = [(n, d, c) for n, d, c in seen if bool(n.exponent) == bool(exponent)]
    least_decimals = _least_decimals(styled)
    positive, negative, one = _affixes(seen, mark)
    notation = NumberNotation(
        mark=mark,
        group=commonest(((d.group, c) for _, d, c in seen if len(d.whole) > 3), ""),
        lakhs=any(d.lakhs for _, d, _ in seen),
        width=_width(styled),
        whole_zeros=commonest(
            ((len(d.fraction), c) for _, d, c in styled if not d.fraction.strip("0")),
            least_decimals,
        ),
        least_decimals=least_decimals,
        exponent=exponent,
        positive=positive,
        negative=negative,
        one=one,
        currency=currency,
        unit=unit,
    )
    return notation, _usual_decimals(seen, mark)


def _usual_unit(units: Sequence[tuple[str, int]]) -> str:
    unit = commonest(((unit, count) for unit, count in units if unit), "")
    share = sum(count for other, count in units if other == unit)
    return unit if share >= UNIT_SHARE * sum(count for _, count in units) else ""


def _affixes(seen: _Seen, mark: str) -> tuple[tuple[str, str], ...]:
    """What surrounds a positive number, a negative one, and 1."""
    around = [(n.value(mark), ((n.before, n.after), count)) for n, _, count in seen]
    unsigned = commonest((vote for _, vote in around), ("", ""))
    unsigned = (unsigned[0].strip("(-−–"), unsigned[1].strip("-)"))
    positive = commonest((vote for value, vote in around if 0 < value != 1), unsigned)
    signed = ("-" + positive[0].replace("+", ""), positive[1])
    negative = commonest((vote for value, vote in around if value < 0), signed)
    return positive, negative, commonest((vote for value, vote in around if value == 1), positive)


def _width(seen: _Seen) -> int:
    if padded := [(len(d.whole), c) for _, d, c in seen if len(d.whole) > 1 and d.whole[0] == "0"]:
        return commonest(padded, 1)
    return commonest(((len(d.whole), c) for _, d, c in seen if d.fraction and d.whole < "1"), 1)


def _least_decimals(seen: _Seen) -> int:
    """The length that fractions are padded to, where trailing zeros are the column's habit."""
    lengths = [(len(d.fraction), c) for _, d, c in seen if d.fraction.strip("0")]
    usual = commonest(lengths, 0)
    shorter = sum(count for length, count in lengths if length < usual)
    padded = sum(c for _, d, c in seen if len(d.fraction) == usual and d.fraction.endswith("0"))
    # Long fractions with no trailing zero are unrounded floats, which nobody pads.
    return usual if padded > shorter or (not shorter and usual <= 4) else min(usual, 1)


def _usual_decimals(seen: _Seen, mark: str) -> int:
    needed = []
    for numeral, _, _ in seen:
        digits, _, power = f"{numeral.value(mark):.{SIGNIFICANT_DIGITS - 1}e}".partition("e")
        needed.append(max(len(digits.partition(".")[2].rstrip("0")) - int(power or 0), 0))
    # Zeros need no decimals, and a column of mostly zeros should not lose its own for that.
    weights = [c if (d.whole + d.fraction).strip("0") else 1 for _, d, c in seen]
    usual = int(np.quantile(needed, USUAL_SHARE, weights=weights, method="inverted_cdf"))
    return max(usual, min(max(needed), 1))
