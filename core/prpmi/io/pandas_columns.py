"""Read and patch pandas columns, keeping their dtypes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prpmi.io import arrow_columns
from prpmi.io.arrow_columns import CANNOT_HOLD
from prpmi.io.cells import DominantType, number_of, texts, texts_of_values, truth_of, unfit
from prpmi.io.table import Fill
from prpmi.shared.arrays import Texts
from prpmi.values.kinds import Kind

KINDS = {"b": Kind.BOOLEAN, "i": Kind.INTEGER, "u": Kind.INTEGER, "f": Kind.NUMBER, "M": Kind.DATE}


def hint_of(column: pd.Series) -> Kind | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Kind.CATEGORY
    if column.isna().all():
        return None  # pandas reads any empty column as floats
    return _dominant_type(column).kind if column.dtype == object else KINDS.get(column.dtype.kind)


def texts_of(column: pd.Series | pd.Index) -> Texts:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.append(texts_of(column.array.categories), texts([""]))[column.array.codes]
    if column.dtype == object:
        return texts_of_values(np.where(column.isna(), "", column.to_numpy()).tolist())
    if column.dtype.kind == "f":
        precision = getattr(column.dtype, "numpy_dtype", getattr(column.dtype, "subtype", None))
        numbers = column.to_numpy(dtype=precision or column.dtype, na_value=np.nan)
        return arrow_columns.float_texts(numbers)
    codes, distinct = column.factorize()
    return texts_of_values([*distinct.tolist(), ""])[codes]


def can_store(fill: Fill, column: pd.Series) -> bool:
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return True
    try:
        _stored(fill, column.dtype)
    except CANNOT_HOLD:
        return bool(column.isna().all())
    return True


def patched_column(column: pd.Series, fills: Sequence[Fill]) -> pd.Series:
    """A copy of the column with its fills. One that has no values turns into text if it must."""
    if column.dtype == object and len(column) and column.isna().all():
        objects = np.full(len(column), None)
        objects[[fill.row for fill in fills]] = _like(column, fills)
        return pd.Series(objects.tolist(), column.index)  # which infers the type
    if isinstance(column.dtype, pd.SparseDtype):
        return patched_column(column.sparse.to_dense(), fills).astype(column.dtype)
    if isinstance(column.dtype, pd.ArrowDtype):
        array = arrow_columns.patched_column(pa.chunked_array(pa.array(column)), fills)
        return pd.Series(pd.arrays.ArrowExtensionArray(array), column.index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = _like(column.cat.categories.to_series(), fills)
        new = [v for v in dict.fromkeys(values) if v is not None and v not in column.cat.categories]
        column = column.cat.add_categories(new) if new else column
    elif column.dtype == object:
        values = _like(column, fills)
    else:
        try:
            values = [_stored(fill, column.dtype) for fill in fills]
        except CANNOT_HOLD:
            if refused := next((fill for fill in fills if not can_store(fill, column)), None):
                raise unfit(refused, column.dtype) from None
            return patched_column(column.astype(object), fills)
    patched = column.array.copy()
    objects = np.fromiter(values, dtype=object)
    patched[[fill.row for fill in fills]] = (
        objects if column.dtype == object else pd.array(values, dtype=column.dtype)
    )
    return pd.Series(patched, column.index, dtype=column.dtype)


def _dominant_type(column: pd.Series) -> DominantType:
    return DominantType(column.dropna())


def _like(column: pd.Series, fills: Sequence[Fill]) -> list[Any]:
    """For each fill, the column's own value with that text, or a new one of the usual type."""
    known = dict(zip(texts_of(column), column, strict=True)) | {"": None}
    dominant = _dominant_type(column)
    return [known[fill.text] if fill.text in known else dominant.value_of(fill) for fill in fills]


def _stored(fill: Fill, dtype: Any) -> Any:
    """The fill as a value of `dtype`. Raises one of `CANNOT_HOLD` if it is none."""
    if isinstance(dtype, pd.ArrowDtype):
        return arrow_columns.stored(fill, dtype.pyarrow_dtype)
    if isinstance(dtype, pd.StringDtype):
        return fill.text or None
    if fill.text and dtype.kind == "f":
        return float(number_of(fill))
    if fill.text and dtype.kind == "b":
        return truth_of(fill)
    if fill.text and dtype.kind == "M":
        unit = getattr(dtype, "unit", None) or np.datetime_data(dtype)[0]
        return arrow_columns.timestamp(fill.text, unit, getattr(dtype, "tz", None))
    value = round(number_of(fill)) if fill.text and dtype.kind in "iu" else fill.text or None
    return pd.array([value], dtype=dtype)[0]
