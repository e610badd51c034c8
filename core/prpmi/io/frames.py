"""Tables in memory: pandas, Polars, Arrow and DuckDB tables, 2-D arrays, and lists of rows."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prpmi.io import arrow_columns, pandas_columns
from prpmi.io.cells import DominantType, text_of, texts
from prpmi.io.layout import unique_names
from prpmi.io.table import Chunk, Fill, Patch, chunk_rows
from prpmi.shared.errors import PrpmiError, name_key, spellings
from prpmi.values.kinds import Kind


class FrameTable(ABC):
    """A table in memory, which is never changed."""

    def __init__(self, labels: Iterable[object], rows: int) -> None:
        self.columns = unique_names(map(str, labels))
        self.hints: dict[str, Kind] = {}
        self.notes: list[str] = []
        self._places = {name: place for place, name in enumerate(self.columns)}
        self._rows = rows
        if not self.columns:
            raise PrpmiError("The table has no columns.")

    def chunks(self) -> Iterator[Chunk]:
        size = chunk_rows(len(self.columns))
        return (self._chunk(start, size) for start in range(0, max(self._rows, 1), size))

    def patched(self, patches: Iterable[Patch]) -> Any:
        """A table of the input's type, with one patch applied for each chunk."""
        parts = list(patches)
        appended = {
            name: np.concatenate([part.appended[name] for part in parts])
            for name in (parts[0].appended if parts else ())
        }
        fills = [fill for part in parts for fill in part.fills]
        return self._patched(Patch(fills, appended, parts[0].untyped if parts else ()))

    @abstractmethod
    def accepts(self, fill: Fill) -> bool:
        """Whether the column's type can hold the fill."""

    @abstractmethod
    def selected(self, names: Mapping[str, str]) -> "FrameTable":
        """A table with a column for each key of `names`: the one that its value names here."""

    @abstractmethod
    def _chunk(self, start: int, size: int) -> Chunk: ...

    @abstractmethod
    def _patched(self, patch: Patch) -> Any: ...


def open_frame(data: Any, header: Sequence[str] = ()) -> FrameTable:
    """Dicts are read as having a key for each column of a fit's `header`."""
    polars, duckdb = sys.modules.get("polars"), sys.modules.get("duckdb")
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys, known = (
            dict.fromkeys(str(key) for row in data for key in row),
            set(map(name_key, header)),
        )
        return RecordsTable(data, [*header, *(key for key in keys if name_key(key) not in known)])
    if duckdb and isinstance(data, duckdb.DuckDBPyRelation):
        return RelationTable(data)
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return ArrowTable(data)
    if polars and isinstance(data, polars.DataFrame | polars.LazyFrame):
        return PolarsTable(data)
    if np.ma.is_masked(data):
        data = np.where(data.mask, np.nan if data.dtype.kind in "biuf" else None, data.data)
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise PrpmiError(
            "Expected a pandas, Polars, Arrow or DuckDB table, a 2-D array, or a list of dicts or "
            f"of equally long rows, but got a {type(data).__name__} with {array.ndim} dimensions."
        )
    return ArrayTable(array, as_list=isinstance(data, list | tuple))


class PandasTable(FrameTable):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame.columns, len(frame))
        self._frame = frame
        self._series = {name: frame.iloc[:, place] for name, place in self._places.items()}
        hints = {name: pandas_columns.hint_of(column) for name, column in self._series.items()}
        self.hints = {name: kind for name, kind in hints.items() if kind}

    def accepts(self, fill: Fill) -> bool:
        return pandas_columns.can_store(fill, self._series[fill.column])

    def selected(self, names: Mapping[str, str]) -> FrameTable:
        places = [self._places[own] for own in names.values()]
        return PandasTable(self._frame.iloc[:, places].set_axis(list(names), axis=1))

    def _chunk(self, start: int, size: int) -> Chunk:
        rows = slice(start, start + size)
        columns = self._series.items()
        return Chunk(start, {name: pandas_columns.texts_of(c.iloc[rows]) for name, c in columns})

    def _patched(self, patch: Patch) -> Any:
        frame = self._frame.copy()
        for name, fills in patch.by_column().items():
            column = pandas_columns.patched_column(self._series[name], fills)
            frame.isetitem(self._places[name], column)
        for name in patch.appended:
            cells = arrow_columns.appended_column(patch, name).to_pandas().array
            frame.insert(frame.shape[1], name, cells, allow_duplicates=True)
        return frame


class ArrayTable(PandasTable):
    """Its columns are named as scikit-learn names them: x0, x1 and so on."""

    def __init__(self, array: Any, as_list: bool) -> None:
        self._dtype, self._as_list = array.dtype, as_list
        names = [f"x{place}" for place in range(array.shape[1])]
        numeric = array.dtype.kind in "biufM"
        super().__init__(pd.DataFrame(array, columns=names, dtype=None if numeric else object))

    def _patched(self, patch: Patch) -> Any:
        frame = super()._patched(patch)
        if self._as_list:
            return frame.to_numpy(dtype=object).tolist()
        if self._dtype.kind == "U":
            return frame.to_numpy(dtype=str)
        numeric = all(dtype.kind in "biufM" for dtype in frame.dtypes)
        return frame.to_numpy(dtype=self._dtype if numeric else object, copy=True)


class ArrowTable(FrameTable):
    def __init__(self, data: pa.Table | pa.RecordBatch) -> None:
        super().__init__(data.column_names, len(data))
        self._is_batch = isinstance(data, pa.RecordBatch)
        self._table = pa.Table.from_batches([data]) if self._is_batch else data
        self.hints = arrow_columns.hints_of(self.columns, data.schema)

    def accepts(self, fill: Fill) -> bool:
        column = self._table.column(self._places[fill.column])
        return arrow_columns.can_store(fill, column.type) or arrow_columns.is_empty(column)

    def selected(self, names: Mapping[str, str]) -> FrameTable:
        places = [self._places[own] for own in names.values()]
        return ArrowTable(self._table.select(places).rename_columns(list(names)))

    def _chunk(self, start: int, size: int) -> Chunk:
        return arrow_columns.chunk_of(self.columns, self._table.slice(start, size), start)

    def _patched(self, patch: Patch) -> Any:
        table = arrow_columns.patched_table(self.columns, self._table, patch)
        if not self._is_batch:
            return table
        arrays = [column.combine_chunks() for column in table.columns]
        return pa.RecordBatch.from_arrays(arrays, schema=table.schema)


class PolarsTable(ArrowTable):
    def __init__(self, frame: Any) -> None:
        self._is_lazy = hasattr(frame, "collect")
        self._frame = frame.collect() if self._is_lazy else frame
        super().__init__(self._frame.to_arrow())

    def selected(self, names: Mapping[str, str]) -> FrameTable:
        frame = self._frame.select(self._frame[own].alias(name) for name, own in names.items())
        return PolarsTable(frame.lazy() if self._is_lazy else frame)

    def _patched(self, patch: Patch) -> Any:
        import polars as pl

        table, changed = super()._patched(patch), []
        for place in [
            *map(self._places.get, patch.by_column()),
            *range(self._frame.width, table.num_columns),
        ]:
            name, column = table.column_names[place], table.column(place).combine_chunks()
            series, dtype = pl.Series(name, column), self._frame.schema.get(name)
            if isinstance(dtype, pl.Enum):
                categories = dict.fromkeys([*dtype.categories, *column.dictionary.to_pylist()])
                series = series.cast(pl.String).cast(pl.Enum(list(categories)))
            elif isinstance(dtype, pl.Categorical):
                series = series.cast(pl.String).cast(dtype)
            changed.append(series)
        return (self._frame.lazy() if self._is_lazy else self._frame).with_columns(changed)


class RelationTable(ArrowTable):
    """DuckDB's types that Arrow lacks, such as enums and UUIDs, travel as text."""

    def __init__(self, relation: Any) -> None:
        self._duckdb, self._relation = sys.modules["duckdb"], relation
        kept = self._duckdb.from_arrow(pa.table(relation.limit(0))).types
        self._lost = {at: own for at, own in enumerate(relation.types) if own != kept[at]}
        self._holds = cache(self._can_cast)
        super().__init__(pa.table(self._cast(relation, dict.fromkeys(self._lost, "VARCHAR"))))

    def accepts(self, fill: Fill) -> bool:
        place = self._places[fill.column]
        return self._holds(place, fill.text) if place in self._lost else super().accepts(fill)

    def selected(self, names: Mapping[str, str]) -> FrameTable:
        columns = (self._column(self._places[own]).alias(name) for name, own in names.items())
        return RelationTable(self._relation.select(*columns))

    def _patched(self, patch: Patch) -> Any:
        return self._cast(self._duckdb.from_arrow(super()._patched(patch)), self._lost)

    def _column(self, place: int) -> Any:
        return self._duckdb.SQLExpression(f"#{place + 1}")

    def _cast(self, relation: Any, types: Mapping[int, Any]) -> Any:
        columns = [self._column(place) for place in range(len(relation.columns))]
        for place, type_ in types.items():
            columns[place] = columns[place].cast(type_)
        return relation.select(
            *(c.alias(n) for c, n in zip(columns, relation.columns, strict=True))
        )

    def _can_cast(self, place: int, text: str) -> bool:
        value = self._duckdb.ConstantExpression(text).cast(self._lost[place])
        with suppress(self._duckdb.ConversionException):
            return bool(self._duckdb.values(value).fetchall())
        return False


class RecordsTable(FrameTable):
    """Dicts, in which an absent key is a gap. Each may spell the keys in its own way."""

    def __init__(self, records: Sequence[Mapping[Any, Any]], columns: Sequence[str]) -> None:
        super().__init__(columns, len(records))
        self._records, self._keys = records, []
        for record in records:
            keys = {str(key): key for key in record}
            self._keys.append({name: keys[own] for name, own in spellings(columns, keys).items()})
        kinds = (
            (name, DominantType(self._values(name, range(len(records)))).kind) for name in columns
        )
        self.hints = {name: kind for name, kind in kinds if kind}

    def accepts(self, fill: Fill) -> bool:
        return True

    def selected(self, names: Mapping[str, str]) -> FrameTable:
        return self

    def patched_rows(self, rows: range, fills: Iterable[Fill]) -> list[dict[Any, Any]]:
        """Copies of some records, with each fill in the type that these use for its column."""
        records = {row: dict(self._records[row]) for row in rows}
        usual = cache(lambda name: DominantType(self._values(name, rows)))
        for fill in fills:
            key = self._keys[fill.row].get(fill.column, fill.column)
            records[fill.row][key] = usual(fill.column).value_of(fill)
        return list(records.values())

    def _values(self, name: str, rows: range) -> Iterator[Any]:
        values = (self._records[row].get(self._keys[row].get(name, name)) for row in rows)
        return (None if value is pd.NA or value is pd.NaT else value for value in values)

    def _chunk(self, start: int, size: int) -> Chunk:
        rows = range(self._rows)[start : start + size]
        return Chunk(start, {n: texts(map(text_of, self._values(n, rows))) for n in self.columns})

    def _patched(self, patch: Patch) -> Any:
        records = self.patched_rows(range(self._rows), patch.fills)
        for name in patch.appended:
            values = arrow_columns.appended_column(patch, name).to_pylist()
            for record, value in zip(records, values, strict=True):
                record[name] = value
        return records
