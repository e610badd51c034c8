"""CSV, TSV and their kin. Only the bytes of filled cells change."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from prpmi.io.cells import GUARD, could_be_formula, guarded, unfit
from prpmi.io.layout import (
    MAX_CELL_CHARACTERS,
    SAMPLE_ROWS,
    Stretch,
    batches,
    check_cells,
    columns_of,
    find_layout,
    is_blank,
)
from prpmi.io.margins import NO_NAME
from prpmi.io.streams import BOM, MAX_LINE_CHARACTERS, TextFile, text_output
from prpmi.io.table import Chunk, Fill, Patch, Sum, TableFile
from prpmi.settings import FileSettings
from prpmi.shared.errors import PrpmiError

SEPARATORS = "\t;,|"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')


@dataclass(frozen=True)
class Dialect:
    """How the cells of a line are told apart."""

    separator: str
    quoted: bool = True
    """Whether a quotation mark opens a quoted cell, or is a character like any other."""
    spaced: bool = False
    """Whether a space follows each separator."""

    def parse(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def fault(self, lines: Iterable[str]) -> str:
        """What is wrong with the quoting of `lines`, if anything."""
        try:
            list(self.parse(lines, strict=True))
        except csv.Error as error:
            return str(error)
        return ""


def find_dialect(
    file: TextFile, separator: str | None = None, quoted: bool | None = None
) -> Dialect:
    """Work out from the first lines whatever is not given."""
    lines = [line.removeprefix(BOM) for line in islice(file.lines(), SAMPLE_ROWS)]
    lines = [line for line in lines if line.strip(BOM + " \r\n")] or [""]
    if lines[0].count("\0") > len(lines[0]) // 4:
        raise PrpmiError(
            f"{file.name} does not look like text. If it is, name its encoding, "
            "as in --set file.encoding=utf-16-le."
        )
    if declared := SEPARATOR_LINE.fullmatch(lines[0]):
        separator = separator or declared[1]
    separator = separator or _likeliest_separator(lines)
    if quoted is None:  # many programs that write tabs quote nothing
        stray_quotes = "expected after" in Dialect(separator).fault(lines)
        quoted = not (separator == "\t" and stray_quotes and '"' not in lines[0])
    sample = "".join(lines)
    spaced = f'{separator} "' in sample and f'{separator}"' not in sample
    spaced |= sample.count(f"{separator} ") > 0.8 * sample.count(separator)
    return Dialect(separator, quoted, spaced and separator != " ")


def _likeliest_separator(lines: list[str]) -> str:
    """The separator that splits the most rows, and then splits them most evenly."""

    def merit(separator: str) -> tuple[float, float, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows += Dialect(separator, spaced=True).parse(lines)
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        if 3 * lengths.total() <= len(rows):
            return (0, 0, separator == ",")
        usual, count = lengths.most_common(1)[0]
        return (lengths.total() / len(rows), count / len(rows), usual)

    return max(SEPARATORS, key=merit)


def records(file: TextFile, dialect: Dialect) -> Iterator[tuple[str, list[str]]]:
    """Each row's exact text and its cells. Joined, the texts are the file."""
    held: list[str] = []

    def holding(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    line, lines = 1, holding(file.lines())
    first = next(lines, "").removeprefix(BOM)
    first = "" if SEPARATOR_LINE.fullmatch(first) else first
    try:
        for cells in dialect.parse(chain([first], lines)):
            text = "".join(held)
            spans_lines = len(held) > 1 or (cells and cells[-1].endswith(("\n", "\r")))
            if spans_lines and dialect.fault([held[0].removeprefix(BOM), *held[1:]]):
                raise csv.Error
            if len(text) > MAX_CELL_CHARACTERS:
                check_cells(cells, f"{file.name}, line {line}")
            yield text, cells
            line += len(held)
            held.clear()
    except csv.Error:
        raise PrpmiError(
            f"{file.name}, line {line}: a quotation mark opens a cell and is not closed properly. "
            "Mend it, or use --set file.quoted=false if such marks are plain characters here."
        ) from None


ASTRAY = "Rows with more cells than the header stay as they are."


class DelimitedFile(TableFile):
    format = "csv"

    def __init__(self, path: Path, name: str, settings: FileSettings) -> None:
        self.name = name
        self._file = TextFile.open(path, name, settings.encoding)
        self._dialect = find_dialect(self._file, settings.separator, settings.quoted)
        self._layout = find_layout(
            lambda: (cells for _, cells in records(self._file, self._dialect)),
            name,
            settings.header,
            find_asides=settings.asides,
        )
        self.columns = list(self._layout.fields)
        self.hints = {}
        self.notes = [*self._file.notes, *self._layout.notes]
        if len(self.columns) == 1 and not settings.separator:
            self.notes.append("The table has one column. If it has more, set file.separator.")

    def suits(self, suffix: str) -> bool:
        return super().suits(suffix) and (suffix != ".csv") == (self._dialect.separator == "\t")

    def accepts(self, fill: Fill) -> bool:
        needs_quotes = not self._dialect.quoted and self._breaks_cell.search(fill.text)
        return self._file.can_spell(fill.text) and not needs_quotes

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for batch in batches(self._stretches(), self._layout.width):
            astray: list[bool] = []
            cells = columns_of(self._data(batch, astray), self._layout)
            locked = dict.fromkeys(self.columns, np.array(astray)) if any(astray) else {}
            if locked and not any(note.startswith(ASTRAY) for note in self.notes):
                rows = enumerate((cells or [] for _, cells in self._stretches()), 1)
                first = next(number for number, cells in rows if self._is_astray(cells))
                self.notes.append(f"{ASTRAY} The first is row {first}.")
            yield Chunk(start, cells, locked)
            start += len(astray)

    def sums(self) -> list[Sum]:
        return self._layout.sums(cells for _, cells in records(self._file, self._dialect))

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        with text_output(target, self._file.encoding) as sink:
            position = row = 0
            chunks = batches(self._stretches(), self._layout.width)
            for batch, patch in zip(chunks, patches, strict=True):
                fills, extras = patch.by_row(), zip(*patch.appended.values(), strict=True)
                for text, cells in batch:
                    if not position and text.startswith(BOM):
                        sink.write(BOM)
                        text = text[1:]
                    if cells is not None:
                        if row in fills or patch.appended:
                            text = self._patched(text, fills.get(row, ()), next(extras, ()))
                        row += 1
                    elif position == self._layout.header and patch.appended:
                        text = self._with_names(text, patch.appended)
                    sink.write(text)
                    position += 1

    def guards(self, fill: Fill) -> bool:
        risky = not fill.text.startswith(GUARD) and could_be_formula(fill.text)
        return risky and (fill.column, fill.text) not in self._own_formulas

    def _stretches(self) -> Iterator[Stretch[list[str]]]:
        is_data = self._layout.is_data
        for position, (text, cells) in enumerate(records(self._file, self._dialect)):
            yield text, cells if is_data(position, cells) else None

    def _data(self, batch: Iterable[Stretch[list[str]]], astray: list[bool]) -> Iterator[list[str]]:
        """The data rows. On the way, add to `astray` whether each one is."""
        for _, cells in batch:
            if cells is not None:
                astray.append(self._is_astray(cells))
                yield cells

    def _is_astray(self, cells: list[str]) -> bool:
        """Whether a row has a cell too many, which means an unquoted separator somewhere."""
        width = self._layout.width
        return len(cells) > width and not is_blank(cells[width:])

    def _patched(self, text: str, fills: Iterable[Fill], extras: Sequence[str]) -> str:
        fields, line_end = self._split(text)
        for fill in fills:
            field = self._layout.fields[fill.column]
            fields += [""] * (field + 1 - len(fields))
            quote = field in self._quoted_fields or fields[field].lstrip() == '""'
            fields[field] = self._spelt(self._safe(fill), field, quote)
        if extras:
            self._append(fields, extras, quote=False)
        return self._dialect.separator.join(fields) + line_end

    def _with_names(self, text: str, names: Iterable[str]) -> str:
        fields, line_end = self._split(text)
        self._append(fields, names, quote=fields[-1].endswith('"'))
        return self._dialect.separator.join(fields) + line_end

    def _append(self, fields: list[str], cells: Iterable[str], quote: bool) -> None:
        width = self._layout.width
        fields += [""] * (width - len(fields))
        fields[width:width] = [self._spelt(guarded(cell), width, quote) for cell in cells]

    def _split(self, text: str) -> tuple[list[str], str]:
        """The exact text of each of a row's fields, and its line end."""
        line, separator = text.rstrip("\r\n"), self._dialect.separator
        plain = '"' not in line or not self._dialect.quoted
        fields = line.split(separator) if plain else self._field.findall(line + separator)
        return fields, text[len(line) :]

    def _safe(self, fill: Fill) -> str:
        if not self.accepts(fill):
            raise unfit(fill, f"a cell of this {self._file.encoding} file")
        return GUARD + fill.text if self.guards(fill) else fill.text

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
        data = ((text, cells) for text, cells in self._stretches() if cells is not None)
        for text, cells in islice(data, SAMPLE_ROWS):
            fields, _ = self._split(text.removeprefix(BOM))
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
