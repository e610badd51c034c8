"""Read a table's columns and cells without learning from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from prpmi.io.table import Chunk, Fill, Table, joined
from prpmi.profile.schema import Cells, Rows, Schema
from prpmi.shared.arrays import Texts

Unparsed = dict[int, str]
"""The texts in a numeric column that are neither numbers nor gaps, by row."""
MOST_HELD_CHUNKS = 8


class HeldTable:
    """A table that is read only once, if it is small enough to stay in memory."""

    def __init__(self, table: Table) -> None:
        self.columns, self.hints, self.notes = table.columns, table.hints, table.notes
        self._table = table
        self._chunks = list(islice(table.chunks(), MOST_HELD_CHUNKS + 1))
        if len(self._chunks) > MOST_HELD_CHUNKS:
            self._chunks.clear()

    def chunks(self) -> Iterator[Chunk]:
        return iter(self._chunks or self._table.chunks())

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(fill)


@dataclass(frozen=True)
class Contents:
    """Every row of a table, parsed."""

    rows: Rows
    strays: dict[str, Unparsed]
    written: Cells
    """The cells' own text."""

    def stated(self, name: str) -> Texts:
        """A column's tidy text, with its unreadable cells too."""
        cells = self.rows.text[name].copy()
        cells[list(self.strays[name])] = list(self.strays[name].values())
        return cells


def read_contents(table: Table, schema: Schema) -> Contents:
    """Parse the whole table."""
    written = joined(table.chunks())
    rows, gaps = schema.parse(written)
    strays: dict[str, Unparsed] = {name: {} for name in schema.columns}
    for name, column in schema.columns.items():
        unread = np.flatnonzero(~rows.known(name) & ~gaps[name])
        if column.form and len(unread):
            unread = unread[
                [text.strip() not in column.maybe_zero for text in written[name][unread]]
            ]
            cells = unread[np.isnan(column.form.parse(written[name][unread]))]
            texts = map(str.strip, written[name][cells])
            strays[name] = dict(zip(cells.tolist(), texts, strict=True))
    return Contents(rows, strays, written)
