"""JSON Lines, and a JSON array of objects. Only the bytes of filled values change."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prpmi.io.cells import DominantType, literal, text_of, texts, texts_of_values
from prpmi.io.layout import Stretch, batches, check_cells, check_columns, unique_names
from prpmi.io.streams import MAX_LINE_CHARACTERS, TextFile, text_output
from prpmi.io.table import Chunk, Fill, Patch, TableFile
from prpmi.settings import FileSettings
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError

BLOCK_CHARACTERS = 1 << 20
BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]\ufeff]++|(?://|#|```)[^\r\n]*+)*+")
"""Line ends, an enclosing array, comment lines and a code fence."""
PUNCTUATION = re.compile(r"[\s:,]*")
LAST_COMMA = re.compile(r",\s*}")
DECODER = json.JSONDecoder(strict=False)

Record = Stretch[dict[str, Any]]


def records(file: TextFile) -> Iterator[Record]:
    """The objects of a file and the text between them. Joined, the texts are the file."""
    text, line = "", 1
    for block in _blocks(file):
        text, done = text + block, 0
        try:
            while (start := _skip(BETWEEN_OBJECTS, text, done)) < len(text):
                value, end = _decode(text, start)
                if not isinstance(value, dict):
                    raise json.JSONDecodeError("Expecting an object", text, start)
                yield text[done:start], None
                yield text[start:end], value
                done = end
        except (ValueError, RecursionError) as error:
            cut = isinstance(error, json.JSONDecodeError) and not text[error.pos :].strip()
            if not (cut and block and len(text) < MAX_LINE_CHARACTERS):
                raise _refusal(file, line + text.count("\n", 0, start), error) from None
        else:
            yield text[done:], None
            done = len(text)
        text, line = text[done:], line + text.count("\n", 0, done)


def _decode(text: str, start: int) -> tuple[Any, int]:
    """The value at `start` and its end. A comma may follow an object's last member."""
    try:
        return DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        before = text[start : error.pos].rstrip().removesuffix(",")
        if not (closing := LAST_COMMA.match(text, start + len(before))):
            raise
        try:
            return DECODER.decode(before + "}"), closing.end()
        except json.JSONDecodeError:
            raise error from None


def _blocks(file: TextFile) -> Iterator[str]:
    """Whole lines, many at a time, and "" at the end."""
    lines, size = [], 0
    for line in file.lines():
        lines.append(line)
        size += len(line)
        if size > BLOCK_CHARACTERS:
            yield "".join(lines)
            lines, size = [], 0
    yield "".join(lines)
    yield ""


def _refusal(file: TextFile, line: int, error: Exception) -> PrpmiError:
    cause = getattr(error, "msg", "Too deeply nested, or too long a number")
    return PrpmiError(
        f"{file.name}, line {line}: {cause.removesuffix(' at')}. Each row must be one JSON object, "
        'such as {"city": "Oslo"}.'
    )


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def with_members(text: str, members: dict[str, Any], ascii_only: bool) -> str:
    """The object `text` with these members set. New ones go last, spaced like the others."""

    def spelt(value: Any) -> str:
        return json.dumps(value, ensure_ascii=ascii_only, default=text_of)

    parts: list[str] = []
    absent, end = dict(members), 1
    colon, comma = ": ", ""
    while text[start := _skip(PUNCTUATION, text, end)] != "}":
        key, key_end = DECODER.raw_decode(text, start)
        value_start = _skip(PUNCTUATION, text, key_end)
        _, value_end = DECODER.raw_decode(text, value_start)
        colon, comma = text[key_end:value_start], text[end:start] if parts else comma
        value = spelt(members[key]) if key in members else text[value_start:value_end]
        parts.append(text[end:value_start] + value)
        absent.pop(key, None)
        end = value_end
    comma = comma or colon.replace(":", ",").lstrip()
    for key, value in absent.items():
        parts.append((comma if parts else "") + spelt(key) + colon + spelt(value))
    return "{" + "".join(parts) + text[end:]


HALF_CHARACTER = re.compile("[\ud800-\udfff]")
"""JSON can spell half of an emoji, which no encoding can."""


class JsonFile(TableFile):
    format = "jsonl"

    def __init__(self, path: Path, name: str, settings: FileSettings) -> None:
        self.name = name
        self._file = TextFile.open(path, name, settings.encoding)
        self._types = defaultdict[str, DominantType](DominantType)
        has_escapes, is_ascii, count, last = False, True, 0, dict[str, Any]()
        for text, row in records(self._file):
            if row:
                count, last = count + 1, row
                has_escapes, is_ascii = has_escapes or "\\u" in text, is_ascii and text.isascii()
                for key, value in row.items():
                    self._types[key].see(value)
                check_columns(len(self._types))
        if not self._types:
            raise PrpmiError(f"{name} is empty.")
        if count == 1 and _wraps_a_table(last):
            raise PrpmiError(
                f"{name} holds its table inside one object. Save it as an array of objects, one "
                'for each row, as pandas does with to_json(orient="records").'
            )
        self._escapes_letters = has_escapes and is_ascii
        self._keys = dict(zip(unique_names(self._types), self._types, strict=True))
        self.columns = list(self._keys)
        kinds = {column: self._types[key].kind for column, key in self._keys.items()}
        self.hints = {column: kind for column, kind in kinds.items() if kind}
        self.notes = self._file.notes

    def accepts(self, fill: Fill) -> bool:
        dominant = self._types[self._keys[fill.column]]
        return dominant.usual not in (list, dict) or not isinstance(dominant.value_of(fill), str)

    def chunks(self) -> Iterator[Chunk]:
        start = 0
        for batch in batches(records(self._file), len(self.columns)):
            rows = [row for _, row in batch if row is not None]
            yield Chunk(start, {name: self._cells(rows, key) for name, key in self._keys.items()})
            start += len(rows)

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        with text_output(target, self._file.encoding) as sink:
            row, chunks = 0, batches(records(self._file), len(self.columns))
            for batch, patch in zip(chunks, patches, strict=True):
                fills, start = patch.by_row(), row
                for text, values in batch:
                    if values is not None:
                        extra = {k: literal(v[row - start]) for k, v in patch.appended.items()}
                        text = self._patched(text, fills.get(row, []), extra)
                        row += 1
                    sink.write(text)

    def _cells(self, rows: list[dict[str, Any]], key: str) -> Texts:
        cells = texts_of_values(row.get(key) for row in rows)
        check_cells(cells, f"{self.name}, column {key!r}")
        if HALF_CHARACTER.search("".join(cells)):
            return texts(HALF_CHARACTER.sub("\ufffd", cell) for cell in cells)
        return cells

    def _patched(self, text: str, fills: list[Fill], extra: dict[str, Any]) -> str:
        if not (fills or extra):
            return text
        by_key = {self._keys[fill.column]: fill for fill in fills}
        members = {key: self._types[key].value_of(fill) for key, fill in by_key.items()} | extra
        patched = with_members(text, members, self._escapes_letters)
        return patched if self._file.can_spell(patched) else with_members(text, members, True)


def _wraps_a_table(members: dict[str, Any]) -> bool:
    """Whether an object holds nothing but columns, or a list of rows."""
    lists = (value for value in members.values() if isinstance(value, list) and len(value) > 1)
    return all(isinstance(value, list | dict) for value in members.values()) or any(
        isinstance(rows[0], list | dict) for rows in lists
    )
