"""The cells that look wrong, and their wording."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from prpmi.profile.schema import Schema

LEAST_CHANCE = 0.05
"""Fainter doubts are dropped."""
LIKELY = 0.5
MOST_SURE = 0.99
"""The table alone never proves a cell wrong."""
_HABIT_CELLS, _HABIT_SHARE = 3, 0.03


class Suspect(NamedTuple):
    """A known cell that may be wrong. Its fields are the columns of the suspects file."""

    row: int
    """The position among data rows, from 1."""
    column: str
    value: str
    suggestion: str
    """Empty if no other value is likely."""
    confidence: float
    """The chance that the cell is wrong."""
    method: str
    source: str = ""
    evidence: str = ""


@dataclass(frozen=True)
class Findings:
    """The suspects of a table, in row order."""

    suspects: list[Suspect]
    checked: dict[str, int]
    """The number of known cells in each column that was checked."""
    schema: Schema
    notes: tuple[str, ...]


def is_habit(count: int, cells: int) -> bool:
    """Whether a way of writing is common enough, among so many `cells`, to be meant."""
    return count >= max(_HABIT_CELLS, _HABIT_SHARE * cells)


FINDINGS_HEADER = ("Column", "Checked", "Suspects", "For example")
_LONGEST = 30


def findings_rows(findings: Findings) -> list[tuple[str, ...]]:
    """A row under `FINDINGS_HEADER` for each column with suspects."""
    counts = Counter(suspect.column for suspect in findings.suspects)
    surest = {s.column: s for s in sorted(findings.suspects, key=lambda s: (s.confidence, -s.row))}
    rows: list[tuple[str, ...]] = []
    for name, checked in findings.checked.items():
        if one := surest.get(name):
            mended = f" -> {_short(one.suggestion)}" if one.suggestion else ""
            example = f"row {one.row}: {_short(one.value)}{mended}"
            rows.append((name, f"{checked:,}", f"{counts[name]:,}", example))
    return rows


def findings_lines(findings: Findings) -> list[str]:
    """The notes, and the count of suspects."""
    checked = sum(findings.checked.values())
    return [*findings.notes, f"Suspects: {len(findings.suspects):,} of {checked:,} known cells."]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
