"""What a run reports about each gap and each column, and its wording."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from prpmi.io.table import Fill
from prpmi.profile.groups import in_words
from prpmi.stacking.choices import LIKELY, CVScores
from prpmi.types import Basis
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind

_SAMPLED_FILLS = 5_000
FILL_DOWN, ROW_ORDER, LOOKUP = "fill down", "row order", "dictated lookup"


class CellOutcome(NamedTuple):
    """What became of one gap. Its fields are the columns of the cells file."""

    row: int
    """The position among data rows, from 1."""
    column: str
    value: str = ""
    """Empty if the gap was left open."""
    confidence: float | None = None
    """The calibrated chance that the value is right as written, or within the tolerance."""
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
    basis: str = ""
    """The kind of fill: derived, quoted, predicted, estimated or corrected."""

    def flat(self, decimals: int | None = 5) -> tuple[object, ...]:
        """The outcome as a line of the cells file."""
        alternatives = "; ".join(f"{value} ({chance:.2f})" for value, chance in self.alternatives)
        confidence = (
            round(self.confidence, decimals) if self.confidence and decimals else self.confidence
        )
        return (*self[:3], confidence, *self[4:7], alternatives, *self[8:])


class ColumnTest(NamedTuple):
    """How a model that was fitted earlier does on a column's known cells in this table."""

    scores: CVScores | None
    """None where those cells are too unlike the gaps to speak for them."""
    score: float
    """What `fail_under` is compared with."""
    drift: str = ""
    """How it has fallen behind the fit, if it clearly has."""
    coverage: float | None = None
    """The share of the estimates' 90% intervals that hold the truth."""


@dataclass
class ColumnSummary:
    """What a run did in one column, and how far to trust it."""

    name: str
    kind: Kind
    scores: CVScores | None = None
    """How held-back known cells fared. None where nothing comparable could be held back."""
    importances: Mapping[str, float] = field(default_factory=dict)
    """The share of the fills' skill that comes from each other column or source."""
    filled: int = 0
    left_open: Counter[str] = field(default_factory=Counter)
    """The open gaps, counted by reason."""
    deviation: float | None = None
    """The standard deviation of a numeric column's known values."""
    form: Form | None = None
    near: str = ""
    """What counts as right besides the exact value, in words."""
    estimated: int = 0
    """How many of the fills are estimates."""
    ordered: int = 0
    """How many were read from other rows, so that no model had a part in them."""
    numbers: list[float] = field(default_factory=list, repr=False)
    """The first of the filled numbers, to set their spread against that."""
    empty: bool = False
    """Whether no cell was known."""
    lookup: str = ""
    """The table that the user has it taken from."""
    test: ColumnTest | None = None

    def to_dict(self) -> dict[str, Any]:
        scores, test = None if self.lookup else self.scores, self.test
        errors = None if scores is None else scores.errors
        return {
            "kind": self.kind.value,
            "filled": self.filled,
            "left_open": self.left_open.total(),
            "reasons": dict(self.left_open),
            "measured_on": scores and ("table" if test and test.scores else "fit"),
            "accuracy": scores and scores.accuracy(),
            "typical_error": None if errors is None else float(np.median(np.abs(errors))),
            "interval_coverage": test and test.coverage,
            "score": test and test.score,
            "drift": (test and test.drift) or None,
            "relies_on": dict(self.importances),
        }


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
    asked_llm: bool = False

    def add_chunk(self, rows: int, outcomes: Iterable[CellOutcome], fills: Iterable[Fill]) -> None:
        """Count a chunk's outcomes, and keep some of its filled numbers."""
        self.rows += rows
        for outcome in outcomes:
            column = self.columns[outcome.column]
            if outcome.value:
                column.filled += 1
                column.estimated += outcome.basis == Basis.ESTIMATED
                column.ordered += outcome.method in (FILL_DOWN, ROW_ORDER)
            else:
                column.left_open[outcome.reason] += 1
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
            column.estimated += more.estimated
            column.ordered += more.ordered
            column.left_open += more.left_open
            column.numbers += more.numbers[: _SAMPLED_FILLS - len(column.numbers)]

    @property
    def drifted(self) -> list[str]:
        """The columns on which a model that was fitted earlier does clearly worse than it did."""
        return [name for name, column in self.columns.items() if column.test and column.test.drift]

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON data."""
        return {
            "rows": self.rows,
            "filled": sum(column.filled for column in self.columns.values()),
            "left_open": sum(column.left_open.total() for column in self.columns.values()),
            "columns": {name: column.to_dict() for name, column in self.columns.items()},
            "drifted": self.drifted,
            "notes": self.notes,
        }

    def gappy(self) -> list[ColumnSummary]:
        """The columns that had gaps."""
        return [column for column in self.columns.values() if column.filled or column.left_open]


SUMMARY_HEADER = ("Column", "Kind", "Filled", "Left open", "On held-back cells", "Relies on")
_LEAST_RELIANCE = 0.08
_MOST_RELIED_ON = 4
_MOST_REASONS = 3
_FEWEST_NUMBERS = 10
_MANY_OPEN = 10
DOUBTFUL = "more likely right than wrong"
"""Part of the reason of each label that stays open for its low confidence."""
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
            describe_accuracy(column) if column.filled or column.scores else "",
            describe_importances(column) if column.filled else "",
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
    return [*summary.notes, *reasons, *_narrow_fills(summary), *_advice(summary)]


def _advice(summary: Summary) -> Iterator[str]:
    """What would measure the fills of an empty column, and what may fill many open labels."""
    if names := [column.name for column in summary.gappy() if column.empty and column.filled]:
        yield (
            f"No cell of {in_words(names)} was known, so the confidence of these fills is "
            "unmeasured. Typing a few examples and running again would measure it."
        )
    doubtful = [
        column.name
        for column in summary.gappy()
        if (count := sum(n for why, n in column.left_open.items() if DOUBTFUL in why))
        and count >= max(_MANY_OPEN, column.filled / 4)
    ]
    if doubtful and not summary.asked_llm:
        yield f"A language model may know {in_words(doubtful)}: --plugin llm asks one locally."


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
        f"The fills of {in_words(names)} vary much less than the known values, so standard errors "
        "from this table will be too small. For statistics, use --draws 20 (draw() in Python)."
    ]


def describe_accuracy(column: ColumnSummary) -> str:
    """What the held-back cells say of this column's fills."""
    scores = column.scores
    if column.lookup or 2 * column.ordered > column.filled:
        return "not needed"
    if scores is None:
        return "unmeasured"
    low, high = scores.interval(column.filled + column.left_open.total() or np.inf)
    share = f"{scores.accuracy():.0%} {column.near or 'right'} ({100 * low:.0f}-{high:.0%})"
    if scores.errors is None or column.form is None:
        return share
    estimates = np.abs(scores.errors[scores.confidences <= LIKELY])
    if len(estimates) < _MANY_FILLS * len(scores) and not column.estimated:
        return share
    error = np.median(estimates if len(estimates) and not column.near else np.abs(scores.errors))
    if not column.form.steps(error):
        return share
    share = share if column.near else share.replace("right", "exact")
    return f"typical error {column.form.distance(float(error))}, {share}"


def describe_importances(column: ColumnSummary) -> str:
    """The columns and sources that matter most to this column's fills."""
    if column.lookup or 2 * column.ordered > column.filled:
        return column.lookup or "the order of rows"
    ranked = sorted(column.importances.items(), key=lambda item: -item[1])[:_MOST_RELIED_ON]
    return ", ".join(name for name, share in ranked if share >= _LEAST_RELIANCE)
