"""What an evaluation finds, for programs and for people."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from prpmi.shared.arrays import Bools, Floats
from prpmi.shared.tables import as_text
from prpmi.stacking.choices import wilson_interval
from prpmi.values.kinds import Kind

_Z = 1.96


@dataclass(frozen=True)
class Measure:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def share(cls, hits: Bools) -> "Measure":
        """The share of `hits` that are true."""
        share = float(hits.mean())
        return cls(share, *wilson_interval(share, len(hits), _Z))

    @classmethod
    def mean(cls, values: Floats, least: float = -np.inf) -> "Measure":
        """The mean of `values`, which cannot lie below `least`."""
        mean = float(values.mean())
        margin = float(_Z * values.std() / max(len(values) - 1, 1) ** 0.5)
        return cls(mean, max(mean - margin, least), mean + margin)


@dataclass(frozen=True)
class ColumnScore:
    """How the hidden cells of one column were filled."""

    name: str
    kind: Kind
    hidden: int
    filled: int
    accuracy: Measure | None
    """The share of the fills that is right, or within the tolerance. None without fills."""
    error: Measure | None
    """The fills' mean absolute error, in a numeric column."""
    confidence: float | None
    """The fills' mean confidence, which should match their accuracy."""
    baseline_accuracy: float
    """What the commonest value, or for a number the median, reaches on the hidden cells."""
    baseline_error: float | None
    added: dict[str, Measure]
    """For each evidence source, the share of hidden cells that is right only thanks to it."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well hidden cells were filled."""

    columns: dict[str, ColumnScore]
    rows: int
    """The number of rows with a hidden cell."""
    rows_right: Measure
    """The share of them whose hidden cells were all filled right."""
    masking: str
    seed: int
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The evaluation as JSON data."""
        return {**asdict(self), "notes": list(self.notes)}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header, and a row of text for each column."""
        sources = next(iter(self.columns.values())).added
        header = ["Column", "Hidden", "Filled", "Fills right", "Mean error", "Baseline"]
        rows = [_row(score) for score in self.columns.values()]
        return [*header, *(f"{name} adds" for name in sources)], rows

    def lines(self) -> list[str]:
        """The sentences under the table."""
        return [
            f"Whole rows right: {_percent(self.rows_right)} of {self.rows:,} with a hidden cell.",
            f"Masking {self.masking}, seed {self.seed}. Brackets hold 95% intervals. "
            "The baseline is the commonest value, or the median.",
            *self.notes,
        ]

    def __repr__(self) -> str:
        return as_text(*self.table(), self.lines())


def _row(score: ColumnScore) -> list[str]:
    right = error = ""
    baseline = f"{score.baseline_accuracy:.0%}"
    if score.accuracy:
        right = _percent(score.accuracy)
    if score.kind is not Kind.DATE and score.baseline_error is not None:
        baseline += f", error {_figure(score.baseline_error)}"
        if miss := score.error:
            error = f"{_figure(miss.value)} ({_figure(miss.low)}-{_figure(miss.high)})"
    added = [f"{m.value:+.0%} ({100 * m.low:+.0f} to {m.high:+.0%})" for m in score.added.values()]
    return [score.name, f"{score.hidden:,}", f"{score.filled:,}", right, error, baseline, *added]


def _percent(share: Measure) -> str:
    return f"{share.value:.0%} ({100 * share.low:.0f}-{share.high:.0%})"


def _figure(number: float) -> str:
    return np.format_float_positional(number, 3, fractional=False, trim="-")
