"""What a run tells about each gap and each column."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from prpmi.choose.records import Grades
from prpmi.files.records import Fill
from prpmi.profile.kinds import Kind

_SAMPLED_FILLS = 5_000


class CellOutcome(NamedTuple):
    """What became of one gap. Its fields are the columns of the cells file."""

    row: int
    """The position among data rows, from 1."""
    column: str
    value: str = ""
    """Empty if the gap was left open."""
    confidence: float | None = None
    """The calibrated chance that the value is right, or for a number, close."""
    method: str = ""
    source: str = ""
    evidence: str = ""
    alternatives: tuple[tuple[str, float], ...] = ()
    """Other values with their confidences, best first."""
    reason: str = ""
    """Why the gap was left open, or why it was not looked up."""
    low: str = ""
    high: str = ""
    """With `low`, a number's 90% interval."""

    def flat(self) -> tuple[object, ...]:
        """The outcome as a line of the cells file."""
        alternatives = "; ".join(f"{value} ({chance:.2f})" for value, chance in self.alternatives)
        confidence = None if self.confidence is None else round(self.confidence, 5)
        return (*self[:3], confidence, *self[4:7], alternatives, *self[8:])


@dataclass
class ColumnSummary:
    """What a run did in one column, and how far to trust it."""

    name: str
    kind: Kind
    grades: Grades | None = None
    """How held-back known cells fared. None where nothing comparable could be held back."""
    reliance: Mapping[str, float] = field(default_factory=dict)
    """The share of the fills' skill that comes from each other column or source."""
    filled: int = 0
    left_open: Counter[str] = field(default_factory=Counter)
    """The open gaps, counted by reason."""
    deviation: float | None = None
    """The standard deviation of a numeric column's known values."""
    numbers: list[float] = field(default_factory=list, repr=False)
    """The first of the filled numbers, to set their spread against that."""


@dataclass
class Summary:
    """What a run did."""

    columns: dict[str, ColumnSummary]
    """Every column that is read, in the table's order."""
    notes: list[str]
    """What was found on the way: gap markers, codes, rules and joins."""
    rows: int = 0
    draws: int = 0
    """How many tables were drawn at random beside the filled one."""

    def count(self, outcomes: Iterable[CellOutcome]) -> None:
        """Add these outcomes to the columns' counts."""
        for outcome in outcomes:
            column = self.columns[outcome.column]
            if outcome.value:
                column.filled += 1
            else:
                column.left_open[outcome.reason] += 1

    def sample(self, fills: Iterable[Fill]) -> None:
        """Keep some of each column's filled numbers."""
        for fill in fills:
            numbers = self.columns[fill.column].numbers
            if fill.number is not None and len(numbers) < _SAMPLED_FILLS:
                numbers.append(fill.number)

    def add(self, part: "Summary") -> None:
        """Count in what the same model did in another part of the table."""
        self.rows += part.rows
        for name, column in self.columns.items():
            more = part.columns[name]
            column.filled += more.filled
            column.left_open += more.left_open
            column.numbers += more.numbers[: _SAMPLED_FILLS - len(column.numbers)]

    def gappy(self) -> list[ColumnSummary]:
        """The columns that had gaps."""
        return [column for column in self.columns.values() if column.filled or column.left_open]
