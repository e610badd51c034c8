"""Decide which columns identify a row, and which stay away from outside services."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from prpmi.profile.schema import Rows
from prpmi.retrieve.personal import is_personal
from prpmi.settings import Settings
from prpmi.shared.errors import unknown_name
from prpmi.values.column import Column
from prpmi.values.kinds import Kind
from prpmi.values.names import PUBLIC_NUMBER_NAME, TITLE_NAME
from prpmi.values.text import YEAR

SAMPLE_ROWS = 500
MAX_COLUMNS = 4
ENOUGH_WORDS = 5
"""A shorter query may be unique in the table and still be ambiguous in the world."""
ENOUGH_DISTINCT = 0.95
WELL_FILLED = 0.9
MOST = 0.5
CODE_WEIGHT = 0.3
"""How well a model number or a barcode names a row, where words count 1."""
FULL_NAME = 8
LONGEST_NAME = 120
"""Cells that are longer on average describe a row rather than name it."""

_WORD = re.compile(r"[^\W\d_]{2}")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d_])\S{4,24}")
_MACHINE_MADE = re.compile(r"[0-9a-f-]{20,}|\w+://\S+|\d{4}-\d\d-\d\d.*", re.IGNORECASE)


@dataclass(frozen=True)
class Recipe:
    """The columns that a query is made of."""

    columns: tuple[str, ...] = ()
    """The one that best names a row comes first."""
    spare: tuple[str, ...] = ()
    """Added where the first column is blank."""
    years: tuple[str, ...] = ()
    """These come last. They narrow a query down, but make none alone."""


@dataclass(frozen=True)
class QueryPlan:
    """How rows become queries."""

    inside: Recipe
    """For sources on this machine, and for the user's own servers."""
    outside: Recipe
    shared: tuple[str, ...]
    """The columns that an outside service may see."""
    personal: tuple[str, ...]
    """The columns of personal identifiers. One that is also shared was named by the user."""
    readable: tuple[str, ...]

    def narrowed(self, named: tuple[str, ...]) -> "QueryPlan":
        """This plan with only the columns that the user named, if any."""
        for name in named:
            if name not in self.readable:
                raise unknown_name("column for retrieval.columns", name, self.readable)
        if not named:
            return self
        return replace(self, inside=Recipe(named), outside=Recipe(named), shared=named)


@dataclass(frozen=True)
class _ColumnSample:
    """Some cells of a column, and what they say about its use in a query."""

    column: Column
    cells: Sequence[str]
    known: Sequence[str]

    def share(self, pattern: re.Pattern[str]) -> float:
        return fmean(bool(pattern.fullmatch(text)) for text in self.known)

    @property
    def filled(self) -> float:
        return len(self.known) / len(self.cells)

    @property
    def distinct(self) -> float:
        return len(set(self.known)) / len(self.known)

    @property
    def is_year(self) -> bool:
        # Prices and areas can lie in the same range, but they repeat less and spread wider.
        named = "year" in self.column.name.lower() or self.column.kind is Kind.DATE
        return self.share(YEAR) >= (WELL_FILLED if named else 1) and (named or self.distinct < MOST)

    @property
    def name_score(self) -> float:
        """How well the cells name their rows, from 0 for not at all."""
        if self.column.kind.numeric or self.column.kind is Kind.BOOLEAN:
            return 0.0
        if len(set(self.known)) < min(2, len(self.known)) or self.share(_MACHINE_MADE) > MOST:
            return 0.0
        with_words = fmean(bool(_WORD.search(t)) and not _CODE.fullmatch(t) for t in self.known)
        length = fmean(map(len, self.known))
        # Short codes such as tickers say less than names, and long descriptions say too much.
        fit = min(1.0, length / FULL_NAME) * min(1.0, LONGEST_NAME / length) ** 2
        hint = 2.0 if TITLE_NAME.search(self.column.name) else 1.0
        coded = CODE_WEIGHT * (
            self.share(_CODE) or bool(PUBLIC_NUMBER_NAME.search(self.column.name))
        )
        return self.filled * self.distinct * (with_words + coded) * fit * hint


def plan_queries(rows: Rows, columns: Mapping[str, Column], settings: Settings) -> QueryPlan:
    """Plan from the training rows. `retrieval.columns` overrides the choice."""
    samples = _samples(rows, columns)
    personal = tuple(
        name
        for name in columns
        if is_personal(name, rows.text[name][rows.known(name)][:SAMPLE_ROWS].tolist())
    )
    shared = tuple(name for name in columns if name not in personal)
    outside = _recipe([sample for sample in samples if sample.column.name in shared], settings)
    inside = _recipe(samples, settings)
    if not inside.columns:  # the user's own sources may know a row by its bare number
        inside = Recipe(tuple(n for n, c in columns.items() if c.kind is Kind.IDENTIFIER)[:1])
    plan = QueryPlan(inside, outside, shared, personal, tuple(columns))
    return plan.narrowed(settings.retrieval.columns)


def _samples(rows: Rows, columns: Mapping[str, Column]) -> list[_ColumnSample]:
    positions = np.linspace(0, len(rows) - 1, min(len(rows), SAMPLE_ROWS)).astype(int)
    samples = []
    for name, column in columns.items():
        cells = rows.text[name][positions].tolist()
        if known := [text for text in cells if text]:
            samples.append(_ColumnSample(column, cells, known))
    return samples


def _recipe(samples: Sequence[_ColumnSample], settings: Settings) -> Recipe:
    """Start from the best name, and add columns until the query singles a row out."""
    scores = [(sample.name_score, sample) for sample in samples]
    ranked = [sample for score, sample in sorted(scores, key=lambda pair: -pair[0]) if score]
    if not ranked:
        return Recipe()
    years = [s for s in samples if s.is_year and s.filled > MOST][:1]
    chosen = ranked[:1]
    for sample in ranked[1:]:
        # Leaving out the columns to fill lets one query serve all the gaps of a row.
        steady = sample.filled >= WELL_FILLED and sample.column.name not in settings.fill
        if len(chosen) < MAX_COLUMNS and steady and _adds_to(chosen + years, sample):
            chosen.append(sample)
    spare = [sample for sample in ranked if sample not in chosen][: MAX_COLUMNS - 1]
    return Recipe(*(tuple(s.column.name for s in part) for part in (chosen, spare, years)))


def _adds_to(chosen: Sequence[_ColumnSample], sample: _ColumnSample) -> bool:
    """Whether the column tells rows apart, is a model number, or lengthens a short query."""
    if fmean(map(len, sample.known)) > LONGEST_NAME:
        return False
    queries = [" ".join(cells) for cells in zip(*(s.cells for s in chosen), strict=True)]
    if len(set(queries)) < ENOUGH_DISTINCT * len(queries):
        return True
    short = fmean(len(query.split()) for query in queries) < ENOUGH_WORDS
    return sample.distinct > MOST and (short or sample.share(_CODE) > MOST)
