"""Read a table under the column names of a fit, which may differ in case and spacing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from prpmi.io.table import Chunk, Fill, Patch, Sum, Table, sums_of
from prpmi.shared.errors import spellings

T = TypeVar("T")


class RenamedTable:
    """A table whose columns are spelt as in `header`."""

    def __init__(self, table: Table, header: Sequence[str]) -> None:
        found = spellings(header, table.columns)
        self.own = {name: own for name, own in found.items() if name != own}
        """The table's own name for each column that is renamed."""
        self._table, self._fitted = table, {own: name for name, own in self.own.items()}
        self.columns = [self._fitted.get(name, name) for name in table.columns]
        self.hints, self.notes = renamed(table.hints, self._fitted), table.notes
        self.format = getattr(table, "format", "")

    def chunks(self) -> Iterator[Chunk]:
        return (renamed_chunk(chunk, self._fitted) for chunk in self._table.chunks())

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(self._restored(fill))

    def sums(self) -> list[Sum]:
        return [Sum(below, renamed(cells, self._fitted)) for below, cells in sums_of(self._table)]

    def restored(self, patch: Patch) -> Patch:
        """The same changes to the table itself."""
        return replace(patch, fills=list(map(self._restored, patch.fills)))

    def _restored(self, fill: Fill) -> Fill:
        return replace(fill, column=self.own[fill.column]) if fill.column in self.own else fill


def renamed(columns: Mapping[str, T], names: Mapping[str, str]) -> dict[str, T]:
    return {names.get(name, name): column for name, column in columns.items()}


def renamed_chunk(chunk: Chunk, names: Mapping[str, str]) -> Chunk:
    return Chunk(chunk.start, renamed(chunk.cells, names), renamed(chunk.locked, names))
