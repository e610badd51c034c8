"""Open a table file of any format, and name the files that are made from it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os.path import exists, expanduser
from pathlib import Path

from prpmi.io.databases import DATABASE_SUFFIXES, file_dialect, is_database, is_url
from prpmi.io.delimited import DelimitedFile
from prpmi.io.json_file import JsonFile
from prpmi.io.streams import BOM, STANDARD, TextFile, is_stream, name_of, rereadable
from prpmi.io.table import SUFFIXES, UNSUPPORTED_SUFFIXES, TableFile, split_name
from prpmi.settings import FileSettings, Format
from prpmi.shared.arrays import Texts
from prpmi.shared.errors import PrpmiError

__all__ = ["TableFile", "beside", "cells_path", "open_table", "read_table", "read_tables"]

SIGNATURES: dict[bytes, Format] = {b"PK\x03\x04": "excel", b"PAR1": "parquet"}
OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


@contextmanager
def open_table(path: Path, settings: FileSettings) -> Iterator[TableFile]:
    """Open a file, a named pipe or, for "-", standard input."""
    with rereadable(path) as file:
        yield read_table(file, name_of(path), settings)


def read_table(path: Path, name: str, settings: FileSettings) -> TableFile:
    """The table in a file that can be read more than once. `name` is what messages call it."""
    return _reader(settings.format or _format(path, name))(path, name, settings)


def read_tables(path: Path | str) -> Iterator[tuple[str, dict[str, Texts]]]:
    """Every table of a file as columns of text, with the name of its sheet or database table."""
    if is_url(path) or Path(path).suffix.lower() in DATABASE_SUFFIXES:
        from prpmi.io.sql.database import Database
        from prpmi.io.sql.table import evidence_tables

        yield from evidence_tables(Database(str(path)))
    elif _format(path := Path(path), path.name) == "excel":
        from prpmi.io.excel.workbook import every_sheet

        yield from ((title, sheet.cells()) for title, sheet in every_sheet(path))
    else:
        yield "", read_table(path, path.name, FileSettings()).cells()


def split_part(source: str) -> tuple[str, str]:
    """A file or URL, and the sheet or database table that follows it after a "#", or ""."""
    whole, _, part = source.rpartition("#")
    return (whole, part) if whole and "@" not in part and not exists(source) else (source, "")  # noqa: PTH110 (never raises)


def read_named_table(source: str) -> tuple[str, dict[str, Texts]]:
    """What citations call the one table at `source`, and its columns of text."""
    whole, part = split_part(expanduser(source))  # noqa: PTH111 (it may be a URL)
    if is_database(whole):
        from prpmi.io.sql.database import Database
        from prpmi.io.sql.table import DatabaseTable

        table = DatabaseTable(database := Database(whole), database.table_name(part))
        return f"{database.name}#{table.name}", table.cells()
    with open_table(Path(whole), FileSettings(sheet=part or None)) as file:
        return f"{Path(whole).name}#{part}".removesuffix("#"), file.cells()


def beside(table: Path, mark: str, suffix: str | None = None) -> Path:
    """NAME.MARK.EXT beside `table`, or standard output if that came down a pipe."""
    if is_stream(table):
        return STANDARD
    stem, own_suffix, packing = split_name(table)
    return table.with_name(f"{stem}.{mark}{suffix or own_suffix + packing}")


def cells_path(output: Path) -> Path:
    """NAME.cells.csv beside the output file."""
    return output.with_name(f"{split_name(output)[0]}.cells.csv")


def _format(path: Path, name: str) -> Format:
    """Go by the first bytes, then by the name, since exports are often misnamed."""
    try:
        with path.open("rb") as stream:
            signature = stream.read(4)
    except OSError as error:
        raise PrpmiError(f"Cannot read {name}: {error.strerror}.") from error
    suffix = split_name(Path(name))[1].lower()
    if not signature:
        raise PrpmiError(f"{name} is empty.")
    if file_dialect(path):
        raise PrpmiError(f"{name} is a database. Name its file, and a table with --table NAME.")
    if signature == OLD_OR_LOCKED_WORKBOOK:
        raise PrpmiError(
            f"{name} is an old Excel workbook or has a password. Save it as .xlsx without one."
        )
    if suffix in UNSUPPORTED_SUFFIXES:
        raise PrpmiError(
            f"Cannot read {name}: {suffix} files are not supported. Save the table as CSV, "
            "Excel (.xlsx), Parquet or JSON Lines."
        )
    if known := SIGNATURES.get(signature) or SUFFIXES.get(suffix):
        return known
    lines = (line.strip(BOM).strip() for line in TextFile.open(path, name).lines())
    return "jsonl" if next(filter(None, lines), "").startswith(("{", "[{")) else "csv"


def _reader(form: Format) -> Callable[[Path, str, FileSettings], TableFile]:
    """Import only the libraries that this format needs."""
    if form == "excel":
        from prpmi.io.excel.workbook import WorkbookFile

        return WorkbookFile
    if form == "parquet":
        from prpmi.io.parquet import ParquetFile

        return ParquetFile
    return JsonFile if form == "jsonl" else DelimitedFile
