"""Recognise databases without importing their library."""

import re
from pathlib import Path

from prpmi.shared.errors import PrpmiError

DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".duckdb", ".db")


def is_url(source: object) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+]*://", str(source)))


def file_dialect(path: Path) -> str:
    """The kind of database in a file, by its first bytes, or "". Both may be named `.db`."""
    if not path.is_file():
        return ""
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise PrpmiError(f"Cannot read {path}: {error.strerror}.") from error
    if start == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and not start.isascii() else ""


def is_database(source: str | Path) -> bool:
    return is_url(source) or bool(file_dialect(Path(source)))
