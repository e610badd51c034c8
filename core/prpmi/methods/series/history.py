"""A column's known values by series and time, with its covariates and each row's neighbours."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prpmi.profile.groups import group_keys, group_numbers, in_words
from prpmi.profile.sample import join_rows
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import STEP_TOLERANCE, Runs, Timeline
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.types import Citation

MOST_VALUES = 12
"""A category with more values is no covariate."""
MOST_OF_A_KIND = 8
"""How many of the row's covariates are kept, and how many seasonal ones."""
DEVIATIONS = 3
"""A correlation must be this many standard errors from 0."""
CYCLES = (4, 7, 12, 24, 48, 365.25 / 7, 96, 144, 168, 288, 365.25, 1440)
"""A day, a week or a year, in steps from a minute to a quarter."""
HARMONICS = (1, 2, 3)
FEWEST_CYCLES = 3
DEPTH = 6
"""How many neighbours are read on either side."""


@dataclass(frozen=True)
class CellCovariate:
    """A number as it is or, given a `value`, whether a category has that value."""

    column: str
    value: str = ""

    def encode(self, rows: Rows) -> Floats:
        if not self.value:
            return rows.numbers[self.column]
        return np.where(rows.known(self.column), rows.text[self.column] == self.value, np.nan)


@dataclass(frozen=True)
class SeasonalCovariate:
    """A Fourier term: a sine or a cosine of time."""

    timeline: Timeline
    period: float
    cosine: bool

    @property
    def column(self) -> str:
        return self.timeline.time[0]

    def encode(self, rows: Rows) -> Floats:
        angles = 2 * np.pi * (self.timeline.times(rows) / self.period % 1)
        return np.cos(angles) if self.cosine else np.sin(angles)


@dataclass(frozen=True)
class Covariates:
    """Other columns and seasonal terms that may explain a column's changes."""

    members: tuple[CellCovariate | SeasonalCovariate, ...]

    @classmethod
    def of(cls, rows: Rows, timeline: Timeline) -> "Covariates":
        """All that can vary within a series."""
        return cls((*_cells(rows, timeline), *_waves(rows, timeline)))

    @property
    def columns(self) -> list[str]:
        return [member.column for member in self.members]

    def encode(self, rows: Rows) -> Floats:
        """Each row's numbers (rows, covariates), with NaN where a cell is not known."""
        numbers = [member.encode(rows) for member in self.members]
        return np.array(numbers, dtype=np.float64).reshape(len(numbers), len(rows)).T

    def select(self, column: str, changes: Floats, own_changes: Floats) -> "Covariates":
        """The few whose `changes` (cells, covariates) correlate most with those of `column`."""
        strengths = np.abs(
            _robust_unit_columns(changes).T @ _robust_unit_columns(own_changes[:, None])
        )[:, 0]
        ranked = [
            self.members[i]
            for i in np.argsort(-strengths, kind="stable")
            if strengths[i] > DEVIATIONS / np.sqrt(max(len(changes), 1))
        ]
        cells = [one for one in ranked if isinstance(one, CellCovariate) and one.column != column]
        waves = [one for one in ranked if isinstance(one, SeasonalCovariate)]
        return Covariates((*cells[:MOST_OF_A_KIND], *waves[:MOST_OF_A_KIND]))


def _cells(rows: Rows, timeline: Timeline) -> Iterator[CellCovariate]:
    for name, texts in rows.text.items():
        if name in (*timeline.time, *timeline.entity):
            continue
        if name in rows.numbers:
            yield CellCovariate(name)
        elif len(counts := Counter(texts[rows.known(name)])) <= MOST_VALUES:
            # One-hot, with a single indicator for two values.
            yield from (CellCovariate(name, value) for value in sorted(counts)[len(counts) == 2 :])


def _waves(rows: Rows, timeline: Timeline) -> Iterator[SeasonalCovariate]:
    times = timeline.times(rows)
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    if not len(steps):
        return
    usual = np.quantile(steps, 0.5, method="lower")
    step = float(steps[np.abs(steps / usual - 1) < STEP_TOLERANCE].mean())  # months differ
    cycles = [cycle for cycle in CYCLES if FEWEST_CYCLES * cycle * step <= steps.sum()]
    for length in sorted({cycle / harmonic for cycle in cycles for harmonic in HARMONICS}):
        if length > 2:  # the Nyquist limit
            yield from (
                SeasonalCovariate(timeline, length * step, cosine) for cosine in (False, True)
            )


def _robust_unit_columns(changes: Floats) -> Floats:
    """Centred columns of unit length, from square roots so that no outlier dominates."""
    roots = np.nan_to_num(np.sign(changes) * np.sqrt(np.abs(changes)))
    roots -= roots.sum(axis=0) / max(len(roots), 1)
    return roots / np.maximum(np.linalg.norm(roots, axis=0), 1e-12)


@dataclass(frozen=True)
class Window:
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

    @property
    def nearest(self) -> Ints:
        """Each row's last neighbour before it, or else its first one after."""
        return np.where(self.before >= 0, self.before, self.after)[:, 0]

    def take(self, cells: Ints | Bools) -> "Window":
        return Window(self.before[cells], self.after[cells], self.times[cells])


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
    covariates: Covariates
    rows: Rows
    """Their rows, with only the columns that are read."""

    @classmethod
    def of(
        cls, rows: Rows, column: str, timeline: Timeline, past_only: bool, covariates: Covariates
    ) -> "History":
        """Keep what is needed of the rows that have a series, a time and a value."""
        order, _ = timeline.ordered(rows)
        cited = {column, *timeline.time, *timeline.entity}
        read = {*cited, *covariates.columns}
        spelt = cited | read.difference(rows.numbers)
        kept = Rows(
            {name: cells for name, cells in rows.text.items() if name in spelt},
            {name: cells for name, cells in rows.numbers.items() if name in read},
        )
        order = order[rows.known(column)[order]]
        return cls(column, timeline, past_only, covariates, kept.take(order))

    def with_rows(self, rows: Rows) -> "History":
        """This history with the known cells of another table, which win where both have one.

        A series that the two mostly disagree on only shares its name, so the old one is dropped.
        """
        new = History.of(rows, self.column, self.timeline, self.past_only, self.covariates)
        keys = self._sort_key(new.rows, new.times)[0]
        places = np.searchsorted(self._sort_keys, keys).clip(max=len(self.rows) - 1)
        shared = self._sort_keys[places] == keys
        series, places = group_numbers(self.rows, self.timeline.entity) + 1, places[shared]
        votes = np.where(self.texts[places] == new.texts[shared], 1, -1)
        kept = np.bincount(series[places], votes, series.max() + 1)[series] >= 0
        kept[places] = False
        both = join_rows([self.rows.take(np.flatnonzero(kept)), new.rows])
        return History.of(both, self.column, self.timeline, self.past_only, self.covariates)

    @cached_property
    def times(self) -> Floats:
        return self.timeline.times(self.rows)

    @cached_property
    def covariate_numbers(self) -> Floats:
        """The covariates of each known cell."""
        return self.covariates.encode(self.rows)

    @property
    def texts(self) -> Texts:
        return self.rows.text[self.column]

    @cached_property
    def _series(self) -> dict[str, int]:
        keys = dict.fromkeys(group_keys(self.rows, self.timeline.entity))
        return {key: number for number, key in enumerate(keys)}

    @cached_property
    def _distinct_times(self) -> Floats:
        return np.unique(self.times)

    @cached_property
    def _sort_keys(self) -> Ints:
        return self._sort_key(self.rows, self.times)[0]

    def _sort_key(self, rows: Rows, times: Floats) -> tuple[Ints, Ints, Ints]:
        """Integers that sort by series and time: each row's, and its series' two ends."""
        keys, distinct = group_keys(rows, self.timeline.entity), self._distinct_times
        series = np.array([self._series.get(key, -1) for key in keys], dtype=np.int64)
        series[np.isnan(times)] = -1
        ranks = np.searchsorted(distinct, times) + np.searchsorted(distinct, times, side="right")
        width = 2 * len(distinct) + 1
        return series * width + ranks, series * width, (series + 1) * width

    def around(self, rows: Rows, hidden: Runs | None = None) -> Window:
        """The known cells strictly before and after each row, but for the `hidden` nearest."""
        times = self.timeline.times(rows)
        sort_keys, *ends = self._sort_key(rows, times)
        start, stop = np.searchsorted(self._sort_keys, ends)
        before = np.searchsorted(self._sort_keys, sort_keys) - 1
        after = (
            stop if self.past_only else np.searchsorted(self._sort_keys, sort_keys, side="right")
        )
        if hidden is not None:
            earlier = before - _skipped(hidden.before, before - start + 1)
            later = after + _skipped(hidden.after, stop - after)
            some_left = (earlier >= start) | (later < stop)
            before, after = np.where(some_left, earlier, before), np.where(some_left, later, after)
        back, ahead = before[:, None] - np.arange(DEPTH), after[:, None] + np.arange(DEPTH)
        back[back < start[:, None]] = ahead[ahead >= stop[:, None]] = -1
        return Window(back, ahead, times)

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
            f"the series {in_words(series)}" if series else "the series", "; ".join(quotes)
        )


def _skipped(run: Floats, available: Ints) -> Ints:
    """How many neighbours a run hides: all at an end of a series, and else never the last."""
    inner = np.minimum(run, np.maximum(available - 1, 0))
    return np.where(np.isinf(run), available, inner).astype(np.int64)
