"""Compare values by their words, whatever their case, accents and spacing."""

import re
import unicodedata

WORD = re.compile(r"[^\W_]+")


def fold(text: str) -> str:
    """Lower-case `text` and drop the accents of its Latin, Greek and Cyrillic letters."""
    if text.isascii():
        return text.lower()
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def words(text: str) -> list[str]:
    """The folded runs of letters and digits in `text`."""
    return WORD.findall(fold(text))


def match_key(text: str) -> str:
    """A key shared by spellings of one name: "St. Étienne" and "st etienne"."""
    return " ".join(words(text)) or text.strip()
