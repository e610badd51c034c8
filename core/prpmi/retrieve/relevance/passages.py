"""Pairs of a row and a passage, and a passage's words, title and years."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from prpmi.plugins.protocols import Passage
from prpmi.types import Samples
from prpmi.values.text import UNSPACED, YEAR, as_line, title_parts, without_note, words

MAX_WORDS = 60
"""The words of a cell or title that are compared."""
OPENING_WORDS = 30
YEAR_SLACK = 2
"""Sources often differ by a year or two, as between a premiere and a release."""


_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = {"x" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(2, 40)}
_UNSPACED = re.compile(f"[{UNSPACED}]")  # each character counts as a word

Terms = tuple[str, ...]


@dataclass(frozen=True)
class PassageWords:
    """A passage's words."""

    words: frozenset[str]
    line: str
    """All of them in order, as `as_line` joins them."""
    title: frozenset[str]
    subjects: tuple[Terms, Terms, Terms]
    """What the title may name: all of it but a closing note, all of it, and its first part."""
    opening: Terms
    """The title's words, or the text's first ones."""
    years: frozenset[int]
    """The year in the title's closing note, or else all that the passage gives."""

    def is_titled(self, name: Terms) -> bool:
        """Whether the title is `name`, with or without a note or a second part."""
        return bool(name) and name in self.subjects

    def adds_number(self, row: Collection[str]) -> bool:
        """Whether the title holds a number that is not among the words of the `row`."""
        return any(word.isdigit() and word not in row for word in self.title)

    def is_another_in_series(self, name: Terms, row: Collection[str]) -> bool:
        """Whether the page opens with `name` under another number, as a sequel does.

        A number from elsewhere in the `row`, such as a house number, may follow the name.
        """
        if self.is_titled(name) or any(w not in self.opening for w in name if w.isalpha()):
            return False
        other = _numbered(self.opening)
        return any(
            other[word] != number and (number or other[word] not in row)
            for word, number in _numbered(name).items()
        )


def misdated(pages: Sequence[PassageWords], name: Terms, year: str) -> list[bool]:
    """Which pages give years, but none near `year`. Passages under one title count together."""
    if not YEAR.fullmatch(year):
        return [False] * len(pages)
    is_found = any(page.subjects[0] == name and year in page.title for page in pages)
    slack = 0 if is_found else YEAR_SLACK
    near = range(int(year) - slack, int(year) + slack + 1)
    dated = {page.title or page.line for page in pages if page.years}
    dated -= {page.title or page.line for page in pages if not page.years.isdisjoint(near)}
    return [(page.title or page.line) in dated for page in pages]


@lru_cache(maxsize=1 << 14)
def page_of(title: str, text: str) -> PassageWords:
    every = list(map(sys.intern, _all_terms(f"{title} {text}")))  # cached pages share their words
    distinct = frozenset(every)
    subject = without_note(title)
    return PassageWords(
        distinct,
        as_line(every),
        frozenset(terms(title)),
        (terms(subject), terms(title), terms(title_parts(title)[0])),
        terms(title) or tuple(every[:OPENING_WORDS]),
        _years(terms(title[len(subject) :])) or _years(distinct),
    )


@lru_cache(maxsize=1 << 12)
def terms(text: str) -> Terms:
    """The first words of a text, with Roman numerals as digits."""
    return tuple(_all_terms(text)[:MAX_WORDS])


def _years(some: Collection[str]) -> frozenset[int]:
    return frozenset(map(int, filter(YEAR.fullmatch, some)))


def _all_terms(text: str) -> list[str]:
    spaced = text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
    return [_ROMAN.get(word, word) for word in words(spaced)]


def _numbered(terms: Sequence[str]) -> dict[str, str]:
    """Each word, with the small number that follows its first use, or ""."""
    pairs = reversed(list(pairwise([*terms, ""])))
    return {
        word: after if after.isdigit() and len(after) <= 2 else ""
        for word, after in pairs
        if word.isalpha()
    }


class Pair(NamedTuple):
    """Does `passage` tell the value of `column` for `row`?"""

    column: str
    row: Mapping[str, str]
    passage: Passage

    @property
    def page(self) -> PassageWords:
        return page_of(self.passage.title, self.passage.text)


def pairs_of(samples: Samples) -> Iterator[tuple[int, Pair]]:
    """Every passage of `samples` in order, with the position of its cell."""
    for cell, evidence in enumerate(samples.evidence):
        if passages := [item for item in evidence if isinstance(item, Passage)]:
            row = samples.rows.record(cell)
            for passage in passages:
                yield cell, Pair(samples.column.name, row, passage)
