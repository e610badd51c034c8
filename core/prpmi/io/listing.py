"""The CSV files that list cells: the cells file, suspects and a reviewer's decisions."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prpmi.io.cells import guarded, text_of, unguarded
from prpmi.io.delimited import find_dialect, records
from prpmi.io.layout import is_blank
from prpmi.io.streams import BOM, TextFile, is_stream, name_of, rereadable, text_output
from prpmi.shared.errors import PrpmiError

WriteRows = Callable[[Iterable[Sequence[object]]], None]
_TAKEN = {
    *("row", "column", "value", "confidence", "method", "source", "evidence", "alternatives"),
    *("reason", "low", "high", "basis", "explanation", "written"),
}


@contextmanager
def listing(path: Path, header: Sequence[str]) -> Iterator[WriteRows]:
    """Yield a function that adds rows to a CSV file, which appears when the block ends.

    None and NaN are written as empty cells, and text never opens as a formula.
    """
    with text_output(path, "utf-8") as stream:
        if not is_stream(path):
            stream.write(BOM)  # without it, Excel reads UTF-8 as the system's code page
        writer = csv.writer(stream)

        def write_rows(rows: Iterable[Sequence[object]]) -> None:
            writer.writerows([guarded(text_of(value)) for value in row] for row in rows)

        write_rows([header])
        yield write_rows


def key_heading(name: str) -> str:
    """What a key column is called in a list of cells, where its own name may be taken."""
    return f"key_{name}" if name.lower() in _TAKEN else name


def read_listing(path: Path) -> list[dict[str, str]]:
    """Each row of a listing by column name, also after a spreadsheet has saved it again."""
    with rereadable(path) as copy:
        file = TextFile.open(copy, name_of(path))
        rows = [cells for _, cells in records(file, find_dialect(file)) if not is_blank(cells)]
    if not rows:
        raise PrpmiError(f"{file.name} is empty.")
    header = [name.strip() for name in rows[0]]
    return [
        dict.fromkeys(header, "") | dict(zip(header, map(unguarded, cells), strict=False))
        for cells in rows[1:]
    ]
