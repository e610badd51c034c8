"""What the report shows: its gaps, gathered chunk by chunk in bounded memory, and its curves."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from prpmi.pipeline.decisions import Fingerprint, shortened
from prpmi.pipeline.summary import CellOutcome, ColumnSummary, Summary
from prpmi.profile.clues import Clue
from prpmi.profile.schema import Cells
from prpmi.report.groups import Group, find_groups, settling_order
from prpmi.shared.arrays import Floats

CURVE_POINTS = 50
CALIBRATION_BINS = 10

Points = list[list[float]]
MAX_GAPS = 250_000
MAX_ROW_CELLS = 10_000_000
"""A page holds this many gaps, and this many cells of the rows around them."""


def curves(columns: Sequence[ColumnSummary]) -> dict[str, Points]:
    """The precision-coverage and calibration curves of these columns, weighted by their fills."""
    scored = [(column.scores, column.filled) for column in columns if column.scores]
    if any(filled for _, filled in scored):
        scored = [(scores, filled) for scores, filled in scored if filled]
    if not scored:
        return {"coverage": [], "calibration": []}
    confidences = np.concatenate([scores.confidences for scores, _ in scored])
    right = np.concatenate([scores.right for scores, _ in scored]).astype(np.float64)
    weights = np.concatenate([np.full(len(s), (filled or 1) / len(s)) for s, filled in scored])
    weights /= weights.sum()
    return {
        "coverage": _coverage(confidences, right, weights),
        "calibration": _calibration(confidences, right, weights),
    }


def _coverage(confidences: Floats, right: Floats, weights: Floats) -> Points:
    """(share filled, share of those right, least confidence), from the surest cells down."""
    negated, level = np.unique(-confidences, return_inverse=True)
    covered = np.cumsum(np.bincount(level, weights))
    precision = np.cumsum(np.bincount(level, weights * right)) / covered
    marks = np.linspace(0, covered[-1], CURVE_POINTS + 1)[1:]
    shown = np.unique(np.searchsorted(covered, marks))
    return np.column_stack([covered, precision, -negated])[shown].round(4).tolist()


def _calibration(confidences: Floats, right: Floats, weights: Floats) -> Points:
    """(mean confidence, share right, share of the cells) in each band of confidence."""
    band = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    sums = np.column_stack([np.bincount(band, weights * x) for x in (confidences, right, 1.0)])
    sums = sums[sums[:, 2] > 0]
    return np.column_stack([sums[:, :2] / sums[:, 2:], sums[:, 2]]).round(4).tolist()


class Review:
    """The gaps to review, with their rows. Past the limits, the least confident fills stay."""

    def __init__(
        self, columns: Iterable[str], clues: Mapping[str, Clue], max_gaps: int = MAX_GAPS
    ) -> None:
        """Only `columns` are shown, so that an ignored column stays out of the report."""
        self.columns, self.clues = list(columns), clues
        self.fingerprint = Fingerprint(self.columns)
        self.positions: dict[tuple[str, bool], array[int]] = defaultdict(lambda: array("I"))
        """The row of every gap, by its column and whether it was filled."""
        self._max_gaps = max_gaps
        self._max_rows = MAX_ROW_CELLS // max(len(self.columns), 1)
        self._outcomes: list[CellOutcome] = []
        self._rows: dict[int, list[str]] = {}

    def add(self, cells: Cells, outcomes: Iterable[CellOutcome]) -> None:
        """Take the table's next rows as they were read, and what became of their gaps."""
        first = self.fingerprint.rows + 1
        self.fingerprint.add(cells)
        columns = [cells[name] for name in self.columns]
        for outcome in outcomes:
            self.positions[outcome.column, bool(outcome.value)].append(outcome.row)
            self._outcomes.append(outcome)
            if outcome.row not in self._rows:
                self._rows[outcome.row] = [shortened(c[outcome.row - first]) for c in columns]
        if len(self._outcomes) > 2 * self._max_gaps or len(self._rows) > 2 * self._max_rows:
            self._trim()

    def listed(self) -> tuple[list[CellOutcome], dict[int, list[str]]]:
        """The gaps that fit on a page, least confident fill first, and their rows by number."""
        self._trim()
        return self._outcomes, self._rows

    def offered(self, summary: Summary) -> tuple[list[Group], list[int]]:
        """The groups among the listed gaps, and the order in which the gaps are offered."""
        outcomes, cells = self.listed()

        def row_of(outcome: CellOutcome) -> dict[str, str]:
            return dict(zip(self.columns, cells[outcome.row], strict=True))

        groups = find_groups(outcomes, row_of, self.clues)
        empty = [name for name, column in summary.columns.items() if column.empty]
        return groups, settling_order(outcomes, row_of, groups, self.clues, empty)

    def _trim(self) -> None:
        outcomes = []
        rows: dict[int, list[str]] = {}
        for outcome in sorted(self._outcomes, key=least_confident_first)[: self._max_gaps]:
            if outcome.row in rows or len(rows) < self._max_rows:
                rows[outcome.row] = self._rows[outcome.row]
                outcomes.append(outcome)
        self._outcomes, self._rows = outcomes, rows


def least_confident_first(outcome: CellOutcome) -> tuple[bool, float, int]:
    """A sort key: the least confident fill first, and open gaps after all fills."""
    return not outcome.value, outcome.confidence or 0.0, outcome.row
