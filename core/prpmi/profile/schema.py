"""Infer the columns of a table, and parse its rows with them."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from prpmi.profile.column import Column
from prpmi.profile.conventions import agreed
from prpmi.profile.kinds import Kind
from prpmi.profile.labels import are_row_numbers
from prpmi.profile.markers import by_column, spellings_of
from prpmi.profile.rows import Rows
from prpmi.profile.survey import Survey
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Texts

Cells = Mapping[str, Texts]
"""A table's raw cell text by column, with "" for an empty cell."""

NAMED_COLUMNS = 6
"""How many columns a finding lists by name."""


@dataclass(frozen=True)
class Schema:
    """The columns that are read, in the table's order."""

    columns: dict[str, Column]
    notes: tuple[str, ...] = ()
    """What was made of the texts that look like gaps, in the rows that were profiled."""

    def parse(self, cells: Cells) -> tuple[Rows, dict[str, Bools]]:
        """The parsed view of `cells`, and where each column's gaps are."""
        text, numbers, gaps = {}, {}, {}
        for name, column in self.columns.items():
            text[name], values, gaps[name] = column.parse(cells[name])
            if values is not None:
                numbers[name] = values
        return Rows(text, numbers), gaps

    def with_zeros_as_gaps(self) -> "Schema":
        """This schema, reading the markers that may mean zero as gaps."""
        columns = {
            name: replace(column, markers=column.markers + column.maybe_zero, maybe_zero=())
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns)

    def findings(self) -> list[str]:
        """Sentences on what was treated as a gap, and what was not."""
        return list(self.notes)


def infer_schema(cells: Cells, settings: Settings, hints: Mapping[str, Kind] = {}) -> Schema:
    """Infer every column that is not ignored. `hints` are the kinds that the source declares."""
    missing = by_column(settings.missing, cells)
    real = by_column(settings.columns.not_missing, cells)
    surveys = []
    for name, texts in cells.items():
        if name not in settings.ignore:
            counts = Counter(map(str.strip, texts))
            del counts[""]
            markers = spellings_of(missing[name] - real[name] - {""}, counts)
            kinds = settings.kinds.get(name), hints.get(name)
            surveys.append(Survey(name, counts, markers, real[name], *kinds))
    mark, day_first = _conventions(surveys, settings)
    columns = {survey.name: survey.column(mark, day_first) for survey in surveys}
    for survey in surveys:
        if not survey.chosen and _counts_rows(columns[survey.name], columns, cells):
            columns[survey.name] = replace(survey, chosen=Kind.IDENTIFIER).column(mark, day_first)
    if settings.every_gap:
        columns = Schema(columns).with_zeros_as_gaps().columns
    return Schema(columns, _notes(surveys, columns))


def _counts_rows(column: Column, columns: Mapping[str, Column], cells: Cells) -> bool:
    if column.kind is not Kind.INTEGER or not column.form or not column.form.notation.plain:
        return False
    others = (
        other.form.parse(cells[other.name])
        for other in columns.values()
        if other.form and other.kind is not Kind.DATE and other is not column
    )
    return are_row_numbers(column.name, column.form.parse(cells[column.name]), others)


def _conventions(surveys: list[Survey], settings: Settings) -> tuple[str | None, bool | None]:
    """The decimal mark and the order of day and month, for columns that do not show their own."""
    # A typed column's text is ours, and says nothing about the habits of the table's author.
    written = [survey for survey in surveys if not (survey.declared and survey.declared.numeric)]
    mark = settings.columns.decimal_mark or agreed(survey.shown_mark for survey in written)
    day_first = settings.columns.day_first
    if day_first is None:
        day_first = agreed(survey.shown_order for survey in written)
    if day_first is None and mark == ",":
        day_first = True  # as it does wherever decimal commas are written
    return mark, day_first


def _notes(surveys: list[Survey], columns: Mapping[str, Column]) -> tuple[str, ...]:
    gaps: dict[str, list[str]] = {}
    values: dict[str, list[str]] = {}
    for survey in surveys:
        column = columns[survey.name]
        for found, texts in ((gaps, column.markers), (values, column.literals)):
            for text in texts:
                if text in survey.counts:
                    found.setdefault(text, []).append(survey.name)
    return (
        *(f"{text!r} was treated as a gap in {_listed(names)}." for text, names in gaps.items()),
        *(f"{text!r} was kept as a value in {_listed(names)}." for text, names in values.items()),
        *(
            f"{text!r} may mean zero in {survey.name}, so it stays as written "
            f"(--missing {shlex.quote(f'{survey.name}={text}')} makes it a gap)."
            for survey in surveys
            for text in columns[survey.name].maybe_zero
            if text in survey.counts
        ),
    )


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = len(names) - NAMED_COLUMNS
    return ", ".join(names[:NAMED_COLUMNS]) + (f" and {more} more" if more > 0 else "")
