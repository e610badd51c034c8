"""Put the findings of a check into words."""

from collections import Counter

from prpmi.audit.suspects.records import Findings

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
