"""Operations on dates and times, and the search for the shift and the layout of an answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from itertools import permutations, product
from math import log2
from string import Template
from zoneinfo import ZoneInfo

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from prpmi.methods.programs.language import OPERATIONS, Row, Term, Values, operation, shared_start
from prpmi.methods.programs.numbers import ordinal
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats
from prpmi.values.dates import (
    DAY,
    EPOCH,
    MONTH_NUMBERS,
    MONTHS,
    WEEKDAYS,
    calendar_day,
    fields_of,
    seconds_of,
    split_moment,
    zone_offset,
)
from prpmi.values.text import normalize

_UNITS = {"days": DAY, "hours": 3_600, "minutes": 60, "seconds": 1}
_DATED = re.compile(
    r"\d:\d\d|\d[-/]\d+[-/]\d|\b(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", re.I
)
_FIELDS: dict[str, Callable[[datetime], object]] = {
    "yyyy": lambda at: at.year,
    "mm": lambda at: f"{at.month:02}",
    "dd": lambda at: f"{at.day:02}",
    "HH": lambda at: f"{at.hour:02}",
    "MM": lambda at: f"{at.minute:02}",
    "SS": lambda at: f"{at.second:02}",
    "m": lambda at: at.month,
    "d": lambda at: at.day,
    "H": lambda at: at.hour,
    "month": lambda at: MONTHS[0][at.month - 1].title(),
    "mon": lambda at: MONTHS[0][at.month - 1].title()[:3],
    "weekday": lambda at: WEEKDAYS[at.weekday()],
    "wkd": lambda at: WEEKDAYS[at.weekday()][:3],
    "yy": lambda at: f"{at.year % 100:02}",
    "h": lambda at: (at.hour - 1) % 12 + 1,
    "hh": lambda at: f"{(at.hour - 1) % 12 + 1:02}",
    "AM": lambda at: "AM" if at.hour < 12 else "PM",
    "am": lambda at: "am" if at.hour < 12 else "pm",
    "M": lambda at: at.minute,
    "S": lambda at: at.second,
    "dth": lambda at: ordinal(at.day),
    "quarter": lambda at: (at.month + 2) // 3,
    "week": lambda at: at.isocalendar().week,
    "ww": lambda at: f"{at.isocalendar().week:02}",
    "week_year": lambda at: at.isocalendar().year,
    "day_of_week": lambda at: at.isoweekday(),
    "day_from_monday": lambda at: at.weekday(),
    "day_from_sunday": lambda at: at.isoweekday() % 7 + 1,
    "day_of_year": lambda at: at.timetuple().tm_yday,
    "hours": lambda at: int(seconds(at) // 3_600),
    "HHH": lambda at: f"{int(seconds(at) // 3_600):02}",
    "minutes": lambda at: int(seconds(at) // 60),
}
"""The parts of a layout, the likeliest first."""
_ZONES = (
    *("UTC", "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/Santiago", "Europe/London", "Europe/Paris"),
    *("Europe/Athens", "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
"""Those with summer time. Any other is a fixed shift."""
_MOST_LAYOUTS, _MOST_PAIRED = 60, 4

OPERATIONS.update(
    date=lambda year, month, day: datetime(int(year), int(month), int(day)),
    add=lambda at, count, unit: at + relativedelta(**{unit: count}),
    duration=lambda count, unit: EPOCH + timedelta(**{unit: count}),
    from_serial=lambda days: datetime(1899, 12, 30) + timedelta(seconds=round(days * DAY)),
    month_end=lambda at: at + relativedelta(day=31),
    week_start=lambda at: at - timedelta(days=at.weekday()),
    seconds_between=lambda start, end: _instant(end) - _instant(start),
    seconds_until=lambda start, end: (_instant(end) - _instant(start)) % DAY,
    years_between=lambda start, end: float(relativedelta(end.date(), start.date()).years),
    working_days=lambda start, end: float(np.busday_count(start.date(), end.date())),
)


@operation
def change_zone(at: datetime, source: str, target: str) -> datetime:
    """A moment that states its own offset keeps that, whatever the `source`."""
    return at.replace(tzinfo=at.tzinfo or ZoneInfo(source)).astimezone(ZoneInfo(target))


@operation
def months_between(start: datetime, end: datetime) -> float:
    between = relativedelta(end.date(), start.date())
    return 12.0 * between.years + between.months


@operation
def seconds(at: datetime) -> float:
    """From 1970, or from midnight, by the moment's own clock."""
    return (at.replace(tzinfo=None) - EPOCH).total_seconds()


def _instant(at: datetime) -> float:
    return seconds(at) - (at.utcoffset() or timedelta()).total_seconds()


@lru_cache(1_000)
def _fields(at: datetime) -> dict[str, str]:
    return {name: str(field(at)) for name, field in _FIELDS.items()}


@operation
def date_text(at: datetime, layout: str) -> str:
    return Template(layout).substitute(_fields(at.replace(tzinfo=None)))


def _zone(name: str | None, offset: int | None) -> timezone | None:
    """Only a stated offset counts, since names such as CST are ambiguous."""
    return None if offset is None else timezone(timedelta(seconds=offset))


@operation
def moment(text: str, order: str = "month first") -> datetime | None:
    """A date, a time or a month's name. What it lacks is that of the start of 1970."""
    day_first = order == "day first"
    if found := split_moment(text):
        fields = fields_of(found)
        day = calendar_day(fields, day_first) if "year" in fields else EPOCH
        zone = (
            timezone(timedelta(seconds=zone_offset(fields["zone"]))) if "zone" in fields else None
        )
        clock = timedelta(seconds=seconds_of(fields))
        return datetime(day.year, day.month, day.day, tzinfo=zone) + clock if day else None
    if month := MONTH_NUMBERS.get(normalize(text[:20])):
        return EPOCH.replace(month=month)
    if len(text) > 60 or not _DATED.search(text):
        return None
    spaced = text.replace(",", " ")
    return parser.parse(spaced, default=EPOCH, dayfirst=day_first, tzinfos=_zone)


def moments_in(cell: Term, day_first: bool | None) -> Iterator[Term]:
    """The moments that a cell may hold. A column of dates has its own order."""
    pieces = [cell.then(3, "find", token, at) for token in ("<date>", "<time>") for at in (1, -1)]
    for text in (cell, *pieces) if day_first is None else (cell,):
        if not day_first:
            yield text.then(1, "moment")
        if day_first is not False:
            yield text.then(1.5, "moment", "day first")


def moments_of(numbers: Sequence[tuple[Term, Values]]) -> Iterator[Term]:
    """The moments that numbers may stand for: a date in parts, a month, a count of some unit."""

    def within(low: float, high: float) -> list[Term]:
        return [term for term, values in numbers if low <= min(values) and max(values) <= high][:3]

    for year, month, day in product(within(1_800, 2_200), within(1, 12), within(1, 31)):
        yield from [year.then(1, "date", month, day)] * (month != day)
    yield from (Term(2, 1970).then(2, "date", month, 1) for month in within(1, 12))
    yield from (term.then(4, "from_serial") for term in within(10_000, 80_000))
    yield from (term.then(4, "duration", "milliseconds") for term in within(1e3, 1e13))
    for term, unit in product(within(0, 1e10), ("seconds", "minutes", "hours")):
        yield term.then(4, "duration", unit)


def differences(moments: Sequence[Term]) -> Iterator[Term]:
    """The numbers that moments give, alone and in pairs."""
    yield from (one.then(3, "seconds") for one in moments)
    for start, end in permutations(moments[:_MOST_PAIRED], 2):
        yield from (start.then(1, "seconds_between", end), start.then(2, "seconds_until", end))
        for name in ("years_between", "months_between", "working_days"):
            yield start.then(4, name, end)


def shifted(
    sources: Sequence[tuple[Term, Values]], numbers: Sequence[tuple[Term, Values]], answers: Values
) -> Iterator[Term]:
    """The moments that lie as far from a source as the answers do."""
    for term, _ in sources:
        yield from (term.then(4, "month_end"), term.then(5, "week_start"))
        yield term.then(4, "add", 0.5, "seconds")  # which rounds them
        yield from (term.then(7, "add", count, "months") for count in (3, 6, 9))  # fiscal years
    blank, orders = Row(Rows({}, {}), 0), ("month first", "day first")
    read = ([blank(("moment", answer, order)) for answer in answers] for order in orders)
    for (term, starts), ends in product(sources, {tuple(ends): 0 for ends in read if all(ends)}):
        yield from _shifts(term, starts, ends, numbers)


def _shifts(
    term: Term, starts: Values, ends: Values, numbers: Sequence[tuple[Term, Values]]
) -> Iterator[Term]:
    gaps = np.array(
        [seconds(end) - seconds(start) for start, end in zip(starts, ends, strict=True)]
    )
    if all(seconds(end) < DAY for end in ends):  # a time alone, which may pass midnight
        gaps %= DAY
    if not gaps.any():
        return
    months = {(b.year - a.year) * 12 + b.month - a.month for a, b in zip(starts, ends, strict=True)}
    if len(months) == 1 and (count := months.pop()):
        yield term.then(4 + log2(abs(count)), "add", count, "months")
    if not np.ptp(gaps):
        unit = next((unit for unit, size in _UNITS.items() if not gaps[0] % size), "seconds")
        size = float(gaps[0]) / _UNITS[unit]
        yield term.then(4 + log2(1 + abs(size)), "add", size, unit)
    for (other, values), (unit, size) in product(numbers, _UNITS.items()):
        if values[0] * size == gaps[0] and (np.multiply(values, size) == gaps).all():
            yield term.then(3, "add", other, unit)
    if seconds(starts[0]) > DAY > np.abs(gaps).max() and not (gaps % 900).any():
        yield from _zones(term, starts, gaps)


def _zones(term: Term, starts: Values, gaps: Floats) -> Iterator[Term]:
    """Conversions between the zones that would move each of `starts` by its gap."""
    pairs = list(zip(starts, gaps, strict=True))
    for source, target in product(_ZONES[:1] if starts[0].tzinfo else _ZONES, _ZONES):
        if all(seconds(change_zone(at, source, target)) - seconds(at) == gap for at, gap in pairs):
            cost = sum(3 if zone == "UTC" else 6 for zone in (source, target))
            yield term.then(cost, "change_zone", source, target)


class Layouts:
    """Finds the dates and times that some answers open with."""

    def __init__(self, sources: Sequence[tuple[Term, Values]]) -> None:
        self._sources: list[tuple[Term, dict[str, Values]]] = []
        for term, moments in sources:
            fields = [_fields(at.replace(tzinfo=None)) for at in moments]
            self._sources.append((term, {n: tuple(one[n] for one in fields) for n in _FIELDS}))

    def opening(self, rests: Values) -> Iterator[tuple[Term, Values]]:
        """Runs of fields, with the signs between them, that all `rests` start with."""
        for term, fields in self._sources:
            found = [(0.0, "", ("",) * len(rests))]
            for _ in range(9):
                longer = (one for run in found for one in _extended(*run, fields, rests))
                found = sorted(longer, key=lambda run: run[0])[:_MOST_LAYOUTS]
                yield from (
                    (term.then(cost, "date_text", text), made) for cost, text, made in found
                )


def _extended(
    cost: float, layout: str, made: Values, fields: dict[str, Values], rests: Values
) -> Iterator[tuple[float, str, Values]]:
    """The layout with one more field."""
    rests = tuple(rest[len(start) :] for start, rest in zip(made, rests, strict=True))
    shared = shared_start(rests)[:8].partition("$")[0] if layout else ""
    for joint in (shared[:size] for size in range(len(shared) + 1)):
        if joint[-1:].isdigit():
            return
        tails = [rest[len(joint) :].lower() for rest in rests]
        for rank, (name, texts) in enumerate(fields.items()):
            fits = tails[0].startswith(texts[0].lower()) and f"${{{name}}}" not in layout
            if fits and all(map(str.startswith, tails, map(str.lower, texts))):
                longer = tuple(f"{a}{joint}{b}" for a, b in zip(made, texts, strict=True))
                more = 2 + rank / 8 + sum(map(str.isalpha, joint)) * 3
                yield cost + more, f"{layout}{joint}${{{name}}}", longer
