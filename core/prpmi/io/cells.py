"""Convert between typed values and cell text, and keep text from becoming a formula."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from prpmi.io.table import Fill
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError
from prpmi.values.kinds import Kind
from prpmi.values.numbers import PLAIN_NUMBER

EXACT_WHOLE = 1e16
"""Floats below this are written without an exponent when whole."""
EXACT_DIGITS = 15
STORED_TYPES: dict[str, type] = {
    Kind.NUMBER: float,
    Kind.INTEGER: int,
    Kind.IDENTIFIER: int,  # only a database's foreign keys of whole numbers declare this
    Kind.DATE: datetime,
    Kind.BOOLEAN: bool,
}
HABIT_VALUES = 2_000
TRUTH = {"true": True, "false": False}
WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
COULD_BE_TYPED = re.compile(r"\d|^(?:true|false)$", re.IGNORECASE)


def texts(values: Iterable[str]) -> Texts:
    return np.fromiter(values, dtype=object)


def text_of(value: Any) -> str:
    """A value as cell text: "" for None and NaN, 3 for 3.0, ISO 8601 for dates."""
    if isinstance(value, str):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, (float, np.floating)):
        if math.isnan(value):
            return ""
        is_whole = value.is_integer() and abs(float(value)) < EXACT_WHOLE
        return str(int(value)) if is_whole else str(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, datetime):  # the time on the wall, whatever the zone
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def texts_of_values(values: Iterable[Any]) -> Texts:
    """The `text_of` each value. Equal floats, which are slow to spell, are spelt once."""
    spell = cache(text_of)
    return texts(
        value if type(value) is str else spell(value) if type(value) is float else text_of(value)
        for value in values
    )


def number_of(fill: Fill) -> int | float:
    """The number that a fill spells. Raises ValueError if there is none."""
    if WHOLE.fullmatch(fill.text):
        return int(fill.text)
    number = float(fill.text) if PLAIN_NUMBER.fullmatch(fill.text) else fill.number
    if number is None or not math.isfinite(number):
        raise ValueError(fill.text)
    return float(number)


def truth_of(fill: Fill) -> bool:
    """The truth value that a fill spells. Raises ValueError if there is none."""
    if fill.text.lower() not in TRUTH:
        raise ValueError(fill.text)
    return TRUTH[fill.text.lower()]


def literal(text: str) -> bool | float | str | None:
    """The value of a cell in an appended column. It is a number if that keeps its spelling."""
    if len(text) <= EXACT_DIGITS and PLAIN_NUMBER.fullmatch(text) and text_of(float(text)) == text:
        return int(text) if WHOLE.fullmatch(text) else float(text)
    return TRUTH.get(text.lower(), text or None)


def unfit(fill: Fill, holder: object) -> PrpmiError:
    return PrpmiError(
        f"Row {fill.row + 1}, column {fill.column!r}: {fill.text!r} does not fit {holder}."
    )


def _own_type(fill: Fill) -> type:
    """The type for a column that shows none, as that of a single record with a gap."""
    if fill.stored_as in STORED_TYPES:
        return STORED_TYPES[fill.stored_as]
    if fill.number is not None and PLAIN_NUMBER.fullmatch(fill.text):
        return int if WHOLE.fullmatch(fill.text) else float
    return bool if fill.text in TRUTH else str


class DominantType:
    """The type that a column's values mostly have, where each cell may have its own."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._counts = Counter[type]()
        self._fractions = False
        self._seen = 0
        for value in islice((value for value in values if value is not None), HABIT_VALUES):
            self.see(value)

    def see(self, value: Any) -> None:
        if value is None or self._seen == HABIT_VALUES:
            return
        self._seen += 1
        if isinstance(value, str):  # words such as "n/a" say nothing of how numbers are stored
            self._counts[str] += bool(COULD_BE_TYPED.search(value))
        else:
            value = value.item() if isinstance(value, np.number | np.bool_) else value
            if isinstance(value, float) and math.isnan(value):
                return
            self._counts[type(value)] += 1
            self._fractions |= isinstance(value, float) and not value.is_integer()

    @property
    def usual(self) -> type:
        counts = +self._counts
        if counts[float]:
            counts[float] += counts.pop(int, 0)
        return max(counts, key=counts.__getitem__, default=str)

    @property
    def kind(self) -> Kind | None:
        """What the types declare. Whole numbers declare nothing: they may be codes."""
        usual = self.usual
        if self._counts[str]:
            return None
        if issubclass(usual, date):
            return Kind.DATE
        if usual is float and self._fractions:
            return Kind.NUMBER
        return Kind.BOOLEAN if usual is bool else None

    def value_of(self, fill: Fill) -> Any:
        """The fill in the column's usual type, or else its text."""
        if not fill.text:
            return None
        usual = self.usual if self._counts else _own_type(fill)
        with suppress(ValueError):
            if usual is bool:
                return truth_of(fill)
            if usual in (int, float, Decimal) and not re.match(r"0\d", fill.text):
                return number_of(fill) if usual is int else usual(str(number_of(fill)))
            if usual in (list, dict):
                return json.loads(fill.text)
            if usual is date:
                return datetime.fromisoformat(fill.text).date()
            if issubclass(usual, datetime | time):
                return usual.fromisoformat(fill.text)
        return fill.text


GUARD = "'"
OPENS_FORMULA = re.compile(r"'*(?:\s*[-=+@＝＋－＠]|[\t\r])")
"""Text that already starts with guards gets one more, so that one can always be taken off."""
HARMLESS = re.compile(r"[-+][$€£]?[\d.,' \u00a0\u202f]*(?:\d[eE][-+]?\d+)? ?[%$€£]?")
INNER_FORMULA = r"(?='*(?:[=@]|[-+](?![\d.,]*(?:$|;|\n))))"
OPENS_INNER_FORMULA = re.compile(rf"(?<=[;\n]){INNER_FORMULA}")
INNER_GUARD = re.compile(rf"(?<=[;\n]){GUARD}{INNER_FORMULA}")


def could_be_formula(text: str) -> bool:
    return bool(OPENS_FORMULA.match(text)) and not HARMLESS.fullmatch(text)


def guarded(text: str) -> str:
    """Guard the text, and its parts that are cells where Excel splits lines at semicolons."""
    if ";" in text or "\n" in text:  # far quicker than the search that it spares
        text = OPENS_INNER_FORMULA.sub(GUARD, text)
    return GUARD + text if could_be_formula(text) else text


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    text = text[1:] if text.startswith(GUARD) and could_be_formula(text[1:]) else text
    return INNER_GUARD.sub("", text)
