"""What a run reports about each gap and each column, and its wording."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np

from prpmi.io.table import Fill
from prpmi.profile.groups import in_words
from prpmi.stacking.choices import LIKELY, CVScores
from prpmi.types import Basis
from prpmi.values.forms import Form
from prpmi.values.kinds import Kind

_SAMPLED_FILLS = 5_000
_KEPT_ORIGINS = 3
FILL_DOWN, ROW_ORDER, LOOKUP = "fill down", "row order", "dictated lookup"
VERBS: Mapping[str, tuple[str, str]] = {
    Basis.DERIVED: ("worked out", "from"),
    Basis.QUOTED: ("found", "in"),
    Basis.PREDICTED: ("predicted", "from"),
    Basis.ESTIMATED: ("estimated", "from"),
    Basis.CORRECTED: ("corrected", "in"),
}
"""What each kind of fill is called, and the word that leads to its source."""


class CellOutcome(NamedTuple):
    """What became of one gap. Its fields and its `explanation` make a line of the cells file."""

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

    @property
    def range(self) -> str:
        """An estimate's 90% interval in words, or ""."""
        is_range = self.basis == Basis.ESTIMATED and self.low != self.high
        return f"{self.low} to {self.high}" if is_range else ""

    @property
    def explanation(self) -> str:
        """What kind of fill it is and what it rests on, or why the gap is open, as a sentence."""
        if not self.value or self.basis not in VERBS:
            return self.reason
        verb, preposition = VERBS[self.basis]
        reach, source = self.range and f" at {self.range}", self.source or "the known rows"
        told = f"{verb.capitalize()}{reach} {preposition} {source}"
        return f"{told}: {self.evidence}" if self.evidence else told

    def flat(self, decimals: int | None = 5) -> tuple[object, ...]:
        """The outcome as a line of the cells file."""
        alternatives = "; ".join(f"{value} ({chance:.2f})" for value, chance in self.alternatives)
        confidence = (
            round(self.confidence, decimals) if self.confidence and decimals else self.confidence
        )
        return (*self[:3], confidence, *self[4:7], alternatives, *self[8:], self.explanation)


CELLS_HEADER = (*CellOutcome._fields, "explanation")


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
    bases: Counter[str] = field(default_factory=Counter)
    """The fills, counted by their kind."""
    quoted_from: set[str] = field(default_factory=set)
    """Some of the files, documents and columns in which values were found."""
    expected: float = 0.0
    """The sum of the fills' confidences: how many should be right. NaN if one is unmeasured."""
    least_sure: CellOutcome | None = None
    ordered: int = 0
    """How many were read from other rows, so that no model had a part in them."""
    numbers: list[float] = field(default_factory=list, repr=False)
    """The first of the filled numbers, to set their spread against that."""
    empty: bool = False
    """Whether no cell was known."""
    lookup: str = ""
    """The table that the user has it taken from."""
    test: ColumnTest | None = None

    @property
    def is_dictated(self) -> bool:
        """Whether a lookup or the order of the rows gave most fills, so that no score applies."""
        return bool(self.lookup) or 2 * self.ordered > self.filled

    def add_fills(self, fills: Sequence[CellOutcome]) -> None:
        """Count some of the column's fills."""
        origins = {one.source.split(", ")[0] for one in fills if one.basis == Basis.QUOTED}
        self.add(
            ColumnSummary(
                self.name,
                self.kind,
                filled=len(fills),
                bases=Counter(one.basis for one in fills),
                quoted_from=origins,
                expected=np.array([one.confidence for one in fills], dtype=float).sum(),
                least_sure=_least_sure(fills),
                ordered=sum(one.method in (FILL_DOWN, ROW_ORDER) for one in fills),
            )
        )

    def add(self, more: "ColumnSummary") -> None:
        """Count in what became of the column in another part of the table."""
        self.filled += more.filled
        self.bases += more.bases
        self.quoted_from = set(nsmallest(_KEPT_ORIGINS, self.quoted_from | more.quoted_from))
        self.expected += more.expected
        self.least_sure = _least_sure(filter(None, [self.least_sure, more.least_sure]))
        self.ordered += more.ordered
        self.left_open += more.left_open
        self.numbers += more.numbers[: _SAMPLED_FILLS - len(self.numbers)]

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


def _least_sure(fills: Iterable[CellOutcome]) -> CellOutcome | None:
    return min(fills, key=lambda one: one.confidence or 0, default=None)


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
    findings: Collection[str] = ()
    """Those of the `notes` that come from retrievers, such as joins."""

    def add_chunk(self, rows: int, outcomes: Iterable[CellOutcome], fills: Iterable[Fill]) -> None:
        """Count a chunk's outcomes, and keep some of its filled numbers."""
        self.rows += rows
        filled = defaultdict(list)
        for outcome in outcomes:
            if outcome.value:
                filled[outcome.column].append(outcome)
            else:
                self.columns[outcome.column].left_open[outcome.reason] += 1
        for name, some in filled.items():
            self.columns[name].add_fills(some)
        for fill in fills:
            numbers = self.columns[fill.column].numbers
            if fill.number is not None and len(numbers) < _SAMPLED_FILLS:
                numbers.append(fill.number)

    def add(self, part: "Summary") -> None:
        """Count in what the same model did in another part of the table."""
        self.rows += part.rows
        for name, column in self.columns.items():
            column.add(part.columns[name])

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
_UNLIKE = 0.15
"""Fills whose confidence is so far from that of the held-back cells get a word on why."""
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
    if names := [c.name for c in summary.gappy() if c.empty and c.filled and not c.lookup]:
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
    """What the held-back cells say of this column, and why its fills are surer or less sure."""
    if column.is_dictated:
        return "not needed"
    if column.scores is None:
        return "unmeasured"
    score = _describe_score(column, column.scores)
    if not column.filled:
        return score
    sure = column.expected / column.filled
    # Not against the accuracy, which drift can lower whatever the evidence.
    lead = sure - column.scores.confidences.mean()
    if not abs(lead) > _UNLIKE:
        return score
    fills = "the one fill has" if column.filled == 1 else f"the {column.filled:,} fills have"
    evidence = f"{'stronger' if lead > 0 else 'weaker'} evidence than most cells"
    return f"{score} overall, but {fills} {evidence}: {percent(sure)} sure"


def percent(chance: float) -> str:
    """A chance that is not rounded into a certainty."""
    return "<1%" if 0 < chance < 0.01 else f"{min(chance, 0.99) if chance < 1 else 1:.0%}"


def _describe_score(column: ColumnSummary, scores: CVScores) -> str:
    low, high = scores.interval(column.filled + column.left_open.total() or np.inf)
    share = f"{scores.accuracy():.0%} {column.near or 'right'} ({100 * low:.0f}-{high:.0%})"
    if not (error := typical_error(column)):
        return share
    return f"typical error {error}, {share if column.near else share.replace('right', 'exact')}"


def typical_error(column: ColumnSummary) -> str:
    """How far the held-back estimates were off at the median, or "" if estimates play no part."""
    if (scores := column.scores) is None or scores.errors is None or column.form is None:
        return ""
    estimates = np.abs(scores.errors[scores.confidences <= LIKELY])
    if len(estimates) < _MANY_FILLS * len(scores) and not column.bases[Basis.ESTIMATED]:
        return ""
    error = np.median(estimates if len(estimates) and not column.near else np.abs(scores.errors))
    return column.form.distance(float(error)) if column.form.steps(error) else ""


def describe_importances(column: ColumnSummary) -> str:
    """The columns and sources that matter most to this column's fills."""
    if column.is_dictated:
        return column.lookup or "the order of rows"
    ranked = sorted(column.importances.items(), key=lambda item: -item[1])[:_MOST_RELIED_ON]
    return ", ".join(name for name, share in ranked if share >= _LEAST_RELIANCE)
