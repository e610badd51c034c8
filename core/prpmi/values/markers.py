"""Tell the texts that mark a gap from the values that look like them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from prpmi.shared.arrays import Floats, Texts
from prpmi.shared.errors import match_name
from prpmi.values.dates import split_moment
from prpmi.values.numbers import split_numeral
from prpmi.values.text import heading_words

_SYMBOLS = frozenset(("?", "??", "???", "-", "--", "---", "–", "—", ".", "..", "..."))

ANYWHERE = _SYMBOLS | {
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>"),
    *("NULL", "null", "(null)", "\\N", "NaN", "nan", "NaT"),
}
"""Gaps in any column, unless its other values look like them."""

AMONG_NUMBERS = (
    ANYWHERE
    | {"None", "*", "**", "_", ":", "k.A.", "k. A.", "0000-00-00", "0000-00-00 00:00:00"}
    | {"#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NULL!"}
    | {
        spell(word)
        for word in (
            *("na", "n/a", "n.a.", "n.a", "nan", "null", "missing", "unknown", "unk"),
            *("blank", "(blank)", "empty", "no data", "not available", "not known"),
        )
        for spell in (str.lower, str.upper, str.title, str.capitalize)
    }
)
"""Gaps among numbers and dates. A lower-case "none" is absent: it may well mean zero."""

MAYBE_ZERO = frozenset(("None", "none", "NONE", "nil", "Nil", "NIL", "-", "--", "---", "–", "—"))
_CHARGES = re.compile(r"\b(fee|charge|surcharge|discount|tip|tax|bonus|penalty|refund|debt)e?s?\b")
_LOWEST_STEPS = 10

CODE_SHARE = 0.8
LONGEST_CODE = 5


def lookalikes(values: Collection[str]) -> set[str]:
    """The usual markers that would be at home among these other `values` of a text column."""
    real: set[str] = set()
    if not values or {value.lower() for value in values} == {"yes", "no"}:
        return real
    letters = [value for value in values if value.isalpha()]
    capitals = sum(value.isupper() and 2 <= len(value) <= LONGEST_CODE for value in letters)
    pairs = sum(len(value) == 2 for value in letters)
    if max(capitals, pairs) >= CODE_SHARE * len(values):
        real |= {"NA", "na"} if any(map(str.islower, letters)) or not capitals else {"NA"}
    if any(len(value) <= 3 and not value.strip("+*#!=/~<>^") for value in values):
        real |= _SYMBOLS
    return real


def gap_markers(values: Collection[str]) -> frozenset[str]:
    """The texts that would be gaps in a column with these distinct `values`."""
    others = [value for value in values if value and value not in AMONG_NUMBERS]
    if 2 * sum(bool(split_numeral(value) or split_moment(value)) for value in others) > len(others):
        return AMONG_NUMBERS
    return ANYWHERE - lookalikes([value for value in values if value and value not in ANYWHERE])


def lacks_only_zero(name: str, values: Floats) -> bool:
    """Whether a column has no zero, though that would be its next step down."""
    levels, title = np.unique(values[np.isfinite(values)]), " ".join(heading_words(name))
    if not len(levels) or levels[0] <= 0 or "age" in title.split():
        return False
    steps = np.diff(levels[: min(len(levels) // 2, _LOWEST_STEPS) + 1])
    return bool(_CHARGES.search(title) or not len(steps) or levels[0] <= 1.5 * steps.max())


def spellings_of(markers: Iterable[str], texts: Collection[str]) -> set[str]:
    """`markers`, and the texts that spell the same numbers: -999.0 for -999."""
    found = set(markers)
    for marker in list(found):
        with suppress(ValueError):
            float(marker)
            zeros = (text for text in texts if text.startswith((f"{marker}.", f"{marker},")))
            found.update(text for text in zeros if not text[len(marker) + 1 :].strip("0"))
    return found


def by_column(entries: Sequence[str], cells: Mapping[str, Texts]) -> dict[str, set[str]]:
    """The texts that entries of the form TEXT or COLUMN=TEXT give to each column."""
    texts: dict[str, set[str]] = {name: set() for name in cells}
    for entry in entries:
        if named := [name for name in cells if entry.startswith(f"{name}=")]:
            name = max(named, key=len)
            texts[name].add(entry[len(name) + 1 :].strip())
            continue
        name, sign, text = entry.partition("=")
        if sign and any(map(str.isalpha, name)) and not any(entry in c for c in cells.values()):
            texts[match_name(name, cells)].add(text.strip())
            continue
        for column in texts.values():
            column.add(entry.strip())
    return texts
