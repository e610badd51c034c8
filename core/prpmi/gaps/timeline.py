"""Find the columns that say when a row was observed, and of what."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prpmi.gaps.cells import ID_WORDS, group_numbers, listed, name_words
from prpmi.gaps.entities import FEWEST_ROWS, EntitySearch, Likeness, in_series_order, is_closer
from prpmi.profile.column import Column
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.errors import PrpmiError, unknown_name

CALENDAR = (
    ("year", "yr"),
    ("quarter", "qtr"),
    ("month", "mo", "mon", "mnth"),
    ("week", "wk"),
    ("day", "day of month", "date of month", "day of year", "doy"),
    ("hour", "hr"),
    ("minute",),
)
"""The names of the parts of a time, from the coarsest down."""
TIME_WORDS = frozenset(
    {"year", "yr", "month", "week", "day", "hour", "years", "months", "weeks", "days", "date"}
    | {"time", "timestamp", "t", "period", "wave", "visit", "season", "step", "cycle", "epoch"}
)
UNIT_WORDS = frozenset({"s", "ms", "sec", "seconds", "min", "minutes", "h", "hours", "unix"})
YEARS = (1700, 2200)
MOST_TIMES = 4
"""How many time columns are tried."""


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
        """The positions of the rows that have a place, by series and time, and their series."""
        return in_series_order(group_numbers(rows, self.entity), self.times(rows))

    def describe(self) -> str:
        """This reading of the table, with the settings that change it."""
        series = f"a series for each {listed(self.entity)}" if self.entity else "one series"
        return (
            f"The rows form {series}, in order of {listed(self.time)} "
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
    search = EntitySearch(rows, columns, {name for time in times for name in time}, sampled)
    best: Timeline | None = None
    most: Likeness = {}
    for time in times:
        clock = Timeline(time, (), _units(rows, time))
        for entity, likeness in search.entities(clock.times(rows), time, chosen.entity):
            if best is None or is_closer(likeness, most):
                best, most = Timeline(time, entity, clock.units), likeness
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
