"""Cut the rows of a sheet or a text file into chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from prpmi.files.records import CHUNK_CHARACTERS, chunk_rows
from prpmi.shared.arrays import Texts
from prpmi.shared.layout import Layout

T = TypeVar("T")


def batches(
    records: Iterable[T], columns: int, data_size: Callable[[T], int]
) -> Iterator[tuple[list[T], list[T]]]:
    """For each chunk, all of its records and its data rows: those with a `data_size` above 0."""
    limit, total = chunk_rows(columns), 0
    batch: list[T] = []
    data: list[T] = []
    for record in records:
        if size := data_size(record):
            if len(data) == limit or total > CHUNK_CHARACTERS:
                yield batch, data
                batch, data, total = [], [], 0
            data.append(record)
            total += size
        batch.append(record)
    yield batch, data


def columns_of(rows: Sequence[tuple[str, ...]], layout: Layout) -> dict[str, Texts]:
    """Each column's cells. A short row has empty ones at its end."""
    width = layout.width
    even = [row if len(row) == width else (row + ("",) * width)[:width] for row in rows]
    grid = np.array(even, dtype=object).reshape(len(rows), width)
    return {name: grid[:, field].copy() for name, field in layout.fields.items()}
