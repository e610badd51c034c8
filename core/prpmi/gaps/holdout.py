"""Hold known cells back so that they resemble the real gaps.

An error measured on lone hidden cells says little about a country with no data at all, a year
without readings, or a row that lacks its best predictor too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prpmi.gaps.cells import is_serial
from prpmi.gaps.chance import beyond_chance
from prpmi.gaps.groups import Groupings
from prpmi.gaps.posed import Poser
from prpmi.gaps.rules import Gaps
from prpmi.gaps.runs import Runs
from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.propose.records import FOLDS
from prpmi.shared.arrays import Bools, Ints

FAR_MORE_OFTEN = 0.2
"""How much larger the share of rows that lack another column must be among the gaps."""
TOO_MANY_UNLIKE = 0.3
"""From this share of gaps without a comparable known cell, the accuracy counts as unmeasured."""
LONG_RUNS = 0.75
"""The quantile of the gaps' distance from a known value that folds are cut to match."""
STRETCH = 3
"""In a stretch of this many such distances, cells lie about as far from its ends."""
STRETCHES_PER_FOLD = 2
"""A fold holds at least so many stretches of time."""


@dataclass(frozen=True)
class HeldBack:
    """The known cells of a column, as they are posed."""

    positions: Ints
    folds: Ints
    rows: Rows
    """Their rows, with that cell blank, and others too where the real gaps lack them."""
    grouped: bool
    """Whether the folds keep groups or stretches of time whole, so that no other split will do."""
    comparable: bool
    """Whether an accuracy measured on these cells holds for the real gaps."""


@dataclass(frozen=True)
class Holdout:
    """Holds back cells of one table, column by column."""

    rows: Rows
    gaps: Gaps
    folds: Ints
    timeline: Timeline | None
    seed: int

    def hold_back(self, column: str, wanted: Bools) -> HeldBack:
        """Pose the known cells of `column` like its `wanted` gaps."""
        known = self.rows.known(column)
        positions = np.flatnonzero(known)
        comparable = not self._out_of_range(column, known, wanted)
        folds = None
        if grouping := self._groupings.lacking(column, wanted):
            folds = self._folds_by(grouping.groups, positions)
            comparable &= folds is not None or grouping.share < TOO_MANY_UNLIKE
        if folds is None and (stretches := self._stretches(column, wanted)) is not None:
            folds = self._folds_by(stretches, positions)
        hidden = self._also_hidden(column, known, wanted) | {column: np.ones(known.sum(), bool)}
        posed = self._poser.pose(positions, hidden)
        grouped = folds is not None
        return HeldBack(
            positions, self.folds[positions] if folds is None else folds, posed, grouped, comparable
        )

    @cached_property
    def _poser(self) -> Poser:
        return Poser(self.rows)

    @cached_property
    def _groupings(self) -> Groupings:
        return Groupings(self.rows, self.timeline)

    @cached_property
    def _measures(self) -> dict[str, Ints]:
        """The number columns that describe a row rather than place it, with their extreme rows."""
        placing = (*self.timeline.time, *self.timeline.entity) if self.timeline else ()
        return {
            name: np.array([np.nanargmin(numbers), np.nanargmax(numbers)])
            for name, numbers in self.rows.numbers.items()
            if name not in placing and not np.isnan(numbers).all() and not is_serial(name, numbers)
        }

    def _folds_by(self, groups: Ints, positions: Ints) -> Ints | None:
        """Folds that keep each group whole, if there are groups enough to fill them."""
        groups, folds = groups[positions], self.folds[positions]
        ranks, distinct = pd.factorize(groups[groups >= 0])  # the rows' order is a seeded one
        folds[groups >= 0] = ranks % FOLDS
        return folds if len(distinct) >= FOLDS else None

    def _stretches(self, column: str, wanted: Bools) -> Ints | None:
        """Number stretches of each series that are as long as the gaps' runs, if these are long."""
        if self.timeline is None:
            return None
        runs = Runs.of(self.rows, column, wanted, self.timeline)
        reach = int(np.quantile(runs.reaches, LONG_RUNS)) if len(runs) else 1
        if reach == 1:
            return None
        order, series = self.timeline.ordered(self.rows)
        longest = max(1, int(self.rows.known(column).sum()) // (STRETCHES_PER_FOLD * FOLDS))
        steps = np.arange(len(order)) - np.searchsorted(series, series)
        stretches = np.full(len(self.rows), -1)
        stretches[order] = np.cumsum(steps % min(STRETCH * reach, longest) == 0)
        return stretches

    def _also_hidden(self, column: str, known: Bools, wanted: Bools) -> dict[str, Bools]:
        """For columns that go missing with this one, give each known cell a real gap's pattern."""
        real, count = np.flatnonzero(wanted), int(known.sum())
        if not len(real) or not count:
            return {}
        models = np.random.default_rng(self.seed).choice(real, size=count)
        hidden = {}
        for name, gap in self.gaps.items():
            with_gaps = int(np.count_nonzero(gap & wanted))
            with_known = int(np.count_nonzero(gap & known))
            often = name != column and with_gaps / len(real) - with_known / count >= FAR_MORE_OFTEN
            if often and beyond_chance(
                with_gaps, len(real), with_gaps + with_known, len(real) + count, len(self.gaps)
            ):
                hidden[name] = gap[models]
        return hidden

    def _out_of_range(self, column: str, known: Bools, wanted: Bools) -> bool:
        """Whether many gaps lie, in some other column, beyond every row with a known value."""
        gaps, cells = int(wanted.sum()), int((wanted | known).sum())
        for name, extremes in self._measures.items() if gaps else ():
            if known[extremes].all():
                continue
            seen, asked = self.rows.numbers[name][known], self.rows.numbers[name][wanted]
            low, high = np.fmin.reduce(seen, initial=np.nan), np.fmax.reduce(seen, initial=np.nan)
            beyond = int(((asked < low) | (asked > high)).sum())
            many = name != column and beyond >= TOO_MANY_UNLIKE * gaps
            if many and beyond_chance(beyond, beyond, gaps, cells, len(self._measures)):
                return True
        return False
