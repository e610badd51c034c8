"""One sheet of a workbook as a table."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path

import numpy as np
from openpyxl.utils.datetime import to_excel

from prpmi.io.cells import DominantType, literal, text_of, unfit
from prpmi.io.excel.cells import MAX_FIELDS, MAX_TEXT
from prpmi.io.excel.package import Package
from prpmi.io.excel.reading import Workbook
from prpmi.io.excel.writing import Change, Changes, SheetWriter
from prpmi.io.layout import EmptyTableError, check_cells, columns_of, find_layout
from prpmi.io.streams import output
from prpmi.io.table import Chunk, Fill, Patch, Sum, TableFile, chunk_rows
from prpmi.settings import FileSettings
from prpmi.shared.errors import PrpmiError


class WorkbookFile(TableFile):
    format = "excel"

    def __init__(
        self, path: Path, name: str, settings: FileSettings, opened: Workbook | None = None
    ) -> None:
        self.name, self._path = name, path
        package = Package(path, name)
        workbook = opened or Workbook(package)
        title = workbook.choose(settings.sheet)
        self._part, self._epoch = workbook.parts[title], workbook.epoch
        self._has_macros = bool(package.related(package.workbook, "vbaProject"))
        sheet = workbook.read(title)
        self._locked, self._rows = sheet.locked, [list(map(text_of, row)) for row in sheet.rows]
        self._layout = find_layout(
            lambda: self._rows, f"{name} ({title})", settings.header, True, settings.asides
        )
        self._positions = self._data_positions()
        self._types = {}
        for column, field in self._layout.fields.items():
            rows = (sheet.rows[position] for position in self._positions)
            self._types[column] = DominantType(row[field] for row in rows if field < len(row))
        rarest_first = reversed(sheet.styles.most_common())
        self._styles = {(field, is_text): style for (field, is_text, style), _ in rarest_first}
        self.columns = list(self._layout.fields)
        self.hints = {
            column: kind for column, dominant in self._types.items() if (kind := dominant.kind)
        }
        self.notes = list(self._layout.notes)
        if len(workbook.parts) > 1 and settings.sheet is None:
            self.notes.insert(0, f"The table is the sheet {title!r} (file.sheet).")

    def _data_positions(self) -> list[int]:
        """Closing rows of nothing but formulas are totals, or wait for entries."""
        positions = [at for at, row in enumerate(self._rows) if self._layout.is_data(at, row)]
        for end in range(len(positions), 0, -1):
            cells = enumerate(self._rows[last := positions[end - 1]])
            if any(cell and last not in self._locked.get(field, ()) for field, cell in cells):
                return positions[:end]
        return positions

    def sums(self) -> list[Sum]:
        return self._layout.sums(self._rows)

    def outline(self) -> tuple[list[int], list[list[str]]]:
        """The number of each data row as Excel shows it, and the rows around the table."""
        table = {*self._positions, self._layout.header if self._positions else None}
        around = [row for at, row in enumerate(self._rows) if at not in table and any(row)]
        return [position + 1 for position in self._positions], around

    def suits(self, suffix: str) -> bool:
        """Excel refuses a workbook whose name is wrong about its macros."""
        macros = self._has_macros or self.name.lower().endswith(".xlsm")
        return suffix == (".xlsm" if macros else ".xlsx")

    def accepts(self, fill: Fill) -> bool:
        locked = self._locked.get(self._layout.fields[fill.column], ())
        return len(fill.text) <= MAX_TEXT and self._positions[fill.row] not in locked

    def chunks(self) -> Iterator[Chunk]:
        for start, positions in self._batches():
            cells = columns_of((self._rows[position] for position in positions), self._layout)
            locked = {}
            for column, field in self._layout.fields.items():
                check_cells(cells[column], f"{self.name}, column {column!r}")
                if not (rows := self._locked.get(field, set())).isdisjoint(positions):
                    locked[column] = np.array([position in rows for position in positions])
            yield Chunk(start, cells, locked)

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        with output(target) as sink:
            writer = SheetWriter(Package(self._path, self.name), self._part)
            writer.save(self._changes(patches), sink)

    def _batches(self) -> Iterator[tuple[int, list[int]]]:
        size = chunk_rows(self._layout.width)
        for start in range(0, max(len(self._positions), 1), size):
            yield start, self._positions[start : start + size]

    def _changes(self, patches: Iterable[Patch]) -> Changes:
        free = max(*map(len, self._rows), *(field + 1 for field in self._locked), 0)
        for (start, positions), patch in zip(self._batches(), patches, strict=True):
            if patch.appended and free + len(patch.appended) > MAX_FIELDS:
                raise PrpmiError(f"{self.name} has no room for more columns. Leave them out.")
            if not start and self._layout.header is not None:
                yield self._layout.header, [Change(*n) for n in enumerate(patch.appended, free)]
            fills = patch.by_row()
            for row, position in enumerate(positions, start):
                extra = (literal(cells[row - start]) for cells in patch.appended.values())
                changes = [self._change(fill) for fill in fills.get(row, ())]
                yield (
                    position,
                    changes + [Change(at, v) for at, v in enumerate(extra, free) if v is not None],
                )

    def _change(self, fill: Fill) -> Change:
        if not self.accepts(fill):
            raise unfit(fill, "the cell, which holds a formula, is merged or is too small")
        field, value = self._layout.fields[fill.column], self._types[fill.column].value_of(fill)
        if isinstance(value, datetime | time):
            value = to_excel(value.replace(tzinfo=None), self._epoch)
        style = self._styles.get((field, isinstance(value, str)), "0")
        return Change(field, value, style, fill.note)


def every_sheet(path: Path, hidden: bool = True) -> Iterator[tuple[str, WorkbookFile]]:
    """The sheets that hold anything, by title."""
    workbook = Workbook(Package(path, path.name))
    for title in workbook.parts if hidden else workbook.visible:
        with suppress(EmptyTableError):
            yield title, WorkbookFile(path, path.name, FileSettings(sheet=title), workbook)
