"""What a retriever is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    """A question about one cell."""

    column: str
    """The column whose value is sought."""
    row: Mapping[str, str]
    """The row's other known cells. A remote retriever sees only those that may be sent."""
    query: str
    """The values that best identify the row, as one line for a search box."""


@dataclass(frozen=True, slots=True)
class Passage:
    """Free text that may hold the value."""

    text: str
    source: str
    """Where a reader can find it: a URL, or a document and the place in it."""
    title: str = ""
    relevance: float = 0.0
    """From 1 to 5, set by the core: how likely the passage is to tell this row's value."""


@dataclass(frozen=True, slots=True)
class Field:
    """A named fact about the row, such as a cell of a joined table."""

    name: str
    """The same for every row, so that the known cells can teach what this field is worth."""
    value: str
    source: str
    match: float = 1.0
    """How surely the fact is about this row, from 0 to 1."""
    direct: bool = False
    """Whether it claims to be the value sought. Only such fields fill an empty column."""


Evidence = Passage | Field
