"""Features of how well a passage matches a row, from the words that they share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from prpmi.retrieve.relevance.passages import Pair, Terms, misdated, terms
from prpmi.shared.arrays import Floats
from prpmi.values.text import YEAR, as_line

CELLS = 6
"""The most columns of the row that are compared with passages."""
SELDOM = 0.05
FEWEST_DATED = 10
MOST_MISDATED = 0.2
NAMELESS = 8.0
"""Where passages seldom name their rows, the retriever goes by something else, such as a key.
Lacking the name then has this prior weight, which trusts the retriever."""
IDENTIFYING_WORDS = 3
"""So many shared rare words identify a row, however long the rest of its name is."""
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
"""Features for a passage being about the row, with their prior weights."""
TELLS = {"tells": 0.0, "column_in_passage": 0.5, "length": 0.0}
"""Features for a passage about the row telling this column's value."""
_about, _tells = itemgetter(*ABOUT), itemgetter(*TELLS)
_CODE = re.compile(r"\d{5,}|(?=.*\d)(?=.*\D)\w{4,}")


@dataclass(frozen=True)
class OverlapFeatures:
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
    """A column of years that a row's own page nearly always confirms, if there is one."""

    @classmethod
    def fit(cls, pairs: Sequence[Pair]) -> "OverlapFeatures":
        """Learn from passages and rows alone, without labels."""
        pages = [pair.page for pair in pairs]
        distinct = {page.line: page for page in pages}.values()
        counts = Counter(word for page in distinct for word in page.words)
        counted = cls(len(distinct), {word: n for word, n in sorted(counts.items()) if n > 1})
        idf = counted._idf
        columns = _naming_columns(pairs, idf)
        if not columns:
            return counted
        names = [terms(pair.row.get(columns[0], "")) for pair in pairs]
        both, rows = list(zip(names, pages, strict=True)), len(set(names))
        named = {name for name, page in both if idf.share(name, page.words) > 0.5}
        titled = {name for name, page in both if page.is_titled(name)}
        dating = next((column for column in columns[1:] if _dates(pairs, columns[0], column)), "")
        shares = len(named) / rows, len(titled) / rows
        return cls(counted.passages, counted.frequencies, columns, *shares, dating)

    @property
    def prior(self) -> Floats:
        """The prior weights: `ABOUT`, lacking the name, each further cell, then `TELLS`."""
        nameless = NAMELESS * (self.named < SELDOM)
        further = [0.0] * len(self.columns[1:])
        return np.array([*ABOUT.values(), nameless, *further, *TELLS.values()])

    def features(self, pairs: Sequence[Pair]) -> Floats:
        """(pairs, features), in the order of `prior`."""
        features = [one for group in _by_cell(pairs) for one in self._cell_features(group)]
        return np.array(features).reshape(-1, len(self.prior))

    def _cell_features(self, pairs: Sequence[Pair]) -> Iterator[list[float]]:
        column, record, _ = pairs[0]
        pages, idf = [pair.page for pair in pairs], self._idf
        cells = [terms(record.get(name, "")) for name in self.columns]
        first, *others = cells or [terms(cell) for cell in record.values()] or [()]
        # Where the first cell is blank, the next that is rare enough names the row.
        name = first or next((cell for cell in others if idf.mass(cell) >= idf.most), ())
        row = dict.fromkeys(word for cell in (name, *cells[1:]) for word in cell)
        of_name, of_row, *of_further = (WeightedWords(one, idf) for one in (name, row, *cells[1:]))
        phrase, rarity = as_line(name), of_name.mass / (IDENTIFYING_WORDS * idf.most)
        codes = set(filter(_CODE.fullmatch, name))
        numerals = {word for word in name if not word.isalpha()}
        stems = [f" {word} "[: STEM + 1] for word in terms(column) if len(word) > 2]
        has_own_page = any(page.is_titled(name) for page in pages)
        namesakes = misdated(pages, name, record.get(self.dating, ""))
        for page, namesake in zip(pages, namesakes, strict=True):
            held, in_title = of_name.share_in(page.words), of_name.share_in(page.title)
            titled = page.is_titled(name)
            near = 0.0 if titled else in_title
            misnamed = self.titled if page.title and not titled else 0.0
            features = {
                "bias": 1,
                "name_in_passage": held,
                "whole_name": held and page.words.issuperset(name),
                "name_as_phrase": held and phrase in page.line,
                "name_in_title": in_title,
                "title_is_name": titled,
                "row_in_passage": of_row.share_in(page.words),
                "rare_words_shared": min(held * rarity, 1),
                "code_shared": not codes.isdisjoint(page.words),
                "title_adds_words": near and near * (1 - idf.share(page.subjects[0], row)),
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
            further = [cell.share_in(page.words) - 1 if cell.mass else 0.0 for cell in of_further]
            yield [*_about(features), (1 - held) ** 2, *further, *_tells(features)]

    @cached_property
    def _idf(self) -> "Idf":
        most = math.log(self.passages + 2)
        return Idf({word: most - math.log(n) for word, n in self.frequencies.items()}, most)


def _by_cell(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """A cell's pairs are adjacent, and share their row object."""
    return (list(group) for _, group in groupby(pairs, lambda pair: id(pair.row)))


def _naming_columns(pairs: Sequence[Pair], idf: "Idf") -> tuple[str, ...]:
    """The columns that share most with the passages.

    Each distinct cell counts once, by its best passage. A year or a town that stands in all of a
    row's passages, and in many other rows, would otherwise pass for the name.
    """
    best: dict[str, dict[Terms, float]] = defaultdict(dict)
    for group in _by_cell(pairs):
        for column, cell in group[0].row.items():
            own = WeightedWords(key := terms(cell), idf)
            shared = own.mass * max(own.share_in(pair.page.words) for pair in group) ** 3
            best[column][key] = max(shared, best[column].get(key, 0.0))
    return tuple(sorted(best, key=lambda column: -sum(best[column].values()))[:CELLS])


def _dates(pairs: Sequence[Pair], naming: str, column: str) -> bool:
    """Whether the pages that are titled for a row give the year in its `column`, if any year."""
    wrong: list[bool] = []
    for group in _by_cell(pairs):
        name, year = terms(group[0].row.get(naming, "")), group[0].row.get(column, "")
        if YEAR.fullmatch(year):
            own = [pair.page for pair in group if pair.page.is_titled(name) and pair.page.years]
            wrong += misdated(own, name, year)
    return len(wrong) >= FEWEST_DATED and sum(wrong) <= MOST_MISDATED * len(wrong)


@dataclass(frozen=True)
class Idf:
    """Inverse document frequencies among the passages."""

    of_common: Mapping[str, float]
    most: float

    def mass(self, some: Collection[str]) -> float:
        return sum([self.of_common.get(word, self.most) for word in some])

    def share(self, some: Collection[str], among: Collection[str]) -> float:
        """The share of the weight of `some` that is among the others."""
        return WeightedWords(some, self).share_in(among)


class WeightedWords:
    """Words with their weights, to be sought in many passages."""

    def __init__(self, some: Collection[str], idf: Idf) -> None:
        self._pairs = [(word, idf.of_common.get(word, idf.most)) for word in some]
        self.mass = idf.mass(some)

    def share_in(self, among: Collection[str]) -> float:
        found = 0.0
        for word, weight in self._pairs:
            if word in among:
                found += weight
        return found and found / self.mass
