"""Read the values of a workbook's sheets."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any

from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, from_excel

from prpmi.io.excel.cells import Rows, cells_of, date_styles, elements, text_in, unescaped
from prpmi.io.excel.package import Element, Package
from prpmi.shared.errors import PrpmiError, unknown_name

MAX_ROWS = 1_048_576
MAX_CELLS = 100_000_000
SHOWN_DIGITS = 15
"""Excel shows and keeps this many digits; the rest is noise from binary fractions."""
GLANCE_ROWS = 1_000


@dataclass
class Sheet:
    """What a sheet holds. Rows and fields count from 0."""

    rows: list[list[Any]] = field(default_factory=list)
    """Each row's values up to its last, with None for an empty cell."""
    locked: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each field, the rows where a formula or a merge decides what the cell shows."""
    styles: Counter[tuple[int, bool, str]] = field(default_factory=Counter)
    """How many values there are of each field, of text or not, in each style."""


class Workbook:
    """A workbook's sheets by name, and what is needed to read their cells."""

    def __init__(self, package: Package) -> None:
        self._package = package
        root = package.tree(package.workbook)
        parts = package.targets(package.workbook, "worksheet")
        link = f"{{{package.relationship_types}}}id"
        sheets = [s for s in root.iterfind("{*}sheets/{*}sheet") if s.get(link) in parts]
        self.parts: dict[str, str] = {s.get("name"): parts[s.get(link)] for s in sheets}
        self.visible = [s.get("name") for s in sheets if s.get("state", "visible") == "visible"]
        mac = any(e.get("date1904") in ("1", "true") for e in root.iterfind("{*}workbookPr"))
        self.epoch = CALENDAR_MAC_1904 if mac else CALENDAR_WINDOWS_1900
        self._date_styles = date_styles(package)
        self._strings: list[str] = []
        for part in package.related(package.workbook, "sharedStrings"):
            with package.open(part) as stream:
                self._strings = [text_in(item) for item in elements(stream, "si")][:-1]

    def choose(self, name: str | None) -> str:
        """The sheet of that name, or else the visible one with the largest table."""
        if name is not None and name not in self.parts:
            raise unknown_name("sheet", name, self.parts)
        if not self.parts:
            raise PrpmiError("The workbook has no sheet with cells.")
        choices = [name] if name is not None else self.visible or list(self.parts)
        return choices[0] if len(choices) == 1 else max(choices, key=self._table_size)

    def _table_size(self, name: str) -> tuple[int, int]:
        rows = islice(Rows(self._package, self.parts[name]), GLANCE_ROWS)
        widths = [sum(len(cell) > 0 for cell in row) for _, row in rows]
        return sum(width for width in widths if width > 1), sum(widths)

    def read(self, name: str) -> Sheet:
        sheet, cells = Sheet(), 0
        spills: list[str] = []
        rows = Rows(self._package, self.parts[name])
        with self._package.reporting_damage():
            for position, row in rows:
                if not len(sheet.rows) <= position < MAX_ROWS:
                    raise ValueError(f"row {position + 1} is out of place")
                sheet.rows += [[]] * (position - len(sheet.rows))
                sheet.rows.append(self._values(row, position, sheet, spills))
                cells = _within_limit(cells + len(sheet.rows[-1]), name)
            merges = [e.get("ref") for e in rows.rest.iterfind("{*}mergeCells/{*}mergeCell")]
            for merged, ranges in ((False, spills), (True, merges)):
                for cell_range in ranges:
                    cells = _within_limit(cells + _lock(sheet, cell_range, merged), name)
        return sheet

    def _values(self, row: Element, position: int, sheet: Sheet, spills: list[str]) -> list[Any]:
        values: list[Any] = []
        for at, cell in cells_of(row):
            style, value = cell.get("s", "0"), None
            for part in cell.iterchildren("*"):
                tag = part.tag.rpartition("}")[2]
                if tag == "v" and part.text:
                    value = self._value(part.text, cell.get("t"), style)
                elif tag == "is":
                    value = text_in(part)
                elif tag == "f":
                    sheet.locked[at].add(position)
                    if part.get("t") in ("array", "dataTable"):
                        spills.append(part.get("ref"))
            if value is not None:
                values += [None] * (at + 1 - len(values))
                values[at] = value
                sheet.styles[at, type(value) is str, style] += 1
        return values

    def _value(self, text: str, type_: str | None, style: str) -> Any:
        if type_ == "s":
            return self._strings[int(text)]
        if type_ == "b":
            return text in ("1", "true")
        with suppress(ValueError, OverflowError):
            if type_ == "d":
                return datetime.fromisoformat(text)
            if type_ in (None, "n") and style in self._date_styles:
                return from_excel(float(text), self.epoch)
            if type_ in (None, "n"):
                return _number(text)
        return unescaped(text)


def _number(text: str) -> float:
    if text.isdigit():
        return int(text)
    return float(f"{float(text):.{SHOWN_DIGITS}g}" if len(text) > SHOWN_DIGITS else text)


def _within_limit(cells: int, name: str) -> int:
    if cells > MAX_CELLS:
        raise PrpmiError(
            f"The sheet {name!r} has more than {MAX_CELLS:,} cells, which is the limit for "
            "workbooks. Save it as a CSV file."
        )
    return cells


def _lock(sheet: Sheet, cell_range: str, merged: bool) -> int:
    """Lock a range and return its size. The rows of a merged cell all get its value."""
    left, top, right, bottom = range_boundaries(cell_range)
    positions, first = range(top - 1, min(bottom, len(sheet.rows))), left - 1
    size = len(positions) * (right - first)
    if size > MAX_CELLS or not positions:
        return size
    for at in range(first, right):
        sheet.locked[at].update(positions[1:] if merged and at == first else positions)
    shown = sheet.rows[top - 1][first : first + 1]
    for row in (sheet.rows[position] for position in positions[1:]):
        if merged and row and shown:
            row += [None] * (left - len(row))
            row[first] = shown[0]
    return size
