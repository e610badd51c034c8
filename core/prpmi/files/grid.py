"""Cut the rows of a sheet or a text file into chunks."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

import numpy as np

from prpmi.files.records import CHUNK_CHARACTERS, chunk_rows
from prpmi.shared.arrays import Texts
from prpmi.shared.layout import Layout

T = TypeVar("T")

Stretch = tuple[str, T | None]
"""Some of a file's exact text, and the data row that it spells if it is one."""


def batches(stretches: Iterable[Stretch[T]], columns: int) -> Iterator[Iterator[Stretch[T]]]:
    """The stretches of each chunk. They stream: use up one batch before taking the next."""
    limit = chunk_rows(columns)
    number = rows = characters = 0

    def chunk_number(stretch: Stretch[T]) -> int:
        nonlocal number, rows, characters
        if stretch[1] is not None:
            if rows == limit or characters > CHUNK_CHARACTERS:
                number, rows, characters = number + 1, 0, 0
            rows += 1
            characters += len(stretch[0])
        return number

    return (batch for _, batch in groupby(stretches, chunk_number))


def columns_of(rows: Iterable[list[str]], layout: Layout) -> dict[str, Texts]:
    """Each column's cells. A short row has empty ones at its end.

    Equal cells become one object, which saves most of the memory and speeds up all later passes.
    """
    width, first_equal = layout.width, dict[str, str]().setdefault
    cells: list[str] = []
    for row in rows:
        even = row if len(row) == width else (row + [""] * width)[:width]
        cells += map(first_equal, even, even)
    grid = np.fromiter(cells, object, len(cells)).reshape(-1, width)
    return {name: grid[:, field].copy() for name, field in layout.fields.items()}
