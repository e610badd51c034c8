"""Run the pipeline over a whole table."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prpmi.io.added import WidenedTable
from prpmi.io.listing import key_heading, listing
from prpmi.io.renamed import RenamedTable, renamed_chunk
from prpmi.io.table import Chunk, Fill, Patch, Table, TableFile
from prpmi.pipeline.fill import NOT_STORABLE, Filler, left_open
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.model import Model
from prpmi.pipeline.order import settle, with_neighbours
from prpmi.pipeline.plan import make_plan
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import CELLS_HEADER, CellOutcome, Summary
from prpmi.profile.sample import excerpt
from prpmi.profile.schema import Schema
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.values.kinds import Kind


def indicator_name(column: str) -> str:
    """The name of the column that marks where `column` had gaps."""
    return f"{column}_was_missing"


def make_patch(
    table: Table,
    chunk: Chunk,
    outcomes: Sequence[CellOutcome],
    schema: Schema,
    indicated: Sequence[str] = (),
) -> tuple[list[CellOutcome], Patch]:
    """The outcomes as far as `table` can hold them, and the patch that writes them.

    The patch appends a 0/1 column for each `indicated` one.
    """
    marks = {name: np.full(len(chunk), "0", dtype=object) for name in indicated}
    settled, fills = [], []
    for outcome, number in zip(outcomes, _numbers(outcomes, schema), strict=True):
        if outcome.column in marks:
            marks[outcome.column][outcome.row - 1 - chunk.start] = "1"
        if outcome.value:
            stored_as = schema.columns[outcome.column].stored_as
            fill = Fill(
                outcome.row - 1, outcome.column, outcome.value, _note(outcome), number, stored_as
            )
            if table.accepts(fill):
                fills.append(fill)
            else:
                outcome = left_open(outcome, NOT_STORABLE)
        settled.append(outcome)
    patch = Patch(fills, {indicator_name(name): cells for name, cells in marks.items()})
    return settled, table.narrowed(patch, chunk) if isinstance(table, WidenedTable) else patch


def _numbers(outcomes: Sequence[CellOutcome], schema: Schema) -> list[float | None]:
    """The value of each fill that is a number."""
    numbers = np.full(len(outcomes), None)
    order = sorted(range(len(outcomes)), key=lambda index: outcomes[index].column)
    for name, group in groupby(order, key=lambda index: outcomes[index].column):
        column, indices = schema.columns[name], list(group)
        if column.form and column.kind is not Kind.DATE:
            texts = np.array([outcomes[index].value for index in indices], dtype=object)
            numbers[indices] = replace(column.form, censored=False).parse(texts).tolist()
    return numbers.tolist()


def _note(outcome: CellOutcome) -> str:
    confidence = "" if outcome.confidence is None else f", confidence {outcome.confidence:.2f}"
    trust = f", estimated at {outcome.range}" if outcome.range else confidence
    return f"Filled by PRPMI from {outcome.source or outcome.method}{trust}."


_log = logging.getLogger(__name__)


def train(
    table: Table,
    session: Session,
    *,
    every_column: bool,
    origin: Path | None = None,
    draws: bool = False,
) -> Filler:
    """Fit to fill this table or, with `every_column`, later ones, which may ask for `draws`."""
    plan = make_plan(table, session, every_column=every_column, origin=origin)
    announce(plan.disclosure(None if every_column else table))
    model = fit_model(plan, draws or every_column)
    if every_column:
        model = replace(model, fills_others=True, sample=excerpt(plan.data.rows))
    return Filler.of(model, plan.session, plan.gatherer)


def resume(table: Table, model: Model, session: Session) -> Filler:
    """Ready a model that was fitted earlier to fill this table."""
    table = RenamedTable(table, model.header)
    filler = Filler.resume(model, session.naming(list({*model.header, *table.columns})), table)
    filler.check(table)
    if session.remote:
        announce(filler.disclosure(table))
    if filler.reranker and model.rerankings:
        announce(filler.reranker.disclosure())
    return replace(filler, model=with_neighbours(table, filler.model, filler.settings))


def announce(disclosure: Iterable[str]) -> None:
    """Tell the user what is about to leave the machine."""
    for line in disclosure:
        _log.warning(line)


FillChunk = Callable[[Chunk], Iterable[list[CellOutcome]]]
"""Gives the outcomes of a chunk in the filled table, and then in any that are drawn."""


class Filled(NamedTuple):
    """A chunk, what became of its gaps, and the patch that writes its fills."""

    chunk: Chunk
    outcomes: list[CellOutcome]
    patch: Patch
    draws: Iterator[Patch]
    """The patch of each table that is drawn at random."""

    def lines(self, keys: Sequence[str] = ()) -> Iterator[tuple[object, ...]]:
        """The outcomes as lines of the cells file, each followed by its row's `keys`."""
        cells, first = self.chunk.cells, self.chunk.start + 1
        columns = [cells[match_name(key, cells)] for key in keys]
        return ((*one.flat(), *(key[one.row - first] for key in columns)) for one in self.outcomes)


def cells_header(table: Table, keys: Sequence[str]) -> list[str]:
    return [*CELLS_HEADER, *(key_heading(match_name(key, table.columns)) for key in keys)]


def fill_table(
    table: Table,
    filler: Filler,
    summary: Summary,
    indicators: bool = False,
    fill: FillChunk | None = None,
) -> Iterator[Filled]:
    """Fill chunk by chunk, here or with `fill`, and count into `summary` on the way."""
    schema, indicated = filler.model.schema, filler.model.gappy if indicators else ()
    fitted = RenamedTable(table, filler.model.header)
    chunks = settle(fitted, filler.model, filler.settings, filler.lookups)
    table = WidenedTable(fitted, filler.settings.added)
    if taken := set(map(indicator_name, indicated)) & set(table.columns):
        raise PrpmiError(f"The table has a column {min(taken)!r} already. Rename or drop it.")
    for settled in chunks:
        chunk, merged = settled.written, partial(settled.merged, filler)
        patching = partial(make_patch, table, chunk, schema=schema, indicated=indicated)
        versions = map(patching, map(merged, (fill or filler.fill)(settled.chunk)))
        outcomes, patch = next(versions)
        if own := fitted.own:
            outcomes = [one._replace(column=own.get(one.column, one.column)) for one in outcomes]
            chunk, patch = renamed_chunk(chunk, own), fitted.restored(patch)
        summary.add_chunk(len(chunk), outcomes, patch.fills)
        yield Filled(chunk, outcomes, patch, (fitted.restored(drawn) for _, drawn in versions))


def fill_file(
    table: TableFile,
    filler: Filler,
    target: Path,
    cells: Path | None,
    indicators: bool,
    fill: FillChunk | None = None,
    observe: Callable[[Filled], None] = lambda _: None,
) -> Summary:
    """Write the filled table and its cells file. The writer pulls each chunk's patch in turn."""
    summary, keys, guarded = filler.summary(table), filler.settings.key, list[str]()
    with listing(cells, cells_header(table, keys)) if cells else nullcontext() as write_cells:

        def patches() -> Iterator[Patch]:
            for filled in fill_table(table, filler, summary, indicators, fill):
                observe(filled)
                guarded.extend(() if guarded else table.guard_notes(filled.patch.fills))
                if write_cells:
                    write_cells(filled.lines(keys))
                yield filled.patch

        table.write(target, patches())
    summary.notes += guarded
    return summary
