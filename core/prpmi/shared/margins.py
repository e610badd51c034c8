"""Tell the rows around a table from its data: titles, units, totals and remarks."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

MAX_MARGIN_ROWS = 40
"""How many rows above or below the table may hold something else."""

NUMBER = re.compile(r"[-+(]?[$€£]?\s*[.,]?\d[\d\s.,']*(?:[eE][-+]?\d+)?[%)$€£]?")
DIGITS = re.compile(r"\d+")
YEAR = re.compile(r"(?:19|20)\d\d")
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


def find_top(rows: list[Row], guess: bool) -> tuple[int, int]:
    """Which of `rows` opens the table, and which is its first data row.

    With `guess`, a first row that merely resembles the others is data too.
    """
    top, widest = _past_comments(rows), max(len(row.values) for row in rows)
    for candidate, row in enumerate(rows[top:MAX_MARGIN_ROWS], top):
        if len(set(row.values)) > len(set(rows[top].values)):
            if _outranks(rows, candidate, top):
                top = candidate
            elif 2 * len(row.values) > widest and len(rows[top].values) > 1:
                break
    if _is_data(rows[top], rows[top + 1 :]) or (guess and _resembles(rows[top], rows[top + 1 :])):
        return top, top
    return top, top + 1 + _holds_units(rows[top + 1 :])


def _past_comments(rows: list[Row]) -> int:
    """Which row follows the opening comments, if it reads as a header, and else 0."""
    start = next((at for at, row in enumerate(rows) if not COMMENT.match(row.cells[0])), 0)
    row, below = rows[start], rows[start + 1 :]
    names = start and all(map(is_label, row.values)) and not _recurs(row, below)
    return start if names and (start > 1 or number_fields(below)) else 0


def _is_data(first: Row, rest: list[Row]) -> bool:
    """Whether a first row holds measurements. Years, or rising doses, can be names."""
    numbers = [first.at(field) for field in number_fields(rest)]
    rising = numbers == sorted(set(numbers), key=lambda number: (len(number), number))
    return (
        2 * len(numbers) > len(first.values)
        and all(map(NUMBER.fullmatch, numbers))
        and any(map(FRACTION.fullmatch, numbers))
        and not (rising and len(numbers) > 2)
    )


def _resembles(first: Row, rest: list[Row]) -> bool:
    """Whether a first row has its columns' own values, codes or dates, and no name over numbers."""
    rest = [row for row in rest if row.cells != first.cells]
    numbers = [first.at(field) for field in number_fields(rest)]
    if len(rest) < 3 or any(map(is_label, numbers)):
        return False
    numbers = list(filter(NUMBER.fullmatch, numbers))
    rising = len(numbers) > 1 and numbers == sorted(set(numbers), key=lambda n: (len(n), n))
    rising &= len(numbers) > 2 or not any(map(FRACTION.fullmatch, numbers))
    votes = 0
    for field in range(len(first.cells)):
        text, column = first.at(field), [row.at(field) for row in rest if row.at(field)]
        if NUMBER.fullmatch(text) and (rising or YEAR.fullmatch(text)):
            continue
        patterns = Counter(DIGITS.sub("0", cell) for cell in column)
        alike = DIGITS.search(text) and 2 * patterns[DIGITS.sub("0", text)] > len(column)
        votes += bool(alike or (text in column and not NO_NAME.fullmatch(text)))
    return votes > (0 if numbers and not rising else 1) and 3 * votes >= len(first.values)


def could_be_data(first: Row, rest: list[Row]) -> bool:
    """Whether nothing about a header's cells tells them from those below."""
    return len(rest) > 1 and all(
        shape(first.at(field)) in {shape(row.at(field)) for row in rest}
        for field in range(len(first.cells))
    )


def shape(text: str) -> tuple[bool, ...]:
    """Whether a text has digits, has letters, is all in capitals, and starts in lower case."""
    return (
        bool(DIGITS.search(text)),
        text.lower() != text.upper(),
        text.isupper(),
        text[:1].islower(),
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
    if over_numbers := [row.at(field) for field in number_fields(below)]:
        return all(map(is_label, over_numbers))
    longer = len(row.cells) > len(above.cells) + 1
    return set_apart or longer or (far_fuller and len(row.values) > 2)


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether any of a row's cells is found again in its column, as names are not."""
    others = (other.cells for other in below if other.cells != row.cells)
    return any(a == b != "" for cells in others for a, b in zip(row.cells, cells, strict=False))


def number_fields(rows: list[Row]) -> list[int]:
    """The places where nearly every value is a number."""
    numbers, words = Counter[int](), Counter[int]()
    for row in rows[:MAX_MARGIN_ROWS]:
        for field, cell in enumerate(row.cells):
            if not NO_NAME.fullmatch(cell):
                (numbers if NUMBER.fullmatch(cell.strip()) else words)[field] += 1
    return sorted(field for field, count in numbers.items() if count > 4 * words[field])


def is_label(text: str) -> bool:
    return text in ("%", "$", "€", "£") or not (NO_NAME.fullmatch(text) or NUMBER.search(text[:1]))


def _holds_units(rows: list[Row]) -> bool:
    """Whether the first of `rows` is a rule, or has only words above the columns of numbers."""
    if rows and len(rows[0].values) > 1 and all(map(RULE.fullmatch, rows[0].values)):
        return True
    if len(rows) < 3:
        return False
    units = [rows[0].at(field) for field in number_fields(rows[1:])]
    stated = [value for value in rows[0].values if value.strip("-–—[]()")]
    if not stated:  # a dash under each column of numbers says that it has no unit
        return len(rows[0].cells) > 1 and set(units) == set(rows[0].values) == {"-"}
    return all(value in units and is_label(value) for value in stated)


def is_subtotal(row: Row, previous: Row) -> bool:
    """Whether a row sums up the group that ends with the `previous` one."""
    label = next(filter(None, row.cells), "")
    return (
        label.endswith(SUBTOTAL)
        and label == previous.at(row.cells.index(label)) + SUBTOTAL
        and all(map(NUMBER.fullmatch, row.values[1:]))
    )


def find_footer(rows: list[Row], columns: int) -> list[Row]:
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
    return is_label(row.at(0)) and all(other.at(0)[:1].isdigit() for other in above)
