"""Learn how the rows of a table are named in their passages, to compare the two."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from prpmi.plugins.protocols import Passage
from prpmi.retrieve.relevance.features import (
    ABOUT,
    TELLS,
    Page,
    Rarity,
    Subject,
    Terms,
    Weighed,
    misdated,
    page_of,
    terms,
)
from prpmi.shared.arrays import Floats
from prpmi.types import Samples
from prpmi.values.text import YEAR


class Pair(NamedTuple):
    """Does `passage` tell the value of `column` for `row`?"""

    column: str
    row: Mapping[str, str]
    passage: Passage

    @property
    def page(self) -> Page:
        """The passage's words."""
        return page_of(self.passage.title, self.passage.text)


def pairs_of(samples: Samples) -> Iterator[tuple[int, Pair]]:
    """Every passage of `samples` in order, with the position of its cell."""
    for cell, evidence in enumerate(samples.evidence):
        if passages := [item for item in evidence if isinstance(item, Passage)]:
            row = samples.rows.record(cell)
            for passage in passages:
                yield cell, Pair(samples.column.name, row, passage)


CELLS = 6
"""The most columns of the row that are compared with passages."""
SELDOM = 0.05
FEWEST_DATED = 10
MOST_MISDATED = 0.2
NAMELESS = 8.0
"""Where passages seldom name their rows, the retriever goes by something else, such as a key.
Lacking the name then starts at this weight, which takes the retriever at its word."""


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
        counted = cls(len(distinct), {word: n for word, n in sorted(counts.items()) if n > 1})
        rarity = counted._rarity
        columns = _naming_columns(pairs, rarity)
        if not columns:
            return counted
        names = [terms(pair.row.get(columns[0], "")) for pair in pairs]
        both, rows = list(zip(names, pages, strict=True)), len(set(names))
        named = {name for name, page in both if rarity.share(name, page.words) > 0.5}
        titled = {name for name, page in both if page.is_titled(name)}
        dating = next((column for column in columns[1:] if _dates(pairs, columns[0], column)), "")
        shares = len(named) / rows, len(titled) / rows
        return cls(counted.passages, counted.frequencies, columns, *shares, dating)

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
            subject = self._subject(group[0].row)
            features += subject.signs(group[0].column, [pair.page for pair in group])
        return np.array(features).reshape(-1, len(self.start))

    def _subject(self, row: Mapping[str, str]) -> Subject:
        cells = [terms(row.get(name, "")) for name in self.columns]
        first, *others = cells or [terms(cell) for cell in row.values()] or [()]
        # Where the first cell is blank, the next that is rare enough names the row.
        telling = (cell for cell in others if self._rarity.mass(cell) >= self._rarity.most)
        name = first or next(telling, ())
        return Subject(name, cells[1:], row.get(self.dating, ""), self._rarity, self.titled)

    @cached_property
    def _rarity(self) -> Rarity:
        most = math.log(self.passages + 2)
        return Rarity({word: most - math.log(n) for word, n in self.frequencies.items()}, most)


def _by_cell(pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
    """A cell's pairs are adjacent, and share their row object."""
    return (list(group) for _, group in groupby(pairs, lambda pair: id(pair.row)))


def _naming_columns(pairs: Sequence[Pair], rarity: Rarity) -> tuple[str, ...]:
    """The columns that share most with the passages.

    Each distinct cell counts once, by its best passage. A year or a town that stands in all of a
    row's passages, and in many other rows, would otherwise pass for the name.
    """
    best: dict[str, dict[Terms, float]] = defaultdict(dict)
    for group in _by_cell(pairs):
        for column, cell in group[0].row.items():
            own = Weighed(key := terms(cell), rarity)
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
