"""Measure the runs that gaps form in a series."""

from dataclasses import dataclass

import numpy as np

from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Runs:
    """For each of some gaps, how many more lie between it and a known value on either side.

    The count is infinite on a side where the series has no known value.
    """

    before: Floats
    after: Floats

    @classmethod
    def of(cls, rows: Rows, column: str, wanted: Bools, timeline: Timeline) -> "Runs":
        """The runs around the `wanted` gaps whose series has a known value."""
        order, series = timeline.ordered(rows)
        known = rows.known(column)[order]
        before, after = _since_known(known, series), _since_known(known[::-1], series[::-1])[::-1]
        kept = wanted[order] & np.isfinite(np.minimum(before, after))
        return cls(before[kept], after[kept])

    def __len__(self) -> int:
        return len(self.before)

    @property
    def reaches(self) -> Floats:
        """The steps from each gap to the nearest known value."""
        return np.minimum(self.before, self.after) + 1

    def take(self, gaps: Ints | Bools) -> "Runs":
        """The runs of some of the gaps."""
        return Runs(self.before[gaps], self.after[gaps])

    def draw(self, count: int, rng: np.random.Generator) -> "Runs":
        """A random sample of these runs."""
        return self.take(rng.integers(len(self), size=count))


def _since_known(known: Bools, series: Ints) -> Floats:
    place = np.arange(len(known))
    last = np.maximum.accumulate(np.where(known, place, -1))
    return np.where((last >= 0) & (series[last] == series), place - last - 1, np.inf)
