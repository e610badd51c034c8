"""Pick the rows to learn from, and order them so that the file's own order cannot matter."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from prpmi.files.records import Chunk, Table
from prpmi.profile.rows import Rows
from prpmi.profile.schema import Schema
from prpmi.shared.arrays import Bools, Ints

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Gaps = dict[str, Bools]


def parse(schema: Schema, chunk: Chunk) -> tuple[Rows, Gaps]:
    """A chunk's parsed view, and the gaps that may be filled."""
    rows, gaps = schema.parse(chunk.cells)
    for name in gaps.keys() & chunk.locked.keys():
        gaps[name] = gaps[name] & ~chunk.locked[name]
    return rows, gaps


def sample_rows(table: Table, read: Sequence[str], most: int, seed: int) -> tuple[Chunk, int]:
    """Up to `most` rows, picked by the content of the columns `read`, and the number of rows."""
    held, hashes, count = [], [], 0
    for chunk in table.chunks():
        hashes.append(_hash_rows([chunk.cells[name] for name in read], seed))
        count += len(hashes[-1])
        if count <= most:
            held.append(chunk)
    if count <= most:
        return join_chunks((chunk, slice(None)) for chunk in held), count
    picked = np.zeros(count, dtype=bool)
    picked[_shuffle(np.concatenate(hashes))[:most]] = True
    parts = zip(table.chunks(), hashes, strict=True)
    return join_chunks((c, picked[c.start : c.start + len(h)]) for c, h in parts), count


def content_order(rows: Rows, seed: int) -> Ints:
    """A seeded shuffle that gives the same rows however they were ordered or spelt."""
    columns = [
        rows.numbers[name] + 0.0
        if name in rows.numbers
        else np.array([text.casefold() for text in cells], dtype=object)
        for name, cells in rows.text.items()
    ]
    return _shuffle(_hash_rows(columns, seed))


def join_chunks(parts: Iterable[tuple[Chunk, slice | Bools]]) -> Chunk:
    """One chunk of the marked rows of several."""
    kept = [(_take(chunk.cells, rows), _take(chunk.locked, rows)) for chunk, rows in parts]
    cells = {name: np.concatenate([part[name] for part, _ in kept]) for name in kept[0][0]}
    locked = {
        name: np.concatenate([had.get(name, np.zeros(len(part[name]), bool)) for part, had in kept])
        for name in {name for _, had in kept for name in had}
    }
    return Chunk(0, cells, locked)


def _take(columns: Mapping[str, np.ndarray], rows: slice | Bools) -> dict[str, np.ndarray]:
    return {name: cells[rows] for name, cells in columns.items()}


def _hash_rows(columns: Sequence[np.ndarray], seed: int) -> np.ndarray:
    hashes = np.full(len(columns[0]), seed % 2**64, dtype=np.uint64)
    for cells in columns:
        hashes = hashes * _MULTIPLIER + pd.util.hash_array(cells)
    return hashes


def _shuffle(hashes: np.ndarray) -> Ints:
    # Equal rows are told apart by their number among themselves, so that they scatter too.
    repeats = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    return np.argsort(pd.util.hash_array(hashes * _MULTIPLIER + repeats), kind="stable")
