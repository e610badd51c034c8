"""Find the table among the rows of a sheet or a text file.

People put titles and export details above a table, units under its header, and totals and
remarks below it. None of those is data: nothing is learned from them or written into them.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from prpmi.shared.errors import PrpmiError

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 1_000_000
SAMPLE_ROWS = 200
MAX_MARGIN_ROWS = 40
"""How many rows above or below the table may hold something else."""

NUMBER = re.compile(r"[-+(]?[$€£]?\s*[.,]?\d[\d\s.,']*(?:[eE][-+]?\d+)?[%)$€£]?")
FRACTION = re.compile(r"-?\d*[.,]\d+")
NO_NAME = re.compile(r"\W*(?:n\.?/?a|nan|null|none|unknown|missing)?\W*|#.*", re.IGNORECASE)
TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|suma|gesamt|итого|合計|合计"
    r"|average|mean|median)(?: \(.*\))?:?",
    re.IGNORECASE,
)
SUBTOTAL = " Total"
"""What a spreadsheet adds to a group's name in the row that sums the group up."""
COMMENT = re.compile(r"#[# ]")
RULE = re.compile(r":?-{3,}:?")
"""The line under a header, in Markdown and in what database consoles print."""


class Row(NamedTuple):
    """A row that is not blank. Its position counts all rows, from 0."""

    position: int
    cells: Sequence[str]

    @property
    def values(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    def at(self, field: int) -> str:
        return self.cells[field].strip() if field < len(self.cells) else ""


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
    subtotals: set[int]
    """The positions of the rows in the body that sum others up."""
    notes: list[str]
    """What was passed over, for the user."""

    @cached_property
    def width(self) -> int:
        """The place just after the last column."""
        return max(self.fields.values()) + 1

    def is_data(self, position: int, cells: Sequence[str]) -> bool:
        repeats_header = cells == self.heading and self.width > 1
        inside = position in self.body and position not in self.subtotals
        return inside and not (repeats_header or is_blank(cells, self.width))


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
    rows: Iterable[Sequence[str]], source: str, header: int | None = None, sheet: bool = False
) -> Layout:
    """Read all `rows` once. `header` counts from 1, with 0 for none; None means find it.

    The rows of a `sheet` end at their last value, so a short header means nothing there.
    """
    filled = (Row(*row) for row in enumerate(rows) if not is_blank(row[1], 1))
    rest = (row for row in filled if row.position + 1 >= (header or 0))
    sample = list(islice(rest, SAMPLE_ROWS))
    if not any(row.values for row in sample):
        raise PrpmiError(f"{source} is empty{f' from row {header} on' if header else ''}.")
    check_columns(max(len(row.cells) for row in sample))
    top, below = (0, min(header, 1)) if header is not None else _find_top(sample)
    labels = _labels(sample[top].cells if below > top else [], sample[below:])
    if not sheet and below > top and _has_row_names(sample[top], sample[below:]):
        labels = ["", *labels[:-1]]
    unnamed = {field for field, label in enumerate(labels) if not label}
    last_rows, subtotals = deque[Row](maxlen=MAX_MARGIN_ROWS), set[int]()
    for row in chain(sample[below:], rest):
        first = next(filter(None, row.cells), "")
        if first.endswith(SUBTOTAL) and last_rows and _sums_up(row, first, last_rows[-1]):
            subtotals.add(row.position)
        last_rows.append(row)
        if unnamed:
            unnamed = {field for field in unnamed if not row.at(field)}
    fields = {name: at for at, name in enumerate(unique_names(labels)) if at not in unnamed}
    footer = _footer(list(last_rows), len(fields))
    kept = list(last_rows)[: len(last_rows) - len(footer)]
    return Layout(
        header=sample[top].position if below > top else None,
        body=range(sample[below].position, kept[-1].position + 1) if kept else range(0),
        fields=fields,
        heading=sample[top].cells if below > top else None,
        subtotals=subtotals,
        notes=_notes(sample, top, below, subtotals, footer),
    )


def _find_top(rows: list[Row]) -> tuple[int, int]:
    """Which of `rows` opens the table, and which is its first data row."""
    top, widest = _past_comments(rows), max(len(row.values) for row in rows)
    for candidate, row in enumerate(rows[top:MAX_MARGIN_ROWS], top):
        if len(set(row.values)) > len(set(rows[top].values)):
            if _outranks(rows, candidate, top):
                top = candidate
            elif 2 * len(row.values) > widest and len(rows[top].values) > 1:
                break
    if _is_data(rows[top], rows[top + 1 :]):
        return top, top
    return top, top + 1 + _holds_units(rows[top + 1 :])


def _past_comments(rows: list[Row]) -> int:
    """Which row follows the opening comments, if it reads as a header, and else 0."""
    start = next((at for at, row in enumerate(rows) if not COMMENT.match(row.cells[0])), 0)
    row, below = rows[start], rows[start + 1 :]
    names = start and all(map(_is_label, row.values)) and not _recurs(row, below)
    return start if names and (start > 1 or _number_fields(below)) else 0


def _is_data(first: Row, rest: list[Row]) -> bool:
    """Whether a first row holds measurements. Years, or rising doses, can be names."""
    numbers = [first.at(field) for field in _number_fields(rest)]
    rising = numbers == sorted(set(numbers), key=lambda number: (len(number), number))
    return (
        2 * len(numbers) > len(first.values)
        and all(map(NUMBER.fullmatch, numbers))
        and any(map(FRACTION.fullmatch, numbers))
        and not (rising and len(numbers) > 2)
    )


def _outranks(rows: list[Row], candidate: int, top: int) -> bool:
    """Whether a fuller row is the header, which makes `top` a title and no header with blanks."""
    row, above, below = rows[candidate], rows[top], rows[candidate + 1 :]
    if 2 * sum(len(other.cells) == 1 for other in below) > len(below):
        return False  # one column, with a remark beside it
    if len(above.values) == 1 and (len(row.values) > 2 or len(above.cells) == 1):
        return True
    set_apart = row.position > rows[candidate - 1].position + 1
    far_fuller = len(row.values) >= 2 * len(above.values)
    if any(map(NUMBER.fullmatch, row.values)) or _recurs(row, below):
        return set_apart and far_fuller
    if over_numbers := [row.at(field) for field in _number_fields(below)]:
        return all(map(_is_label, over_numbers))
    longer = len(row.cells) > len(above.cells) + 1
    return set_apart or longer or (far_fuller and len(row.values) > 2)


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether any of a row's cells is found again in its column, as names are not."""
    others = (other.cells for other in below if other.cells != row.cells)
    return any(a == b != "" for cells in others for a, b in zip(row.cells, cells, strict=False))


def _number_fields(rows: list[Row]) -> list[int]:
    """The places where nearly every value is a number."""
    numbers, words = Counter[int](), Counter[int]()
    for row in rows[:MAX_MARGIN_ROWS]:
        for field, cell in enumerate(row.cells):
            if not NO_NAME.fullmatch(cell):
                (numbers if NUMBER.fullmatch(cell.strip()) else words)[field] += 1
    return sorted(field for field, count in numbers.items() if count > 4 * words[field])


def _is_label(text: str) -> bool:
    return text in ("%", "$", "€", "£") or not (NO_NAME.fullmatch(text) or NUMBER.search(text[:1]))


def _holds_units(rows: list[Row]) -> bool:
    """Whether the first of `rows` is a rule, or has only words above the columns of numbers."""
    if rows and len(rows[0].values) > 1 and all(map(RULE.fullmatch, rows[0].values)):
        return True
    if len(rows) < 3:
        return False
    units = [rows[0].at(field) for field in _number_fields(rows[1:])]
    stated = [value for value in rows[0].values if value.strip("-–—[]()")]
    if not stated:  # a dash under each column of numbers says that it has no unit
        return len(rows[0].cells) > 1 and set(units) == set(rows[0].values) == {"-"}
    return all(value in units and _is_label(value) for value in stated)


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


def _sums_up(row: Row, label: str, previous: Row) -> bool:
    """Whether `label` names the group that ends with the `previous` row."""
    named = previous.at(row.cells.index(label)) + SUBTOTAL == label
    return named and all(map(NUMBER.fullmatch, row.values[1:]))


def _footer(rows: list[Row], columns: int) -> list[Row]:
    """The totals, remarks and code fence that end `rows`."""
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        first, *others = rows[at].values or [""]
        is_total = TOTAL.fullmatch(first) and columns > 1 and all(map(NUMBER.fullmatch, others))
        is_lone = not others and columns > 1
        set_apart = rows[at].position > rows[at - 1].position + 1
        is_remark = set_apart and ((is_lone and " " in first) or _is_caption(rows[at], rows[:at]))
        if is_total and any(first in row.values for row in rows[:at]):
            break  # a value of the column, such as one of "Men", "Women" and "Total"
        if is_total or is_remark or first.startswith("```") or (is_lone and COMMENT.match(first)):
            start = at
        elif not is_lone:
            break
    return rows[start:]


def _is_caption(row: Row, above: list[Row]) -> bool:
    """Whether a row opens with words, such as "Balance", under nothing but dates or numbers."""
    return _is_label(row.at(0)) and all(other.at(0)[:1].isdigit() for other in above)


def _notes(
    sample: list[Row], top: int, below: int, subtotals: set[int], footer: list[Row]
) -> list[str]:
    notes, row = [], sample[top].position + 1
    if below == top:
        notes.append("The table has no header, so columns are named by place (file.header).")
    elif top:
        notes.append(f"The header is row {row}; the rows above stay as they are (file.header).")
    if below > top + 1:
        notes.append(
            f"Row {sample[top + 1].position + 1} belongs to the header and stays as it is."
        )
    if subtotals:
        notes.append(f"Subtotals stay as they are. The first is row {min(subtotals) + 1}.")
    if footer:
        start, text = footer[0].position + 1, footer[0].values[0][:40]
        notes.append(f"The table ends before row {start} ({text!r}); the rest stays as it is.")
    return notes
