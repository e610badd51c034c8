"""The signs that a passage is about a row, and that it tells a column's value."""

import math
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

from prpmi.values.text import UNSPACED, YEAR, as_line, title_parts, without_note, words

MAX_WORDS = 60
"""The words of a cell or title that are compared."""
OPENING_WORDS = 30
YEAR_SLACK = 2
"""Sources often differ by a year or two, as between a premiere and a release."""


_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = {"x" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(2, 40)}
_UNSPACED = re.compile(f"[{UNSPACED}]")  # each sign counts as a word

Terms = tuple[str, ...]


@dataclass(frozen=True)
class Page:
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


def misdated(pages: Sequence[Page], name: Terms, year: str) -> list[bool]:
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
def page_of(title: str, text: str) -> Page:
    """Read a passage."""
    every = list(map(sys.intern, _all_terms(f"{title} {text}")))  # cached pages share their words
    distinct = frozenset(every)
    subject = without_note(title)
    return Page(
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


TELLING_WORDS = 3
"""So many shared rare words tell a row apart, however long the rest of its name is."""
USUAL_WORDS = 30
STEM = 5

ABOUT = {
    "bias": -5.0,
    "name_in_passage": 4.0,
    "whole_name": 1.5,
    "name_as_phrase": 1.5,
    "name_in_title": 0.5,
    "title_is_name": 2.0,
    "row_in_passage": 0.5,
    "rare_words_shared": 2.0,
    "code_shared": 2.5,
    "title_adds_words": -4.0,
    "title_lacks_words": -4.0,
    "title_adds_number": -2.0,
    "code_missing": -1.0,
    "title_goes_on": -0.5,
    "titled_otherwise": -4.0,
    "title_names_another": -6.0,
    "own_page_elsewhere": -2.0,
    "sequel_or_namesake": -12.0,
}
"""Signs that a passage is about the row, with the weights that hold until labels say otherwise."""
TELLS = {"tells": 0.0, "column_in_passage": 0.5, "length": 0.0}
"""Signs that a passage about the row tells this column's value."""

_about, _tells = itemgetter(*ABOUT), itemgetter(*TELLS)
_CODE = re.compile(r"\d{5,}|(?=.*\d)(?=.*\D)\w{4,}")


@dataclass(frozen=True)
class Rarity:
    """How much each word tells: the fewer passages hold it, the more."""

    of_common: Mapping[str, float]
    most: float

    def mass(self, some: Collection[str]) -> float:
        """What the words tell together."""
        return sum([self.of_common.get(word, self.most) for word in some])

    def share(self, some: Collection[str], among: Collection[str]) -> float:
        """How much of `some` is among the others."""
        return Weighed(some, self).share_in(among)


class Weighed:
    """Words that are to be sought in many passages."""

    def __init__(self, some: Collection[str], rarity: Rarity) -> None:
        self._pairs = [(word, rarity.of_common.get(word, rarity.most)) for word in some]
        self.mass = rarity.mass(some)

    def share_in(self, among: Collection[str]) -> float:
        """How much of their mass is among other words."""
        found = 0.0
        for word, weight in self._pairs:
            if word in among:
                found += weight
        return found and found / self.mass


@dataclass(frozen=True)
class Subject:
    """A row, as it is compared with passages."""

    name: Terms
    further: Sequence[Terms]
    """The cells after the first."""
    year: str
    """The year that its own pages give, or ""."""
    rarity: Rarity
    titled: float
    """The share of rows with a passage titled by their name."""

    def signs(self, column: str, pages: Sequence[Page]) -> Iterator[list[float]]:
        """For each page: `ABOUT`, lacking the name, lacking each further cell, then `TELLS`."""
        name, rarity = self.name, self.rarity
        row = dict.fromkeys(word for cell in (name, *self.further) for word in cell)
        of_name, of_row = Weighed(name, rarity), Weighed(row, rarity)
        of_further = [Weighed(cell, rarity) for cell in self.further]
        phrase, telling = as_line(name), of_name.mass / (TELLING_WORDS * rarity.most)
        codes = set(filter(_CODE.fullmatch, name))
        numerals = {word for word in name if not word.isalpha()}
        stems = [f" {word} "[: STEM + 1] for word in terms(column) if len(word) > 2]
        has_own_page = any(page.is_titled(name) for page in pages)
        for page, namesake in zip(pages, misdated(pages, name, self.year), strict=True):
            held, in_title = of_name.share_in(page.words), of_name.share_in(page.title)
            titled = page.is_titled(name)
            near = 0.0 if titled else in_title
            misnamed = self.titled if page.title and not titled else 0.0
            signs = {
                "bias": 1,
                "name_in_passage": held,
                "whole_name": held and page.words.issuperset(name),
                "name_as_phrase": held and phrase in page.line,
                "name_in_title": in_title,
                "title_is_name": titled,
                "row_in_passage": of_row.share_in(page.words),
                "rare_words_shared": min(held * telling, 1),
                "code_shared": not codes.isdisjoint(page.words),
                "title_adds_words": near and near * (1 - rarity.share(page.subjects[0], row)),
                "title_lacks_words": 4 * near * (1 - near),
                "title_adds_number": in_title and in_title * page.adds_number(row),
                "code_missing": not numerals <= page.words,
                "title_goes_on": titled and name not in page.subjects[:2],
                "titled_otherwise": misnamed,
                "title_names_another": misnamed * (1 - in_title),
                "own_page_elsewhere": has_own_page and not titled,
                "sequel_or_namesake": namesake or page.is_another_in_series(name, row),
                "tells": 1,
                "column_in_passage": any(map(page.line.__contains__, stems)),
                "length": math.log((len(page.words) + 1) / USUAL_WORDS),
            }
            yield [
                *_about(signs),
                (1 - held) ** 2,
                *[cell.share_in(page.words) - 1 if cell.mass else 0.0 for cell in of_further],
                *_tells(signs),
            ]
