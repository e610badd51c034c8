"""Read a table as if it had some more columns, all empty, and append their fills when writing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from prpmi.io.table import Chunk, Fill, Patch, Sum, Table, sums_of
from prpmi.shared.errors import PrpmiError


def widened(chunk: Chunk, names: Iterable[str]) -> Chunk:
    """`chunk` with an empty column for each of `names` that it lacks."""
    blanks = {n: np.full(len(chunk), "", dtype=object) for n in names if n not in chunk.cells}
    return replace(chunk, cells=chunk.cells | blanks) if blanks else chunk


class WidenedTable:
    """A table with an empty column for each of `names` that it lacks."""

    def __init__(self, table: Table, names: Iterable[str]) -> None:
        self._table, self._added = table, [name for name in names if name not in table.columns]
        self.columns = [*table.columns, *self._added]
        self.hints, self.notes = table.hints, table.notes
        if unfit := [name for name in self._added if not self.accepts(Fill(0, name, name))]:
            raise PrpmiError(f"The file's encoding or separator rules out the name {unfit[0]!r}.")

    def chunks(self) -> Iterator[Chunk]:
        return (widened(chunk, self._added) for chunk in self._table.chunks())

    def accepts(self, fill: Fill) -> bool:
        """A new column has no type, so only a text file's encoding can refuse a value for it."""
        free = fill.column in self._added and getattr(self._table, "format", "") != "csv"
        return free or self._table.accepts(fill)

    def sums(self) -> list[Sum]:
        return sums_of(self._table)

    def narrowed(self, patch: Patch, chunk: Chunk) -> Patch:
        """The same changes to the table itself."""
        cells = {name: chunk.cells[name].copy() for name in self._added}
        for fill in patch.fills if cells else ():
            if fill.column in cells:
                cells[fill.column][fill.row - chunk.start] = fill.text
        fills = [fill for fill in patch.fills if fill.column not in cells]
        return Patch(fills, cells | patch.appended, tuple(cells))
