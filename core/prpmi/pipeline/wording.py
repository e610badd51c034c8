"""Put a summary into words, for the terminal, a notebook or the report."""

import numpy as np

from prpmi.gaps.cells import listed
from prpmi.pipeline.records import ColumnSummary, Summary
from prpmi.profile.kinds import Kind

SUMMARY_HEADER = ("Column", "Kind", "Filled", "Left open", "On held-back cells", "Relies on")
_LEAST_RELIANCE = 0.08
_MOST_RELIED_ON = 4
_MOST_REASONS = 3
_FEWEST_NUMBERS = 10
_MANY_FILLS = 0.1
"""As a share of the rows."""
_NARROW = 0.65
"""As a share of the known values' standard deviation."""


def summary_rows(summary: Summary) -> list[tuple[str, ...]]:
    """A row under `SUMMARY_HEADER` for each column that had gaps."""
    return [
        (
            column.name,
            column.kind.value,
            f"{column.filled:,}",
            f"{column.left_open.total():,}",
            describe_accuracy(column) if column.filled or column.grades else "",
            describe_reliance(column) if column.filled else "",
        )
        for column in summary.gappy()
    ]


def summary_lines(summary: Summary) -> list[str]:
    """The notes, and the reasons for open gaps with the columns that they apply to."""
    by_reason: dict[str, list[str]] = {}
    for column in summary.gappy():
        for reason, count in column.left_open.most_common(_MOST_REASONS):
            general = reason.replace(f"(--fill {column.name} ", "(--fill COL ")
            by_reason.setdefault(general, []).append(f"{column.name} ({count:,})")
    reasons = [f"Open in {', '.join(names)}: {reason}" for reason, names in by_reason.items()]
    if not summary.gappy():
        return [*summary.notes, "There are no gaps."]
    return [*summary.notes, *reasons, *_narrow_fills(summary)]


def _narrow_fills(summary: Summary) -> list[str]:
    """A pointer to multiple imputation, if single fills would mislead an analysis."""
    names = [
        column.name
        for column in summary.gappy()
        if len(column.numbers) >= _FEWEST_NUMBERS
        and column.filled >= _MANY_FILLS * summary.rows
        and np.std(column.numbers) < _NARROW * (column.deviation or 0)
    ]
    if summary.draws or not names:
        return []
    return [
        f"The fills of {listed(names)} vary much less than the known values, so standard errors "
        "from this table will be too small. For statistics, use --draws 20 (draw() in Python)."
    ]


def describe_accuracy(column: ColumnSummary) -> str:
    """What the held-back cells say of this column's fills."""
    grades = column.grades
    if grades is None:
        return "unmeasured"
    low, high = grades.interval(column.filled + column.left_open.total() or np.inf)
    share = f"{grades.accuracy():.0%} {{}} ({100 * low:.0f}-{high:.0%})"
    if grades.errors is None:
        return share.format("right")
    if column.kind is Kind.DATE:
        return share.format("close")
    error = float(f"{np.abs(grades.errors).mean():.3g}")
    return f"mean error {error:.12g}, {share.format('close')}"


def describe_reliance(column: ColumnSummary) -> str:
    """The columns and sources that matter most to this column's fills."""
    ranked = sorted(column.reliance.items(), key=lambda item: -item[1])[:_MOST_RELIED_ON]
    return ", ".join(name for name, share in ranked if share >= _LEAST_RELIANCE)
