"""Compare values by their words, whatever their case, accents and spacing."""

import re
import unicodedata
from collections.abc import Iterable

WORD = re.compile(r"[^\W_]+")
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""The signs of Chinese and Japanese, which put no space between words, for a character class."""

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def fold(text: str) -> str:
    """Lower-case `text` and drop the accents of its Latin, Greek and Cyrillic letters."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def words(text: str) -> list[str]:
    """The folded runs of letters and digits in `text`."""
    return WORD.findall(fold(text))


def heading_words(name: str) -> list[str]:
    """The words of a column's name, in snake case and camel case too."""
    return words(_CAMEL_HUMP.sub(" ", name))


def as_line(some: Iterable[str]) -> str:
    """Words with a space around each, so that `in` finds whole words only."""
    return f" {' '.join(some)} "


def match_key(text: str) -> str:
    """A key shared by spellings of one name: "St. Étienne" and "st etienne"."""
    return " ".join(words(text)) or text.strip()
