"""Profile a lake file's tables, as the bytes of an Arrow file that can be mapped into memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prpmi.io.layout import unique_names
from prpmi_plugins.lake.cells import ISO, MOSTLY, Cells, date_format, iso_dates, plain_numbers
from prpmi_plugins.lake.readers import read_tables

DERIVED = re.compile(r" \((?:as year|as date|as number|with decimal comma)\)$")
"""Ends the name of a column that respells the dates or numbers in another."""

_GAP_MARKERS = ["N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N", "<NA>", "?", "-"]
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")
_PROBE = 50
_ARRAYS = ("codes", "values", "plain", "numbers", "keys", "vocabulary")


@dataclass(frozen=True, eq=False)
class Table:
    """One table of the lake."""

    file: str
    """Its file's path within the lake."""
    part: str
    """Its sheet or database table, or "" where the file is one table."""
    columns: dict[str, Cells]

    @property
    def name(self) -> str:
        """What citations and saved models call it."""
        return f"{self.file}#{self.part}" if self.part else self.file

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).codes)


def make_profile(source: Path) -> pa.Buffer:
    """Read `source` and encode its columns, one to a row."""
    batches = (
        _batch(part, cells) for part, table in read_tables(source) for cells in _columns(table)
    )
    schema, sink = _batch("", Cells.of("", [])).schema, pa.BufferOutputStream()
    with pa.ipc.new_file(sink, schema) as writer:
        writer.write_table(pa.Table.from_batches(batches, schema).combine_chunks())
    return sink.getvalue()


def read_profile(profile: pa.Buffer, file: str) -> list[Table]:
    """The tables in `profile`. Their arrays are views of it."""
    stored = pa.ipc.open_file(profile).read_all()
    if not len(stored):
        return []
    tables: dict[str, Table] = {}
    arrays = zip(*(_slices(stored[name].chunk(0)) for name in _ARRAYS), strict=True)
    for part, name, column in zip(
        stored["part"].to_pylist(), stored["name"].to_pylist(), arrays, strict=True
    ):
        tables.setdefault(part, Table(file, part, {})).columns[name] = Cells(name, *column)
    return list(tables.values())


def _batch(part: str, cells: Cells) -> pa.RecordBatch:
    arrays = {name: pa.array(getattr(cells, name)) for name in _ARRAYS}
    lists = {name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
    return pa.record_batch({"part": [part], "name": [cells.name], **lists})


def _slices(lists: pa.LargeListArray) -> list[pa.Array | np.ndarray]:
    flat = lists.values if lists.values.type == pa.large_string() else lists.values.to_numpy()
    return [flat[start:end] for start, end in pairwise(lists.offsets.to_pylist())]


def _columns(table: pa.Table) -> Iterator[Cells]:
    """The columns that hold anything, under names that differ."""
    names = unique_names(name.strip() for name in table.column_names)
    for name, texts in zip(names, table.columns, strict=True):
        cells = Cells.of(name, _without_markers(texts.cast(pa.large_string()).combine_chunks()))
        if len(cells.keys):
            yield cells
            yield from _as_dates(cells)
            yield from _as_numbers(cells)


def _without_markers(texts: pa.Array) -> pa.Array:
    """Blank the usual marks of a gap. Among two-letter codes, "NA" is a code like the rest."""
    others = texts.filter(pc.invert(pc.is_in(texts, pa.array(["", "NA"]))))
    coded = pc.mean(pc.match_substring_regex(others[:1000], "^[A-Z]{2}$")).as_py() or 0
    markers = _GAP_MARKERS if coded > MOSTLY else [*_GAP_MARKERS, "NA"]
    return pc.if_else(pc.is_in(texts, pa.array(markers)), None, texts)


def _as_dates(cells: Cells) -> Iterator[Cells]:
    """Respell a column of dates, so that "Jun 12 1998" can meet 1998 and 1998-06-12."""
    probe = cells.values[:_PROBE].to_pylist()
    if cells.numeric or sum(len(_YEAR.findall(text)) == 1 for text in probe) < MOSTLY * len(probe):
        return
    years = pc.extract_regex(cells.values, f"(?P<year>{_YEAR.pattern})").flatten()[0]
    yield cells.respelt(f"{cells.name} (as year)", years)
    texts = cells.values.to_pylist()
    if (spelling := date_format(texts)) not in ("", ISO):
        yield cells.respelt(f"{cells.name} (as date)", pa.array(iso_dates(texts, spelling)))


def _as_numbers(cells: Cells) -> Iterator[Cells]:
    """Respell "142 min" and "1.234,5". Where "1,234" could be either, the known cells decide."""
    seen = [cells.numbers]
    for mark, note in ((".", "as number"), (",", "with decimal comma")):
        is_settled = cells.numeric and (mark == "." or not _may_be_grouped(cells))
        if is_settled or plain_numbers(cells.values[:_PROBE], mark, with_unit=True) is None:
            continue
        if (numbers := plain_numbers(cells.values, mark, with_unit=True)) is not None:
            column = cells.respelt(f"{cells.name} ({note})", numbers)
            if not any(np.array_equal(column.numbers, other, equal_nan=True) for other in seen):
                seen.append(column.numbers)
                yield column


def _may_be_grouped(cells: Cells) -> bool:
    return pc.any(pc.match_substring_regex(cells.values[:_PROBE], r"[.,]\d{3}$")).as_py()
