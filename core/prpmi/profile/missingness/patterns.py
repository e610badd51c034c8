"""Find columns that go missing together, from some column on, or in turn like debit and credit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from prpmi.profile.groups import CONTRAST, EXCEPTIONS, FEWEST_ROWS, beyond_chance, in_words
from prpmi.profile.missingness.rules import AllEmpty, Gaps, NoneOf, Rule, RuleKind
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Ints
from prpmi.values.names import COUNTER, name_words

FEWEST_COLUMNS = 3
"""Two columns that lack the same rows are usually one measurement, lost once."""
TOGETHER = 0.95
"""The share of a block's rows in which each of its columns is empty."""
MAIN_CAUSE = 0.5
"""The share of a defining column's gaps that must lie in its block."""
STAYS_EMPTY = 0.8
"""The share of a series' gaps that must run on to its last column."""
COVERED = 0.75
"""The share of a column's gaps in which the other column of a pair must have a value."""


def block_rules(gaps: Gaps, unexplained: Gaps) -> Iterator[Rule]:
    """Rules for the blocks among the `unexplained` gaps, from the largest down."""
    names = [name for name, gap in unexplained.items() if FEWEST_ROWS <= gap.sum() < len(gap)]
    if len(names) < FEWEST_COLUMNS:
        return
    empty = np.array([unexplained[name] for name in names])
    shared = empty.astype(np.float32) @ empty.T.astype(np.float32)
    counts = empty.sum(axis=1)
    overlap = shared / (counts[:, None] + counts - shared) - np.eye(len(names))
    taken = np.zeros_like(empty)
    for first in np.argsort(-counts, kind="stable"):
        block = empty[first] & empty[overlap[first].argmax()]
        if (block & ~taken[first]).sum() < FEWEST_ROWS:
            continue
        members, defining = _members(empty, counts, block)
        if defining.sum() < FEWEST_COLUMNS:
            continue
        condition = AllEmpty(tuple(names[i] for i in np.flatnonzero(defining)))
        reason = f"{in_words(condition.columns)} are missing as a block"
        taken[members] |= np.logical_and.reduce([gaps[name] for name in condition.columns])
        for member in np.flatnonzero(members):
            yield Rule(names[member], RuleKind.BLOCK, condition, reason)


def _members(empty: Bools, total: Ints, block: Bools) -> tuple[Bools, Bools]:
    """The columns that are empty in the block's rows, and those that are rarely so elsewhere."""
    size, rows = int(block.sum()), len(block)
    inside = empty[:, block].sum(axis=1)
    members = (inside >= TOGETHER * size) & (total - inside <= CONTRAST * (rows - size))
    for i in np.flatnonzero(members):
        members[i] = beyond_chance(int(inside[i]), size, int(total[i]), rows, len(empty) ** 2)
    return members, members & (inside >= MAIN_CAUSE * total)


def trailing_rules(gaps: Gaps) -> Iterator[Rule]:
    """Rules for series of columns, such as week1 to week52, in which rows end early."""
    for series in _numbered(gaps):
        if _trails_off([gaps[name] for name in series]):
            reason = f"the row's run of values in {series[0]} to {series[-1]} has ended"
            for start, name in enumerate(series):
                yield Rule(name, RuleKind.TRAILING, AllEmpty(tuple(series[start:])), reason)


def _numbered(gaps: Gaps) -> Iterator[list[str]]:
    """Columns whose names differ only in a counter."""
    by_stem: Mapping[str, list[str]] = defaultdict(list)
    for name in gaps:
        by_stem[COUNTER.sub("#", " ".join(name_words(name)))].append(name)
    return (names for names in by_stem.values() if len(names) >= FEWEST_COLUMNS)


def _trails_off(series: Sequence[Bools]) -> bool:
    """Whether a gap is nearly always followed by gaps alone, and far more often than by chance."""
    empty = np.array(series)
    started = empty[:, ~empty.all(axis=0)]
    gap, next_gap = started[:-1], started[1:]
    trailing = np.logical_and.accumulate(started[::-1])[::-1][:-1]
    if trailing.sum() < STAYS_EMPTY * gap.sum() or next_gap[~gap].sum() > CONTRAST * (~gap).sum():
        return False
    both = int((gap & next_gap).sum())
    return beyond_chance(both, int(gap.sum()), int(next_gap.sum()), gap.size, len(series))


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
            yield Rule(name, RuleKind.EXPLAINED, NoneOf(names[other], ()), reason)
