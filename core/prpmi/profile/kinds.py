"""The kinds of column."""

from enum import StrEnum


class Kind(StrEnum):
    """What a column holds."""

    NUMBER = "number"
    INTEGER = "integer"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"

    @property
    def numeric(self) -> bool:
        """Whether values lie on a scale, so that a fill can be near or far."""
        return self in (Kind.NUMBER, Kind.INTEGER, Kind.DATE)
