"""Hear every witness about a table, and list the cells that they doubt."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from prpmi.audit.corrections import patch_chunks, within
from prpmi.audit.reading import Contents, read_contents
from prpmi.audit.suspects.dissent import doubt_dissenters
from prpmi.audit.suspects.entities import find_entities
from prpmi.audit.suspects.forecasts import Forecaster
from prpmi.audit.suspects.labels import Labels, doubt_swaps
from prpmi.audit.suspects.numbers import Numbers, doubt_numbers
from prpmi.audit.suspects.records import LIKELY, MOST_SURE, Findings, Suspect
from prpmi.audit.suspects.sources import doubt_sources
from prpmi.audit.suspects.strays import doubt_strays
from prpmi.audit.suspects.typos import Speller, Variant, doubt_typos
from prpmi.files.records import Patch, Table
from prpmi.pipeline.plan import Plan, make_plan
from prpmi.pipeline.records import CellOutcome
from prpmi.pipeline.session import Session


def check_table(table: Table, session: Session, origin: Path | None = None) -> Findings:
    """List the cells that are more likely wrong than right, or reach `min_confidence`."""
    least = session.settings.min_confidence or LIKELY
    session = session.with_settings(preset="fast")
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
    doubts += _doubt_forecasts(plan, contents, names)
    merged = _merged((one for one in doubts if one.column in checked), table.columns)
    suspects = list(_as_written([one for one in merged if one.confidence >= least], table))
    return Findings(suspects, checked, schema, tuple(notes))


def repair_patches(table: Table, findings: Findings) -> Iterator[Patch]:
    """A patch for each chunk, with the suggestions that the table can hold."""
    outcomes = [
        CellOutcome(one.row, one.column, one.suggestion, one.confidence, one.method, one.source)
        for one in findings.suspects
        if one.suggestion
    ]
    return (patch for patch, _ in patch_chunks(table, outcomes, findings.schema))


def _doubt_forecasts(plan: Plan, contents: Contents, names: Sequence[str]) -> Iterator[Suspect]:
    rows, columns = contents.rows, plan.profile.schema.columns
    # Only an outside source can foretell an id or a name.
    names = [name for name in names if plan.gatherer or not columns[name].mostly_unique]
    forecaster = Forecaster.fit(plan, rows, names)
    variants: list[Variant] = []
    for name in names:
        if form := columns[name].form:
            numbers = Numbers.of(columns[name], form, rows.numbers[name])
            for forecast in forecaster.forecasts(name):
                yield from doubt_numbers(numbers, forecast)
        else:
            speller = Speller(Labels.of(name, rows.text[name]))
            for forecast in forecaster.forecasts(name):
                yield from doubt_swaps(speller.labels, forecast)
                variants += speller.variants(forecast)
    labelled = sum(int(rows.known(name).sum()) for name in names if not columns[name].form)
    yield from doubt_typos(variants, labelled)


def _merged(doubts: Iterable[Suspect], columns: Sequence[str]) -> list[Suspect]:
    """Each cell's gravest doubt, with the suggestion of the gravest that has one."""
    places = {name: place for place, name in enumerate(columns)}
    cells: dict[tuple[int, int], Suspect] = {}
    for doubt in sorted(doubts, key=attrgetter("confidence"), reverse=True):
        cell = (doubt.row, places[doubt.column])
        gravest = cells.setdefault(cell, doubt)
        if doubt.suggestion and not gravest.suggestion:
            cells[cell] = doubt._replace(confidence=gravest.confidence)
    return [cells[cell] for cell in sorted(cells)]


def _as_written(suspects: Sequence[Suspect], table: Table) -> Iterator[Suspect]:
    """The suspects with their cells' own text. A locked cell, such as a formula, is none."""
    for chunk in table.chunks():
        for suspect in within(suspects, chunk):
            at, locked = suspect.row - 1 - chunk.start, chunk.locked.get(suspect.column)
            if locked is None or not locked[at]:
                confidence = round(float(min(suspect.confidence, MOST_SURE)), 4)
                yield suspect._replace(value=chunk.cells[suspect.column][at], confidence=confidence)
