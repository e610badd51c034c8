"""CSV, TSV and their kin. Only the bytes of filled cells change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from prpmi.files.formulas import GUARD, could_be_formula, guarded
from prpmi.files.grid import batches, columns_of
from prpmi.files.records import Chunk, Fill, Patch
from prpmi.files.settings import FileSettings
from prpmi.files.streams import text_output
from prpmi.files.table_file import TableFile
from prpmi.files.values import unfit
from prpmi.shared.delimited import BOM, TextFile, find_dialect, records
from prpmi.shared.layout import NO_NAME, SAMPLE_ROWS, find_layout, is_blank

Record = tuple[int, str, tuple[str, ...]]
"""A row's position in the file, its exact text and its cells."""


class DelimitedFile(TableFile):
    format = "csv"

    def __init__(self, path: Path, name: str, settings: FileSettings) -> None:
        self.name = name
        self._file = TextFile.open(path, name, settings.encoding)
        self._dialect = find_dialect(self._file, settings.separator, settings.quoted)
        rows = (cells for _, cells in records(self._file, self._dialect))
        self._layout = find_layout(rows, name, settings.header)
        self.columns = list(self._layout.fields)
        self.hints = {}
        self.notes = [*self._file.notes, *self._layout.notes]

    def suits(self, suffix: str) -> bool:
        return super().suits(suffix) and (suffix != ".csv") == (self._dialect.separator == "\t")

    def accepts(self, fill: Fill) -> bool:
        needs_quotes = not self._dialect.quoted and self._breaks_cell.search(fill.text)
        return self._file.can_spell(fill.text) and not needs_quotes

    def chunks(self) -> Iterator[Chunk]:
        start, width = 0, self._layout.width
        for _, data in self._batches():
            rows = [cells for _, _, cells in data]
            # A cell too many means an unquoted separator somewhere, so the cells are astray.
            astray = np.array([len(row) > width and not is_blank(row[width:]) for row in rows])
            locked = dict.fromkeys(self.columns, astray) if astray.any() else {}
            if locked:
                self._note_astray(data[astray.argmax()][0])
            yield Chunk(start, columns_of(rows, self._layout), locked)
            start += len(rows)

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        with text_output(target, self._file.encoding) as sink:
            start = 0
            for (batch, data), patch in zip(self._batches(), patches, strict=True):
                changed = dict(self._changed(data, start, patch))
                for position, text, _ in batch:
                    if position == self._layout.header and patch.appended:
                        text = self._with_names(text, list(patch.appended))
                    sink.write(changed.get(position, text))
                start += len(data)

    def _batches(self) -> Iterator[tuple[list[Record], list[Record]]]:
        def data_size(record: Record) -> int:
            position, text, cells = record
            return len(text) if self._layout.is_data(position, cells) else 0

        return batches(self._records(), self._layout.width, data_size)

    def _records(self) -> Iterator[Record]:
        for position, (text, cells) in enumerate(records(self._file, self._dialect)):
            yield position, text, cells

    def _note_astray(self, position: int) -> None:
        note = "Rows with more cells than the header stay as they are. The first is row"
        if not any(known.startswith(note) for known in self.notes):
            self.notes.append(f"{note} {position + 1}.")

    def _changed(self, data: list[Record], start: int, patch: Patch) -> Iterator[tuple[int, str]]:
        """The position and new text of each row that the patch changes."""
        fills, width = patch.by_row(), self._layout.width
        for row in range(start, start + len(data)) if patch.appended else fills:
            position, text, _ = data[row - start]
            opening, fields, line_end = self._split(text, position)
            for fill in fills.get(row, ()):
                field = self._layout.fields[fill.column]
                fields += [""] * (field + 1 - len(fields))
                quote = field in self._quoted_fields or fields[field].lstrip() == '""'
                fields[field] = self._spelt(self._safe(fill), field, quote)
            if patch.appended:
                fields += [""] * (width - len(fields))
                extra = (guarded(column[row - start]) for column in patch.appended.values())
                fields[width:width] = [self._spelt(cell, width, False) for cell in extra]
            yield position, opening + self._dialect.separator.join(fields) + line_end

    def _with_names(self, text: str, names: list[str]) -> str:
        opening, fields, line_end = self._split(text, self._layout.header or 0)
        width, quote = self._layout.width, fields[-1].endswith('"')
        fields[width:width] = [self._spelt(guarded(name), width, quote) for name in names]
        return opening + self._dialect.separator.join(fields) + line_end

    def _split(self, text: str, position: int) -> tuple[str, list[str], str]:
        """A row's byte-order mark, the exact text of each of its fields, and its line end."""
        opening = BOM if position == 0 and text.startswith(BOM) else ""
        line = text.rstrip("\r\n")
        body, separator = line[len(opening) :], self._dialect.separator
        plain = '"' not in body or not self._dialect.quoted
        fields = body.split(separator) if plain else self._field.findall(body + separator)
        return opening, fields, text[len(line) :]

    def _safe(self, fill: Fill) -> str:
        if not self.accepts(fill):
            raise unfit(fill, f"a cell of this {self._file.encoding} file")
        risky = not fill.text.startswith(GUARD) and could_be_formula(fill.text)
        if risky and (fill.column, fill.text) not in self._own_formulas:
            return GUARD + fill.text
        return fill.text

    def _spelt(self, text: str, field: int, quote: bool) -> str:
        if self._dialect.quoted and (quote or '"' in text or self._breaks_cell.search(text)):
            text = '"' + text.replace('"', '""') + '"'
        return " " + text if field and self._dialect.spaced else text

    @cached_property
    def _breaks_cell(self) -> re.Pattern[str]:
        return re.compile(f"[\r\n{re.escape(self._dialect.separator)}]")

    @cached_property
    def _field(self) -> re.Pattern[str]:
        """One field and the separator after it, by the rules of the csv module."""
        separator = re.escape(self._dialect.separator)
        spaces = " *" if self._dialect.spaced else ""
        return re.compile(f'((?:{spaces}"(?:[^"]++|"")*+")?[^{separator}]*){separator}')

    @cached_property
    def _quoted_fields(self) -> set[int]:
        """The fields that the file quotes even where nothing calls for it."""
        votes = Counter[int]()
        data = (row for row in self._records() if self._layout.is_data(row[0], row[2]))
        for position, text, cells in islice(data, SAMPLE_ROWS):
            _, fields, _ = self._split(text, position)
            for field, (exact, cell) in enumerate(zip(fields, cells, strict=True)):
                if not (NO_NAME.fullmatch(cell) or '"' in cell or self._breaks_cell.search(cell)):
                    votes[field] += 1 if exact.endswith('"') else -1
        return set(+votes)

    @cached_property
    def _own_formulas(self) -> set[tuple[str, str]]:
        """The values that look like formulas and that their columns hold already."""
        return {
            (column, cell.strip())
            for chunk in self.chunks()
            for column, cells in chunk.cells.items()
            for cell in filter(could_be_formula, set(cells))
        }
