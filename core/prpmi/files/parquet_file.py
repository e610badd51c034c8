"""Parquet files, which come back with their schema, metadata and compression."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from prpmi.files import arrow_columns
from prpmi.files.parquet_types import int96_unit, restore_types
from prpmi.files.records import CHUNK_CHARACTERS, Chunk, Fill, Patch, chunk_rows
from prpmi.files.settings import FileSettings
from prpmi.files.streams import output
from prpmi.files.table_file import TableFile
from prpmi.files.values import unfit
from prpmi.shared.errors import PrpmiError
from prpmi.shared.layout import check_cells, unique_names
from prpmi.shared.text_file import check_expansion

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
