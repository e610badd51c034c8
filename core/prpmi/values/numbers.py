"""Read and write numbers with their signs and units: "-$1,234.50", "1.234,5 kg", "(12%)"."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from prpmi.values.distinct import SAMPLE, commonest

CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿₴₦₱]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|[SND][EOK]K|Rs\.?|kr\.?)"
)

_SPELLINGS = {
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp",
    "%": "percent pct",
    "mg": "milligram",
    "g": "gram gramme",
    "kg": "kilo kilogram",
    "oz": "ounce",
    "lb": "lbs pound",
    "mm": "millimetre millimeter",
    "cm": "centimetre centimeter",
    "m": "metre meter",
    "km": "kilometre kilometer",
    "in": 'inch inches "',
    "ft": "foot feet",
    "mi": "mile",
    "ml": "millilitre milliliter",
    "l": "litre liter",
    "s": "sec second",
    "min": "minute",
    "h": "hr hrs hour",
    "yr": "yrs year",
}
_ALIASES = {alias: unit for unit, aliases in _SPELLINGS.items() for alias in aliases.split()}

_FAMILIES: tuple[dict[str, float], ...] = (
    {"mg": 0.001, "g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6, "in": 25.4, "ft": 304.8, "mi": 1_609_344},
    {"ml": 1, "cl": 10, "dl": 100, "l": 1000},
    {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
)
_MAGNITUDE_WORDS = {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_MAGNITUDES = _MAGNITUDE_WORDS | {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_KNOWN = {*_SPELLINGS, *(unit for family in _FAMILIES for unit in family)}
_KNOWN |= {"k", "x", "v", "w", "kw", "kwh", "hp", "cc", "hz", "mhz", "ghz", "mph", "kcal", "px"}


def unit_key(spelling: str) -> str:
    """One name for the spellings of a unit: "OZ.", "oz" and "ounces"."""
    key = spelling.strip().lower().rstrip(".")
    if key not in _ALIASES and len(key) > 3:
        key = key.removesuffix("s")
    return _ALIASES.get(key, key)


def is_known_unit(key: str, *, money: bool = False) -> bool:
    """Whether `key` is surely a unit, unlike the ends of "12B" and "3rd"."""
    return key in _KNOWN or not key.isalpha() or key in (_MAGNITUDES if money else _MAGNITUDE_WORDS)


def conversion(source: str, target: str, *, money: bool) -> float | None:
    """The factor from one unit to another, if there is one. With `money`, "m" means million."""
    if source == target:
        return 1.0
    for family in (_MAGNITUDES,) if money else (_MAGNITUDE_WORDS, *_FAMILIES):
        if source in family and target in family:
            return family[source] / family[target]
    return None if source else 1.0


MARKS = (".", ",")
LONGEST = 80
"""No longer text is a number or a date."""

PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
"""A number as programs write it."""

_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_NUMERAL = re.compile(
    rf"(?P<before>(?P<bracket>\()?[-+−–]?(?:(?P<currency>{CURRENCY})\s?(?P<inner>\()?)?[-+−–]?)"
    r"(?P<digits>[0-9]+(?:[.,'’\s][0-9]+)*|[.,][0-9]+)(?:[eE](?P<exponent>[-+]?[0-9]{1,3}))?"
    rf"(?P<after>(?P<minus>-)?\.?\s?(?:(?P<trailing>{CURRENCY})"
    r"|(?P<unit>(?:[^\W\d]{1,3}\.? )?(?:[^\W\d]|[%‰°\"])(?:[^\W\d]|[/°]){0,11}(?:(?<=m)[23])?\.?))?"
    r"(?(bracket)\))(?(inner)\)))"
)
NIL = re.compile(rf"(?:{CURRENCY}) ?-|- ?(?:{CURRENCY})")
"""Zero, as a spreadsheet's accounting format writes it."""
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}'’\s])"
        rf"(?:(?:[0-9]{{3}}(?P=group))*|(?P<lakhs>(?:[0-9]{{2}},)+))[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}


class Digits(NamedTuple):
    """The digits of a number, read with one decimal mark."""

    whole: str
    fraction: str
    group: str
    lakhs: bool
    """Whether the groups are Indian: 12,34,567."""


class Numeral(NamedTuple):
    """The parts of a written number."""

    before: str
    digits: str
    exponent: str
    after: str
    negative: bool
    currency: str
    unit: str

    def read_with(self, mark: str) -> Digits | None:
        """The digits, if they make sense with `mark` before the decimals."""
        return _read(self.digits, mark)

    def read(self, mark: str) -> Digits | None:
        """The digits with `mark` before the decimals, or failing that the other mark."""
        return self.read_with(mark) or self.read_with("," if mark == "." else ".")

    def plain(self, mark: str) -> str:
        """The sign and the digits as a program would write them, or "" if they make no sense."""
        digits = self.read(mark)
        if not digits:
            return ""
        size = f"{digits.whole}.{digits.fraction}".rstrip(".")
        return "-" * self.negative + size + (self.exponent and f"e{self.exponent}")

    def value(self, mark: str) -> float:
        """The signed value in its own unit, or NaN."""
        value = float(self.plain(mark) or "nan")
        return math.nan if math.isinf(value) else value


@lru_cache(4 * SAMPLE)  # learning a notation asks about each sampled numeral several times
def _read(digits: str, mark: str) -> Digits | None:
    match = _DIGITS[mark].fullmatch(digits)
    if not match:
        return None
    group = match["group"] or ""
    whole = match["whole"].replace(group, "")
    return Digits(whole, match["fraction"] or "", group, bool(match["lakhs"]))


def narrow(text: str) -> str:
    """`text` with its full-width letters, digits and signs as ASCII."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def split_numeral(text: str, *, any_unit: bool = False) -> Numeral | None:
    """The parts of `text`, if it is one number with at most a sign, a currency and a unit.

    Without `any_unit`, letters that touch the digits must be a known unit, unlike in "12B".
    """
    match = _NUMERAL.fullmatch(narrow(text)) if len(text) <= LONGEST else None
    if not match:
        return None
    before, after = match["before"], match["after"]
    if not (before or after):
        return Numeral("", match["digits"], match["exponent"] or "", "", False, "", "")
    currency = unit_key(match["currency"] or match["trailing"] or "")
    unit = unit_key(match["unit"] or "")
    if unit in ("$", "€", "£"):
        currency, unit = unit, ""
    if match["minus"] and (unit or before):
        return None
    if unit and not (any_unit or after[0].isspace() or is_known_unit(unit, money=bool(currency))):
        return None
    negative = bool(match["minus"]) or any(sign in before for sign in "(-−–")
    return Numeral(
        before, match["digits"], match["exponent"] or "", after, negative, currency, unit
    )


def split_figure(text: str) -> Numeral | None:
    """As `split_numeral`, for a number with no unit but a currency or a per cent sign."""
    numeral = split_numeral(text)
    return numeral if numeral and numeral.unit in ("", "%") else None


@lru_cache(4 * SAMPLE)  # finding a file's layout asks about the same cells again and again
def is_figure(text: str) -> bool:
    """Whether `split_figure` would find one."""
    return bool(PLAIN_NUMBER.fullmatch(text) or split_figure(text))


def read_number(text: str, mark: str = ".") -> float:
    """The value of a figure such as "(1,200)" or "5%", or NaN. `mark` settles "1,200" alone."""
    numeral = split_figure(text.strip())
    return numeral.value(mark) if numeral else math.nan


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
