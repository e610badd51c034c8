"""The interface of every table: chunks of cell text out, patches of fills in."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from prpmi.io.streams import is_stream, require_output
from prpmi.settings import Format
from prpmi.shared.arrays import Bools, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.values.kinds import Kind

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
    numbers: Ints | None = None
    """In a sample, whose rows are not consecutive: the number of each in the table, from 1."""

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))


class Sum(NamedTuple):
    """A line among or under the data rows that may hold their totals."""

    below: int
    """How many data rows lie above it."""
    cells: dict[str, str]


def sums_of(table: object) -> list[Sum]:
    """The lines of a table that are no data, but may add some up. Only files have any."""
    return getattr(table, "sums", list)()


def joined(chunks: Iterable[Chunk]) -> dict[str, Texts]:
    """Each column's cells from all of `chunks`."""
    parts = [chunk.cells for chunk in chunks]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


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
    untyped: tuple[str, ...] = ()
    """Those of them that may hold anything, so that a typed format stores them as text."""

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


SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
UNSUPPORTED_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".feather", ".arrow", ".sav", ".dta", ".sas7bdat"),
    *(".zip", ".bz2", ".xz", ".zst", ".7z"),
}


def split_name(path: Path) -> tuple[str, str, str]:
    """A file name's stem, its format's suffix and any ".gz"."""
    packing = path.suffix if path.suffix.lower() == ".gz" else ""
    unpacked = Path(path.name.removesuffix(packing))
    return unpacked.stem, unpacked.suffix, packing


class TableFile(ABC):
    """A table that can be written again with only some cells changed."""

    format: Format
    name: str
    """What messages call the file."""
    columns: list[str]
    hints: dict[str, Kind]
    notes: list[str]

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """Read the rows from the start, in at least one chunk of bounded size."""

    @abstractmethod
    def accepts(self, fill: Fill) -> bool:
        """Whether the column's type and the file's encoding can hold the fill."""

    @abstractmethod
    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        """Write the file with one patch for each chunk, whole or not at all."""

    def guards(self, fill: Fill) -> bool:
        """Whether the fill is written with an apostrophe in front, lest it be run as a formula."""
        return False

    def guard_notes(self, fills: Iterable[Fill]) -> list[str]:
        """A line for the summary, if any of the fills is."""
        return [
            f"A value that a spreadsheet would run as a formula got an apostrophe in front, first "
            f"in row {fill.row + 1:,} of {fill.column}."
            for fill in islice(filter(self.guards, fills), 1)
        ]

    def cells(self) -> dict[str, Texts]:
        """Every column's text, for a table that fits in memory."""
        return joined(self.chunks())

    def check_target(self, target: Path) -> None:
        """Refuse an output that cannot be written, or whose name promises another format."""
        require_output(target)
        _, suffix, packing = (part.lower() for part in split_name(target))
        _, own_suffix, _ = split_name(Path(self.name.lower()))
        if is_stream(target) or (suffix == own_suffix and not packing):
            return
        misnamed = suffix in UNSUPPORTED_SUFFIXES or (suffix in SUFFIXES and not self.suits(suffix))
        if misnamed or (packing and self.format in ("excel", "parquet")):
            fitting = next(suffix for suffix in SUFFIXES if self.suits(suffix))
            raise PrpmiError(
                f"Cannot write {target}: a table comes back in its own format, with only the gaps "
                f"changed. Give the output a name that ends in {fitting}."
            )

    def suits(self, suffix: str) -> bool:
        """Whether one of `SUFFIXES` describes this file."""
        return SUFFIXES[suffix] == self.format
