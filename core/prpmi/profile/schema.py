"""Infer the columns of a table, and parse its rows with them."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from prpmi.profile.excerpts import excerpts
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.values.column import Column
from prpmi.values.distinct import agreed
from prpmi.values.inference import Survey
from prpmi.values.kinds import Kind, are_row_numbers
from prpmi.values.markers import by_column, spellings_of

Cells = Mapping[str, Texts]
"""A table's raw cell text by column, with "" for an empty cell."""
NAMED_COLUMNS = 6
"""How many columns a finding lists by name."""


@dataclass(frozen=True)
class Rows:
    """Rows by column, without the ignored columns. The arrays are shared: never change them."""

    text: Mapping[str, Texts]
    """Every column's cells in their tidy spelling, with "" where no value is known."""
    numbers: Mapping[str, Floats]
    """The numeric columns' values, with NaN where none is known."""
    written: Mapping[str, Texts] = field(default_factory=dict)
    """The numeric columns' cells as the table has them, with the texts that are no numbers."""

    def __len__(self) -> int:
        return len(next(iter(self.text.values()), ()))

    def known(self, column: str) -> Bools:
        """Which rows have a value in `column`."""
        return self.text[column].astype(bool)

    def as_written(self, column: str) -> Texts:
        """A column's cells, without the respelling of its numbers and dates."""
        return self.written[column] if column in self.written else self.text[column]

    def take(self, positions: Ints) -> "Rows":
        """The rows at `positions`."""
        return Rows(
            {name: cells[positions] for name, cells in self.text.items()},
            {name: cells[positions] for name, cells in self.numbers.items()},
            _lazily(self.written, positions),
        )

    def view(self, positions: Ints) -> "Rows":
        """As `take`, but a column is copied only when it is first read."""
        return Rows(*(_lazily(one, positions) for one in (self.text, self.numbers, self.written)))

    def hide(self, hidden: Mapping[str, Bools]) -> "Rows":
        """These rows with the marked cells of each named column blank."""
        text, numbers = dict(self.text), dict(self.numbers)
        for name, mask in hidden.items():
            text[name] = np.where(mask, "", text[name])
            if name in numbers:
                numbers[name] = np.where(mask, np.nan, numbers[name])
        return self.changed(text, numbers)

    def changed(self, text: Mapping[str, Texts], numbers: Mapping[str, Floats]) -> "Rows":
        """These rows with other cells. Those that stay the same keep the way they are written."""

        def written(name: str) -> Texts:
            return np.where(text[name] == self.text[name], self.written[name], text[name])

        return Rows(text, numbers, LazyColumns(self.written.keys(), cache(written)))

    def record(self, position: int) -> dict[str, str]:
        """The known cells of one row."""
        return {name: cells[position] for name, cells in self.text.items() if cells[position]}


class LazyColumns(Mapping[str, Any]):
    """Columns that are made when they are read."""

    def __init__(
        self,
        names: Collection[str],
        make: Callable[[str], Any],
        make_part: Callable[[str, Ints], Any] | None = None,
    ) -> None:
        """`make_part` spares making a whole column where only some of its cells are read."""
        self._names, self._make, self.make_part = names, make, make_part

    def __getitem__(self, name: str) -> Any:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def cells_at(columns: Mapping[str, Any], name: str, positions: Ints) -> Any:
    """The same as `columns[name][positions]`."""
    if isinstance(columns, LazyColumns) and columns.make_part:
        return columns.make_part(name, positions)
    return columns[name][positions]


def _lazily(columns: Mapping[str, Any], positions: Ints) -> LazyColumns:
    return LazyColumns(columns.keys(), cache(partial(cells_at, columns, positions=positions)))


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

        def written(name: str) -> Texts:
            column, blank = self.columns[name], gaps[name]
            if column.form and column.codes:
                blank = blank | np.isin(column.form.parse(cells[name]), column.codes)
            return np.where(blank, "", cells[name])

        return Rows(text, numbers, LazyColumns(numbers.keys(), cache(written))), gaps

    def with_zeros_as_gaps(self) -> "Schema":
        """This schema, reading the markers that may mean zero as gaps."""
        columns = {
            name: replace(column, markers=column.markers + column.maybe_zero, maybe_zero=())
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns)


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
    verbatim = set(excerpts(cells, columns))
    for survey in surveys:
        if survey.name in verbatim and not (survey.chosen and survey.chosen.numeric):
            columns[survey.name] = replace(survey.labels(), spellings={}, verbatim=True)
        elif not survey.chosen and _counts_rows(columns[survey.name], columns, cells):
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
    shown = agreed(survey.shown_mark for survey in written)
    mark = settings.columns.decimal_mark or shown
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
