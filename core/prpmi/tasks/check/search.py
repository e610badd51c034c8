"""Run every detector on a table, and keep one finding for each cell.

A cell is suspect when a slip explains it better than its being right does. Surprise is not enough:
a rare value in an unpredictable column is left alone.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from prpmi.constraints.rulebook import Rulebook
from prpmi.io.table import Patch, Table
from prpmi.pipeline.plan import make_plan
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.dittos import CopiedDown
from prpmi.tasks.apply import patch_chunks, within
from prpmi.tasks.check import forms as strays
from prpmi.tasks.check import labels as typos
from prpmi.tasks.check import numbers, sources
from prpmi.tasks.check.conflicts import Conflicts
from prpmi.tasks.check.dependencies import find_entities
from prpmi.tasks.check.findings import LIKELY, MOST_SURE, Findings, Suspect
from prpmi.tasks.check.forecasts import Forecaster
from prpmi.tasks.check.forms import doubt_forms, doubt_unreadable
from prpmi.tasks.check.labels import Labels, Speller, Variant, doubt_swaps, doubt_typos
from prpmi.tasks.check.numbers import Numbers, doubt_numbers, doubt_sums
from prpmi.tasks.check.sources import doubt_sources
from prpmi.tasks.reading import HeldTable, read_contents
from prpmi.values.column import Column

_ON_THEIR_OWN = (numbers.METHOD, sources.METHOD, strays.UNREADABLE, typos.METHOD)
"""These doubts stand whatever else is wrong in the row."""
_TIE = 0.05

Grounds = Mapping[str, Collection[str]]
"""For each column, the columns that it is judged by."""


def in_order(suspects: Iterable[Suspect], columns: Sequence[str]) -> list[Suspect]:
    """The suspects by row, and then in the order of `columns`."""
    places = {name: place for place, name in enumerate(columns)}
    return sorted(suspects, key=lambda one: (one.row, places[one.column]))


def settle(doubts: Iterable[Suspect], grounds: Grounds, columns: Sequence[str]) -> list[Suspect]:
    """The doubts that stand, one for each cell."""
    merged = in_order(_merged(doubts), columns)
    rows = (list(row) for _, row in groupby(merged, attrgetter("row")))
    return [kept for row in rows for one in row if (kept := _among(one, row, grounds))]


def _merged(doubts: Iterable[Suspect]) -> Iterable[Suspect]:
    """Each cell's gravest doubt, with the suggestion of the gravest that has one."""
    cells: dict[tuple[int, str], Suspect] = {}
    for doubt in sorted(doubts, key=attrgetter("confidence"), reverse=True):
        cell = (doubt.row, doubt.column)
        gravest = cells.setdefault(cell, doubt)
        if doubt.suggestion and doubt.confidence >= LIKELY and not gravest.suggestion:
            cells[cell] = doubt._replace(confidence=gravest.confidence)
    return cells.values()


def _among(suspect: Suspect, row: Sequence[Suspect], grounds: Grounds) -> Suspect | None:
    """A wrong country makes the town look wrong too, and mending both would mend nothing."""
    if suspect.method in _ON_THEIR_OWN:
        return suspect
    rivals = (one for one in row if one is not suspect and one.column in grounds[suspect.column])
    rival = max(rivals, key=attrgetter("confidence"), default=None)
    if rival is None or rival.confidence < suspect.confidence - _TIE:
        return suspect
    if rival.confidence > suspect.confidence + _TIE or rival.method in _ON_THEIR_OWN:
        return None
    evidence = f"it conflicts with {rival.column} = {rival.value}, and either may be wrong"
    confidence = min(suspect.confidence, LIKELY)
    return suspect._replace(suggestion="", confidence=confidence, evidence=evidence)


_METHODS = ("groups", "trees", "fields", "spans")


def for_check(session: Session) -> Session:
    """Warn of the settings that a check does not read."""
    idle = dict.fromkeys(("preset", "precision", "every_gap"), "check fills no gap")
    return session.with_methods(*_METHODS).checked(idle)


def check_table(table: Table, session: Session, origin: Path | None = None) -> Findings:
    """List the cells that are more likely wrong than right, or reach `min_confidence`."""
    least = session.settings.min_confidence or LIKELY
    methods = _METHODS if session.retrievers else _METHODS[:2]
    table, session = (
        HeldTable(table),
        session.with_settings(preset="fast", add=(), lookup=()).with_methods(*methods),
    )
    plan = make_plan(table, replace(session, decisions=()), every_column=True, origin=origin)
    schema, names = plan.schema, list(plan.data.examples)
    contents = read_contents(CopiedDown(table, schema, plan.session.settings.fill_down), schema)
    checked = {n: int(contents.rows.known(n).sum()) + len(contents.strays[n]) for n in names}
    entities = find_entities(contents.rows, schema.columns, session.settings.seed)
    doubts: list[Suspect] = []
    notes = [*table.notes, *plan.notes]
    if reports := entities.reports:
        doubts, note = doubt_sources(contents, reports)
        notes.append(note)
        names = [name for name in names if name not in reports.columns]
    reported = reports.columns if reports else ()
    keys = {name: some for name, some in entities.keys.items() if name not in reported}
    conflicts = Conflicts(contents, keys)
    doubts += (one for one in conflicts.suspects() if one.column not in reported)
    for name, column in schema.columns.items():
        if column.form and name in checked:
            doubts += doubt_unreadable(column, column.form, contents.strays[name], checked[name])
    # Only an outside source can foretell an id or a name.
    foretold = [name for name in names if plan.gatherer or not schema.columns[name].mostly_unique]
    forecaster = Forecaster.fit(plan, contents.rows, foretold)
    doubts += _doubt_forecasts(forecaster, [schema.columns[name] for name in foretold])
    grounds = {name: {*conflicts.linked(name), *forecaster.relies_on(name)} for name in checked}
    book = Rulebook.learn(plan.data.rows, schema.columns)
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
