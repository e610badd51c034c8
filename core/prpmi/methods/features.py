"""Encode rows as features and a column as a target, and decode a model's outputs."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import repeat

import numpy as np

from prpmi.plugins.protocols import Evidence, Field
from prpmi.profile.groups import in_words
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Texts
from prpmi.types import Candidates, Citation, Estimates, LabeledSamples, Prediction
from prpmi.values.column import Column
from prpmi.values.distinct import factorize
from prpmi.values.kinds import Kind
from prpmi.values.numbers import read_number
from prpmi.values.scale import mean_and_deviation, winsorize
from prpmi.values.text import words

MAX_CLASSES = 250
MAX_WORDS = 24
MAX_FIELDS = 24
READ_CHARACTERS = 200
"""How much of a text is searched for words."""
NUMBER = re.compile(r"-?\d[\d,]{0,24}(?:\.\d+)?")
"""A number inside free text, where brackets are no sign."""


@dataclass(frozen=True)
class Classes:
    """A category, as the position of its value. All rare and unseen values share the last."""

    name: str
    values: tuple[str, ...]

    @classmethod
    def common(cls, name: str, cells: Texts, limit: int = MAX_CLASSES) -> "Classes":
        """The most frequent values in `cells`."""
        return cls(name, _most_frequent(Counter(cells[cells != ""]), limit))

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {"": math.nan} | {value: code for code, value in enumerate(self.values)}

    def encode(self, cells: Texts) -> list[float]:
        """The code of each cell."""
        find, other = self._codes.get, len(self.values)
        return list(map(find, cells.tolist(), repeat(other)))


@dataclass(frozen=True)
class Words:
    """A free text, as its length, its first number and which common words it has."""

    name: str
    common: tuple[str, ...]

    @classmethod
    def frequent(cls, name: str, cells: Texts) -> "Words":
        """Choose the words that split `cells` most evenly."""
        texts = cells[cells != ""]
        counts = Counter(word for text in texts for word in _read(text)[1])
        splits = {word: min(count, len(texts) - count) for word, count in counts.items()}
        return cls(name, _most_frequent({w: n for w, n in splits.items() if n > 2}, MAX_WORDS))

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.common) + 2

    def encode(self, cells: Texts) -> Floats:
        """The features of each cell (features, cells)."""
        distinct, positions = factorize(cells)
        features = np.full((len(distinct), self.width), np.nan)
        for position, text in enumerate(distinct):
            if text:
                number, present = _read(text)
                features[position] = [len(text), number, *map(present.__contains__, self.common)]
        return features[positions].T


@dataclass(frozen=True)
class FeatureSpec:
    """The features of a row, in order: numbers, categories and texts."""

    numbers: tuple[str, ...]
    categories: tuple[Classes, ...]
    texts: tuple[Words, ...] = ()
    figures: bool = False
    """Whether fields are read as cells are. Format version 1 took their first digits."""

    @classmethod
    def of(cls, rows: Rows, columns: Mapping[str, Column]) -> "FeatureSpec":
        """Read each column that has a value as its kind suggests."""
        categories, texts = [], []
        for name, column in columns.items():
            repeats = not column.kind.numeric and not column.mostly_unique
            if repeats or column.kind in (Kind.CATEGORY, Kind.BOOLEAN):
                categories.append(Classes.common(name, rows.text[name]))
            if column.kind is Kind.TEXT:
                texts.append(Words.frequent(name, rows.text[name]))
        return cls(cls.numbers_of(rows), tuple(c for c in categories if c.values), tuple(texts))

    @staticmethod
    def numbers_of(rows: Rows) -> tuple[str, ...]:
        """The numeric columns that have a value."""
        return tuple(name for name, values in rows.numbers.items() if not np.isnan(values).all())

    @classmethod
    def of_fields(cls, evidence: Sequence[Sequence[Evidence]]) -> "FeatureSpec":
        """Read the most frequent fields as numbers or, where their values repeat, categories."""
        counts = Counter(e.name for found in evidence for e in found if isinstance(e, Field))
        names = _most_frequent(counts, MAX_FIELDS)
        numbers, categories = [], []
        for name, cells in _field_texts(evidence, names).items():
            values = cells[cells != ""]
            if 2 * sum(np.isfinite([read_number(value) for value in values])) > len(values):
                numbers.append(name)
            elif 2 * len(set(values)) <= len(values):
                categories.append(Classes.common(name, cells))
        return cls(tuple(numbers), tuple(categories), figures=True)

    def without(self, name: str) -> "FeatureSpec":
        """The features that do not come from one column."""
        return self.only(set(self.sources) - {name})

    def only(self, names: Container[str]) -> "FeatureSpec":
        """The features that come from some columns."""
        return FeatureSpec(
            tuple(number for number in self.numbers if number in names),
            tuple(category for category in self.categories if category.name in names),
            tuple(text for text in self.texts if text.name in names),
        )

    def structured(self, max_classes: int) -> "FeatureSpec":
        """The numbers and categories alone, with fewer classes."""
        categories = (Classes(c.name, c.values[:max_classes]) for c in self.categories)
        return FeatureSpec(self.numbers, tuple(categories))

    @property
    def sources(self) -> list[str]:
        """The column behind each feature."""
        return [
            *self.numbers,
            *(category.name for category in self.categories),
            *(text.name for text in self.texts for _ in range(text.width)),
        ]

    @property
    def categorical(self) -> range:
        """The positions of the features that are codes."""
        return range(len(self.numbers), len(self.numbers) + len(self.categories))

    def encode(self, rows: Rows) -> Floats:
        """The features of each row (rows, features)."""
        features = [
            *(rows.numbers[name] for name in self.numbers),
            *(category.encode(rows.text[category.name]) for category in self.categories),
            *(feature for text in self.texts for feature in text.encode(rows.text[text.name])),
        ]
        return np.array(features, dtype=np.float64).reshape(len(features), len(rows)).T

    def encode_fields(self, evidence: Sequence[Sequence[Evidence]]) -> Floats:
        """The features of each cell's evidence (cells, features)."""
        if not self.numbers and not self.categories:
            return np.empty((len(evidence), 0))
        text = _field_texts(evidence, self.sources)
        read = read_number if self.figures else lambda value: _read(value)[0]
        numbers = {name: np.array(list(map(read, text[name]))) for name in self.numbers}
        return self.encode(Rows(text, numbers))


def _most_frequent(counts: Mapping[str, int], limit: int) -> tuple[str, ...]:
    return tuple(sorted(counts, key=lambda value: (-counts[value], value))[:limit])


def _field_texts(evidence: Sequence[Sequence[Evidence]], names: Iterable[str]) -> dict[str, Texts]:
    """Each cell's best value of each named field."""
    texts = {name: np.full(len(evidence), "", dtype=object) for name in names}
    for cell, found in enumerate(evidence):
        for item in reversed(found):
            if isinstance(item, Field) and item.name in texts:
                texts[item.name][cell] = item.value
    return texts


@lru_cache(maxsize=2**16)  # every column to fill reads the same texts
def _read(text: str) -> tuple[float, frozenset[str]]:
    """The first number and the words at the start of `text`."""
    start = text[:READ_CHARACTERS]
    number = NUMBER.search(start)
    return float(number[0].replace(",", "")) if number else math.nan, frozenset(words(start))


MIN_COVERAGE = 0.7
"""The common values must cover this share of a category's cells."""


@dataclass(frozen=True)
class Target:
    """How a column's answers become labels."""

    classes: Classes | None = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def values(self) -> tuple[str, ...] | None:
        """The classes that can be proposed, or None for a number."""
        return self.classes.values if self.classes else None

    def encode(self, examples: LabeledSamples) -> Floats:
        """The label of each example."""
        if self.classes:
            return np.array(self.classes.encode(examples.answers), dtype=np.float64)
        return (winsorize(np.asarray(examples.numbers)) - self.centre) / self.scale

    def count(self, examples: LabeledSamples) -> int:
        """The number of class labels, which is 0 for a number."""
        return int(self.encode(examples).max()) + 1 if self.classes else 0


def target_of(examples: LabeledSamples, max_classes: int) -> Target | None:
    """The target for a column, or None if it is constant or has too many values to choose among."""
    column = examples.samples.column
    if len(set(examples.answers)) < 2:
        return None
    if examples.numbers is not None:
        return Target(None, *map(float, mean_and_deviation(winsorize(examples.numbers))))
    classes = Classes.common(column.name, examples.answers, max_classes)
    target = Target(classes)
    covered = np.mean(target.encode(examples) < len(classes.values))
    repeats = len(classes.values) < len(examples)
    return target if covered >= MIN_COVERAGE and repeats else None


MAX_CANDIDATES = 8
MAX_CITED = 3
CITED_CHARACTERS = 60


def as_prediction(
    outputs: Floats, classes: Sequence[str] | None, rows: Rows, relies_on: Sequence[str]
) -> Prediction:
    """The prediction for outputs (cells, width), which are NaN where no input was known.

    They are the chances of `classes` or, without classes, a mean and perhaps a spread.
    """
    cite = partial(_cite, rows, relies_on)
    if classes is None:
        return Estimates(outputs[:, 0], cite, outputs[:, 1] if outputs.shape[1] > 1 else None)
    answered = np.flatnonzero(~np.isnan(outputs[:, 0]))
    chances = outputs[answered, : len(classes)]
    best = np.argsort(-chances, axis=1, kind="stable")[:, :MAX_CANDIDATES]
    cells = np.repeat(answered, best.shape[1])
    return Candidates(
        cells,
        np.array(classes, dtype=object)[best.ravel()],
        np.take_along_axis(chances, best, axis=1).ravel(),
        lambda entry: cite(cells[entry]),
    )


def by_importance(importances: Mapping[str, float]) -> tuple[str, ...]:
    """The names in `importances`, the most relied on first."""
    return tuple(sorted(importances, key=lambda name: -importances[name]))


def name_cells(rows: Rows, relies_on: Iterable[str], row: int) -> str:
    """A row's known cells that a model relies on most, as in "sex male and class 3rd"."""
    cited = []
    for name in relies_on:
        if name in rows.text and (text := rows.text[name][row]):
            cited.append(f"{name} {text[:CITED_CHARACTERS]}")
            if len(cited) == MAX_CITED:
                break
    return in_words(cited) if cited else ""


def _cite(rows: Rows, relies_on: Sequence[str], cell: int) -> Citation:
    clues = name_cells(rows, relies_on, cell)
    return Citation("a model of the known rows", clues and f"this row has {clues}")
