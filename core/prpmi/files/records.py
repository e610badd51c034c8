"""What readers hand to the pipeline, and what it hands back to writers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from prpmi.profile.kinds import Kind
from prpmi.shared.arrays import Bools, Texts

CHUNK_ROWS = 50_000
CHUNK_CELLS = 1_000_000
CHUNK_CHARACTERS = 64_000_000


def chunk_rows(columns: int) -> int:
    """How many rows of a table with so many columns make a chunk."""
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1)))


@dataclass(frozen=True)
class Chunk:
    """Consecutive data rows, as the text of their cells."""

    start: int
    """The position of the first row among the table's data rows, from 0."""
    cells: dict[str, Texts]
    """Each column's text, with "" for an empty cell."""
    locked: dict[str, Bools] = field(default_factory=dict)
    """Cells that are never gaps, such as formulas, for the columns that have some."""

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))


@dataclass(frozen=True)
class Fill:
    """The new text of one cell."""

    row: int
    """The position among the table's data rows, from 0."""
    column: str
    text: str
    note: str = ""
    """Where the value came from, for formats that can show it."""
    number: float | None = None
    """The value, where `text` spells a number."""
    stored_as: str = ""
    """The kind that the column's type declared in the fit, for a table that shows no type."""


@dataclass(frozen=True)
class Patch:
    """The changes to one chunk."""

    fills: Sequence[Fill] = ()
    appended: dict[str, Texts] = field(default_factory=dict)
    """Extra columns, with a value for each row of the chunk."""

    def by_row(self) -> dict[int, list[Fill]]:
        grouped: dict[int, list[Fill]] = {}
        for fill in self.fills:
            grouped.setdefault(fill.row, []).append(fill)
        return grouped

    def by_column(self) -> dict[str, list[Fill]]:
        grouped: dict[str, list[Fill]] = {}
        for fill in self.fills:
            grouped.setdefault(fill.column, []).append(fill)
        return grouped


class Table(Protocol):
    """A table in a file or in memory."""

    columns: list[str]
    """The column names, with blank and repeated ones made unique."""
    hints: dict[str, Kind]
    """The kinds that the source declares by type."""
    notes: list[str]
    """What the user should know about how the table was read."""

    def chunks(self) -> Iterator[Chunk]:
        """Read the rows from the start, in at least one chunk of bounded size."""
        ...

    def accepts(self, fill: Fill) -> bool:
        """Whether the column's type and the file's encoding can hold the fill."""
        ...
