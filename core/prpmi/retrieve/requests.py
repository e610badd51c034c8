"""Turn rows into what one retriever gets to see of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from prpmi.plugins.protocols import Request, Retriever
from prpmi.profile.schema import Rows
from prpmi.retrieve.personal import scrub
from prpmi.retrieve.queries import QueryPlan, Recipe
from prpmi.shared.arrays import Texts

MAX_QUERY_CHARACTERS = 250
MAX_VALUE_CHARACTERS = 160

Key = tuple[str, ...]
"""All that a request says, so that equal requests have equal keys. It is empty for no request."""


def is_outside(retriever: Retriever) -> bool:
    """Whether the retriever sends to someone other than the user."""
    return retriever.remote and not retriever.trusted


@dataclass(frozen=True)
class RequestBuilder:
    """Builds requests from the part of each row that a retriever may see."""

    plan: QueryPlan
    outside: bool
    query_only: bool

    @classmethod
    def of(cls, retriever: Retriever, plan: QueryPlan) -> "RequestBuilder":
        return cls(plan, is_outside(retriever), retriever.query_only)

    @property
    def recipe(self) -> Recipe:
        return self.plan.outside if self.outside else self.plan.inside

    def row_columns(self, rows: Rows) -> Sequence[str]:
        """The columns of `Request.row`."""
        if self.query_only:
            return ()
        return self.plan.shared if self.outside else tuple(rows.text)

    def keys(self, column: str, rows: Rows) -> Iterator[Key]:
        """The key of each row's request about `column`: its query, the column and the cells."""
        queries = self._queries(rows)
        if self.query_only:
            return ((query,) if query else () for query in queries)
        cells = [self._cells(rows, name) for name in self.row_columns(rows)]
        return (
            (query, column, *row) if any(row) else ()
            for query, *row in zip(queries, *cells, strict=True)
        )

    def request(self, key: Key, column: str, rows: Rows) -> Request:
        cells = zip(self.row_columns(rows), key[2:], strict=True)
        return Request(column, {name: text for name, text in cells if text}, key[0])

    def redacted(self, rows: Rows) -> dict[str, Texts]:
        """The columns of `Request.row`, as requests show them."""
        return {
            name: np.fromiter(self._cells(rows, name), object) for name in self.row_columns(rows)
        }

    def describe(self, example: Request, batches: Sequence[Rows]) -> Iterator[str]:
        """Lines that tell the user what the requests about `batches` hold."""
        recipe = self.recipe
        names = [*recipe.columns, *recipe.years, *self.row_columns(batches[0])]
        if recipe.spare and not all(rows.known(recipe.columns[0]).all() for rows in batches):
            names += recipe.spare
        yield f"  Columns sent: {', '.join(dict.fromkeys(names))}"
        yield f"  Sample query: {example.query!r}"
        if example.row:
            yield f"  Sample row: {dict(example.row)}"

    def _queries(self, rows: Rows) -> Iterator[str]:
        recipe = self.recipe
        if not recipe.columns:
            yield from [""] * len(rows)
            return
        names = (*recipe.columns, *recipe.spare, *recipe.years)
        main, naming = len(recipe.columns), len(recipe.columns) + len(recipe.spare)
        for row in zip(*(self._cells(rows, name) for name in names), strict=True):
            values = row[:main] if row[0] else row[:naming]
            yield _query(values, row[naming:]) if any(values) else ""

    def _cells(self, rows: Rows, name: str) -> Iterator[str]:
        # A personal column is only ever sent outside because the user named it.
        if self.outside and name not in self.plan.personal:
            return map(cache(scrub), rows.text[name])
        return iter(rows.text[name])


def _query(values: Sequence[str], years: Sequence[str]) -> str:
    """One line of the values, without those that it holds already."""
    line = ""
    for value in (*values, *years):
        text = _clip(value, min(MAX_VALUE_CHARACTERS, MAX_QUERY_CHARACTERS - len(line) - 1))
        if text and f" {text} ".lower() not in f"{line} ".lower():
            line = f"{line} {text}"
    return line.lstrip()


def _clip(text: str, limit: int) -> str:
    """`text` on one line, cut between words where it has any."""
    text = " ".join(text.split())
    if len(text) <= limit:
        return text
    whole_words = text[: max(limit + 1, 0)].rpartition(" ")[0]
    return whole_words or (text[:limit] if limit == MAX_VALUE_CHARACTERS else "")
