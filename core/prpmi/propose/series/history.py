"""A column's known values by series and time, and the way to a row's neighbours among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.gaps.cells import group_keys, listed
from prpmi.gaps.runs import Runs
from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.propose.records import Citation
from prpmi.propose.series.companions import Companions
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

DEPTH = 6
"""How many neighbours are read on either side."""


@dataclass(frozen=True)
class Neighbours:
    """For each of some rows, the positions in a history of the known cells around it.

    `before` and `after` are (rows, DEPTH), nearest first, with -1 past the last.
    """

    before: Ints
    after: Ints
    times: Floats
    """The rows' own times."""

    @property
    def found(self) -> Bools:
        """Which rows have a neighbour."""
        return (self.before[:, 0] >= 0) | (self.after[:, 0] >= 0)

    def take(self, cells: Ints | Bools) -> "Neighbours":
        """The neighbours of the rows at `cells`."""
        return Neighbours(self.before[cells], self.after[cells], self.times[cells])


def at(values: Floats | Ints, positions: Ints) -> Floats:
    """The values at `positions`, and NaN at -1."""
    taken = values[positions].astype(np.float64)
    taken[positions < 0] = np.nan
    return taken


@dataclass(frozen=True)
class History:
    """The known cells of one column, sorted by series and time."""

    column: str
    timeline: Timeline
    past_only: bool
    companions: Companions
    rows: Rows
    """Their rows, with only the columns that are read."""

    @classmethod
    def of(
        cls, rows: Rows, column: str, timeline: Timeline, past_only: bool, companions: Companions
    ) -> "History":
        """Keep what is needed of the rows that have a place and a value."""
        order, _ = timeline.ordered(rows)
        cited = {column, *timeline.time, *timeline.entity}
        read = {*cited, *companions.columns}
        spelt = cited | read.difference(rows.numbers)
        kept = Rows(
            {name: cells for name, cells in rows.text.items() if name in spelt},
            {name: cells for name, cells in rows.numbers.items() if name in read},
        )
        return cls(
            column, timeline, past_only, companions, kept.take(order[rows.known(column)[order]])
        )

    @cached_property
    def times(self) -> Floats:
        """Each known cell's time."""
        return self.timeline.times(self.rows)

    @cached_property
    def companion_numbers(self) -> Floats:
        """The other columns of each known cell's row."""
        return self.companions.encode(self.rows)

    @property
    def texts(self) -> Texts:
        """The known cells."""
        return self.rows.text[self.column]

    @cached_property
    def _series(self) -> dict[str, int]:
        keys = dict.fromkeys(group_keys(self.rows, self.timeline.entity))
        return {key: number for number, key in enumerate(keys)}

    @cached_property
    def _distinct_times(self) -> Floats:
        return np.unique(self.times)

    @cached_property
    def _places(self) -> Ints:
        return self._place(self.rows, self.times)[0]

    def _place(self, rows: Rows, times: Floats) -> tuple[Ints, Ints, Ints]:
        """Whole numbers that sort by series and time: each row's, and its series' two ends."""
        keys, distinct = group_keys(rows, self.timeline.entity), self._distinct_times
        series = np.array([self._series.get(key, -1) for key in keys], dtype=np.int64)
        series[np.isnan(times)] = -1
        ranks = np.searchsorted(distinct, times) + np.searchsorted(distinct, times, side="right")
        width = 2 * len(distinct) + 1
        return series * width + ranks, series * width, (series + 1) * width

    def around(self, rows: Rows, hidden: Runs | None = None) -> Neighbours:
        """The known cells strictly before and after each row, but for the `hidden` nearest."""
        times = self.timeline.times(rows)
        places, *ends = self._place(rows, times)
        start, stop = np.searchsorted(self._places, ends)
        before = np.searchsorted(self._places, places) - 1
        after = stop if self.past_only else np.searchsorted(self._places, places, side="right")
        if hidden is not None:
            earlier = before - _skipped(hidden.before, before - start + 1)
            later = after + _skipped(hidden.after, stop - after)
            some_left = (earlier >= start) | (later < stop)
            before, after = np.where(some_left, earlier, before), np.where(some_left, later, after)
        back, ahead = before[:, None] - np.arange(DEPTH), after[:, None] + np.arange(DEPTH)
        back[back < start[:, None]] = ahead[ahead >= stop[:, None]] = -1
        return Neighbours(back, ahead, times)

    def cite(self, positions: Ints) -> Citation:
        """Name the known cells at `positions`, leaving out -1."""
        text, positions = self.rows.text, positions[positions >= 0]
        series = [text[name][positions[0]] for name in self.timeline.entity if len(positions)]
        quotes = [
            ", ".join(f"{name} {text[name][i]}" for name in self.timeline.time)
            + f": {self.texts[i]}"
            for i in positions
        ]
        return Citation(
            f"the series {listed(series)}" if series else "the series", "; ".join(quotes)
        )


def _skipped(run: Floats, available: Ints) -> Ints:
    """How many neighbours a run hides: all at an end of a series, and else never the last."""
    inner = np.minimum(run, np.maximum(available - 1, 0))
    return np.where(np.isinf(run), available, inner).astype(np.int64)
