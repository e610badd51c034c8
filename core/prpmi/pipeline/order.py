"""Settle the gaps that the user or the order of the rows decides, before any method is asked."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from prpmi.constraints.sequences import SURE, Chain, Derived
from prpmi.constraints.sorting import Bracket, brackets
from prpmi.constraints.subtotals import derive_from_totals
from prpmi.io.added import WidenedTable
from prpmi.io.table import Chunk, Sum, Table, sums_of
from prpmi.methods.series.reading import reading
from prpmi.pipeline.corrections import Corrections, Rejected, without_rejected
from prpmi.pipeline.fill import Filler, for_column
from prpmi.pipeline.lookups import Lookup, look_up
from prpmi.pipeline.model import Ensemble, Model
from prpmi.pipeline.plan import MOST_SERIES_CELLS, fillable
from prpmi.pipeline.summary import FILL_DOWN, ROW_ORDER, CellOutcome
from prpmi.profile.dittos import CopiedDown, Copies
from prpmi.profile.groups import in_words
from prpmi.profile.sample import parse, read_columns
from prpmi.profile.schema import Rows
from prpmi.settings import Settings
from prpmi.types import Basis
from prpmi.values.forms import Form


class Settled(NamedTuple):
    """A chunk as it is written, the same with some gaps filled, and the outcomes of those."""

    written: Chunk
    chunk: Chunk
    outcomes: list[CellOutcome]
    rejected: Rejected
    brackets: Mapping[tuple[int, str], Bracket] = {}
    """By row from 1 and column."""

    def merged(self, filler: Filler, more: list[CellOutcome]) -> list[CellOutcome]:
        """These outcomes among `more`, by row and then column, with no value that was rejected."""
        places = {name: place for place, name in enumerate(filler.model.schema.columns)}
        if self.brackets:
            more = [_within(one, self.brackets.get(one[:2]), filler.model) for one in more]
        if self.outcomes:
            more = sorted(self.outcomes + more, key=lambda one: (one.row, places[one.column]))
        if self.rejected:
            more = [without_rejected(o, self.rejected, filler.settings.every_gap) for o in more]
        return more


def settle(
    table: Table, model: Model, settings: Settings, lookups: Sequence[Lookup]
) -> Iterator[Settled]:
    """Each chunk in turn. Rules read whole columns, so the size of a chunk cannot matter."""
    if model.version == 1 and not (settings.fill_down or lookups or model.rulings):
        yield from (Settled(chunk, chunk, [], {}) for chunk in table.chunks())
        return
    copied = CopiedDown(WidenedTable(table, settings.added), model.schema, settings.fill_down)
    sums = sums_of(table) if settings.recipe.stacked else []
    columns, names = model.schema.columns, {n for rule in model.recurrences for n in rule.columns}
    names |= set(model.sorted_columns)
    if sums or model.total_labels:
        names |= {*model.total_labels, *(name for name in columns if columns[name].form)}
    derived: list[Derived] = []
    between: dict[tuple[int, str], Bracket] = {}
    corrections = Corrections(model.rulings, model.schema, fillable(columns, settings))
    for written, chunk, copies in copied.with_copies():
        if any(not columns[n].gap_texts.isdisjoint(map(str.strip, chunk.cells[n])) for n in names):
            rows, names = read_columns(model.schema, copied, names, MOST_SERIES_CELLS), set()
            if rows:
                between = {(b.fill.row + 1, b.fill.column): b for b in _brackets(rows, model)}
                some = (one.fill for one in between.values())
                derived = sorted(_derive(rows, sums, some, model, settings), key=itemgetter(0))
        ends = (chunk.start, chunk.start + len(chunk))
        start, stop = (bisect_left(derived, end, key=itemgetter(0)) for end in ends)
        chunk, outcomes, rejected = corrections.settle(written, chunk)
        given = {one[:2] for one in outcomes}
        outcomes += (one for one in _copied(chunk, copies, model, settings) if one[:2] not in given)
        chunk, found = look_up(lookups, chunk, model.schema)
        chunk, more = _with_derived(chunk, derived[start:stop], model, settings)
        yield Settled(written, chunk, outcomes + found + more, rejected, between)


def settle_records(chunk: Chunk, filler: Filler) -> Settled:
    """Settle records that stand alone: by their clues and the lookups, and not by other rows."""
    schema, rulings = filler.model.schema, (r for r in filler.model.rulings if r.scope.is_clue)
    corrections = Corrections(rulings, schema, fillable(schema.columns, filler.settings))
    known, outcomes, rejected = corrections.settle(chunk, chunk)
    known, found = look_up(filler.lookups, known, schema)
    return Settled(chunk, known, outcomes + found, rejected)


def with_neighbours(table: Table, model: Model, settings: Settings) -> Model:
    """A model that was fitted earlier, with its series reading this table too."""
    if model.version == 1:
        return model
    copied = CopiedDown(WidenedTable(table, settings.added), model.schema, settings.fill_down)
    rows = cache(
        partial(read_columns, model.schema, copied, model.schema.columns, MOST_SERIES_CELLS)
    )

    def read(ensemble: Ensemble) -> Ensemble:
        return replace(ensemble, predictors=tuple(reading(p, rows) for p in ensemble.predictors))

    columns = {
        name: replace(
            one,
            ensemble=read(one.ensemble),
            cheap=one.cheap and read(one.cheap),
            partnered=one.partnered and read(one.partnered),
        )
        for name, one in model.columns.items()
    }
    return replace(model, columns=columns)


def _copied(
    chunk: Chunk, copies: Copies, model: Model, settings: Settings
) -> Iterator[CellOutcome]:
    for name, (cells, origins) in copies.items():
        refusal = "" if name in settings.fill_down else for_column(name, model, settings)
        for cell, origin in zip(cells.tolist(), origins.tolist(), strict=True):
            row, value = chunk.start + cell + 1, chunk.cells[name][cell].strip()
            told = FILL_DOWN, f"row {origin + 1}", f"{name} = {name} above"
            filled = CellOutcome(row, name, value, 1.0, *told, basis=Basis.DERIVED)
            yield CellOutcome(row, name, reason=refusal) if refusal else filled


def _brackets(rows: Rows, model: Model) -> Iterator[Bracket]:
    for name in model.sorted_columns:
        yield from brackets(rows, name, cast(Form, model.schema.columns[name].form))


def _within(outcome: CellOutcome, bracket: Bracket | None, model: Model) -> CellOutcome:
    """An estimate gives way to its neighbours in a sorted column where they say more."""
    if not bracket or outcome.basis != Basis.ESTIMATED:
        return outcome
    form, fill = cast(Form, model.schema.columns[outcome.column].form), bracket.fill
    texts = [bracket.low, bracket.high, outcome.value, outcome.low, outcome.high]
    low, high, value, own_low, own_high = form.parse(np.array(texts, dtype=object))
    if low <= value <= high and not own_high - own_low > high - low:
        return outcome
    chance = max(fill.confidence, outcome.confidence or 0)
    told = ROW_ORDER, _cited(fill.read), fill.evidence, (), "", bracket.low, bracket.high
    return CellOutcome(outcome.row, outcome.column, fill.text, chance, *told, Basis.ESTIMATED)


def _cited(rows: Sequence[int]) -> str:
    return f"row{'s' * (len(rows) > 1)} {in_words([str(one + 1) for one in rows])}"


def _derive(
    rows: Rows, sums: list[Sum], bracketed: Iterator[Derived], model: Model, settings: Settings
) -> Iterator[Derived]:
    columns, least = (
        model.schema.columns,
        max(SURE, settings.min_confidence, settings.precision or 0),
    )
    found = [Chain(rule, rows, columns).derive() for rule in model.recurrences]
    if sums or model.total_labels:
        found.append(derive_from_totals(rows, columns, model.total_labels, sums))
    for one in (one for some in (*found, bracketed) for one in some):
        if one.text and one.confidence >= least and not for_column(one.column, model, settings):
            yield one


def _with_derived(
    chunk: Chunk, derived: Collection[Derived], model: Model, settings: Settings
) -> tuple[Chunk, list[CellOutcome]]:
    """Write into the cells that are gaps, and that no guard keeps open."""
    if not derived:
        return chunk, []
    (rows, gaps), names = parse(model.schema, chunk), {one.column for one in derived}
    guards = model.guards.trusting(names)
    due = {name: gaps[name] & (guards.reasons(name, rows, gaps, settings) == "") for name in names}
    cells, outcomes = {name: np.copy(chunk.cells[name]) for name in names}, []
    for row, name, text, confidence, read, evidence in derived:
        if due[name][cell := row - chunk.start]:
            cells[name][cell], due[name][cell] = text, False
            bound = text if name in rows.numbers else ""
            told = ROW_ORDER, _cited(read), evidence, (), "", bound, bound, Basis.DERIVED
            outcomes.append(CellOutcome(row + 1, name, text, confidence, *told))
    return replace(chunk, cells=chunk.cells | cells), outcomes
