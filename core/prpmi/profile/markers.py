"""Tell the texts that mark a gap from the values that look like them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from prpmi.shared.arrays import Texts
from prpmi.shared.errors import unknown_name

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
        name, sign, _ = entry.partition("=")
        if sign and any(map(str.isalpha, name)) and not any(entry in c for c in cells.values()):
            raise unknown_name("column", name, cells)
        for column in texts.values():
            column.add(entry.strip())
    return texts
