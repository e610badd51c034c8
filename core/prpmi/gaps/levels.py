"""Count a column's gaps and known cells in each group of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.shared.arrays import Bools, Ints


@dataclass(frozen=True)
class Pattern:
    """Where a column has the gaps in question, and where it has values. A cell may be neither."""

    gap: Bools
    known: Bools

    @cached_property
    def gap_rows(self) -> Ints:
        return np.flatnonzero(self.gap)

    @cached_property
    def other_rows(self) -> Ints:
        return np.flatnonzero(~self.gap & ~self.known)


@dataclass(frozen=True)
class Levels:
    """Groups of rows, such as those that share a value."""

    of_row: Ints
    """Each row's level from 0, or -1."""

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row + 1, minlength=1)[1:]

    def counts(self, pattern: Pattern) -> tuple[Ints, Ints]:
        """The gaps and the known cells at each level.

        Every pair of columns is counted, so this visits only the rows without a value.
        """
        gaps = self._count(pattern.gap_rows)
        return gaps, self.sizes - gaps - self._count(pattern.other_rows)

    def _count(self, rows: Ints) -> Ints:
        return np.bincount(self.of_row[rows] + 1, minlength=len(self.sizes) + 1)[1:]
