"""Sum up what a row's partners in the lake say in one column."""

import numpy as np
import pandas as pd

from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.joins import Matches

MAX_VALUES = 3
MIN_MATCH = 0.1
SHARPNESS = 25
"""Partners count by this power of their score, so that a slightly better match prevails."""


def stated_values(matches: Matches, column: Cells) -> Matches:
    """One lake row for each of the commonest values among each row's partners.

    A value's score is its best match times its share of the partners, so that partners who
    disagree lower each other's scores.
    """
    present = column.known[matches.theirs]
    ours, theirs, scores = matches.ours[present], matches.theirs[present], matches.scores[present]
    values, distinct = pd.factorize(column.row_keys[theirs])
    _, first, groups = np.unique(
        ours * len(distinct) + values, return_index=True, return_inverse=True
    )
    weights = scores**SHARPNESS
    shares = np.bincount(groups, weights) / np.bincount(ours, weights)[ours[first]]
    ours, theirs, scores = ours[first], theirs[first], (scores[first] * shares).round(4)
    order = np.lexsort((theirs, -scores, ours))
    ranks = np.arange(len(order)) - np.searchsorted(ours[order], ours[order])
    kept = order[(ranks < MAX_VALUES) & (scores[order] >= MIN_MATCH)]
    return Matches(ours[kept], theirs[kept], scores[kept])
