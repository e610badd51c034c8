"""Find pairs of columns of which a row has one or the other, as with debit and credit."""

from collections.abc import Iterator

import numpy as np

from prpmi.gaps.chance import EXCEPTIONS, FEWEST_ROWS, beyond_chance
from prpmi.gaps.rules import Gaps, Ground, NoneOf, Rule
from prpmi.profile.rows import Rows

COVERED = 0.75
"""The share of a column's gaps in which its partner must have a value."""


def either_rules(rows: Rows, unexplained: Gaps) -> Iterator[Rule]:
    """A rule for each column whose gaps lie where one other column has a value."""
    names = [name for name, gap in unexplained.items() if gap.sum() >= FEWEST_ROWS]
    if len(names) < 2:
        return
    known = np.column_stack([rows.known(name) for name in names]).astype(np.float32)
    both, counts = known.T @ known, known.sum(axis=0)
    for place, name in enumerate(names):
        gap = unexplained[name]
        covered = (gap @ known) * (both[place] <= EXCEPTIONS * np.minimum(counts, counts[place]))
        other = int(covered.argmax())
        hits, gaps = int(covered[other]), int(gap.sum())
        drawn, cells = hits + int(both[place, other]), gaps + int(counts[place])
        if hits >= COVERED * gaps and beyond_chance(hits, drawn, gaps, cells, len(names) ** 2):
            always = "nearly always" if drawn > hits else "always"
            reason = f"{always} empty where {names[other]} has a value"
            yield Rule(name, Ground.EXPLAINED, NoneOf(names[other], ()), reason)
