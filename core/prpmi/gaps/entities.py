"""Find the columns that split rows into series, given their times."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from prpmi.gaps.cells import ID_WORDS, group_numbers, name_words
from prpmi.profile.column import Column
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Floats, Ints

FEWEST_ROWS = 8
MOST_PAIRED, MOST_PAIRS = 6, 2000
"""How many halves of an entity, and how many pairs of neighbours, are looked at."""
DISTINCT = 0.95
"""The share of rows that must be alone at their time in their series."""
PLACED = 0.4
"""The share of rows that must have a time and an entity."""
FOLLOWING = 0.45
"""The share of rows that must follow another in their series. Two waves give a half."""
REGULAR, STEP_TOLERANCE = 0.6, 0.15
"""In a regular series, this share of the steps in time is that near the median step."""
ALIKE_IN_ONE, ALIKE_IN_ALL = 0.15, 0.3
"""How much closer than strangers neighbours must be: in one column where the series are regular,
and else on average."""
MARGIN = 0.05
"""What a later, less plain reading must gain in likeness."""

Likeness = dict[str, float]
"""For each column, how much closer neighbours are than strangers: 1 if they are equal."""


def is_closer(likeness: Likeness, rival: Likeness) -> bool:
    """Whether neighbours are clearly closer under one reading, in the columns that judge both."""
    gains = [gain - rival[name] for name, gain in likeness.items() if name in rival]
    return sum(gains) > MARGIN * len(gains)


def in_series_order(series: Ints, times: Floats) -> tuple[Ints, Ints]:
    """The positions of the rows that have a series and a time, sorted so, and their series."""
    placed = np.flatnonzero((series >= 0) & np.isfinite(times))
    order = placed[np.lexsort((times[placed], series[placed]))]
    return order, series[order]


class EntitySearch:
    """Tries entities against a time, on what it has worked out once about every column."""

    def __init__(
        self, rows: Rows, columns: Mapping[str, Column], clocks: set[str], sampled: bool
    ) -> None:
        self.rows, self.sampled = rows, sampled
        self.levels = {
            name: group_numbers(rows, [name])
            for name, column in columns.items()
            if column.kind is not Kind.NUMBER
        }
        self.values = {
            name: rows.numbers[name]
            if name in rows.numbers
            else np.where(self.levels[name] < 0, np.nan, self.levels[name])
            for name in columns
        }
        strangers = np.random.default_rng(0).integers(len(rows), size=(2, MOST_PAIRS))
        self.usual = {
            name: self._distance(name, *strangers) for name in columns if name not in clocks
        }

    def entities(
        self, times: Floats, time: tuple[str, ...], given: tuple[str, ...] | None
    ) -> Iterator[tuple[tuple[str, ...], Likeness]]:
        """Each entity that makes series of the rows, plainest first, with its likeness."""
        names = [
            name
            for name, levels in self.levels.items()
            if name not in time and 0 < levels.max() < len(levels) * (1 - FOLLOWING)
        ]
        names.sort(key=lambda name: name in self.rows.numbers)
        rounds: list[list[tuple[str, ...]]] = [
            [(), *((name,) for name in names)],
            list(combinations(names[:MOST_PAIRED], 2)),
        ]
        for entities in rounds if given is None else [[given]]:
            scores = {entity: self._likeness(times, entity) for entity in entities}
            if found := [(entity, score) for entity, score in scores.items() if score is not None]:
                yield from found
                return

    def _likeness(self, times: Floats, entity: tuple[str, ...]) -> Likeness | None:
        """How much closer neighbours are than strangers, or None if these are no series."""
        one = len(entity) == 1 and entity[0] in self.levels
        groups = self.levels[entity[0]] if one else group_numbers(self.rows, entity)
        order, series = in_series_order(groups, times)
        follows = np.flatnonzero(np.diff(series) == 0)
        placed = len(order) >= PLACED * len(self.rows)
        if not placed or len(follows) < max(FOLLOWING * len(order), FEWEST_ROWS - 1):
            return None
        steps = np.diff(times[order])[follows]
        if np.mean(steps > 0) < DISTINCT:
            return None
        if self.sampled:  # a sample skips rows, but still shows the grid of times
            steps = np.diff(np.unique(times[order]))
        regular = np.mean(np.abs(steps / np.median(steps) - 1) < STEP_TOLERANCE) >= REGULAR
        if not regular and any(self._measures(name) for name in entity):
            return None
        follows = follows[:: len(follows) // MOST_PAIRS + 1]
        gains = {
            name: 1 - self._distance(name, order[follows], order[follows + 1]) / usual
            for name, usual in self.usual.items()
            if usual > 0 and name not in entity
        }
        gains = {name: gain for name, gain in gains.items() if np.isfinite(gain)}
        sizes = np.array([*gains.values()] or [0])
        alike = sizes.max() >= ALIKE_IN_ONE if regular else sizes.mean() >= ALIKE_IN_ALL
        return gains if alike else None

    def _measures(self, name: str) -> bool:
        """Whether a column is more likely a measurement than a number that names something."""
        return name in self.rows.numbers and ID_WORDS.isdisjoint(name_words(name))

    def _distance(self, name: str, first: Ints, second: Ints) -> float:
        """The mean difference between pairs of rows in one column. Categories differ by 1."""
        steps = np.abs(self.values[name][first] - self.values[name][second])
        steps = steps[np.isfinite(steps)]
        if len(steps) < FEWEST_ROWS // 2:
            return np.nan
        return float(np.mean(steps if name in self.rows.numbers else steps > 0))
