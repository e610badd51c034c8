"""Letter case: which spellings are one value, and how a column writes new ones."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum

from prpmi.values.numbers import narrow

DOMINANT_SHARE = 0.8
LONGEST_ACRONYM = 4
LONGEST_SYMBOL = 8
"""Up to this length, a word's inner capitals may be what it means: "AaBb"."""
ALPHABET = 10
"""This many single letters in both cases are an alphabet, not slips of the shift key."""

_INITIAL = re.compile(r"(?<![\w'’])\w")


class Case(StrEnum):
    """How a column uses capitals."""

    LOWER = "lower"
    UPPER = "upper"
    TITLE = "title"
    SENTENCE = "sentence"
    MIXED = "mixed"

    def apply(self, text: str) -> str:
        """`text` in this case. Capitals that look chosen, as in "eBay" and "IBM", stay."""
        if self is Case.LOWER or self is Case.UPPER:
            return text.lower() if self is Case.LOWER else text.upper()
        shouted = text.isupper() and len(text) > LONGEST_ACRONYM
        if self is Case.MIXED or not (shouted or text.islower()):
            return text
        if self is Case.SENTENCE:
            return text.capitalize()
        return _INITIAL.sub(lambda initial: initial[0].upper(), text.lower())


def dominant_case(texts: Iterable[str]) -> Case:
    """The case that nearly all of the distinct `texts` follow."""
    cased = [text for text in texts if text.lower() != text.upper()]
    for case, follows in (
        (Case.LOWER, str.islower),
        (Case.UPPER, str.isupper),
        (Case.TITLE, lambda text: text[0].isupper() and text.split()[-1][0].isupper()),
        (Case.SENTENCE, lambda text: text[0].isupper()),
    ):
        if cased and sum(map(follows, cased)) >= DOMINANT_SHARE * len(cased):
            return case
    return Case.MIXED


def caseless(text: str) -> str:
    """A key shared by spellings that differ only in case, spacing, encoding or a closing stop."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", narrow(text)).replace("\u200b", "")
    key = " ".join(text.casefold().split())
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The commonest spelling for each caseless key, or none at all where case has meaning."""
    variants: dict[str, list[str]] = defaultdict(list)
    for text in sorted(counts):
        variants[caseless(text)].append(text)
    if _case_has_meaning(variants):
        return {}
    styles: Counter[tuple[bool, bool]] = Counter()
    for text, count in counts.items():
        styles[_style(text)] += count
    return {
        key: max(texts, key=lambda text: (counts[text], styles[_style(text)], -len(text)))
        for key, texts in variants.items()
    }


def _style(text: str) -> tuple[bool, bool]:
    return text.islower(), text.isupper()


def _case_has_meaning(variants: Mapping[str, list[str]]) -> bool:
    """Whether case is all that tells values apart, as with genotypes and letters."""
    split = {key: texts for key, texts in variants.items() if len(texts) > 1 and " " not in key}
    if len(variants) == 1:
        return any(len(key) <= 2 for key in split)
    if sum(len(key) == 1 for key in split) >= ALPHABET:
        return True
    symbols = sum(
        sum(not (text.islower() or text.isupper() or text.istitle()) for text in texts) > 1
        for key, texts in split.items()
        if len(key) <= LONGEST_SYMBOL
    )
    return 2 * symbols > len(split)
