"""Cut texts into words, with hashes that let numpy compare phrases."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Ints
from prpmi.shared.text import UNSPACED, fold

MAX_CHARACTERS = 10_000
"""Only the start of a longer text is read."""
SENTENCE_END = re.compile(r"(?<=[\w)\]\"”]{3}[.!?])\s+|(?<=[。！？])|\n+")

_MARKS = "\u0300-\u036f\u0900-\u0963\u0971-\u0dff"  # accents and vowel signs belong to their word
_LETTERS = rf"(?:[^\W_{UNSPACED}]+|[{_MARKS}])"
_TOKEN = re.compile(rf"((?:(?<!\S)-(?=\d))?{_LETTERS}+(?:(?<=\d)[.,]\d{_LETTERS}*)*|[{UNSPACED}])")
_NUMBER = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\d+\.\d+")
_BASE = 0x100000001B3
_MODULUS = 1 << 64


def plain_word(word: str) -> str:
    """One spelling for a word's variants: "Élan" and "elan", "1,200.50" and "1200.5"."""
    if not _NUMBER.fullmatch(word):
        return fold(word)
    number = word.replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number


def plain_words(text: str) -> list[str]:
    """The words of `text` in their plain spelling."""
    return [word if word.isalpha() else plain_word(word) for word in _TOKEN.findall(fold(text))]


@lru_cache(maxsize=1 << 17)
def phrase_key(text: str) -> int:
    """A hash of the letters and digits of `text`: "Cooler Master" and "coolermaster" share it."""
    key = 0
    for character in "".join(plain_words(text)):
        key = (key * _BASE + ord(character)) % _MODULUS
    return key


def hashed(texts: Iterable[str], key: Callable[[str], int]) -> Ints:
    """Apply a hash function to each text."""
    return np.fromiter(map(key, texts), np.uint64)


def checksum(text: str) -> int:
    """A hash of the exact text that is the same in every process."""
    return crc32(text.encode(errors="replace"))


def combined(*keys: Ints) -> Ints:
    """One hash for each tuple of hashes or small numbers."""
    result = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        result = (result ^ (result >> np.uint64(29))) * np.uint64(_BASE) + key.astype(np.uint64)
    return result


def tokenize(texts: Sequence[str]) -> pd.DataFrame:
    """A line for each word of `texts`.

    `text` numbers the text and `position` the word in it; `remaining` words follow it. `begin`
    and `end` are character offsets. `word` is its `phrase_key`, and a phrase's key grows by a
    word as `key * shift + word`. `shape`, `before` and `after` hash its look and the signs
    around it.
    """
    text_codes, distinct = pd.factorize(np.array(texts, dtype=object))
    parts = [_TOKEN.split(text[:MAX_CHARACTERS]) for text in distinct]  # gap, word, ..., gap
    codes, pieces = pd.factorize(np.fromiter(chain.from_iterable(parts), object))
    sizes = np.fromiter(map(len, parts), int)
    counts = (sizes // 2)[text_codes]
    text = np.repeat(np.arange(len(texts)), counts)
    position = np.arange(len(text)) - np.repeat(counts.cumsum() - counts, counts)
    first_part = (sizes.cumsum() - sizes)[text_codes][text]
    part = first_part + 2 * position + 1
    offsets = np.append(0, np.fromiter(map(len, pieces), int)[codes].cumsum())
    spelling = np.array([plain_word(piece) for piece in pieces], dtype=object)
    signs = hashed(pieces, checksum)
    words = codes[part]
    return pd.DataFrame(
        {
            "text": text,
            "position": position,
            "remaining": counts[text] - position - 1,
            "begin": offsets[part] - offsets[first_part],
            "end": offsets[part + 1] - offsets[first_part],
            "spelling": pd.Series(spelling[words], dtype=object),
            "word": hashed(pieces, phrase_key)[words],
            "shift": hashed(spelling, lambda word: pow(_BASE, len(word), _MODULUS))[words],
            "stem": hashed(spelling, stem_key)[words],
            "shape": hashed(pieces, _shape_key)[words],
            "before": signs[codes[part - 1]],
            "after": signs[codes[part + 1]],
        },
        copy=False,
    )


def stem_key(word: str) -> int:
    """A hash of a plain word's first letters, which its inflections share. Codes stay whole."""
    return checksum(word[:4] if word.isalpha() else word)


def _shape_key(word: str) -> int:
    if word.isdigit():
        return len(word)
    traits = (word.isalpha(), word.isupper(), word[:1].isupper(), word[:1].isdigit())
    return checksum(repr((*traits, min(len(word), 3))))
