"""How table files are read."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from prpmi.shared.options import Options

Format = Literal["csv", "excel", "jsonl", "parquet"]


class FileSettings(Options):
    """How table files are read. Whatever is left unset is worked out from the file."""

    format: Format | None = None
    """The file's format, where neither its name nor its first bytes tell."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1252."""
    separator: str | None = None
    """The character between cells, or "tab"."""
    quoted: bool | None = None
    """False where quotation marks are plain characters."""
    header: int | None = Field(default=None, ge=0)
    """The row that holds the column names, from 1; 0 if there is none."""
    asides: bool = True
    """False where no line among the rows is a heading, a note, a sum or another table."""
    sheet: str | None = None
    """The name of the workbook's sheet to fill."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding") from None
        # These would swallow the byte-order mark, which tells the encoding and has to come back.
        return None if codecs.lookup(name).name in ("utf-8-sig", "utf-16", "utf-32") else name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", r"\t"):
            return "\t"
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('give one character, or "tab"')
        return separator
