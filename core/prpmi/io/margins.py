"""Tell a table's data from the lines around and inside it: titles, units, notes and sums."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

from prpmi.values.numbers import is_figure, read_number

MAX_MARGIN_ROWS = 40
"""How many rows above or below the table may hold something else."""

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
        and all(map(is_figure, numbers))
        and any(map(FRACTION.fullmatch, numbers))
        and not (rising and len(numbers) > 2)
    )


def _resembles(first: Row, rest: list[Row]) -> bool:
    """Whether a first row has its columns' own values, codes or dates, and no name over numbers."""
    rest = [row for row in rest if row.cells != first.cells]
    numbers = [first.at(field) for field in number_fields(rest)]
    if len(rest) < 3 or any(map(is_label, numbers)):
        return False
    numbers = list(filter(is_figure, numbers))
    rising = len(numbers) > 1 and numbers == sorted(set(numbers), key=lambda n: (len(n), n))
    rising &= len(numbers) > 2 or not any(map(FRACTION.fullmatch, numbers))
    votes = 0
    for field in range(len(first.cells)):
        text, column = first.at(field), [row.at(field) for row in rest if row.at(field)]
        if is_figure(text) and (rising or YEAR.fullmatch(text)):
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
    if any(map(is_figure, row.values)) or _recurs(row, below):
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
                (numbers if is_figure(cell.strip()) else words)[field] += 1
    return sorted(field for field, count in numbers.items() if count > 4 * words[field])


def is_label(text: str) -> bool:
    return text in ("%", "$", "€", "£") or not (NO_NAME.fullmatch(text) or text[:1].isdecimal())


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
        and all(map(is_figure, row.values[1:]))
    )


def find_footer(rows: list[Row], columns: int) -> list[Row]:
    """The totals, remarks and code fence that end `rows`."""
    start = len(rows)
    for at in range(len(rows) - 1, 0, -1):
        first, *others = rows[at].values or [""]
        is_total = TOTAL.fullmatch(first) and columns > 1 and all(map(is_figure, others))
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


REMARK = re.compile(
    r"(?:data )?(?:sources?|(?:foot)?notes?|n\.?b|remarks?|legend|quellen?|fuentes?|anmerkung\w*)"
    r"\.? ?\d?:.*|(?:data |figures |prices )?(?:as (?:of|at)|(?:last )?updated|generated|exported"
    r"|printed|copyright|end of|page \d)\b.*|(?:section|part|group|chapter|table) (?:\d+|[a-z]|"
    r"[ivx]+)\b.*|[†‡©¹²³].*",
    re.IGNORECASE | re.DOTALL,
)
MARKED = re.compile(r"(?:\*|[(\[]\w[)\]] |[-=_]{2}).*|.*:", re.DOTALL)
SUM_LABEL = re.compile(r"\b(?:(?:sub)?totals?|sum|all|overall|gesamt|summe)\b", re.IGNORECASE)
FEWEST_PEERS = 5
"""It takes this many full rows to show what a column's values look like."""
LONGEST_SECTION = 1_000
"""Sums inside a table are looked for in sections of up to so many rows."""
MANY_ADDENDS = 8
"""One number does not equal the sum of so many others by chance."""


class Asides:
    """Reads the rows under a header once, and judges each by the rows around it."""

    def __init__(self, sample: list[Row], names: Sequence[str], sheet: bool) -> None:
        self.found: dict[int, str] = {}
        """The first value of each row that is no data, by position."""
        self.next_table: Row | None = None
        self._names, self._sheet = [name.casefold() for name in names], sheet
        self._sample = sample
        self._peers = [row for row in sample if len(row.values) > 1]
        self._numbers = number_fields(self._peers)
        used = {field for row in sample for field, cell in enumerate(row.cells) if cell.strip()}
        self._first, self._width = min(used, default=0), len(names) - min(used, default=0)
        self._words = sorted(used.difference(self._numbers))
        self._recent = deque[Row](maxlen=MAX_MARGIN_ROWS)
        self._section: list[Row] = []

    def scan(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows before any further table, noting the asides among them."""
        rows, previous = iter(rows), None
        ahead = deque([next(rows, None), next(rows, None)])
        while row := ahead.popleft():
            ahead.append(next(rows, None))
            apart = previous is not None and row.position > previous.position + 1
            if apart and self._opens_table(row, *ahead):
                self.next_table = row
                return
            if self._is_heading(row, ahead[0], apart) or self._is_sum(row, self._section):
                self.found[row.position], self._section = row.values[0], []
            else:
                self._recent.append(row)
                self._section = [] if apart else self._section
                if len(self._section) <= LONGEST_SECTION:
                    self._section.append(row)
            yield (previous := row)

    def find_grand_totals(self, ends: Iterable[Row], data: Callable[[], Iterable[Row]]) -> None:
        """Note which of the first and the last row sums up the other rows of `data`."""
        for end in ends:
            others = (row for row in data() if row.position != end.position)
            if self._towers(end) and self._is_sum(end, others, grand=True):
                self.found[end.position] = end.values[0]

    def _is_heading(self, row: Row, following: Row | None, apart: bool) -> bool:
        """Whether a nearly empty row is a heading or a footnote, and no new key."""
        if self._width < 2 or (all(map(str.strip, row.cells[-2:])) and len(row.cells) > 2):
            return False
        values = row.values
        if not values or len(values) > self._width // 2:
            return False
        field, text = next((at, c.strip()) for at, c in enumerate(row.cells) if c.strip())
        if len(values) > 1 or field != self._first:
            return field == self._first and self._is_remark(text) and len(text.split()) > 1
        if self._is_remark(text):
            return True
        if not (self._is_odd(text) or apart or self.found or not self._recent):
            return self._names_group(text, following)
        peers = self._keys + [r.at(field) for r in self._recent if len(r.values) > 1]
        if len(peers := [peer for peer in peers if peer]) < FEWEST_PEERS:
            return False
        heads_rows = following is not None and len(following.values) > 1
        if _is_word_among_codes(text, peers) or (not heads_rows and _is_prose(text, peers)):
            return True
        if self._width < 3 or not heads_rows or self._names_group(text, following):
            return self._names_group(text, following)
        signs = (
            shape(text) not in set(map(shape, peers))
            or (text not in peers and 3 * len(set(peers)) < len(peers)),
            apart,
            not self._recent or bool(self.found),
            not self._sheet and len(row.cells) == 1,
        )
        return sum(signs) > 1

    @cached_property
    def _keys(self) -> list[str]:
        return [row.at(self._first) for row in self._peers if 2 * len(row.values) > self._width]

    @cached_property
    def _usual(self) -> tuple[set[tuple[bool, ...]], int, bool]:
        """The keys' shapes, their most words, and whether any reads as a remark."""
        longest = max((len(key.split()) for key in self._keys), default=0)
        remarks = any(REMARK.fullmatch(key) or MARKED.fullmatch(key) for key in self._keys)
        return set(map(shape, self._keys)), longest, remarks

    def _is_odd(self, text: str) -> bool:
        return shape(text) not in self._usual[0] or len(text.split()) > self._usual[1]

    def _is_remark(self, text: str) -> bool:
        marked = len(self._keys) >= FEWEST_PEERS and MARKED.fullmatch(text)
        return bool(REMARK.fullmatch(text) or marked) and not self._usual[2]

    def _names_group(self, text: str, following: Row | None) -> bool:
        """Whether `text` is what the rows below start to hold in another column."""
        fields = [
            at for at, cell in enumerate(following.cells if following else ()) if cell == text
        ]
        return any(
            field != self._first
            and not (self._recent and text in self._recent[-1].values)
            and is_label(text)
            and {row.at(field) for row in self._peers}.isdisjoint(filter(None, self._keys))
            for field in fields
        )

    def _opens_table(self, row: Row, *below: Row | None) -> bool:
        """Whether a row after a blank line is the title or the header of another table."""
        lines = [line for line in (row, *below) if line]
        header, *body = lines[1:] if len(row.values) == 1 and len(lines) > 1 else lines
        names = [value.casefold() for value in header.values]
        if len(names) < 2 or not body or len(self._recent) < 2 or not is_label(header.values[0]):
            return False
        above = (*self._recent, *(r for r in self._peers if r.position < row.position))
        if names == list(filter(None, self._names)) or any(
            a == b != "" for r in above for a, b in zip(r.cells, header.cells, strict=False)
        ):
            return False
        narrower = len(header.cells) == len(body[0].cells) != len(above[0].cells)
        return (
            len(set(names) & set(self._names)) > 0
            or (narrower and not self._sheet and all(map(is_label, header.values)))
            or (all(map(is_label, header.values)) and self._clashes(above, header, body[0]))
        )

    @staticmethod
    def _clashes(above: Sequence[Row], header: Row, first: Row) -> bool:
        """Whether words stand under numbers, or numbers under words."""
        numbers = number_fields(list(above))
        return any(header.at(field) for field in numbers) or any(
            is_figure(first.at(field)) and not any(DIGITS.search(r.at(field)[:2]) for r in above)
            for field in range(len(first.cells))
        )

    def _is_sum(self, row: Row, others: Iterable[Row], grand: bool = False) -> bool:
        """Whether a row of figures, with at most a word such as "Total", sums `others` up."""
        if len(self._words) > 1 and row.at(self._words[-1]) and row.at(self._words[-2]):
            return False
        labels = filterfalse(is_figure, row.values)
        label = next(labels, "")
        if (label and not SUM_LABEL.search(label) and not TOTAL.fullmatch(label)) or any(labels):
            return False
        if not (label or self._words or grand):
            return False
        if not (figures := [field for field in self._numbers if is_figure(row.at(field))]):
            return False
        if TOTAL.fullmatch(label) and len(self._words) > 1 and not self._is_category(label):
            return True
        if not grand and len(self._section) > LONGEST_SECTION:
            return False
        matches = _matches(row, figures, others)
        if 2 * len(matches) < len(figures) or 2 * len(figures) < len(self._numbers) - 1:
            return False
        if label:
            return not self._is_category(label)
        exact = [terms for terms, is_exact in matches if is_exact]
        several = len(matches) == len(figures) > 1 and min(matches)[0] > 2
        return max(exact, default=0) >= MANY_ADDENDS or (several and (grand or len(exact) > 1))

    def _is_category(self, label: str) -> bool:
        """Whether a label is one of its column's values, as "Total" is beside "Men" and "Women"."""
        rows = [row for row in self._peers if label in row.values]
        if len(self._words) > 1:
            return any(all(map(row.at, self._words)) for row in rows)
        return len(rows) > 1

    def _towers(self, row: Row) -> bool:
        """Whether some figure of a row exceeds those of the other rows that were sampled."""
        others = [r for r in self._sample if r.position not in (row.position, *self.found)]
        return any(
            abs(read_number(row.at(field))) > max(filter(math.isfinite, sizes), default=math.inf)
            for field in self._numbers
            if (sizes := [abs(read_number(other.at(field))) for other in others[:MAX_MARGIN_ROWS]])
        )


def _is_word_among_codes(text: str, peers: list[str]) -> bool:
    """Whether words stand under codes, dates or numbers."""
    if len(set(peers)) < FEWEST_PEERS or NO_NAME.fullmatch(text):
        return False
    if not all(shape(p)[0] and len(p.split()) < 4 for p in peers):
        return False
    return not shape(text)[0] or (" " in text and all(map(is_figure, peers)))


def _is_prose(text: str, peers: list[str]) -> bool:
    """Whether a sentence stands under names."""
    words = text.split()
    if len(words) < 4 or 2 * sum(w.isalpha() and w.islower() for w in words) < len(words):
        return False
    stop = text.endswith(".") and not any(peer.endswith(".") for peer in peers)
    return stop or len(words) >= 2 * max(len(peer.split()) for peer in peers)


def _matches(total: Row, fields: list[int], rows: Iterable[Row]) -> list[tuple[int, bool]]:
    """For each figure of `total` that its column adds up to: the terms, and whether exactly."""
    columns = {field: list[float]() for field in fields}
    for row in rows:
        for field, values in columns.items():
            values.append(read_number(row.at(field)))
    matches = []
    for field, values in columns.items():
        terms, claimed = [v for v in values if v and math.isfinite(v)], read_number(total.at(field))
        if len(terms) < 2 or claimed in terms:
            continue
        excess, lost = claimed - math.fsum(terms), sum(map(math.isnan, values))
        decimals = len(f"{claimed:.12g}".partition(".")[2])
        exact = abs(excess) <= (1.01 / 10**decimals if decimals > 1 else 1e-9 * abs(claimed))
        # The sum may date from before some cells went missing.
        if exact or (min(terms) > 0 and 0 < excess <= lost * max(terms) and 4 * lost <= len(terms)):
            matches.append((len(terms), exact))
    return matches
