"""Take a written number apart: "-$1,234.50", "1.234,5 kg", "(12%)"."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from prpmi.profile.distinct import SAMPLE
from prpmi.profile.units import CURRENCY, is_known_unit, unit_key

MARKS = (".", ",")
LONGEST = 80
"""No longer text is a number or a date."""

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

    def value(self, mark: str) -> float:
        """The signed value in its own unit, or NaN."""
        digits = self.read(mark)
        if not digits:
            return math.nan
        size = float(f"{digits.whole}.{digits.fraction}e{self.exponent or 0}")
        return math.nan if math.isinf(size) else -size if self.negative else size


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


def split_numeral(text: str) -> Numeral | None:
    """The parts of `text`, if it is one number with at most a sign, a currency and a unit."""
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
    if unit and not after[0].isspace() and not is_known_unit(unit, money=bool(currency)):
        return None
    negative = bool(match["minus"]) or any(sign in before for sign in "(-−–")
    return Numeral(
        before, match["digits"], match["exponent"] or "", after, negative, currency, unit
    )
