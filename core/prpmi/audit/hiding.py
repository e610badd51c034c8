"""Hide known cells behind a table of their own, so that nothing downstream can see them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prpmi.audit.reading import read_schema
from prpmi.files.records import Chunk, Fill, Table
from prpmi.pipeline.profiling import fillable
from prpmi.pipeline.sample import join_chunks
from prpmi.pipeline.session import Session
from prpmi.profile.schema import Schema
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.errors import PrpmiError

MOST_ROWS = 20_000
"""Cells are hidden in at most so many rows. More would barely narrow the intervals."""


@dataclass(frozen=True)
class Hidden:
    """The cells to hide, and the rows that hold them as they really are."""

    rows: Ints
    """Positions in the table, ascending."""
    masks: dict[str, Bools]
    """For each column with hidden cells, which of `rows` have one."""
    truth: Chunk
    notes: tuple[str, ...]


class MaskedTable:
    """A table whose only gaps to fill are the hidden cells."""

    def __init__(self, table: Table, hidden: Hidden) -> None:
        self.columns, self.hints, self.notes = table.columns, table.hints, table.notes
        self._table, self._rows, self._masks = table, hidden.rows, hidden.masks

    def chunks(self) -> Iterator[Chunk]:
        for chunk in self._table.chunks():
            inside = slice(*np.searchsorted(self._rows, [chunk.start, chunk.start + len(chunk)]))
            cells = dict(chunk.cells)
            locked = {name: np.ones(len(chunk), dtype=bool) for name in cells}
            for name, mask in self._masks.items():
                locked[name][self._rows[inside][mask[inside]] - chunk.start] = False
                cells[name] = np.where(locked[name], cells[name], "")
            yield Chunk(chunk.start, cells, locked)

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(fill)


def choose_hidden(table: Table, session: Session) -> Hidden:
    """Let the masking strategy pick cells. It learns only which cells are known."""
    settings = session.settings
    schema, count = read_schema(table, settings)
    rng = np.random.default_rng(settings.seed)
    picked = rng.permutation(count) < MOST_ROWS
    truth = join_chunks((c, picked[c.start : c.start + len(c)]) for c in table.chunks())
    rows, gaps = schema.parse(truth.cells)
    names = list(schema.columns)
    known = np.column_stack([rows.known(name) for name in names])
    strategy = session.runtime.registry.build(
        "masking strategy", settings.model.masking, settings.plugin_settings
    )
    origins, copies = strategy(known, names, 1, rng)
    hidden = known & _one_copy_each(origins, copies, known.shape, rng)
    spared = _spared(schema, gaps, settings)
    masks = {
        name: mask
        for name in fillable(names, settings)
        if name not in spared and (mask := hidden[:, names.index(name)]).any()
    }
    if not masks:
        raise PrpmiError(
            f"The masking strategy {settings.model.masking!r} hid no cell: the columns to fill "
            "have too few known ones. Use more rows, or another strategy (--set model.masking=)."
        )
    note = f"Not hidden, as their values are mostly unique: {', '.join(spared)} (--fill tests one)."
    return Hidden(np.flatnonzero(picked), masks, truth, (note,) if spared else ())


def _one_copy_each(
    origins: Ints, masks: Bools, shape: tuple[int, ...], rng: np.random.Generator
) -> Bools:
    """A table holds each row once, so draw one of a row's masked copies."""
    order = rng.permutation(len(origins))
    rows, firsts = np.unique(origins[order], return_index=True)
    hidden = np.zeros(shape, dtype=bool)
    hidden[rows] = masks[order[firsts]]
    return hidden


def _spared(schema: Schema, gaps: dict[str, Bools], settings: Settings) -> list[str]:
    """Complete columns of ids and names: a real run has them, and finds its evidence by them."""
    names = fillable(schema.columns, settings)
    keys = [name for name in names if schema.columns[name].mostly_unique and not gaps[name].any()]
    return [] if settings.fill or keys == names else keys
