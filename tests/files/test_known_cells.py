"""Any table, written in any form and filled, keeps every known cell."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from prpmi.io.table import Fill

PIECES = [*"ab7é中😀,;|\t\"' =\\{<&", "\n", "\r\n", '""', "NA", "007", "1,5", "_x0041_", "\x0b"]


def text(chance):
    return "".join(chance.choices(PIECES, k=chance.randint(1, 5)))


def as_csv(path, rows, chance):
    stream = io.StringIO()
    separator, ending = chance.choice(",;\t|"), chance.choice(["\n", "\r\n"])
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(stream, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    path.write_bytes(stream.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))


def as_jsonl(path, rows, chance):
    escape = chance.random() < 0.5
    records = (dict(zip(rows[0], [cell or None for cell in row], strict=True)) for row in rows[1:])
    path.write_bytes("\n".join(json.dumps(r, ensure_ascii=escape) for r in records).encode())


def as_parquet(path, rows, chance):
    columns = {
        name: pa.array([c or None for c in cells], "string")
        for name, *cells in zip(*rows, strict=True)
    }
    pq.write_table(pa.table(columns), path, row_group_size=chance.randint(1, 9))


def as_xlsx(path, rows, chance):
    options = {"strings_to_formulas": False, "in_memory": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet, top, left = book.add_worksheet(), chance.randint(0, 2), chance.randint(0, 2)
        for number, row in enumerate(rows, top):
            sheet.write_row(number, left, row)


FORMATS = {
    "csv": (as_csv, 300),
    "jsonl": (as_jsonl, 50),
    "parquet": (as_parquet, 20),
    "xlsx": (as_xlsx, 30),
}


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("suffix", FORMATS)
def test_known_cells_are_kept(files, tmp_path, suffix):
    write, tables = FORMATS[suffix]
    for seed in range(tables):
        chance = random.Random(seed)
        names = ["id", *(f"field {letter}" for letter in "abcde"[: chance.randint(1, 5)])]
        rows = [
            [f"r{row}", *(text(chance) if chance.random() < 0.7 else "" for _ in names[1:])]
            for row in range(chance.randint(1, 8))
        ]
        write(path := tmp_path / f"table.{suffix}", [names, *rows], chance)
        cells = {name: list(column) for name, *column in zip(names, *rows, strict=True)}
        assert files.read(path) == cells, seed

        gaps = [(row, name) for name in names for row, cell in enumerate(cells[name]) if not cell]
        fills = [
            Fill(*gap, "x" + text(chance), text(chance)) for gap in gaps if chance.random() < 0.8
        ]
        for fill in fills:
            cells[fill.column][fill.row] = fill.text
        assert files.read(files.fill(path, *fills)) == cells, seed
        if suffix in ("csv", "jsonl"):
            assert files.fill(path).read_bytes() == path.read_bytes(), seed
