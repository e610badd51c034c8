"""Measure how far a passage's words are the row's."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, groupby, pairwise, repeat

import numpy as np

from prpmi.retrieve.relevance.pairs import Pair
from prpmi.shared.arrays import Floats
from prpmi.shared.text import words

CELLS = 6
"""The most columns of the row that are compared with passages."""
MAX_WORDS = 60
"""The words of a cell that are compared."""
TELLING_WORDS = 3
"""So many shared rare words tell a row apart, however long the rest of its name is."""
STEM = 5
USUAL_WORDS = 30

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
    "another_in_series": -12.0,
}
"""Signs that a passage is about the row, with the weights that hold until labels say otherwise."""
TELLS = {"bias": 0.0, "column_in_passage": 0.5, "length": 0.0}
"""Signs that a passage about the row tells this column's value."""

_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = {"x" * (n // 10) + _UNITS[n % 10]: str(n) for n in range(2, 40)}
_CODE = re.compile(r"\d{5,}|(?=.*\d)(?=.*\D)\w{4,}")
_TITLE_NOTE = re.compile(r"\s*\([^()]*\)$")
_TITLE_PARTS = re.compile(r":\s|\s[-–—|]\s")


@dataclass(frozen=True)
class Overlap:
    """Which cells to compare, and how rare each word is among the passages."""

    columns: tuple[str, ...]
    """Those that share most with the passages first. A row's first known one is its name."""
    passages: int
    frequencies: dict[str, int]
    """The passages that hold each word, if more than one."""
    titled: float = 0.0
    """The share of rows with a passage titled by their name. If high, other titles are suspect."""

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> "Overlap":
        """Learn from passages and rows alone, without labels."""
        pages = [_page(pair.passage.title, pair.passage.text) for pair in pairs]
        distinct = {page.line: page for page in pages}.values()
        counts = Counter(word for page in distinct for word in page.words)
        rarity = cls(
            (), len(distinct), dict(sorted(item for item in counts.items() if item[1] > 1))
        )
        shared: dict[str, float] = defaultdict(float)
        for pair, page in zip(pairs, pages, strict=True):
            for name, cell in pair.row.items():
                own = _terms(cell)
                shared[name] += rarity._mass(own) * rarity._share(own, page.words) ** 3
        columns = sorted(shared, key=lambda name: -shared[name])[:CELLS]
        names = [_terms(pair.row.get(columns[0], "")) if columns else () for pair in pairs]
        titled = {name for name, page in zip(names, pages, strict=True) if page.is_titled(name)}
        return replace(rarity, columns=tuple(columns), titled=len(titled) / max(len(set(names)), 1))

    @property
    def start(self) -> Floats:
        """The starting weights: `ABOUT`, 0 for each further cell, then `TELLS`."""
        return np.array([*ABOUT.values(), *(0 for _ in self.columns[1:]), *TELLS.values()], float)

    def features(self, pairs: Sequence[Pair]) -> Floats:
        """(pairs, features), in the order of `start`."""
        features: list[list[float]] = []
        for (column, row), group in groupby(pairs, lambda pair: (pair.column, pair.row)):
            pages = [_page(pair.passage.title, pair.passage.text) for pair in group]
            features += self._compare(column, row, pages)
        return np.array(features).reshape(-1, len(self.start))

    def _compare(
        self, column: str, record: Mapping[str, str], pages: Sequence["_Page"]
    ) -> Iterator[list[float]]:
        cells = [_terms(record.get(name, "")) for name in self.columns]
        name = next(filter(None, chain(cells, map(_terms, record.values()))), ())
        row = dict.fromkeys(word for cell in (name, *cells) for word in cell)
        asked = {word[:STEM] for word in words(column) if len(word) > 2}
        has_own_page = any(page.is_titled(name) for page in pages)
        telling_mass = TELLING_WORDS * self._mass([""])
        for page in pages:
            in_title = self._share(name, page.title)
            titled = page.is_titled(name)
            near_title = 0.0 if titled else in_title
            misnamed = self.titled if page.title and not titled else 0.0
            yield [
                1.0,
                self._share(name, page.words),
                bool(name) and page.words.issuperset(name),
                f" {' '.join(name)} " in page.line,
                in_title,
                titled,
                self._share(row, page.words),
                min(self._mass([word for word in name if word in page.words]) / telling_mass, 1),
                any(_CODE.fullmatch(word) and word in page.words for word in name),
                near_title * (1 - self._share(page.subjects[0], row)),
                4 * near_title * (1 - in_title),
                in_title * any(word.isdigit() and word not in row for word in page.title),
                any(not word.isalpha() and word not in page.words for word in name),
                titled and name not in page.subjects[:2],
                misnamed,
                misnamed * (1 - in_title),
                has_own_page and not titled,
                not titled and _another_in_series(name, page),
                *(self._share(cell, page.words) - 1 if cell else 0.0 for cell in cells[1:]),
                1.0,
                not asked.isdisjoint(page.stems),
                math.log((len(page.words) + 1) / USUAL_WORDS),
            ]

    def _mass(self, some: Collection[str]) -> float:
        return len(some) * math.log(self.passages + 2) - sum(
            map(self._commonness.get, some, repeat(0.0))
        )

    @cached_property
    def _commonness(self) -> dict[str, float]:
        return {word: math.log(count) for word, count in self.frequencies.items()}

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
    subjects: tuple[tuple[str, ...], ...]
    """What the title may name: all of it but a closing note, all of it, and its first part."""
    opening: tuple[str, ...]
    """The title's words, or the text's first ones."""

    def is_titled(self, name: tuple[str, ...]) -> bool:
        return bool(name) and name in self.subjects


def _another_in_series(name: Sequence[str], page: _Page) -> bool:
    """Whether the page opens with the row's name under another number, as a sequel does."""
    own, other = _numbered(name), _numbered(page.opening)
    if any(word not in page.opening for word in name if word.isalpha()):
        return False
    return any(other.get(word, number) != number for word, number in own.items())


def _numbered(terms: Sequence[str]) -> dict[str, str]:
    """Each word, with the small number that follows its first use, or ""."""
    pairs = reversed(list(pairwise([*terms, ""])))
    return {
        word: after if after.isdigit() and len(after) <= 2 else ""
        for word, after in pairs
        if word.isalpha()
    }


@lru_cache(maxsize=1 << 12)
def _page(title: str, text: str) -> _Page:
    every = [_ROMAN.get(word, word) for word in words(f"{title} {text}")]
    distinct = frozenset(every)
    subjects = (_TITLE_NOTE.sub("", title), title, _TITLE_PARTS.split(title)[0])
    return _Page(
        distinct,
        frozenset(word[:STEM] for word in distinct),
        f" {' '.join(every)} ",
        frozenset(_terms(title)),
        tuple(map(_terms, subjects)),
        _terms(title) or tuple(every[:USUAL_WORDS]),
    )


@lru_cache(maxsize=1 << 12)
def _terms(text: str) -> tuple[str, ...]:
    """The first words of a text, with Roman numerals as digits."""
    return tuple(_ROMAN.get(word, word) for word in words(text)[:MAX_WORDS])
