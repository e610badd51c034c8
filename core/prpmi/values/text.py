"""Compare texts by their words, whatever their case, accents and spacing."""

import re
import unicodedata
from collections.abc import Iterable

WORD = re.compile(r"[^\W_]+")
YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""The signs of Chinese and Japanese, which put no space between words, for a character class."""

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def normalize(text: str) -> str:
    """Lower-case `text` and drop the accents of its Latin, Greek and Cyrillic letters."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def words(text: str) -> list[str]:
    """The folded runs of letters and digits in `text`."""
    return WORD.findall(normalize(text))


def heading_words(name: str) -> list[str]:
    """The words of a column's name, in snake case and camel case too."""
    return words(_CAMEL_HUMP.sub(" ", name))


def as_line(some: Iterable[str]) -> str:
    """Words with a space around each, so that `in` finds whole words only."""
    return f" {' '.join(some)} "


def match_key(text: str) -> str:
    """A key shared by spellings of one name: "St. Étienne" and "st etienne"."""
    return " ".join(words(text)) or text.strip()


_NOTE = re.compile(r"\s*\([^()]*\)$")
_BREAK = re.compile(r":\s|\s[-–—|]\s")


def without_note(title: str) -> str:
    """The title less a closing note in brackets: "Heat" of "Heat (1995 film)"."""
    return _NOTE.sub("", title)


def title_parts(title: str) -> list[str]:
    """What stands between colons, dashes and bars: "KX-200" and "Care" of "KX-200: Care"."""
    return _BREAK.split(title)
