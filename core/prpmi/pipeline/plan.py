"""Profile a table, and settle what a fit will learn and ask. `--dry-run` stops here."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from prpmi.constraints.sequences import Recurrence, find_recurrences
from prpmi.constraints.sorting import find_sorted
from prpmi.io.added import WidenedTable
from prpmi.io.table import Table
from prpmi.pipeline.corrections import Ruling, TaughtTable, read_rulings
from prpmi.pipeline.session import Session
from prpmi.plugins.protocols import KnownCells
from prpmi.profile.dittos import read_copied, written_once
from prpmi.profile.missingness.guards import Guards, learn_guards
from prpmi.profile.sample import Gaps, first_rows, join_chunks, parse, parse_table, shuffled
from prpmi.profile.schema import Rows, Schema
from prpmi.profile.timeline import find_timeline
from prpmi.retrieve.gather import Gatherer
from prpmi.retrieve.queries import QueryPlan, plan_queries
from prpmi.retrieve.relevance.chat import disclose_chat
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints
from prpmi.types import N_FOLDS, LabeledSamples, Samples, TrainingData, WholeTable
from prpmi.validation.holdout import Holdout
from prpmi.values.scale import Transform

_MOST_DISCLOSED_ROWS = 200_000
_ORDERED_ROWS = 2_000
"""So many rows from the top show what the order of the rows means."""
MOST_SERIES_CELLS = 10_000_000
"""Up to this size, a table with a timeline is held in memory for its neighbours."""


@dataclass(frozen=True)
class Plan:
    """A profiled table with its retrievers ready. Nothing has left the machine yet."""

    session: Session
    header: tuple[str, ...]
    schema: Schema
    guards: Guards
    data: TrainingData
    """The sample in a seeded order. Its examples have no evidence yet."""
    gaps: Gaps
    gappy: tuple[str, ...]
    """The columns that have gaps, in the sample or outside it."""
    notes: tuple[str, ...]
    recurrences: tuple[Recurrence, ...]
    sorted_columns: tuple[str, ...]
    row_numbers: Ints
    """The number in the table of each row of `data`."""
    rulings: tuple[Ruling, ...] = ()
    findings: tuple[str, ...] = ()
    """Those of the `notes` that come from retrievers."""
    queries: QueryPlan | None = None
    gatherer: Gatherer | None = None

    def disclosure(self, table: Table | None) -> list[str]:
        """What fitting, and then filling `table`, would send off this machine."""
        lines, settings, wanted = [], self.session.settings, self.data.wanted
        if self.gatherer and self.session.remote:
            known = {name: one.samples.rows for name, one in self.data.examples.items()}
            asked = asked_rows(table, self.schema, self.guards, wanted, settings) if table else {}
            lines = self.gatherer.disclose(known, asked)
        reranker = self.session.reranker
        return [*lines, *disclose_chat(settings), *(reranker.disclosure() if reranker else ())]


def make_plan(
    table: Table, session: Session, *, every_column: bool, origin: Path | None = None
) -> Plan:
    """Plan to learn the columns with gaps to fill or, for later tables, `every_column`."""
    session = session.naming(table.columns)
    settings, header = session.settings, tuple(table.columns)
    table = WidenedTable(table, settings.added)
    taught = untaught = read_copied(table, settings)
    if rulings := read_rulings(session.decisions, untaught.schema, table):
        taught = read_copied(TaughtTable(table, untaught.schema, rulings), settings)
    table, schema, sample, count, copied = taught
    rows, gaps, order = shuffled(*parse(schema, sample), settings.seed)
    # Which cells were reviewed says nothing of where the table has gaps, or of which are meant.
    own_rows, own_gaps = rows, gaps
    if rulings:
        own_rows, own_gaps, _ = shuffled(*parse(schema, untaught.sample), settings.seed)
    timeline = find_timeline(rows, schema.columns, settings)
    schema = _with_transforms(schema, rows, timeline.time if timeline else ())
    notes = [*schema.notes, *([timeline.describe()] if timeline else ())]
    gappy = {name for name, mask in own_gaps.items() if mask.any()}
    if count > len(rows):
        notes.append(f"Learned from a sample of {len(rows):,} rows (--set max_training_rows=N).")
        gappy |= _gappy_among(untaught.table, schema, gaps.keys() - gappy)
    top = first_rows(table.chunks() if count > len(rows) else [sample], _ORDERED_ROWS)
    head, filled = parse(schema, top)[0], [n for n in gaps if every_column or n in gappy]
    recurrences = find_recurrences(head, schema.columns, filled) if settings.recipe.stacked else ()
    own_top = first_rows(untaught.table.chunks(), _ORDERED_ROWS) if rulings else None
    once = written_once(parse(schema, own_top)[0] if own_top else head, schema.columns)
    once = [] if any(rule.column in once for rule in recurrences) else once
    guards = learn_guards(own_rows, own_gaps, schema.columns, settings, timeline, once)
    guards = guards.trusting(set(_by_example(session, schema, rows, head, guards)))

    wanted = {}
    looked_up = {one.column for one in settings.lookup}
    for name in fillable((n for n in schema.columns if n not in looked_up), settings):
        unguarded = _unguarded(name, rows, gaps, guards, settings)
        elsewhere = not gaps[name].any() or (session.retrievers and guards.yields_to_evidence(name))
        needed = every_column or unguarded.any() or (name in gappy and elsewhere)
        if needed and (rows.known(name).any() or session.retrievers or session.reranker):
            wanted[name] = unguarded

    whole = None
    if timeline and wanted and count > len(rows):
        if count * len(schema.columns) > MOST_SERIES_CELLS:
            notes.append(
                f"The table has over {MOST_SERIES_CELLS:,} cells, so neighbours in time come from "
                "the sample alone. For closer fills, run it in parts or --ignore some columns."
            )
        else:
            parsed = parse_table(schema, table, settings.seed)
            whole = WholeTable(
                parsed[0], {n: _unguarded(n, *parsed, guards, settings) for n in wanted}
            )

    folds = np.arange(len(rows)) % N_FOLDS
    holdout = Holdout(rows, gaps, folds, timeline, settings.seed)
    examples = {
        name: holdout.hold_out(schema.columns[name], mask)
        for name, mask in wanted.items()
        if rows.known(name).any()
    }
    data = TrainingData(
        rows, folds, schema.columns, examples, settings, session.runtime, timeline, wanted, whole
    )
    ordered = tuple(name for name in gaps if name in gappy or name in copied)
    numbers = cast(Ints, sample.numbers)[order]
    plan = Plan(
        session,
        header,
        schema,
        guards,
        data,
        gaps,
        ordered,
        tuple(notes),
        recurrences,
        find_sorted(head, filled) if settings.recipe.stacked else (),
        numbers,
        rulings,
    )
    return _with_retrievers(plan, origin) if session.retrievers else plan


def _by_example(
    session: Session, schema: Schema, rows: Rows, head: Rows, guards: Guards
) -> Iterator[str]:
    """The sparse columns whose known cells are examples of a rule, and no sign of meant gaps.

    They stand at the top, or they are texts of their own. A refund that equals its row's price
    is neither.
    """
    settings, examples = session.settings, {}
    folds, weak = np.arange(len(rows)) % N_FOLDS, guards.weak(settings)
    for name in fillable((name for name in schema.columns if name in weak), settings):
        column, known = schema.columns[name], np.flatnonzero(rows.known(name))
        on_top = head.known(name)[: len(known)].sum() >= min(len(known), len(head))
        copies = (np.mean(rows.text[n][known] == rows.text[name][known]) > 0.5 for n in rows.text)
        if len(known) > 1 and (on_top or (column.mostly_unique and sum(copies) == 1)):
            samples = Samples(column, rows.view(known), [()] * len(known))
            examples[name] = LabeledSamples.of(samples, rows, known, folds[known])
    data = TrainingData(rows, folds, schema.columns, examples, settings, session.runtime)
    for method in (one for one in session.methods.values() if one.exact and examples):
        yield from (result.column for result in method.fit(data))


def fillable(columns: Iterable[str], settings: Settings) -> list[str]:
    """Those of `columns` that the user lets us fill."""
    chosen = (name for name in columns if not settings.fill or name in settings.fill)
    return [name for name in chosen if name not in settings.leave]


def asked_rows(
    table: Table, schema: Schema, guards: Guards, columns: Collection[str], settings: Settings
) -> dict[str, Rows]:
    """The rows whose gaps the retrievers will be asked about, by column."""
    parts, count = [], 0
    for chunk in table.chunks() if columns else ():
        gaps = parse(schema, chunk)[1]
        parts.append((chunk, np.any([gaps[name] for name in columns], axis=0)))
        count += parts[-1][1].sum()
        if count > _MOST_DISCLOSED_ROWS:
            break
    if not parts:
        return {}
    rows, gaps = parse(schema, join_chunks(parts))
    asked = {}
    for name in columns:
        may_be_stated = guards.yields_to_evidence(name)
        cells = gaps[name] if may_be_stated else _unguarded(name, rows, gaps, guards, settings)
        asked[name] = rows.take(np.flatnonzero(cells))
    return asked


def _unguarded(name: str, rows: Rows, gaps: Gaps, guards: Guards, settings: Settings) -> Bools:
    return gaps[name] & (guards.reasons(name, rows, gaps, settings) == "")


def _with_transforms(schema: Schema, rows: Rows, times: Collection[str]) -> Schema:
    columns = {
        name: replace(
            one, transform=Transform.of(name, rows.numbers[name][rows.known(name)], one.form)
        )
        for name, one in schema.columns.items()
        if one.form and name not in times
    }
    return replace(schema, columns=schema.columns | columns)


def _gappy_among(table: Table, schema: Schema, names: Collection[str]) -> set[str]:
    """Those of the named columns that have a gap anywhere in the table."""
    return {
        name
        for chunk in (table.chunks() if names else ())
        for name in names
        if not schema.columns[name].gap_texts.isdisjoint(map(str.strip, set(chunk.cells[name])))
    }


def _with_retrievers(plan: Plan, origin: Path | None) -> Plan:
    data, settings = plan.data, plan.session.settings
    queries = plan_queries(data.rows, data.columns, settings)
    gatherer = Gatherer(plan.session.retrievers, queries, settings)
    known = KnownCells(
        text=data.rows.text,
        kinds={name: column.kind for name, column in data.columns.items()},
        targets=list(data.wanted),
        folds=data.folds,
        origin=origin,
        device=settings.device,
        language_models=settings.recipe.pretrained,
        seed=settings.seed,
        masked=plan.session.masked,
        descriptions=settings.added,
    )
    findings = tuple(gatherer.fit(known))
    notes = (*plan.notes, *findings)
    return replace(plan, queries=queries, gatherer=gatherer, notes=notes, findings=findings)
