"""Read delimited text as people save it: with any separator, quoting and line ends."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from prpmi.shared.errors import PrpmiError
from prpmi.shared.layout import MAX_CELL_CHARACTERS, SAMPLE_ROWS, check_cells, find_layout
from prpmi.shared.text_file import BOM, MAX_LINE_CHARACTERS, TextFile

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


def read_delimited(path: Path) -> tuple[list[str], list[list[str]]]:
    """The column names and data rows of a file that fits in memory, all rows of equal length."""
    file = TextFile.open(path, str(path))
    # Lists would keep the garbage collector twice as busy.
    rows = [tuple(cells) for _, cells in records(file, find_dialect(file))]
    layout = find_layout(lambda: rows, file.name)
    fields = list(layout.fields.values())
    return list(layout.fields), [
        [cells[field] if field < len(cells) else "" for field in fields]
        for position, cells in enumerate(rows)
        if layout.is_data(position, cells)
    ]
