"""Find the time and entity columns that make series of the rows, and the runs of gaps in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from prpmi.profile.groups import group_numbers, in_words
from prpmi.profile.schema import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.values.column import Column
from prpmi.values.kinds import Kind
from prpmi.values.names import CALENDAR, ID_WORDS, TIME_WORDS, UNIT_WORDS, name_words

FEWEST_ROWS = 8
MOST_PAIRED, MOST_PAIRS = 6, 2000
"""How many columns are tried in pairs as the entity, and how many row pairs are compared."""
DISTINCT = 0.95
"""The share of rows that must be alone at their time in their series."""
PLACED = 0.4
"""The share of rows that must have a time and an entity."""
FOLLOWING = 0.45
"""The share of rows that must follow another in their series. Two rounds give a half."""
REGULAR, STEP_TOLERANCE = 0.6, 0.15
"""In a regular series, this share of the steps in time is that near the median step."""
SIMILAR_IN_ONE, SIMILAR_IN_ALL = 0.15, 0.3
"""The least similarity: in one column where the series are regular, and else on average."""
MARGIN = 0.05
"""The gain in similarity for which a later, more complex timeline is preferred."""

Similarity = dict[str, float]
"""For each column, how much closer neighbours are than random rows: 1 if they are equal."""
YEARS = (1700, 2200)
MOST_TIMES = 4
"""How many time columns are tried."""


def _is_closer(similarity: Similarity, best: Similarity) -> bool:
    """Whether neighbours are clearly more similar than in `best`, in the columns of both."""
    gains = [gain - best[name] for name, gain in similarity.items() if name in best]
    return sum(gains) > MARGIN * len(gains)


def _in_series_order(series: Ints, times: Floats) -> tuple[Ints, Ints]:
    """The positions of the rows that have a series and a time, sorted so, and their series."""
    placed = np.flatnonzero((series >= 0) & np.isfinite(times))
    order = placed[np.lexsort((times[placed], series[placed]))]
    return order, series[order]


class _EntitySearch:
    """Finds the columns that identify the series, given a time."""

    def __init__(
        self, rows: Rows, columns: Mapping[str, Column], time_columns: set[str], sampled: bool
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
        random_pairs = np.random.default_rng(0).integers(len(rows), size=(2, MOST_PAIRS))
        self.usual = {
            name: self._distance(name, *random_pairs)
            for name in columns
            if name not in time_columns
        }

    def entities(
        self, times: Floats, time: tuple[str, ...], given: tuple[str, ...] | None
    ) -> Iterator[tuple[tuple[str, ...], Similarity]]:
        """Each entity that makes series of the rows, simplest first, with its similarity."""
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
            scores = {entity: self._similarity(times, entity) for entity in entities}
            if found := [(entity, score) for entity, score in scores.items() if score is not None]:
                yield from found
                return

    def _similarity(self, times: Floats, entity: tuple[str, ...]) -> Similarity | None:
        """How much closer neighbours are than random rows, or None if these are no series."""
        one = len(entity) == 1 and entity[0] in self.levels
        groups = self.levels[entity[0]] if one else group_numbers(self.rows, entity)
        order, series = _in_series_order(groups, times)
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
        if not regular and any(self._is_measurement(name) for name in entity):
            return None
        follows = follows[:: len(follows) // MOST_PAIRS + 1]
        gains = {
            name: 1 - self._distance(name, order[follows], order[follows + 1]) / usual
            for name, usual in self.usual.items()
            if usual > 0 and name not in entity
        }
        gains = {name: gain for name, gain in gains.items() if np.isfinite(gain)}
        sizes = np.array([*gains.values()] or [0])
        alike = sizes.max() >= SIMILAR_IN_ONE if regular else sizes.mean() >= SIMILAR_IN_ALL
        return gains if alike else None

    def _is_measurement(self, name: str) -> bool:
        """Whether a column is more likely a measurement than a number that names something."""
        return name in self.rows.numbers and ID_WORDS.isdisjoint(name_words(name))

    def _distance(self, name: str, first: Ints, second: Ints) -> float:
        """The mean difference between pairs of rows in one column. Categories differ by 1."""
        steps = np.abs(self.values[name][first] - self.values[name][second])
        steps = steps[np.isfinite(steps)]
        if len(steps) < FEWEST_ROWS // 2:
            return np.nan
        return float(np.mean(steps if name in self.rows.numbers else steps > 0))


@dataclass(frozen=True)
class Timeline:
    """How rows form series."""

    time: tuple[str, ...]
    """One column, or the parts of a time from the coarsest down."""
    entity: tuple[str, ...]
    """The columns that tell series apart. None are needed for a single series."""
    units: tuple[float, ...] = (1.0,)
    """The length of one step of each time column."""

    def times(self, rows: Rows) -> Floats:
        """Each row's time, or NaN."""
        parts = zip(self.time, self.units, strict=True)
        return np.sum([rows.numbers[name] * unit for name, unit in parts], axis=0)

    def ordered(self, rows: Rows) -> tuple[Ints, Ints]:
        """The positions of the rows with a series and a time, sorted so, and their series."""
        return _in_series_order(group_numbers(rows, self.entity), self.times(rows))

    def describe(self) -> str:
        """A line for the summary, with the settings that change it."""
        series = f"a series for each {in_words(self.entity)}" if self.entity else "one series"
        return (
            f"The rows form {series}, in order of {in_words(self.time)} "
            "(--set gaps.time=COL, gaps.entity=COL or gaps.series=false changes that)."
        )


def find_timeline(rows: Rows, columns: Mapping[str, Column], settings: Settings) -> Timeline | None:
    """The time and entity under which neighbours resemble each other most, if there are any."""
    chosen = settings.gaps
    if not chosen.series:
        return None
    _check(chosen.time, chosen.entity or (), columns)
    times = [chosen.time] if chosen.time else _time_candidates(rows, columns)
    if not times and chosen.entity:
        raise PrpmiError("gaps.entity is set, but no time column was found. Set gaps.time too.")
    if not times or not len(rows):
        return None
    sampled = len(rows) >= settings.max_training_rows
    search = _EntitySearch(rows, columns, {name for time in times for name in time}, sampled)
    best: Timeline | None = None
    most: Similarity = {}
    for time in times:
        single = Timeline(time, (), _units(rows, time))
        for entity, similarity in search.entities(single.times(rows), time, chosen.entity):
            if best is None or _is_closer(similarity, most):
                best, most = Timeline(time, entity, single.units), similarity
    if best is None and (chosen.time or chosen.entity):
        return Timeline(times[0], chosen.entity or (), _units(rows, times[0]))
    return best


def _check(time: tuple[str, ...], entity: tuple[str, ...], columns: Mapping[str, Column]) -> None:
    for name in (*time, *entity):
        if name not in columns:
            raise unknown_name("column", name, columns)
    for name in time:
        if not columns[name].kind.numeric:
            raise PrpmiError(
                f"gaps.time names {name!r}, which holds neither numbers nor dates. "
                f"If it does, say so with --kind {name}=date or --kind {name}=number."
            )


def _time_candidates(rows: Rows, columns: Mapping[str, Column]) -> list[tuple[str, ...]]:
    """Dates, then calendar parts together, then numbers that are named or sized like a time."""
    usable = [name for name in rows.numbers if rows.known(name).sum() >= FEWEST_ROWS]
    dates = [name for name in usable if columns[name].kind is Kind.DATE]
    spelt = {" ".join(name_words(name)): name for name in usable}
    parts = tuple(
        spelt[present[0]] for unit in CALENDAR if (present := [n for n in unit if n in spelt])
    )
    parts = parts if len(parts) > 1 else ()
    named = [name for name in usable if _is_named_time(name, rows.numbers[name])]
    years = [name for name in usable if _are_years(rows.numbers[name])]
    candidates = [(name,) for name in dates] + [parts] + [(name,) for name in named + years]
    return list(dict.fromkeys(filter(None, candidates)))[:MOST_TIMES]


def _is_named_time(name: str, numbers: Floats) -> bool:
    """A name that only has a time word in it, as "full time" does, must go with a counter."""
    words = set(name_words(name))
    if words.isdisjoint(TIME_WORDS):
        return False
    distinct = np.unique(numbers[np.isfinite(numbers)])
    counts = (distinct % 1 == 0).all() and np.ptp(distinct) < 2 * len(distinct)
    return bool(counts) or words <= TIME_WORDS | UNIT_WORDS | ID_WORDS


def _are_years(numbers: Floats) -> bool:
    known = numbers[np.isfinite(numbers)]
    return bool(((known >= YEARS[0]) & (known <= YEARS[1]) & (known % 1 == 0)).all())


def _units(rows: Rows, time: tuple[str, ...]) -> tuple[float, ...]:
    """Weights under which one step of a part spans the whole range of the next."""
    units = [1.0]
    for name in reversed(time[1:]):
        known = rows.numbers[name][rows.known(name)]
        units.insert(0, units[0] * (float(np.ptp(known)) + 1 if len(known) else 1))
    return tuple(units)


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
        return Runs(self.before[gaps], self.after[gaps])

    def draw(self, count: int, rng: np.random.Generator) -> "Runs":
        """A random sample of these runs."""
        return self.take(rng.integers(len(self), size=count))


def _since_known(known: Bools, series: Ints) -> Floats:
    place = np.arange(len(known))
    last = np.maximum.accumulate(np.where(known, place, -1))
    return np.where((last >= 0) & (series[last] == series), place - last - 1, np.inf)
