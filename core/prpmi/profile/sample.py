"""Pick the rows to learn from, and order them so that the file's own order cannot matter."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from prpmi.io.added import widened
from prpmi.io.table import Chunk, Table
from prpmi.profile.codes import with_codes
from prpmi.profile.schema import Rows, Schema, infer_schema
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.values.distinct import factorize

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_EXCERPT_CELLS = 200_000
_LONG = 100
"""In characters, on average."""

Gaps = dict[str, Bools]


def parse(schema: Schema, chunk: Chunk) -> tuple[Rows, Gaps]:
    """A chunk's parsed view, and the gaps that may be filled."""
    rows, gaps = schema.parse(widened(chunk, schema.columns).cells)
    for name in gaps.keys() & chunk.locked.keys():
        gaps[name] = gaps[name] & ~chunk.locked[name]
    return rows, gaps


def read_schema(table: Table, settings: Settings) -> tuple[Schema, Chunk, int]:
    """The columns with their codes, the sample that shows them, and the number of rows."""
    if not (read := [name for name in table.columns if name not in settings.ignore]):
        raise PrpmiError("The table has no column to read.")
    sample, count = sample_rows(table, read, settings.max_training_rows, settings.seed)
    schema = infer_schema(sample.cells, settings, table.hints)
    return with_codes(schema, sample.cells), sample, count


def sample_rows(table: Table, read: Sequence[str], most: int, seed: int) -> tuple[Chunk, int]:
    """Up to `most` rows, picked by the content of the columns `read`, and the number of rows.

    The rows' hashes are sorted on disk and picked at even steps, so the sample holds equal rows
    in proportion, and memory does not grow with the table.
    """

    def hashed(chunk: Chunk) -> np.ndarray:
        return pd.util.hash_array(_hash_rows([chunk.cells[name] for name in read], seed))

    chunks, held, count = table.chunks(), [], 0
    for chunk in chunks:
        held.append(chunk)
        if (count := count + len(chunk)) > most:
            break
    else:
        return join_chunks((chunk, slice(None)) for chunk in held), count
    with TemporaryFile() as file, TemporaryFile() as spare:
        file.writelines(hashed(chunk).tobytes() for chunk in chain(held, chunks))
        file.flush()
        hashes = np.memmap(file, dtype=np.uint64, mode="r")
        count, ranked = len(hashes), np.memmap(spare, np.uint64, "w+", shape=hashes.shape)
        ranked[:] = hashes
        ranked.sort()
        picked, quotas = np.unique(ranked[np.arange(most) * count // most], return_counts=True)
        del ranked, held
        parts = ((c, hashes[c.start : c.start + len(c)]) for c in table.chunks())
        return join_chunks((c, _claim(own, picked, quotas)) for c, own in parts), count


def parse_table(schema: Schema, table: Table, seed: int) -> tuple[Rows, Gaps]:
    """All rows in a seeded order. Only one chunk's raw text is held at a time."""
    parts = [parse(schema, chunk) for chunk in table.chunks()]
    rows, gaps = join_rows([rows for rows, _ in parts]), _joined([gaps for _, gaps in parts])
    return shuffled(rows, gaps, seed)[:2]


def read_columns(schema: Schema, table: Table, names: Collection[str], most: int) -> Rows | None:
    """Some whole columns in the table's order, unless they have over `most` cells."""
    schema, parts = Schema({n: one for n, one in schema.columns.items() if n in names}), []
    for chunk in table.chunks():
        if (chunk.start + len(chunk)) * len(names) > most:
            return None
        parts.append(schema.parse(chunk.cells)[0])
    return join_rows(parts)


def join_rows(parts: Sequence[Rows]) -> Rows:
    """The rows of several parts, one under the other."""
    return Rows(_joined([r.text for r in parts]), _joined([r.numbers for r in parts]))


def first_rows(chunks: Iterable[Chunk], most: int) -> Chunk:
    """Up to `most` rows from the top."""
    parts = []
    for chunk in chunks:
        parts.append((chunk, slice(most - chunk.start)))
        if chunk.start + len(chunk) >= most:
            break
    return join_chunks(parts)


def excerpt(rows: Rows) -> Rows:
    """As many rows from the top as a saved model can afford, without the columns of long texts."""
    count = _EXCERPT_CELLS // len(rows.text)
    text = {name: cells[:count] for name, cells in rows.text.items()}
    short = {n: cells for n, cells in text.items() if sum(map(len, cells)) <= _LONG * len(cells)}
    return Rows(short, {name: cells[:count] for name, cells in rows.numbers.items()})


def shuffled(rows: Rows, gaps: Gaps, seed: int) -> tuple[Rows, Gaps, Ints]:
    """The rows and their gaps in `content_order`, and that order."""
    order = content_order(rows, seed)
    return rows.take(order), _take(gaps, order), order


def content_order(rows: Rows, seed: int) -> Ints:
    """A seeded shuffle that gives the same rows however they were ordered or spelt."""
    hashes = row_hashes(rows, seed)
    # Equal rows are told apart by their number among themselves, so that they scatter too.
    return np.argsort(
        pd.util.hash_array(hashes * _MULTIPLIER + repeat_numbers(hashes)), kind="stable"
    )


def row_hashes(rows: Rows, seed: int = 0) -> np.ndarray:
    """A hash of each row that does not depend on how its values are spelt."""
    columns = [
        rows.numbers[name] + 0.0 if name in rows.numbers else _caseless(cells)
        for name, cells in rows.text.items()
    ]
    return _hash_rows(columns, seed)


def join_chunks(parts: Iterable[tuple[Chunk, slice | Bools]]) -> Chunk:
    """One chunk of the marked rows of several."""
    kept, numbers = [], []
    for chunk, rows in parts:
        kept.append((_take(chunk.cells, rows), _take(chunk.locked, rows)))
        numbers.append(np.arange(len(chunk))[rows] + chunk.start + 1)
    cells = _joined([part for part, _ in kept])
    locked = {
        name: np.concatenate([had.get(name, np.zeros(len(part[name]), bool)) for part, had in kept])
        for name in {name for _, had in kept for name in had}
    }
    return Chunk(0, cells, locked, np.concatenate(numbers))


def _caseless(cells: Texts) -> Texts:
    distinct, positions = factorize(cells)
    return np.array(list(map(str.casefold, distinct)), dtype=object)[positions]


def _joined(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _take(columns: Mapping[str, np.ndarray], rows: slice | Bools | Ints) -> dict[str, np.ndarray]:
    return {name: cells[rows] for name, cells in columns.items()}


def _hash_rows(columns: Sequence[np.ndarray], seed: int) -> np.ndarray:
    hashes = np.full(len(columns[0]), seed % 2**64, dtype=np.uint64)
    for cells in columns:
        hashes = hashes * _MULTIPLIER + pd.util.hash_array(cells)
    return hashes


def _claim(hashes: np.ndarray, picked: np.ndarray, quotas: Ints) -> Bools:
    """The rows with a `picked` hash, as far as its quota lasts. They are taken off `quotas`."""
    places = np.searchsorted(picked, hashes).clip(max=len(picked) - 1)
    claimed = (picked[places] == hashes) & (repeat_numbers(hashes) < quotas[places])
    np.subtract.at(quotas, places[claimed], 1)
    return claimed


def repeat_numbers(keys: np.ndarray) -> np.ndarray:
    """Each key's number among those equal to it, from 0."""
    return pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy(np.uint64)
