"""Keep the Parquet types that Arrow would lose or misread."""

import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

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
