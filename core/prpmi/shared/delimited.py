"""Read delimited text as people save it: any encoding, separator and line ends, gzipped or not."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from prpmi.shared.errors import PrpmiError
from prpmi.shared.layout import MAX_CELL_CHARACTERS, SAMPLE_ROWS, check_cells, find_layout

MAX_LINE_CHARACTERS = 16_000_000
MAX_EXPANSION = 500
"""How many times its size an archive may unpack to, once past `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 64 << 20
BLOCK_BYTES = 1 << 18
BOM = "\ufeff"
UNLIKELY_ENCODINGS = [
    *("maclatin2", "maciceland", "macturkish", "macgreek", "hp-roman8"),
    *("cp1006", "cp1125", "koi8-t", "kz1048", "ptcp154"),
    *(f"cp{page}" for page in (720, 737, 775, 855, 856, 857, *range(860, 866), 869)),
]
"""A guess among these mostly comes from signs such as € or ° in Windows' Western code page."""
SEPARATORS = "\t;,|"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')


def is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def check_expansion(unpacked: int, packed: int, name: str) -> None:
    """Refuse an archive that unpacks to far more than any real table does."""
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise PrpmiError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, save it as a plain CSV file first."
        )


@dataclass(frozen=True)
class TextFile:
    """A text file and its encoding. `name` is what messages call it."""

    path: Path
    name: str
    encoding: str
    guessed: bool = False

    @classmethod
    def open(cls, path: Path, name: str, encoding: str | None = None) -> "TextFile":
        sample = _telling_bytes(path, name)
        if encoding or not sample:
            return cls(path, name, encoding or "utf-8")
        from bs4.dammit import UnicodeDammit

        found = UnicodeDammit(
            sample, user_encodings=["utf-8"], exclude_encodings=UNLIKELY_ENCODINGS
        )
        return cls(path, name, found.original_encoding or "utf-8", guessed=True)

    @property
    def notes(self) -> list[str]:
        """A word on the encoding, where the bytes leave room for doubt."""
        if not self.guessed or self.encoding.lower().startswith("utf"):
            return []
        words = (word for line in self.lines() for word in re.split(r"[ \t\r\n,;|]", line))
        example = next((word for word in words if not word.isascii()), "")
        return [
            f"The text was read as {self.encoding}, as in {example[:30]!r}. "
            "If that looks wrong, use --set file.encoding=NAME."
        ]

    def lines(self) -> Iterator[str]:
        """Every line with its own line end, and the first with any byte-order mark."""
        with _unpacked(self.path, self.name) as stream:
            text = io.TextIOWrapper(stream, self.encoding, newline="")
            try:
                for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise PrpmiError(
                            f"{self.name} has a line of {MAX_LINE_CHARACTERS:,} characters or "
                            "more, which is the limit. Is it a table?"
                        )
                    yield line
            except UnicodeError:
                raise PrpmiError(
                    f"{self.name} is not {self.encoding} text throughout. Name its encoding, "
                    "as in --set file.encoding=cp1252."
                ) from None

    def can_spell(self, text: str) -> bool:
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError:
            return False
        return True


@contextmanager
def _unpacked(path: Path, name: str) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PrpmiError(f"Cannot read {name}: {cause}.") from error


def _telling_bytes(path: Path, name: str) -> bytes:
    """The file's first block that is not plain ASCII. Checks the expansion on the way."""
    telling = b""
    with _unpacked(path, name) as stream:
        size = path.stat().st_size
        while block := stream.read(BLOCK_BYTES):
            check_expansion(stream.tell(), size, name)
            if not (telling or block.isascii()):
                wide = block.count(0) > len(block) // 8  # UTF-16 may not be cut at a line end
                telling = block if wide else block + stream.readline(MAX_LINE_CHARACTERS)
    return telling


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
    layout = find_layout(rows, file.name)
    fields = list(layout.fields.values())
    return list(layout.fields), [
        [cells[field] if field < len(cells) else "" for field in fields]
        for position, cells in enumerate(rows)
        if layout.is_data(position, cells)
    ]
