"""Numbers whose movements may go with the target's: the row's other columns, and the seasons."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prpmi.gaps.entities import STEP_TOLERANCE
from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Floats

MOST_VALUES = 12
"""A category with more values is not read."""
MOST_OF_A_KIND = 8
"""How many cells of the row are kept, and how many waves."""
DEVIATIONS = 3
"""A correlation must be this many standard errors from 0."""
CYCLES = (4, 7, 12, 24, 48, 365.25 / 7, 96, 144, 168, 288, 365.25, 1440)
"""A day, a week or a year, in steps from a minute to a quarter."""
HARMONICS = (1, 2, 3)
FEWEST_CYCLES = 3


@dataclass(frozen=True)
class Cell:
    """A number as it is or, given a `value`, whether a category has that value."""

    column: str
    value: str = ""

    def encode(self, rows: Rows) -> Floats:
        if not self.value:
            return rows.numbers[self.column]
        return np.where(rows.known(self.column), rows.text[self.column] == self.value, np.nan)


@dataclass(frozen=True)
class Wave:
    """A sine or a cosine of time."""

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
class Companions:
    """What is read beside a column."""

    members: tuple[Cell | Wave, ...]

    @classmethod
    def of(cls, rows: Rows, timeline: Timeline) -> "Companions":
        """All that can move within a series."""
        return cls((*_cells(rows, timeline), *_waves(rows, timeline)))

    @property
    def columns(self) -> list[str]:
        """The column behind each companion."""
        return [member.column for member in self.members]

    def encode(self, rows: Rows) -> Floats:
        """Each row's numbers (rows, companions), with NaN where a cell is not known."""
        numbers = [member.encode(rows) for member in self.members]
        return np.array(numbers, dtype=np.float64).reshape(len(numbers), len(rows)).T

    def moving_with(self, column: str, changes: Floats, own_changes: Floats) -> "Companions":
        """The few whose `changes` (cells, companions) go most with those of `column`."""
        strengths = np.abs(_tamed(changes).T @ _tamed(own_changes[:, None]))[:, 0]
        ranked = [
            self.members[i]
            for i in np.argsort(-strengths, kind="stable")
            if strengths[i] > DEVIATIONS / np.sqrt(max(len(changes), 1))
        ]
        cells = [one for one in ranked if isinstance(one, Cell) and one.column != column]
        waves = [one for one in ranked if isinstance(one, Wave)]
        return Companions((*cells[:MOST_OF_A_KIND], *waves[:MOST_OF_A_KIND]))


def _cells(rows: Rows, timeline: Timeline) -> Iterator[Cell]:
    for name, texts in rows.text.items():
        if name in (*timeline.time, *timeline.entity):
            continue
        if name in rows.numbers:
            yield Cell(name)
        elif len(counts := Counter(texts[rows.known(name)])) <= MOST_VALUES:
            # Of two values, one says all.
            yield from (Cell(name, value) for value in sorted(counts)[len(counts) == 2 :])


def _waves(rows: Rows, timeline: Timeline) -> Iterator[Wave]:
    times = timeline.times(rows)
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    if not len(steps):
        return
    usual = np.quantile(steps, 0.5, method="lower")
    step = float(steps[np.abs(steps / usual - 1) < STEP_TOLERANCE].mean())  # months differ
    cycles = [cycle for cycle in CYCLES if FEWEST_CYCLES * cycle * step <= steps.sum()]
    for length in sorted({cycle / harmonic for cycle in cycles for harmonic in HARMONICS}):
        if length > 2:  # a shorter wave cannot be told from a longer one
            yield from (Wave(timeline, length * step, cosine) for cosine in (False, True))


def _tamed(changes: Floats) -> Floats:
    """Columns of unit length about 0, with large changes damped so that none decides alone."""
    roots = np.nan_to_num(np.sign(changes) * np.sqrt(np.abs(changes)))
    roots -= roots.sum(axis=0) / max(len(roots), 1)
    return roots / np.maximum(np.linalg.norm(roots, axis=0), 1e-12)
