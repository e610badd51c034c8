"""Cells that stand for the value above: ditto marks, and the gaps of a column to fill down."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prpmi.io.table import Chunk, Fill, Table
from prpmi.profile.sample import read_schema
from prpmi.profile.schema import Rows, Schema
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints, Texts
from prpmi.values.column import Column
from prpmi.values.distinct import factorize
from prpmi.values.kinds import Kind

DITTOS = frozenset(('"', "”", "〃", "ditto", "Ditto", "DITTO"))
_FEWEST_GROUPS = 3
_LEAST_GAPS = 0.25

Copies = dict[str, tuple[Ints, Ints]]
"""By column: the chunk's cells that took the value above, and the table's rows that it is from."""


class CopiedDown:
    """A table in which such cells hold the value above. Under a gap, a mark is a gap."""

    def __init__(self, table: Table, schema: Schema, fill_down: Sequence[str]) -> None:
        self.columns, self.hints, self.notes = table.columns, table.hints, table.notes
        self._table, self._schema, self._fill_down = table, schema, fill_down

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for _, chunk, _ in self.with_copies())

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(fill)

    def with_copies(self) -> Iterator[tuple[Chunk, Chunk, Copies]]:
        """Each chunk as it is written and as it is meant."""
        above = dict.fromkeys(self._schema.columns, ("", -1))
        for chunk in self._table.chunks():
            cells, copies = dict(chunk.cells), Copies()
            for name, column in self._schema.columns.items() if len(chunk) else ():
                texts, last = cells[name], chunk.start + len(chunk) - 1
                if name in self._fill_down or not DITTOS.isdisjoint(map(str.strip, texts)):
                    locked = chunk.locked.get(name, np.False_)  # if empty, values pass through
                    repeats = self._repeats(column, texts) & (~locked | (texts == ""))
                    rows = np.append(above[name][1], chunk.start + np.arange(len(chunk)))
                    origins = np.maximum.accumulate(np.arange(1, len(rows)) * ~repeats)
                    texts = np.append(np.array(above[name][:1], object), texts)[origins]
                    copied = repeats & ~locked & ~_among(texts, column.gap_texts)
                    cells[name], last = texts, int(rows[origins[-1]])
                    copies[name] = np.flatnonzero(copied), rows[origins[copied]]
                above[name] = texts[-1], last
            yield chunk, replace(chunk, cells=cells), copies

    def _repeats(self, column: Column, texts: Texts) -> Bools:
        gaps = column.gap_texts if column.name in self._fill_down else ()
        return _among(texts, DITTOS.difference(column.literals).union(gaps))


def _among(texts: Texts, wanted: frozenset[str]) -> Bools:
    distinct, positions = factorize(texts)
    return np.array([text.strip() in wanted for text in distinct], dtype=bool)[positions]


class Profiled(NamedTuple):
    """A table with its values copied down, and what `read_schema` makes of it."""

    table: Table
    schema: Schema
    sample: Chunk
    rows: int
    copied: tuple[str, ...]
    """The columns in which some were."""


def read_copied(table: Table, settings: Settings) -> Profiled:
    """Tell the ditto marks from the values that look like them, and profile what they mean."""
    schema, sample, count = read_schema(table, settings)
    marks, kept = {}, {}
    for name, column in schema.columns.items():
        if not DITTOS.isdisjoint(map(str.strip, sample.cells[name])):
            counts = Counter(map(str.strip, sample.cells[name]))
            found = DITTOS.intersection(counts).difference(column.literals)
            kept[name] = {mark for mark in found if _is_value(mark, counts)}
            marks[name] = found - kept[name]
    dittoed = [name for name in marks if marks[name]]
    copied = tuple(dict.fromkeys([*dittoed, *settings.fill_down]))
    if copied:
        table = CopiedDown(table, _keeping(schema, kept), settings.fill_down)
        schema, sample, count = read_schema(table, settings)
    notes = [
        f"A ditto mark in {name} takes the value above it "
        f"(--set columns.not_missing='{min(marks[name])}' keeps it)."
        for name in dittoed
    ]
    schema = replace(_keeping(schema, kept), notes=(*schema.notes, *notes))
    return Profiled(table, schema, sample, count, copied)


def _is_value(mark: str, counts: Mapping[str, int]) -> bool:
    """A word that occurs once is a name, and a quotation mark among signs or units is one too."""
    if mark.isalpha():
        return counts[mark] == 1
    return mark != "〃" and not {"'", ",", "(", "mm", "cm", "ft"}.isdisjoint(counts)


def _keeping(schema: Schema, marks: Mapping[str, set[str]]) -> Schema:
    columns = {
        name: replace(one, literals=(*one.literals, *sorted(marks.get(name, ()))))
        for name, one in schema.columns.items()
    }
    return replace(schema, columns=columns)


def written_once(rows: Rows, columns: Mapping[str, Column]) -> list[str]:
    """The columns that look written only in the first row of each group. Rows are in order.

    Such a column opens the table. It names its groups in words or in order, or it has a value in
    just the rows that another has.
    """
    if not (names := list(columns)) or not len(rows):
        return []
    known = rows.known(names[0])
    values, ends = rows.text[names[0]][known], known[:-1] & ~known[1:]
    sparse = known[0] and known.mean() <= 1 - _LEAST_GAPS
    if not sparse or ends.sum() < max(_FEWEST_GROUPS, known.sum() / 2):
        return []
    alike = [name for name in names if (rows.known(name) == known).all()]
    keys = rows.numbers[names[0]][known] if names[0] in rows.numbers else values
    named = columns[names[0]].kind in (Kind.CATEGORY, Kind.TEXT)
    ordered = known.mean() < 0.5 and (keys[1:] > keys[:-1]).all()
    grouped = (values[1:] != values[:-1]).all() and (named or ordered or len(alike) > 1)
    return alike if grouped else []
