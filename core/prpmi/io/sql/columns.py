"""Read a database's columns as text that it takes back without loss, and tell what they can hold.

SQLite has no fixed types, so its values are read as they are.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa

from prpmi.io.cells import text_of
from prpmi.values.numbers import PLAIN_NUMBER

_ARROW_TYPES = (
    (sa.Boolean, pa.bool_()),
    (sa.SmallInteger, pa.int16()),
    (sa.BigInteger, pa.int64()),
    (sa.Integer, pa.int32()),
    (sa.Float | sa.Numeric, pa.float64()),
    (sa.DateTime, pa.timestamp("us")),
    (sa.Date, pa.date32()),
    (sa.String | sa.Uuid | sa.Time, pa.string()),
)
_MOST_DIGITS = 38


@dataclass
class SqlColumn:
    """One column of a table in a database."""

    name: str
    declared: Any
    """Its SQLAlchemy type."""
    dialect: str
    seen: set[type] = field(default_factory=set)
    """The types of a dynamic column's values."""

    @property
    def is_dynamic(self) -> bool:
        return self.dialect == "sqlite"

    def selected(self, table: sa.TableClause) -> sa.ColumnElement[Any]:
        is_raw = self.is_dynamic or isinstance(self.declared, sa.LargeBinary)
        return table.c[self.name] if is_raw else sa.cast(table.c[self.name], sa.Text)

    def received(self, values: Sequence[Any]) -> Sequence[Any]:
        """The selected values, spelt as those of other typed tables are."""
        if self.is_dynamic:
            self.seen |= set(map(type, values)) - {type(None)}
        elif isinstance(self.declared, sa.Float):
            return [text and text.removesuffix(".0") for text in values]
        elif isinstance(self.declared, sa.DateTime):
            return [text and text.removesuffix("+00").removesuffix(" 00:00:00") for text in values]
        return values

    @cached_property
    def type(self) -> pa.DataType | None:
        """The nearest Arrow type, once all values are received. None for lists, bytes and so on."""
        if self.is_dynamic:
            if self.seen and self.seen <= {int, float}:
                return pa.float64() if float in self.seen else pa.int64()
            return None if self.seen == {bytes} else pa.string()
        declared = self.declared
        if isinstance(declared, sa.Numeric) and 0 < (declared.precision or 0) <= _MOST_DIGITS:
            return pa.decimal128(declared.precision, declared.scale or 0)
        return next((type_ for kind, type_ in _ARROW_TYPES if isinstance(declared, kind)), None)

    def holds(self, text: str) -> bool:
        """Whether the database would store `text` here, neither cut nor refused."""
        if self.is_dynamic:
            return self.type == pa.string() or bool(PLAIN_NUMBER.fullmatch(text))
        if isinstance(self.declared, sa.Enum):
            return text in self.declared.enums
        with suppress(ValueError, pa.ArrowException):
            if isinstance(self.declared, sa.Uuid):
                UUID(text)
            if isinstance(self.declared, sa.Time):
                pa.scalar(f"2000-01-01 {text}").cast(pa.timestamp("us"))
            pa.scalar(text).cast(self.type)
            longest = getattr(self.declared, "length", None) or len(text)
            return len(text) <= longest and "\0" not in text
        return False

    def stored(self, text: str) -> Any:
        """A fill as it is sent. A dynamic column of numbers gets a number."""
        if self.is_dynamic and self.type != pa.string():
            return int(text) if re.fullmatch(r"-?\d{1,18}", text) else float(text)
        return text

    def assigned(self, text: sa.ColumnElement[str]) -> sa.ColumnElement[Any]:
        """As `stored`, for a fill that is in the database already."""
        if self.is_dynamic and self.type != pa.string():
            return sa.cast(text, sa.Numeric)
        return sa.cast(text, self.declared) if self.dialect == "postgresql" else text

    def array(self, values: Sequence[Any]) -> pa.Array:
        """Received and stored values in the column's Arrow type."""
        if isinstance(self.declared, sa.LargeBinary) or self.seen == {bytes}:
            return pa.array(values, pa.binary())
        texts = pa.array([v if v is None else text_of(v) for v in values], pa.string())
        typed = texts.cast(self.type or pa.string())
        is_zoned = pa.types.is_timestamp(typed.type) and self.declared.timezone
        return typed.cast(pa.timestamp("us", "UTC")) if is_zoned else typed
