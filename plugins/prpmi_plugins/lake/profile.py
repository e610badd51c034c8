"""Profile a lake file's tables, as the bytes of an Arrow file that can be mapped into memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prpmi.io.opening import read_tables
from prpmi.shared.arrays import Texts
from prpmi.values.distinct import SAMPLE
from prpmi.values.markers import AMONG_NUMBERS, gap_markers
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.derived import derived_columns

_MARKERS = pa.array(AMONG_NUMBERS)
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


def make_profile(source: Path | str) -> pa.Buffer:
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


def _columns(table: Mapping[str, Texts]) -> Iterator[Cells]:
    """The columns that hold anything, each with those derived from it."""
    for name, texts in table.items():
        cells = Cells.of(name.strip(), _without_markers(texts))
        if len(cells.keys):
            yield cells
            yield from derived_columns(cells)


def _without_markers(texts: Texts) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    if not pc.any(pc.is_in(trimmed, _MARKERS)).as_py():
        return trimmed
    markers = gap_markers(trimmed.unique()[:SAMPLE].to_pylist())
    return pc.if_else(pc.is_in(trimmed, pa.array(markers)), None, trimmed)
