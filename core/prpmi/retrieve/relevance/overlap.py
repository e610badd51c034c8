"""Measure how far a passage's words are the row's."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from prpmi.retrieve.relevance.pairs import Pair
from prpmi.shared.arrays import Floats
from prpmi.shared.text import words

CELLS = 6
"""The most columns of the row that are compared with passages."""
STEM = 5
MAX_WORDS = 60
"""The words of a cell that are compared."""

START = {
    "bias": -4.5,
    "name_in_passage": 4.0,
    "whole_name": 1.5,
    "name_as_phrase": 1.5,
    "name_in_title": 1.0,
    "title_names_another": -4.0,
    "number_missing": -3.0,
    "number_added": -3.0,
    "row_in_passage": 0.5,
    "column_in_passage": 0.5,
    "length": 0.0,
}
"""The weights that hold until labels say otherwise. Each further cell starts at 0."""

_NUMERAL = re.compile(r".*\d.*|x{0,2}(?:ix|iv|v?i{1,3}|v|x)")
_TITLE_NOTE = re.compile(r"\s*\([^()]*\)$")


@dataclass(frozen=True)
class Overlap:
    """Which cells to compare, and how rare each word is among the passages."""

    columns: tuple[str, ...]
    """Those that share most with the passages first. A row's first known one is its name."""
    passages: int
    frequencies: dict[str, int]
    """The passages that hold each word, if more than one."""

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> "Overlap":
        """Learn from passages and rows alone, without labels."""
        texts = {(pair.passage.title, pair.passage.text) for pair in pairs}
        counts = Counter(word for text in texts for word in _Page.of(*text).words)
        rarity = cls((), len(texts), {word: n for word, n in sorted(counts.items()) if n > 1})
        shared: Counter[str] = Counter()
        for pair in pairs:
            page = _Page.of(pair.passage.title, pair.passage.text)
            for name, cell in pair.row.items():
                own = _distinct(cell)
                found = [word for word in own if word in page.words]
                shared[name] += rarity._mass(found) * rarity._share(own, page.words) ** 2  # type: ignore[assignment]
        columns = tuple(name for name, _ in shared.most_common(CELLS))
        return cls(columns, rarity.passages, rarity.frequencies)

    @property
    def start(self) -> Floats:
        """The starting weight of each feature."""
        return np.append(list(START.values()), np.zeros(len(self.columns[1:])))

    def features(self, pairs: Sequence[Pair]) -> Floats:
        """(pairs, features): those of `START`, then how much of each further cell is missing."""
        return np.array([self._features(pair) for pair in pairs]).reshape(-1, len(self.start))

    def _features(self, pair: Pair) -> list[float]:
        page = _Page.of(pair.passage.title, pair.passage.text)
        cells = [pair.row.get(column, "") for column in self.columns]
        name_cell = next(filter(None, [*cells, *pair.row.values()]), "")
        name = _distinct(name_cell)
        row = dict.fromkeys(word for cell in cells for word in _distinct(cell))
        in_title = self._share(name, page.title)
        asked = {word[:STEM] for word in words(pair.column) if len(word) > 2}
        return [
            1.0,
            self._share(name, page.words),
            all(word in page.words for word in name),
            _phrase(name_cell) in page.line,
            in_title,
            in_title * (1 - self._share(page.subject, row)),
            any(_NUMERAL.fullmatch(word) and word not in page.words for word in name)
            and self._numbered(name),
            in_title * any(_NUMERAL.fullmatch(word) and word not in row for word in page.subject),
            self._share(row, page.words),
            not asked.isdisjoint(page.stems),
            math.log((len(page.words) + 1) / 30),
            *(self._share(_distinct(cell), page.words) - 1 if cell else 0.0 for cell in cells[1:]),
        ]

    def _numbered(self, name: Sequence[str]) -> bool:
        return True

    def _mass(self, some: Collection[str]) -> float:
        return sum(math.log((self.passages + 2) / self.frequencies.get(word, 1)) for word in some)

    def _share(self, some: Collection[str], among: Collection[str]) -> float:
        """How much of `some` is among the others, with rare words counting for more."""
        found = [word for word in some if word in among]
        return self._mass(found) / self._mass(some) if found else 0.0


@dataclass(frozen=True)
class _Page:
    """A passage's words, in the forms that the features need."""

    words: frozenset[str]
    stems: frozenset[str]
    line: str
    title: frozenset[str]
    subject: tuple[str, ...]
    """The title's words, without a closing note in brackets."""

    @staticmethod
    @lru_cache(maxsize=1 << 12)
    def of(title: str, text: str) -> "_Page":
        every = words(f"{title} {text}")
        distinct = frozenset(every)
        return _Page(
            distinct,
            frozenset(word[:STEM] for word in distinct),
            f" {' '.join(every)} ",
            frozenset(words(title)),
            _distinct(_TITLE_NOTE.sub("", title)),
        )


@lru_cache(maxsize=1 << 12)
def _distinct(cell: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(words(cell)[:MAX_WORDS]))


def _phrase(cell: str) -> str:
    return f" {' '.join(words(cell))} "
