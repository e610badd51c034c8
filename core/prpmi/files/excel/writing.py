"""Stream a sheet's XML through, changing only the cells that are given."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from lxml import etree
from openpyxl.worksheet.cell_range import CellRange

from prpmi.files.excel.cells import Rows, cell_at, set_value
from prpmi.files.excel.notes import Notes, add_notes
from prpmi.files.excel.package import Element, Package, child, serialised
from prpmi.files.excel.styles import Tints
from prpmi.files.formulas import could_be_formula

MAX_NOTES = 20_000
"""Excel opens a sheet with many more only after minutes."""
BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


@dataclass(frozen=True)
class Change:
    """A cell's new value."""

    field: int
    value: str | float | None
    usual_style: str | None = None
    """For a fill, the style of such values in its column. Other cells are not tinted."""
    note: str = ""


Changes = Iterator[tuple[int, Sequence[Change]]]
"""The positions of rows, rising, and what changes in each."""


class SheetWriter:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part = package, part
        self._tints = Tints(package)
        self._notes: Notes = {}
        self._noted = 0
        self._last_field = 0

    def save(self, changes: Changes, sink: IO[bytes]) -> None:
        with TemporaryFile() as rows, TemporaryFile() as whole:
            sheet = self._write_rows(changes, rows)
            self._finish(sheet)
            sheet.find("{*}sheetData").text = mark = f"rows{id(self)}"
            head, _, tail = serialised(sheet).partition(mark.encode())
            whole.write(head)
            rows.seek(0)
            shutil.copyfileobj(rows, whole)
            whole.write(tail)
            self._package.replace(self._part, whole)
            self._package.save(sink)

    def _write_rows(self, changes: Changes, sink: IO[bytes]) -> Element:
        """Returns the rest of the sheet."""
        rows, due = Rows(self._package, self._part), next(changes, None)
        for position, row in rows:
            if due and due[0] == position:
                for change in due[1]:
                    self._change(row, position, change)
                due = next(changes, None)
            sink.write(_bare(row))
        return rows.rest

    def _change(self, row: Element, position: int, change: Change) -> None:
        cell = cell_at(row, position, change.field)
        set_value(cell, change.value)
        self._last_field = max(self._last_field, change.field)
        if change.usual_style is not None:
            stay_text = isinstance(change.value, str) and could_be_formula(change.value)
            cell.set("s", self._tints.style(cell.get("s", "0"), change.usual_style, stay_text))
        if change.note:
            self._noted += 1
            if self._noted <= MAX_NOTES:
                self._notes[position, change.field] = change.note

    def _finish(self, sheet: Element) -> None:
        if self._notes:
            add_notes(self._package, self._part, sheet, self._notes)
        if self._noted > MAX_NOTES:
            logging.getLogger(__name__).warning(
                "Only the first %s filled cells carry a note. The cells file lists them all.",
                f"{MAX_NOTES:,}",
            )
        for extent in sheet.iterfind("{*}dimension"):
            with suppress(ValueError, TypeError):  # only a hint, and some writers garble it
                cells = CellRange(extent.get("ref"))
                cells.max_col = max(cells.max_col, self._last_field + 1)
                extent.set("ref", cells.coord)
        _recalculate_on_opening(self._package.edit(self._package.workbook))


def _recalculate_on_opening(workbook: Element) -> None:
    """Cached results stay, but those that depend on a filled cell are out of date."""
    settings = workbook.find("{*}calcPr")
    if settings is None:
        settings = child(workbook, "calcPr")
        *_, last = workbook.iterchildren(*(f"{{*}}{name}" for name in BEFORE_CALCULATION))
        last.addnext(settings)
    settings.set("fullCalcOnLoad", "1")


def _bare(row: Element) -> bytes:
    """A row's XML without the namespace declarations that it inherits from the sheet."""
    xml = etree.tostring(row, encoding="UTF-8", with_tail=False)
    for prefix, namespace in row.getparent().nsmap.items():
        xml = xml.replace(f' xmlns{f":{prefix}" if prefix else ""}="{namespace}"'.encode(), b"", 1)
    return xml
