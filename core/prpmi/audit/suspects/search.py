"""Hear every witness about a table, and list the cells that they doubt."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prpmi.audit.corrections import patch_chunks, within
from prpmi.audit.reading import HeldTable, read_contents
from prpmi.audit.suspects.dissent import doubt_dissenters
from prpmi.audit.suspects.entities import find_entities
from prpmi.audit.suspects.forecasts import Forecaster
from prpmi.audit.suspects.forms import doubt_forms
from prpmi.audit.suspects.labels import Labels, doubt_swaps
from prpmi.audit.suspects.numbers import Numbers, doubt_numbers
from prpmi.audit.suspects.records import LIKELY, MOST_SURE, Findings, Suspect
from prpmi.audit.suspects.sources import doubt_sources
from prpmi.audit.suspects.strays import doubt_strays
from prpmi.audit.suspects.sums import doubt_sums
from prpmi.audit.suspects.typos import Speller, Variant, doubt_typos
from prpmi.audit.suspects.verdicts import in_order, settle
from prpmi.choose.equations.rulebook import Rulebook
from prpmi.files.records import Patch, Table
from prpmi.pipeline.plan import make_plan
from prpmi.pipeline.records import CellOutcome
from prpmi.pipeline.session import Session
from prpmi.profile.column import Column
from prpmi.unread import LANGUAGE_MODEL, Unread

UNREAD: Unread = (
    (*LANGUAGE_MODEL, "model.encoder", "preset", "precision", "every_gap"),
    "check fills no gap and has no language model",
)


def check_table(table: Table, session: Session, origin: Path | None = None) -> Findings:
    """List the cells that are more likely wrong than right, or reach `min_confidence`."""
    least = session.settings.min_confidence or LIKELY
    table, session = HeldTable(table), session.with_settings(preset="fast")
    plan = make_plan(table, session, every_column=True, origin=origin)
    schema, names = plan.profile.schema, list(plan.held)
    contents = read_contents(table, schema)
    checked = {n: int(contents.rows.known(n).sum()) + len(contents.strays[n]) for n in names}
    entities = find_entities(contents.rows, schema.columns, session.settings.seed)
    doubts: list[Suspect] = []
    notes = [*table.notes, *plan.notes]
    if reports := entities.reports:
        doubts, note = doubt_sources(contents, reports)
        notes.append(note)
        names = [name for name in names if name not in reports.columns]
    for name in names:
        doubts += doubt_dissenters(contents, name, entities.keys[name])
    for name, column in schema.columns.items():
        if column.form and name in checked:
            doubts += doubt_strays(column, column.form, contents.strays[name], checked[name])
    # Only an outside source can foretell an id or a name.
    foretold = [name for name in names if plan.gatherer or not schema.columns[name].mostly_unique]
    forecaster = Forecaster.fit(plan, contents.rows, foretold)
    doubts += _doubt_forecasts(forecaster, [schema.columns[name] for name in foretold])
    grounds = {name: {*entities.keys[name], *forecaster.relies_on(name)} for name in checked}
    book = Rulebook.learn(plan.profile.rows, schema.columns)
    doubts += doubt_sums(book, contents.rows)
    for rule in book.equations:
        for name in grounds.keys() & rule.columns:
            grounds[name].update(rule.columns)
    settled = settle([one for one in doubts if one.column in checked], grounds, table.columns)
    # An odd form says nothing about the value, so it yields to every doubt of that.
    forms = (one for name in checked for one in doubt_forms(schema.columns[name], contents))
    listed = {(one.row, one.column): one for one in (*forms, *settled) if one.confidence >= least}
    suspects = list(_as_written(in_order(listed.values(), table.columns), table))
    return Findings(suspects, checked, schema, tuple(notes))


def repair_patches(table: Table, findings: Findings) -> Iterator[Patch]:
    """A patch for each chunk, with the suggestions that the table can hold."""
    outcomes = [
        CellOutcome(one.row, one.column, one.suggestion, one.confidence, one.method, one.source)
        for one in findings.suspects
        if one.suggestion
    ]
    return (patch for patch, _ in patch_chunks(table, outcomes, findings.schema))


def _doubt_forecasts(forecaster: Forecaster, columns: Sequence[Column]) -> Iterator[Suspect]:
    rows = forecaster.rows
    variants: list[Variant] = []
    for column in columns:
        if column.form:
            numbers = Numbers.of(column, column.form, rows.numbers[column.name])
            for forecast in forecaster.forecasts(column.name):
                yield from doubt_numbers(numbers, forecast)
        else:
            speller = Speller(Labels.of(column.name, rows.text[column.name]))
            for forecast in forecaster.forecasts(column.name):
                yield from doubt_swaps(speller.labels, forecast)
                variants += speller.variants(forecast)
    labelled = sum(int(rows.known(column.name).sum()) for column in columns if not column.form)
    yield from doubt_typos(variants, labelled)


def _as_written(suspects: Sequence[Suspect], table: Table) -> Iterator[Suspect]:
    """The suspects with their cells' own text. A locked cell, such as a formula, is none."""
    for chunk in table.chunks():
        for suspect in within(suspects, chunk):
            at, locked = suspect.row - 1 - chunk.start, chunk.locked.get(suspect.column)
            if locked is None or not locked[at]:
                confidence = round(float(min(suspect.confidence, MOST_SURE)), 4)
                yield suspect._replace(value=chunk.cells[suspect.column][at], confidence=confidence)
