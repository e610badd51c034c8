"""The kinds of column, and how to tell labels and codes from quantities."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum

import numpy as np

from prpmi.shared.arrays import Floats
from prpmi.values.casing import caseless
from prpmi.values.dates import YEARS
from prpmi.values.distinct import sample, tally
from prpmi.values.names import CODE_NAME, DOTTED_NAME, GROUP_NAME, NUMBER_NAME, ORDER_NAME
from prpmi.values.text import heading_words


class Kind(StrEnum):
    """What a column holds."""

    NUMBER = "number"
    INTEGER = "integer"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"

    @property
    def numeric(self) -> bool:
        """Whether values lie on a scale, so that a fill can be near or far."""
        return self in (Kind.NUMBER, Kind.INTEGER, Kind.DATE)


SHARE = 0.9
PADDED_SHARE = 0.01
"""Leading zeros on this share of the distinct values make codes of them all."""
LONG_CODE = 10
"""Numbers that all have one length, of this many digits or more, are codes."""
EXACT_DIGITS = 15
SERIAL_ROWS = 10
SERIAL_DENSITY = 0.75
"""Distinct whole numbers that fill this share of their range are row numbers."""
FOLLOWING = 0.8
"""A column that correlates this much with such a run shows that it is a quantity."""

_TRUTHS = (
    *({"0", "1"}, {"0.0", "1.0"}, {"0,0", "1,0"}, {"true", "false"}, {"t", "f"}, {"on", "off"}),
    *({"yes", "no"}, {"y", "n"}, {"ja", "nein"}, {"ja", "nee"}, {"oui", "non"}, {"sí", "no"}),
    *({"si", "no"}, {"sim", "não"}, {"wahr", "falsch"}, {"vrai", "faux"}),
)
_WHOLE = re.compile(r"(\+?[0-9][0-9 ]*)(?:\.0+)?")
_DOTTED = re.compile(r"[0-9]+\.([0-9]{1,4})")
_TOKEN = re.compile(r"\S*[\d@_/]\S*|[A-Z]+|[-+()/.\d ]+")


def is_boolean(values: Collection[str]) -> bool:
    """Whether the values are a yes and a no, in any letter case."""
    return len(values) <= 12 and {value.casefold() for value in values} in _TRUTHS


def is_mostly_unique(counts: Mapping[str, int]) -> bool:
    """Whether most cells hold a value that no other cell has."""
    merged = tally((caseless(text), count) for text, count in counts.items())
    return 2 * sum(count == 1 for count in merged.values()) > merged.total()


def label_kind(counts: Mapping[str, int], mostly_unique: bool) -> Kind:
    """The kind of a column that holds no quantity."""
    if is_boolean(counts):
        return Kind.BOOLEAN
    if not mostly_unique:
        return Kind.CATEGORY if counts else Kind.TEXT
    texts = sample(counts)
    tokens = sum(bool(_TOKEN.fullmatch(text[:200])) for text in texts)
    return Kind.IDENTIFIER if 2 * tokens > len(texts) else Kind.TEXT


def are_codes(name: str, texts: Collection[str]) -> bool:
    """Whether distinct numbers name things, as postcodes, phone numbers and versions do."""
    title = _title(name)
    return _are_whole_codes(title, texts) or _are_dotted_codes(title, texts)


def _are_dotted_codes(title: str, texts: Collection[str]) -> bool:
    """Without a telling name, what follows the dot must count on from 1.9 to 1.10."""
    parts = [match[1] for text in texts if (match := _DOTTED.fullmatch(text))]
    if 2 * len(parts) <= len(texts):
        return False
    if DOTTED_NAME.search(title):
        return True
    if "10" not in parts or any(len(part) > 1 and part[0] == "0" for part in parts):
        return False
    counted = set(map(int, parts))
    return {9, 10} < counted and len(counted) >= SERIAL_DENSITY * (max(counted) - min(counted) + 1)


def _are_whole_codes(title: str, texts: Collection[str]) -> bool:
    digits = [match[1] for text in texts if (match := _WHOLE.fullmatch(text))]
    ordered = ORDER_NAME.search(title)
    if 2 * len(digits) <= len(texts):
        return False
    if CODE_NAME.search(title) and not ordered:
        return True
    lengths = tally((len(text.replace(" ", "")), 1) for text in digits)
    ((length, count),) = lengths.most_common(1)
    if length > 1 and GROUP_NAME.fullmatch(title):
        return True
    even = count >= SHARE * len(digits) and not ordered
    if even and length > 3 and NUMBER_NAME.search(title):
        return True
    if len(digits) < SHARE * len(texts):
        return False
    padded = sum(len(text) > 1 and text[0] == "0" for text in digits)
    dialled = length >= LONG_CODE and all(text[0] == "+" for text in digits)
    if dialled or length > EXACT_DIGITS or padded >= PADDED_SHARE * len(digits):
        return True
    rounded = all(text.endswith("00") for text in digits)
    return even and length >= LONG_CODE and len(digits) > 2 and not rounded


def are_row_numbers(name: str, values: Floats, others: Iterable[Floats]) -> bool:
    """Whether whole numbers only count the rows: a run that none of the `others` follows."""
    known = values[~np.isnan(values)]
    if len(known) < SERIAL_ROWS or ORDER_NAME.search(_title(name)):
        return False
    low, high = known.min(), known.max()
    if low < 0 or (YEARS[0] <= low and high <= YEARS[1]) or len(np.unique(known)) < len(known):
        return False
    dense = len(known) >= SERIAL_DENSITY * (high - low + 1)
    return dense and not any(_follows(values, other) for other in others)


def _follows(run: Floats, other: Floats) -> bool:
    both = ~np.isnan(run) & ~np.isnan(other)
    if both.sum() < SERIAL_ROWS or np.ptp(other[both]) == 0:
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(run[both], other[both])[0, 1]) >= FOLLOWING)


def _title(name: str) -> str:
    return " ".join(heading_words(name))
