"""JSON Lines, and a JSON array of objects. Only the bytes of filled values change."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prpmi.files.grid import batches
from prpmi.files.json_records import records, with_members
from prpmi.files.records import Chunk, Fill, Patch
from prpmi.files.settings import FileSettings
from prpmi.files.streams import text_output
from prpmi.files.table_file import TableFile
from prpmi.files.values import Habit, literal, texts, texts_of_values
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError
from prpmi.shared.layout import check_cells, check_columns, unique_names
from prpmi.shared.text_file import TextFile

HALF_CHARACTER = re.compile("[\ud800-\udfff]")
"""JSON can spell half of an emoji, which no encoding can."""


class JsonFile(TableFile):
    format = "jsonl"

    def __init__(self, path: Path, name: str, settings: FileSettings) -> None:
        self.name = name
        self._file = TextFile.open(path, name, settings.encoding)
        self._habits = defaultdict[str, Habit](Habit)
        has_escapes, is_ascii, count, last = False, True, 0, dict[str, Any]()
        for text, row in records(self._file):
            if row:
                count, last = count + 1, row
                has_escapes, is_ascii = has_escapes or "\\u" in text, is_ascii and text.isascii()
                for key, value in row.items():
                    self._habits[key].see(value)
                check_columns(len(self._habits))
        if not self._habits:
            raise PrpmiError(f"{name} is empty.")
        if count == 1 and _wraps_a_table(last):
            raise PrpmiError(
                f"{name} holds its table inside one object. Save it as an array of objects, one "
                'for each row, as pandas does with to_json(orient="records").'
            )
        self._escapes_letters = has_escapes and is_ascii
        self._keys = dict(zip(unique_names(self._habits), self._habits, strict=True))
        self.columns = list(self._keys)
        kinds = {column: self._habits[key].kind for column, key in self._keys.items()}
        self.hints = {column: kind for column, kind in kinds.items() if kind}
        self.notes = self._file.notes

    def accepts(self, fill: Fill) -> bool:
        habit = self._habits[self._keys[fill.column]]
        return habit.usual not in (list, dict) or not isinstance(habit.value_of(fill), str)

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
        members = {key: self._habits[key].value_of(fill) for key, fill in by_key.items()} | extra
        patched = with_members(text, members, self._escapes_letters)
        return patched if self._file.can_spell(patched) else with_members(text, members, True)


def _wraps_a_table(members: dict[str, Any]) -> bool:
    """Whether an object holds nothing but columns, or a list of rows."""
    lists = (value for value in members.values() if isinstance(value, list) and len(value) > 1)
    return all(isinstance(value, list | dict) for value in members.values()) or any(
        isinstance(rows[0], list | dict) for rows in lists
    )
