"""Parquet files, which come back with their schema, metadata and compression."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

from prpmi.io import arrow_columns
from prpmi.io.cells import unfit
from prpmi.io.layout import check_cells, unique_names
from prpmi.io.streams import check_expansion, output
from prpmi.io.table import CHUNK_CHARACTERS, Chunk, Fill, Patch, TableFile, chunk_rows, joined
from prpmi.settings import FileSettings
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError

_TAIL = struct.Struct("<I4s")
"""A file ends with the length of its footer and a signature."""
_SCHEMA_FIELD = 2


def int96_unit(path: Path, name: str) -> str:
    """The unit that holds the file's INT96 timestamps: nanoseconds reach only 1677 to 2262."""
    with (
        pq.ParquetFile(path) as fine,
        pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as wide,
    ):
        columns = [leaf.path for leaf in fine.schema if leaf.physical_type == "INT96"]
        far = finer = False
        for group in range(fine.num_row_groups if columns else 0):
            nanos, micros = (_ticks(file.read_row_group(group, columns)) for file in (fine, wide))
            far |= bool((nanos // 1000 != micros).any())
            finer |= bool((nanos != micros * 1000).any())  # both overflow alike
    if far and finer:
        raise PrpmiError(
            f"{name} has INT96 timestamps both with nanoseconds and outside the years 1677 to "
            "2262, which cannot be kept together. Save it with timestamps in microseconds."
        )
    return "us" if far else "ns"


def restore_types(written: IO[bytes], source: Path) -> None:
    """Give the columns of `written` the logical types of `source`, such as INTERVAL."""
    ours, theirs = pq.ParquetFile(written).schema, pq.read_metadata(source).schema
    lost = [
        place
        for place, (new, old) in enumerate(zip(ours, theirs, strict=False))
        if _storage(new) == _storage(old)
        and str(old.logical_type).startswith(("Interval", "Time(", "Enum", "BSON"))
        and str(new.logical_type) != str(old.logical_type)
    ]
    if not lost:
        return
    with source.open("rb") as file:
        original = _footer(file)
    footer, old_leaves = _footer(written), _leaves(original)
    leaves, start = _leaves(footer), written.tell() - len(footer)
    for place in reversed(lost):
        span = leaves[place]
        footer = footer[: span.start] + original[old_leaves[place]] + footer[span.stop :]
    written.seek(start)
    written.write(footer + _TAIL.pack(len(footer), b"PAR1"))
    written.truncate()


def _ticks(table: Any) -> np.ndarray:
    """Every timestamp of a table as an integer, also those inside lists and structs."""
    found, pending = [np.zeros(0, np.int64)], [column.combine_chunks() for column in table.columns]
    while pending:
        if not (array := pending.pop()).type.num_fields:
            if hasattr(array.type, "tz"):
                found.append(array.drop_null().cast("int64").to_numpy())
        else:
            pending += [array.values] if hasattr(array, "values") else array.flatten()
    return np.concatenate(found)


def _storage(leaf: Any) -> tuple[object, ...]:
    return leaf.physical_type, leaf.max_definition_level, leaf.max_repetition_level


def _footer(file: IO[bytes]) -> bytes:
    file.seek(-_TAIL.size, 2)
    length, _ = _TAIL.unpack(file.read())
    file.seek(-_TAIL.size - length, 2)
    return file.read(length)


def _leaves(footer: bytes) -> list[slice]:
    """Where each column's schema element lies in a footer. Only those have a first field."""
    buffer = TMemoryBuffer(footer)
    reader, position = TCompactProtocol(buffer), buffer.cstringio_buf.tell
    reader.readStructBegin()
    while (field := reader.readFieldBegin())[2] != _SCHEMA_FIELD:
        reader.skip(field[1])
        reader.readFieldEnd()
    elements = []
    for _ in range(reader.readListBegin()[1]):
        start = position()
        reader.skip(TType.STRUCT)
        elements.append(slice(start, position()))
    return [span for span in elements if footer[span.start] >> 4 == 1]


CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}
"""The writer's names for codecs, where they differ from the reader's."""
UNNAMED_INDEX = "__index_level_"


class ParquetFile(TableFile):
    format = "parquet"

    def __init__(self, path: Path, name: str, settings: FileSettings) -> None:
        self.name, self._path = name, path
        with self._reporting():
            self._unit = int96_unit(path, name)
        with self._reading() as file:
            self._schema, metadata = file.schema_arrow, file.metadata
        self._groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        unpacked = sum(group.total_byte_size for group in self._groups)
        check_expansion(unpacked, path.stat().st_size, name)
        self._names = unique_names(self._schema.names)
        self._types = dict(zip(self._names, self._schema.types, strict=True))
        roomy = CHUNK_CHARACTERS * metadata.num_rows // max(unpacked, 1)
        self._chunk_rows = max(1, min(chunk_rows(len(self._names)), roomy))
        self.columns = [name for name in self._names if not name.startswith(UNNAMED_INDEX)]
        if not self.columns:
            raise PrpmiError(f"{name} is empty.")
        hints = arrow_columns.hints_of(self._names, self._schema)
        self.hints = {column: hints[column] for column in self.columns if column in hints}
        self.notes = []

    def accepts(self, fill: Fill) -> bool:
        return arrow_columns.can_store(fill, self._types[fill.column])

    def chunks(self) -> Iterator[Chunk]:
        for start, table in self._tables():
            cells = arrow_columns.chunk_of(self._names, table, start).cells
            for column in self.columns:
                check_cells(cells[column], f"{self.name}, column {column!r}")
            yield Chunk(start, {column: cells[column] for column in self.columns})

    def cells(self) -> dict[str, Texts]:
        return joined(arrow_columns.scalar_chunk(table) for _, table in self._tables())

    def write(self, target: Path, patches: Iterable[Patch]) -> None:
        with output(target) as sink:
            self._write(sink, patches)
            restore_types(sink, self._path)

    def _write(self, sink: IO[bytes], patches: Iterable[Patch]) -> None:
        with ExitStack() as stack:
            writer = None
            for (start, table), patch in zip(self._tables(), patches, strict=True):
                distinct = {(fill.column, fill.text): fill for fill in patch.fills}.values()
                if refused := next((fill for fill in distinct if not self.accepts(fill)), None):
                    raise unfit(refused, self._types[refused.column])
                patched = arrow_columns.patched_table(self._names, table, patch, start)
                writer = writer or stack.enter_context(self._writer(sink, patched.schema))
                writer.write_table(patched.cast(writer.schema))

    @contextmanager
    def _reading(self) -> Iterator[pq.ParquetFile]:
        with (
            self._reporting(),
            self._path.open("rb") as stream,
            pq.ParquetFile(stream, coerce_int96_timestamp_unit=self._unit) as file,
        ):
            yield file

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise PrpmiError(f"Cannot read {self.name} as a Parquet file: {error}") from error

    def _tables(self) -> Iterator[tuple[int, pa.Table]]:
        start = 0
        with self._reading() as file:
            for group in range(file.num_row_groups):  # one at a time, to bound what is read ahead
                for batch in file.iter_batches(self._chunk_rows, row_groups=[group]):
                    yield start, pa.Table.from_batches([batch])
                    start += len(batch)
        if not start:
            yield 0, self._schema.empty_table()

    def _writer(self, sink: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
        stored = [group.column(at) for group in self._groups[:1] for at in range(group.num_columns)]
        codec = stored[0].compression if stored else "SNAPPY"
        return pq.ParquetWriter(
            sink,
            schema,
            compression=CODECS.get(codec, codec),
            use_deprecated_int96_timestamps=any(part.physical_type == "INT96" for part in stored),
        )
