from pathlib import Path

import pandas as pd
import pytest

FAST = ("--preset", "fast")
NAMES = ("a.csv", "b.csv.gz", "late/c.csv")


def test_a_folder_is_filled_as_one_file_of_its_rows_is(cli, parts):
    sampled = (*FAST, "--set", "max_training_rows=300")
    cli("run", "shops.csv", *sampled)
    said = cli("run", parts, *sampled)
    filled = pd.concat([pd.read_csv(f"parts.filled/{name}") for name in NAMES], ignore_index=True)
    pd.testing.assert_frame_equal(filled, pd.read_csv("shops.filled.csv"))
    assert filled.notna().all(axis=None)
    cells = [pd.read_csv(f"parts.filled/_cells/{name}.cells.csv") for name in NAMES]
    rows = [row + 200 * number for number, listed in enumerate(cells) for row in listed.row]
    assert rows == pd.read_csv("shops.filled.cells.csv").row.tolist()
    assert f" {pd.read_csv('shops.csv').rent.isna().sum()} " in said


def test_parquet_outputs_stay_one_data_set(cli, shops):
    Path("parts").mkdir()
    for number in range(2):
        shops(200)[number::2].to_parquet(f"parts/{number}.parquet", index=False)
    cli("fit", "parts", *FAST, "-o", "model")
    cli("run", "parts", "--model", "model", "--indicators")
    filled = pd.read_parquet("parts.filled")
    assert filled.shape == (200, 6)
    assert filled.notna().all(axis=None)


def test_only_earlier_outputs_are_replaced(cli, parts):
    cli("run", parts, *FAST)
    cli("run", parts, *FAST)
    Path("parts.filled/notes.txt").write_text("mine")
    assert "would remove" in cli("run", parts, *FAST, status=1)
    Path("other").mkdir()
    Path("other/a.csv").write_text("mine")
    assert "would remove" in cli("run", parts, *FAST, "-o", "other", status=1)
    assert Path("other/a.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("-o", "parts/late"), "overlaps the input"),
        (("-o", "."), "overlaps the input"),
        (("-o", "shops.csv"), "is written to a folder"),
        (("--lake", "."), "its own evidence"),
        (("--draws", 2), "one file"),
        (("--report", "r.html"), "one file"),
    ],
)
def test_what_a_folder_cannot_do_is_refused(cli, parts, options, cause):
    assert cause in cli("run", parts, *FAST, *options, status=1)


def test_a_file_that_does_not_belong_is_named(cli, parts):
    (parts / "z.csv").write_text("city,owner\nLyon,Ada\nNice,Bo\n")
    assert "z.csv" in cli("run", parts, *FAST, status=1)
    assert not Path("parts.filled").exists()


def test_a_folder_without_tables_is_refused(cli):
    Path("empty").mkdir()
    assert "no table file" in cli("run", "empty", status=1)
