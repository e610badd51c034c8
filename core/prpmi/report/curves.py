"""What held-back cells say about confidences, as points to draw."""

from collections.abc import Sequence

import numpy as np

from prpmi.pipeline.records import ColumnSummary
from prpmi.shared.arrays import Floats

CURVE_POINTS = 50
CALIBRATION_BINS = 10

Points = list[list[float]]


def curves(columns: Sequence[ColumnSummary]) -> dict[str, Points]:
    """Both charts for these columns together, each weighing as much as its fills."""
    graded = [(column.grades, column.filled) for column in columns if column.grades]
    if any(filled for _, filled in graded):
        graded = [(grades, filled) for grades, filled in graded if filled]
    if not graded:
        return {"coverage": [], "calibration": []}
    confidences = np.concatenate([grades.confidences for grades, _ in graded])
    right = np.concatenate([grades.right for grades, _ in graded]).astype(np.float64)
    weights = np.concatenate([np.full(len(g), (filled or 1) / len(g)) for g, filled in graded])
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
