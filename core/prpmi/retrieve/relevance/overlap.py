"""Measure how far a passage's words are the row's."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, repeat

import numpy as np

from prpmi.retrieve.relevance.pages import STEM, YEAR, Page, Terms, misdated, terms
from prpmi.retrieve.relevance.pairs import Pair
from prpmi.shared.arrays import Floats
from prpmi.shared.text import as_line

CELLS = 6
"""The most columns of the row that are compared with passages."""
TELLING_WORDS = 3
"""So many shared rare words tell a row apart, however long the rest of its name is."""
USUAL_WORDS = 30
SELDOM = 0.05
FEWEST_DATED = 10
MOST_MISDATED = 0.2
NAMELESS = 8.0
"""Where passages seldom name their rows, the retriever goes by something else, such as a key.
Lacking the name then starts at this weight, which takes the retriever at its word."""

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

_CODE = re.compile(r"\d{5,}|(?=.*\d)(?=.*\D)\w{4,}")


@dataclass(frozen=True)
class Overlap:
    """Which cells to compare, and how rare each word is among the passages."""

    passages: int
    frequencies: dict[str, int]
    """The passages that hold each word, if more than one."""
    columns: tuple[str, ...] = ()
    """Those that share most with the passages first. The first is the row's name."""
    named: float = 1.0
    """The share of rows with a passage that holds most of their name."""
    titled: float = 0.0
    """The share of rows with a passage titled by their name. If high, other titles are suspect."""
    dating: str = ""
    """A column of years that a row's own page nearly always bears out, if there is one."""

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> "Overlap":
        """Learn from passages and rows alone, without labels."""
        pages = [pair.page for pair in pairs]
        distinct = {page.line: page for page in pages}.values()
        counts = Counter(word for page in distinct for word in page.words)
        rarity = cls(len(distinct), {word: n for word, n in sorted(counts.items()) if n > 1})
        columns = rarity._naming_columns(pairs, pages)
        if not columns:
            return rarity
        names = [terms(pair.row.get(columns[0], "")) for pair in pairs]
        both, rows = list(zip(names, pages, strict=True)), len(set(names))
        named = {name for name, page in both if rarity._share(name, page.words) > 0.5}
        titled = {name for name, page in both if page.is_titled(name)}
        dating = next((column for column in columns[1:] if _dates(pairs, columns[0], column)), "")
        shares = len(named) / rows, len(titled) / rows
        return cls(rarity.passages, rarity.frequencies, columns, *shares, dating)

    def _naming_columns(self, pairs: Sequence[Pair], pages: Sequence[Page]) -> tuple[str, ...]:
        """The columns that share most with the passages.

        Each distinct cell counts once, by its best passage. A year or a town that stands in all
        of a row's passages, and in many other rows, would otherwise pass for the name.
        """
        best: dict[str, dict[Terms, float]] = defaultdict(dict)
        for pair, page in zip(pairs, pages, strict=True):
            for column, cell in pair.row.items():
                own = terms(cell)
                shared = self._mass(own) * self._share(own, page.words) ** 3
                best[column][own] = max(shared, best[column].get(own, 0.0))
        return tuple(sorted(best, key=lambda column: -sum(best[column].values()))[:CELLS])

    @property
    def start(self) -> Floats:
        """The starting weights: `ABOUT`, lacking the name, each further cell, then `TELLS`."""
        nameless = NAMELESS * (self.named < SELDOM)
        further = [0.0] * len(self.columns[1:])
        return np.array([*ABOUT.values(), nameless, *further, *TELLS.values()])

    def features(self, pairs: Sequence[Pair]) -> Floats:
        """(pairs, features), in the order of `start`."""
        features: list[list[float]] = []
        for group in _by_cell(pairs):
            features += self._compare(group)
        return np.array(features).reshape(-1, len(self.start))

    def _compare(self, pairs: Sequence[Pair]) -> Iterator[list[float]]:
        column, record, _ = pairs[0]
        cells = [terms(record.get(name, "")) for name in self.columns]
        name = self._name(cells or [terms(cell) for cell in record.values()])
        row = dict.fromkeys(word for cell in (name, *cells) for word in cell)
        asked = {word[:STEM] for word in terms(column) if len(word) > 2}
        pages = [pair.page for pair in pairs]
        has_own_page = any(page.is_titled(name) for page in pages)
        off_year = misdated(pages, name, record.get(self.dating, ""))
        for page, namesake in zip(pages, off_year, strict=True):
            signs = self._text_signs(name, row, page) | self._title_signs(name, row, page)
            signs |= {
                "bias": 1,
                "own_page_elsewhere": has_own_page and not page.is_titled(name),
                "sequel_or_namesake": namesake or page.is_another_in_series(name, row),
                "tells": 1,
                "column_in_passage": not asked.isdisjoint(page.stems),
                "length": math.log((len(page.words) + 1) / USUAL_WORDS),
            }
            yield [
                *(signs[sign] for sign in ABOUT),
                (1 - signs["name_in_passage"]) ** 2,
                *(self._share(cell, page.words) - 1 if cell else 0.0 for cell in cells[1:]),
                *(signs[sign] for sign in TELLS),
            ]

    def _name(self, cells: Sequence[Terms]) -> Terms:
        """The first cell or, where that is blank, the next that is rare enough to name a row."""
        telling = (cell for cell in cells[1:] if self._mass(cell) >= self._rarest)
        return next(filter(None, cells[:1]), ()) or next(telling, ())

    def _text_signs(self, name: Terms, row: Collection[str], page: Page) -> dict[str, float]:
        found = [word for word in name if word in page.words]
        return {
            "name_in_passage": self._share(name, page.words),
            "whole_name": 0 < len(found) == len(name),
            "name_as_phrase": bool(found) and as_line(name) in page.line,
            "row_in_passage": self._share(row, page.words),
            "rare_words_shared": min(self._mass(found) / (TELLING_WORDS * self._rarest), 1),
            "code_shared": any(map(_CODE.fullmatch, found)),
            "code_missing": any(not word.isalpha() and word not in found for word in name),
        }

    def _title_signs(self, name: Terms, row: Collection[str], page: Page) -> dict[str, float]:
        in_title, titled = self._share(name, page.title), page.is_titled(name)
        near = 0.0 if titled else in_title
        misnamed = self.titled if page.title and not titled else 0.0
        strange_number = any(word.isdigit() and word not in row for word in page.title)
        return {
            "name_in_title": in_title,
            "title_is_name": titled,
            "title_adds_words": near and near * (1 - self._share(page.subjects[0], row)),
            "title_lacks_words": 4 * near * (1 - near),
            "title_adds_number": in_title * strange_number,
            "title_goes_on": titled and name not in page.subjects[:2],
            "titled_otherwise": misnamed,
            "title_names_another": misnamed * (1 - in_title),
        }

    def _share(self, some: Collection[str], among: Collection[str]) -> float:
        """How much of `some` is among the others, with rare words counting for more."""
        found = [word for word in some if word in among]
        return self._mass(found) / self._mass(some) if found else 0.0

    def _mass(self, some: Collection[str]) -> float:
        return len(some) * self._rarest - sum(map(self._commonness.get, some, repeat(0.0)))

    @cached_property
    def _rarest(self) -> float:
        return math.log(self.passages + 2)

    @cached_property
    def _commonness(self) -> dict[str, float]:
        return {word: math.log(count) for word, count in self.frequencies.items()}


def _by_cell(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """A cell's pairs are adjacent, and share their row object."""
    return (list(group) for _, group in groupby(pairs, lambda pair: id(pair.row)))


def _dates(pairs: Sequence[Pair], naming: str, column: str) -> bool:
    """Whether the pages that are titled for a row give the year in its `column`, if any year."""
    wrong: list[bool] = []
    for group in _by_cell(pairs):
        name, year = terms(group[0].row.get(naming, "")), group[0].row.get(column, "")
        if YEAR.fullmatch(year):
            own = [pair.page for pair in group if pair.page.is_titled(name) and pair.page.years]
            wrong += misdated(own, name, year)
    return len(wrong) >= FEWEST_DATED and sum(wrong) <= MOST_MISDATED * len(wrong)
