"""How strongly two categorical variables go together."""

import math

import numpy as np

from prpmi.shared.arrays import Ints


def cramers_v(first: Ints, second: Ints) -> float:
    """Cramér's V of two arrays of codes from 0 up, with Bergsma's bias correction.

    It runs from 0 (independent) to 1. Uncorrected, a column of unique values would score 1
    against anything; here it scores 0.
    """
    size = len(first)
    first_counts, second_counts = np.bincount(first), np.bincount(second)
    rows, columns = np.count_nonzero(first_counts), np.count_nonzero(second_counts)
    if min(rows, columns) < 2 or max(rows, columns) == size:
        return 0.0
    width = len(second_counts)
    pairs, counts = np.unique(first.astype(np.int64) * width + second, return_counts=True)
    phi_squared = (counts**2 / (first_counts[pairs // width] * second_counts[pairs % width])).sum()
    excess = phi_squared - 1 - (rows - 1) * (columns - 1) / (size - 1)
    room = min(levels - (levels - 1) ** 2 / (size - 1) for levels in (rows, columns)) - 1
    return math.sqrt(min(max(excess / room, 0.0), 1.0))
