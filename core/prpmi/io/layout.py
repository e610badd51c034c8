"""Find the table among the rows of a sheet or a text file, and cut it into chunks.

Titles, units, totals and remarks are not data: nothing is learned from them or written into them.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, islice
from typing import TypeVar

import numpy as np

from prpmi.io.margins import (
    MAX_MARGIN_ROWS,
    SUM_LABEL,
    Asides,
    Row,
    could_be_data,
    find_footer,
    find_top,
    is_subtotal,
)
from prpmi.io.table import CHUNK_CHARACTERS, Sum, chunk_rows
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 1_000_000
SAMPLE_ROWS = 200


class EmptyTableError(PrpmiError):
    """A file or a sheet holds no value."""


@dataclass(frozen=True)
class Layout:
    """Where the table lies."""

    header: int | None
    """The position of the row of names."""
    body: range
    """The positions of the data rows, with any blank rows among them."""
    fields: dict[str, int]
    """Each column's name and its place in a row."""
    heading: Sequence[str] | None
    """The header's cells. Files that were joined end to end repeat them among the data."""
    asides: set[int]
    """The positions of the rows in the body that are headings, notes or sums."""
    notes: list[str]
    """What was passed over, for the user."""
    totals: set[int]
    """The positions of the sums under the body."""

    @cached_property
    def width(self) -> int:
        """The place just after the last column."""
        return max(self.fields.values()) + 1

    def is_data(self, position: int, cells: Sequence[str]) -> bool:
        repeats_header = cells == self.heading and self.width > 1
        inside = position in self.body and position not in self.asides
        return inside and not (repeats_header or is_blank(cells, self.width))

    def sums(self, rows: Iterable[Sequence[str]]) -> list[Sum]:
        """The asides and the totals among all `rows` of the file."""
        sums, below, wanted = [], 0, self.asides | self.totals
        for position, cells in enumerate(rows if wanted else ()):
            below += self.is_data(position, cells)
            if position in wanted:
                row = Row(position, cells)
                sums.append(Sum(below, {name: row.at(at) for name, at in self.fields.items()}))
        return sums


def is_blank(cells: Sequence[str], width: int = 0) -> bool:
    """Whether a row holds nothing. In a table of one column, a quoted empty cell is a row."""
    for cell in cells:
        if cell.strip():
            return False
    return not (width == len(cells) == 1 and not cells[0])


def unique_names(labels: Iterable[str]) -> list[str]:
    """Name blank labels by their place, and number the repeats: "column 2", "price (2)"."""
    names = [label or f"column {place}" for place, label in enumerate(labels, 1)]
    check_columns(len(names))
    taken, counts = set(names), Counter[str]()
    for place, name in enumerate(names):
        counts[name] += 1
        if counts[name] > 1:
            while f"{name} ({counts[name]})" in taken:
                counts[name] += 1
            names[place] = f"{name} ({counts[name]})"
    return names


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise PrpmiError(
            f"The table has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Keep only the columns that bear on the gaps."
        )


def check_cells(cells: Iterable[str], where: str) -> None:
    if max(map(len, cells), default=0) > MAX_CELL_CHARACTERS:
        raise PrpmiError(
            f"{where}: a cell is past the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it."
        )


def find_layout(
    rows: Callable[[], Iterable[Sequence[str]]],
    source: str,
    header: int | None = None,
    sheet: bool = False,
    find_asides: bool = True,
) -> Layout:
    """Read all `rows`. `header` counts from 1, with 0 for none; None means find it.

    The rows of a `sheet` end at their last value, so a short header means nothing there.
    """

    def filled() -> Iterator[Row]:
        return (Row(*row) for row in enumerate(rows()) if not is_blank(row[1], 1))

    rest = (row for row in filled() if row.position + 1 >= (header or 0))
    sample = list(islice(rest, SAMPLE_ROWS))
    if not any(row.values for row in sample):
        raise EmptyTableError(f"{source} is empty{f' from row {header} on' if header else ''}.")
    check_columns(max(len(row.cells) for row in sample))
    top, below = (0, min(header, 1)) if header is not None else find_top(sample, find_asides)
    heading = sample[top].cells if below > top else None
    labels = _labels(heading or [], sample[below:])
    if not sheet and heading and _has_row_names(sample[top], sample[below:]):
        labels = ["", *labels[:-1]]
    unnamed = {field for field, label in enumerate(labels) if not label}
    last_rows, subtotals = deque[Row](maxlen=MAX_MARGIN_ROWS), dict[int, str]()
    asides, body = Asides(sample[below:], labels, sheet), chain(sample[below:], rest)
    for row in asides.scan(body) if find_asides else body:
        if last_rows and is_subtotal(row, last_rows[-1]):
            subtotals[row.position] = row.values[0]
        last_rows.append(row)
        if unnamed:
            unnamed = {field for field in unnamed if not row.at(field)}
    fields = {name: at for at, name in enumerate(unique_names(labels)) if at not in unnamed}
    kept = list(last_rows)
    while kept and kept[-1].position in asides.found:
        kept.pop()
    footer = find_footer(kept, len(fields))
    kept = kept[: len(kept) - len(footer)]
    span = range(sample[below].position, kept[-1].position + 1) if kept else range(0)
    asides.found |= subtotals
    if find_asides and kept:

        def data() -> Iterator[Row]:
            return (r for r in filled() if r.position in span and r.position not in asides.found)

        asides.find_grand_totals([*islice(data(), 1), kept[-1]], data)
    notes = _top_notes(sample, top, below, doubt=header is None)
    after = [*footer, *filter(None, [asides.next_table])]
    return Layout(
        header=sample[top].position if heading else None,
        body=span,
        fields=fields,
        heading=heading,
        asides=set(asides.found),
        notes=[*notes, *_body_notes(asides.found, after)],
        totals={row.position for row in footer if SUM_LABEL.search(row.values[0])},
    )


def _labels(header: Sequence[str], data: list[Row]) -> list[str]:
    """The header's cells, as many as most rows have."""
    labels = [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in header]
    lengths = Counter(len(row.cells) for row in data)
    usual = max(lengths, key=lambda length: (lengths[length], -length), default=0)
    return labels + [""] * (usual - len(labels))


def _has_row_names(header: Row, data: list[Row]) -> bool:
    """Whether each row starts with a name that has no cell in the header, as R writes them."""
    return (
        {len(row.cells) for row in data} == {len(header.cells) + 1}
        and len({row.at(0) for row in data}) == len(data) > 1
        and any(row.at(len(header.cells)) for row in data)
    )


def _top_notes(sample: list[Row], top: int, below: int, doubt: bool) -> list[str]:
    notes, row = [], sample[top].position + 1
    if below == top:
        notes.append("The table has no header, so columns are named by place (file.header).")
    elif top:
        notes.append(f"The header is row {row}; the rows above stay as they are (file.header).")
    elif doubt and could_be_data(sample[top], sample[below:]):
        notes.append(f"Row {row} was taken as the header. If it is data, use --set file.header=0.")
    if below > top + 1:
        notes.append(
            f"Row {sample[top + 1].position + 1} belongs to the header and stays as it is."
        )
    return notes


def _body_notes(asides: dict[int, str], after: list[Row]) -> list[str]:
    notes, end = [], after[0].position if after else math.inf
    if inside := sorted(position for position in asides if position < end):
        shown = [f"row {position + 1} ({asides[position][:40]!r})" for position in inside[:3]]
        more = f" and {len(inside) - 3:,} more" if len(inside) > 3 else ""
        notes.append(
            f"Headings, notes and sums stay as they are: {', '.join(shown)}{more} (file.asides)."
        )
    if after:
        text = after[0].values[0][:40]
        notes.append(f"The table ends before row {end + 1} ({text!r}); the rest stays as it is.")
    return notes


T = TypeVar("T")

Stretch = tuple[str, T | None]
"""Some of a file's exact text, and the data row that it spells if it is one."""


def batches(stretches: Iterable[Stretch[T]], columns: int) -> Iterator[Iterator[Stretch[T]]]:
    """The stretches of each chunk. They stream: use up one batch before taking the next."""
    limit = chunk_rows(columns)
    number = rows = characters = 0

    def chunk_number(stretch: Stretch[T]) -> int:
        nonlocal number, rows, characters
        if stretch[1] is not None:
            if rows == limit or characters > CHUNK_CHARACTERS:
                number, rows, characters = number + 1, 0, 0
            rows += 1
            characters += len(stretch[0])
        return number

    return (batch for _, batch in groupby(stretches, chunk_number))


def columns_of(rows: Iterable[list[str]], layout: Layout) -> dict[str, Texts]:
    """Each column's cells. A short row has empty ones at its end.

    Equal cells become one object, which saves most of the memory and speeds up all later passes.
    """
    width, first_equal = layout.width, dict[str, str]().setdefault
    cells: list[str] = []
    for row in rows:
        even = row if len(row) == width else (row + [""] * width)[:width]
        cells += map(first_equal, even, even)
    grid = np.fromiter(cells, object, len(cells)).reshape(-1, width)
    return {name: grid[:, field].copy() for name, field in layout.fields.items()}
