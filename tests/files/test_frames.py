from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prpmi.io.frames import open_frame
from prpmi.io.table import Fill
from prpmi.shared.errors import PrpmiError
from prpmi.values.kinds import Kind

NOON = datetime(2024, 1, 31, 12)
PANDAS = [
    ("float64", 3.0, "3"),
    ("float32", 0.1, "0.1"),
    ("Float32", 0.1, "0.1"),
    ("Int64", 2**60 + 1, str(2**60 + 1)),
    ("UInt8", 7, "7"),
    ("boolean", True, "true"),
    ("string", "007", "007"),
    ("category", 12, "12"),
    ("object", Decimal("1.50"), "1.50"),
    ("object", date(2024, 1, 31), "2024-01-31"),
    ("object", ("a", 1), "('a', 1)"),
    ("datetime64[s]", datetime(2024, 1, 31), "2024-01-31"),
    ("datetime64[ns, Europe/Oslo]", NOON, "2024-01-31 12:00:00"),
    ("timedelta64[ns]", pd.Timedelta(hours=2), "0 days 02:00:00"),
    ("period[M]", "2024-01", "2024-01"),
    ("int64[pyarrow]", 5, "5"),
    ("float32[pyarrow]", 0.1, "0.1"),
    ("Sparse[float64]", 2.5, "2.5"),
]
ARROW = [
    (pa.int8(), 7, "7"),
    (pa.float32(), 0.1, "0.1"),
    (pa.bool_(), False, "false"),
    (pa.string(), "007", "007"),
    (pa.string_view(), "x", "x"),
    (pa.decimal128(5, 2), Decimal("1.50"), "1.50"),
    (pa.date32(), date(2024, 1, 31), "2024-01-31"),
    (pa.timestamp("ms", "Europe/Oslo"), NOON, "2024-01-31 13:00:00"),
    (pa.time64("us"), NOON.time(), "12:00:00"),
    (pa.duration("s"), 90_000, "1 day, 1:00:00"),
    (pa.dictionary(pa.int32(), pa.string()), "x", "x"),
]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("dtype", "value", "text"), PANDAS)
def test_pandas_keeps_dtype_index_and_labels(files, dtype, value, text):
    def frame(last):
        return pd.DataFrame({5: pd.Series([value, value, last], dtype=dtype, index=[9, 2, 2])})

    table = open_frame(given := frame(None))
    assert files.cells(table) == {"5": [text, text, ""]}
    pd.testing.assert_frame_equal(files.patched(table, Fill(2, "5", text)), frame(value))
    pd.testing.assert_frame_equal(given, frame(None))


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("type_", "value", "text"), ARROW, ids=str)
def test_arrow_polars_and_parquet_keep_their_types(files, tmp_path, type_, value, text):
    given, whole = (pa.table({"a": pa.array([value, value, v], type_)}) for v in (None, value))
    assert files.cells(open_frame(given)) == {"a": [text, text, ""]}
    assert files.patched(open_frame(given), Fill(2, "a", text)).equals(whole)

    polars = files.patched(open_frame(pl.from_arrow(given)), Fill(2, "a", text))
    assert (polars.schema, polars.rows()) == (
        pl.from_arrow(whole).schema,
        pl.from_arrow(whole).rows(),
    )

    if type_ == pa.string_view():
        pytest.importorskip("pyarrow", "21", "older releases write no string views")
    pq.write_table(given, tmp_path / "t.parquet")
    filled = pq.read_table(files.fill(tmp_path / "t.parquet", Fill(2, "a", text)))
    assert (filled.schema, filled.to_pylist()) == (whole.schema, whole.to_pylist())


def test_every_kind_of_nothing_is_a_gap(files):
    frame = pd.DataFrame({"a": ["x", None, pd.NA, np.nan, pd.NaT]}, dtype=object)
    assert files.cells(open_frame(frame)) == {"a": ["x", "", "", "", ""]}


def test_new_values_extend_the_categories(files):
    pets = pd.Categorical(["cat", None], ["unused", "cat"], ordered=True)
    filled = files.patched(open_frame(pd.DataFrame({"a": pets})), Fill(1, "a", "ant"))["a"]
    assert filled.dtype == pd.CategoricalDtype(["unused", "cat", "ant"], ordered=True)
    assert filled.tolist() == ["cat", "ant"]

    frame = pl.DataFrame({"a": ["cat", None]}, schema={"a": pl.Enum(["unused", "cat"])})
    filled = files.patched(open_frame(frame), Fill(1, "a", "ant"))["a"]
    assert filled.dtype == pl.Enum(["unused", "cat", "ant"])
    assert filled.to_list() == ["cat", "ant"]


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_only_an_empty_column_changes_type(files, build):
    table = open_frame(given := build({"a": [np.nan, np.nan], "b": [1.5, None]}))
    assert table.accepts(Fill(0, "a", "Oslo"))
    assert not table.accepts(Fill(1, "b", "Oslo"))
    filled = files.patched(table, Fill(0, "a", "Oslo"), appended={"gap": ["true", "false"]})
    assert type(filled) is type(given)
    result = open_frame(filled)
    assert files.cells(result) == {"a": ["Oslo", ""], "b": ["1.5", ""], "gap": ["true", "false"]}
    assert result.hints == {"b": Kind.NUMBER, "gap": Kind.BOOLEAN}
    with pytest.raises(PrpmiError, match="'Oslo' does not fit"):
        files.patched(table, Fill(1, "b", "Oslo"))


def test_repeated_labels(files):
    frame = pd.DataFrame([[1.0, None], [None, 2.0]], columns=["a", "a"])
    filled = files.patched(open_frame(frame), Fill(0, "a (2)", "5"))
    pd.testing.assert_frame_equal(filled, pd.DataFrame([[1.0, 5.0], [None, 2]], columns=["a", "a"]))


def test_arrays_and_lists(files):
    array = np.array([[1, np.nan], [2, 0.1]], dtype=np.float32)
    filled = files.patched(open_frame(array), Fill(0, "x1", "0.1"))
    np.testing.assert_array_equal(filled, np.float32([[1, 0.1], [2, 0.1]]), strict=True)
    assert np.isnan(array[0, 1])

    words = files.patched(open_frame(np.array([["a"], [""]])), Fill(1, "x0", "longer"))
    assert words.tolist() == [["a"], ["longer"]]

    rows = [["cat", 4], [None, None]]
    filled = files.patched(open_frame(rows), Fill(1, "x0", "dog"), Fill(1, "x1", "30"))
    assert filled == [["cat", 4], ["dog", 30]]
    assert rows[1] == [None, None]


@pytest.mark.parametrize("data", [[1, 2], [[1, 2], [3]], "pets.csv", {"a": [1]}])
def test_other_shapes_are_refused(data):
    with pytest.raises(PrpmiError, match="2-D array"):
        open_frame(data)


def test_a_table_without_rows_has_one_chunk(files, tmp_path):
    frame = pd.DataFrame({"a": pd.Series([], dtype=float)})
    frame.to_parquet(tmp_path / "t.parquet")
    assert [len(chunk) for chunk in open_frame(frame).chunks()] == [0]
    assert files.read(files.fill(tmp_path / "t.parquet")) == {"a": []}


@pytest.mark.usefixtures("small_chunks")
def test_parquet_keeps_index_metadata_nesting_and_compression(files, tmp_path):
    frame = pd.DataFrame(
        {"pet": pd.Categorical(["cat", "dog", None]), "tags": [[1], None, [2, 3]]}, index=[9, 2, 2]
    )
    frame.to_parquet(path := tmp_path / "t.parquet", compression="zstd")
    assert files.read(path) == {"pet": ["cat", "dog", ""], "tags": ["[1]", "", "[2, 3]"]}
    filled = files.fill(path, Fill(2, "pet", "ant"), appended={"gap": ["0", "0", "1"]})
    result = pd.read_parquet(filled)
    assert result.index.tolist() == [9, 2, 2]
    assert (result["pet"].dtype, result["pet"].tolist()) == ("category", ["cat", "dog", "ant"])
    assert result["gap"].tolist() == [0, 0, 1]
    assert pq.read_metadata(filled).row_group(0).column(0).compression == "ZSTD"


def test_a_damaged_parquet_file_is_refused(files):
    with pytest.raises(PrpmiError, match="as a Parquet file"):
        files.read(files.save(b"PAR1 and no more", "t.parquet"))
