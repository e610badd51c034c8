"""Read and patch Arrow columns, which serve Parquet files and Arrow and Polars tables."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import time
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from prpmi.io.cells import (
    DominantType,
    literal,
    number_of,
    text_of,
    texts,
    texts_of_values,
    truth_of,
    unfit,
)
from prpmi.io.layout import unique_names
from prpmi.io.table import Chunk, Fill, Patch
from prpmi.shared.arrays import Texts
from prpmi.values.kinds import Kind

CANNOT_HOLD = (ValueError, TypeError, ArithmeticError, pa.ArrowException)
BEYOND_CALENDAR = "infinity"
KINDS = [
    (types.is_dictionary, Kind.CATEGORY),
    (types.is_boolean, Kind.BOOLEAN),
    (types.is_integer, Kind.INTEGER),
    (types.is_floating, Kind.NUMBER),
    (types.is_decimal, Kind.NUMBER),
    (types.is_timestamp, Kind.DATE),
    (types.is_date, Kind.DATE),
]


def hints_of(columns: Sequence[str], schema: pa.Schema) -> dict[str, Kind]:
    typed = zip(columns, schema.types, strict=True)
    return {name: kind for name, type_ in typed for test, kind in KINDS if test(type_)}


def chunk_of(columns: Sequence[str], table: pa.Table, start: int) -> Chunk:
    cells = zip(columns, table.columns, strict=True)
    return Chunk(start, {name: _texts(column.combine_chunks()) for name, column in cells})


def scalar_chunk(table: pa.Table) -> Chunk:
    """The columns that hold single values, and neither lists nor bytes."""
    kept = {
        name: place
        for place, name in enumerate(unique_names(table.column_names))
        if not types.is_nested(type_ := table.field(place).type)
        if "binary" not in str(type_) and not isinstance(type_, pa.BaseExtensionType)
    }
    return chunk_of(list(kept), table.select(list(kept.values())), 0)


def _is_text(type_: pa.DataType) -> bool:
    return types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_)


def _texts(array: pa.Array) -> Texts:
    if types.is_floating(array.type):  # through NumPy, which spells a float32 without noise
        return float_texts(array.to_numpy(zero_copy_only=False))
    with suppress(pa.ArrowNotImplementedError):  # nested values are spelt one by one
        array = array.dictionary_encode()
    if not types.is_dictionary(array.type):
        return _spelt(array)
    distinct = array.dictionary
    spelt = _texts(distinct) if types.is_floating(distinct.type) else _spelt(distinct)
    return np.append(spelt, texts([""]))[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()]


def _spelt(array: pa.Array) -> Texts:
    """A date that Python cannot hold, such as a database's "infinity", is no date and no gap."""
    try:
        return texts_of_values(array.to_pylist())
    except OverflowError:
        if len(array) == 1:
            return texts([BEYOND_CALENDAR])
        return np.concatenate([_spelt(array[: len(array) // 2]), _spelt(array[len(array) // 2 :])])


def float_texts(numbers: Any) -> Texts:
    distinct, places = np.unique(numbers, return_inverse=True)
    return texts(map(text_of, distinct.tolist() if distinct.itemsize == 8 else distinct))[places]


def stored(fill: Fill, type_: pa.DataType) -> Any:
    """The fill as a value of `type_`. Raises one of `CANNOT_HOLD` if it is none."""
    if types.is_dictionary(type_):
        return stored(fill, type_.value_type)
    return pa.scalar(_value(fill, type_) if fill.text else None, type_).as_py()


def _value(fill: Fill, type_: pa.DataType) -> Any:
    if types.is_boolean(type_):
        return truth_of(fill)
    if types.is_integer(type_):
        return round(number_of(fill))
    if types.is_floating(type_):
        return type_.to_pandas_dtype()(number_of(fill))
    if types.is_decimal(type_):
        return Decimal(f"{Decimal(str(number_of(fill))):.{max(type_.scale, 0)}f}")
    if types.is_temporal(type_):
        return _moment(fill.text, type_)
    if not _is_text(type_):
        raise TypeError(type_)
    return fill.text


def _moment(text: str, type_: pa.DataType) -> Any:
    if types.is_time(type_):
        return time.fromisoformat(text)
    if types.is_duration(type_):
        return pd.Timedelta(text)
    if types.is_date(type_):
        return pd.Timestamp(text).date()
    return timestamp(text, type_.unit, type_.tz)


def timestamp(text: str, unit: str, zone: Any) -> Any:
    """The moment when clocks in `zone` show `text`."""
    moment = pd.Timestamp(text).as_unit(unit)
    if moment.tz:
        return moment.tz_convert(zone)
    return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def can_store(fill: Fill, type_: pa.DataType) -> bool:
    if _is_text(type_):
        return True
    try:
        stored(fill, type_)
    except CANNOT_HOLD:
        return False
    return True


def patched_column(column: pa.ChunkedArray, fills: Sequence[Fill], start: int = 0) -> pa.Array:
    """The column with its fills. One that has no values takes their type if it must."""
    array = column.combine_chunks()
    distinct = {fill.text: fill for fill in reversed(fills)}
    refused = next((fill for fill in distinct.values() if not can_store(fill, array.type)), None)
    if refused and is_empty(column):
        values = [DominantType().value_of(fill) for fill in distinct.values()]
        alike = len(set(map(type, values))) == 1
        array = pa.nulls(len(array), pa.infer_type(values) if alike else pa.string())
    elif refused:
        raise unfit(refused, array.type)
    by_text = {text: stored(fill, array.type) for text, fill in distinct.items()}
    values = pa.array([by_text[fill.text] for fill in fills], _value_type(array.type))
    places = np.arange(len(array))
    places[[fill.row - start for fill in fills]] = len(array) + np.arange(len(fills))
    if types.is_dictionary(array.type):
        return _extended(array, values, places)
    working = pa.large_string() if types.is_string_view(array.type) else array.type
    joined = pa.concat_arrays([array.cast(working), values.cast(working)])
    return joined.take(places).cast(array.type)


def is_empty(column: pa.ChunkedArray) -> bool:
    return column.is_null(nan_is_null=True).to_numpy().all()


def _value_type(type_: pa.DataType) -> pa.DataType:
    return type_.value_type if types.is_dictionary(type_) else type_


def _extended(array: pa.DictionaryArray, values: pa.Array, places: Any) -> pa.DictionaryArray:
    """Add the new values after the categories that there are."""
    known = {value: code for code, value in enumerate(array.dictionary.to_pylist())}
    codes = [None if v is None else known.setdefault(v, len(known)) for v in values.to_pylist()]
    index_type = array.type.index_type
    if len(known) > np.iinfo(index_type.to_pandas_dtype()).max:
        index_type = pa.int32()
    indices = pa.concat_arrays([array.indices.cast(index_type), pa.array(codes, index_type)])
    categories = pa.array(list(known), values.type)
    return pa.DictionaryArray.from_arrays(
        indices.take(places), categories, ordered=array.type.ordered
    )


def patched_table(columns: list[str], table: pa.Table, patch: Patch, start: int = 0) -> pa.Table:
    for name, fills in patch.by_column().items():
        place = columns.index(name)
        column = patched_column(table.column(place), fills, start)
        table = table.set_column(place, table.field(place).with_type(column.type), column)
    for name in patch.appended:
        table = table.append_column(name, appended_column(patch, name))
    return table


def appended_column(patch: Patch, name: str) -> pa.Array:
    """An appended column, of the same type in every chunk."""
    if name in patch.untyped:
        return pa.array([cell or None for cell in patch.appended[name]], pa.string())
    return pa.array(list(map(cache(literal), patch.appended[name])))
