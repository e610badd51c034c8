"""Read and write dates and clock times: "3 Feb 2024", "2024-02-03T07:10Z", "7:10 a.m."."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from string import Template

from prpmi.values.distinct import agreed, commonest
from prpmi.values.numbers import LONGEST, narrow
from prpmi.values.text import normalize

YEARS = (1500, 2200)
"""Whole numbers in this range may be years."""
MONTHS = tuple(
    tuple(names.split())
    for names in (
        "january february march april may june july august september october november december",
        "januar februar märz april mai juni juli august september oktober november dezember",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "januari februari maart april mei juni juli augustus september oktober november december",
    )
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

MONTH_NUMBERS = {
    normalize(name)[:length]: number
    for names in MONTHS
    for number, name in enumerate(names, 1)
    for length in (3, 4, None)
    if name[:length] != "jui"  # both June and July
}

_YEAR = r"(?P<year>[12][0-9]{3})"
_ANY_YEAR = r"(?P<year>[12][0-9]{3}|[0-9]{2})"
_MONTH = r"(?P<month>[0-9]{1,2})"
_DAY = r"(?P<day>[0-9]{1,2})"
_NTH = r"(?P<nth>st|nd|rd|th)?"
_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?),? )?"
_TIME = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?P<zone>Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?))?"
)
_PACKED = r"(?P<year>(?:19|20)[0-9]{2})(?P<month>0[1-9]|1[0-2])"
_DAYS = (
    rf"{_YEAR}(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}",
    # With dots and a short year, only padding tells a date from a version such as 1.2.10.
    r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)"
    rf"(?P<first>[0-9]{{1,2}})(?P<mark>[-/]|\. ?)(?P<next>[0-9]{{1,2}})(?P=mark){_ANY_YEAR}",
    rf"{_DAY}{_NTH}(?:\.? |[-/]| de | of )?{_NAME}(?:,? |[-/]| de )?{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}{_NTH}(?:,? |[-/,]){_ANY_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_YEAR}年{_MONTH}月{_DAY}日",
    rf"{_PACKED}(?P<day>[0-3][0-9])",
)
_LAYOUTS = [
    re.compile(layout, re.IGNORECASE)
    for layout in (
        *(rf"{_WEEKDAY}{day}(?:(?:T|,? | at ){_TIME})?" for day in _DAYS),
        rf"(?![0-9]+:[0-9]+ ?-){_TIME}",  # 09:00-17:00 is a span of time, and has no zone
        rf"{_YEAR}[-/](?P<month>[01][0-9])",
        rf"{_MONTH}/{_YEAR}",
        rf"{_PACKED}(?P<day>[0-3][0-9])?(?:\.0)?",  # pandas adds ".0" in a column with gaps
        rf"{_YEAR}(?:,? |-){_NAME}",
        rf"{_NAME}(?:,? |[-/]| de ){_YEAR}",
    )
]
_NO_MOMENT = re.compile(r"-?[0-9]{0,5}(?:[.,][0-9]*)?|[^0-9]*")
"""Plain numbers and words, which most cells are. They are spared the layouts."""


def split_moment(text: str) -> re.Match[str] | None:
    """The named fields of `text`, if it is laid out as a date, a time or both.

    `first` and `next` are the day and the month, in an order that the text alone may not show.
    """
    if len(text) > LONGEST or _NO_MOMENT.fullmatch(text := narrow(text)):
        return None
    for layout in _LAYOUTS:
        if match := layout.fullmatch(text):
            name = match["name"] if "name" in layout.groupindex else None
            return match if name is None or normalize(name) in MONTH_NUMBERS else None
    return None


def fields_of(moment: re.Match[str]) -> dict[str, str]:
    """The fields that a moment has."""
    return {field: text for field, text in moment.groupdict().items() if text}


def is_day_first(fields: dict[str, str]) -> bool | None:
    """Whether `first` is the day, if the date itself shows it. Dots always follow a day."""
    if int(fields["next"]) > 12:
        return False
    return True if int(fields["first"]) > 12 or "." in fields["mark"] else None


def is_ambiguous(fields: dict[str, str]) -> bool:
    """Whether a date is another one with its day and month exchanged."""
    return (
        "first" in fields
        and is_day_first(fields) is None
        and int(fields["first"]) != int(fields["next"])
    )


def slashed(moments: Iterable[re.Match[str]]) -> list[dict[str, str]]:
    """The fields of the dates whose layout leaves the order open. Dotted ones are day first."""
    dates = map(fields_of, moments)
    return [fields for fields in dates if "first" in fields and "." not in fields["mark"]]


def shown_order(texts: Iterable[str]) -> bool | None:
    """Whether the day comes first in a column, going by the dates that read one way only."""
    return agreed(map(is_day_first, slashed(filter(None, map(split_moment, texts)))))


DAY = 86_400
EPOCH = datetime(1970, 1, 1)
CENTURY_PIVOT = 69
"""Two-digit years from here on are in the 1900s, as in POSIX."""

_CALENDAR = ((datetime(1000, 1, 2) - EPOCH).days * DAY, (datetime(2999, 12, 30) - EPOCH).days * DAY)
_SERIAL = re.compile(r"[1-7][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_OF_1970 = 25_569
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_LITERAL_FIELDS = ("mark", "zone")

Moments = Mapping[re.Match[str], int]
"""Dates and times that were taken apart, with their counts."""


@dataclass(frozen=True)
class DateNotation:
    """A layout of date and time fields. Values count units from 1970, or from midnight."""

    layout: str
    """With a placeholder for each field, as in "${day}/${month}/${year}"."""
    unit: int
    """The seconds in the finest field: a day, a minute or a second."""
    day_first: bool
    widths: dict[str, int]
    """The digits of each numeric field."""
    months: tuple[str, ...] = ()
    weekdays: tuple[str, ...] = ()
    halves: str = "ap"
    offset: int = 0
    """The seconds that the layout's time zone is ahead of UTC."""
    monthly: bool = False
    """Whether every date is the first of a month."""
    serials: bool = False
    """Whether some dates stand as a spreadsheet's day numbers."""

    plain = False

    def read(self, text: str) -> float:
        """The value of a date or time in any layout, or NaN."""
        moment = split_moment(text)
        fields = fields_of(moment) if moment else {}
        dated = "${year}" in self.layout
        if ("year" if dated else "hour") not in fields:
            return round(serial_days(text) * DAY, 0) // self.unit if self.serials else math.nan
        seconds = seconds_of(fields)
        if "zone" in fields and self.unit < DAY:
            seconds += self.offset - zone_offset(fields["zone"])
        if dated:
            day = calendar_day(fields, self.day_first)
            seconds += (day - EPOCH.date()).days * DAY if day else math.nan
        return seconds / self.unit if self.unit == 1 else seconds // self.unit

    def write(self, value: float, decimals: int | None) -> str:
        """Spell `value`, with at most `decimals` decimals of a second."""
        seconds = (value if decimals is None else round(value, decimals)) * self.unit
        dated = "${year}" in self.layout
        seconds = min(max(seconds, _CALENDAR[0] if dated else 0), _CALENDAR[1])
        moment = EPOCH + timedelta(seconds=seconds)
        if self.monthly and decimals is not None:
            moment = (moment + timedelta(days=15)).replace(day=1)
        hour = moment.hour if dated else int(seconds // 3600)
        numbers = {
            "year": moment.year % 10 ** self.widths.get("year", 4),
            "month": moment.month,
            "day": moment.day,
            "hour": (hour - 1) % 12 + 1 if "${half}" in self.layout else hour,
            "minute": moment.minute,
            "second": moment.second,
        }
        return Template(self.layout).substitute(
            {field: str(n).zfill(self.widths.get(field, 1)) for field, n in numbers.items()},
            fraction=f"{moment.microsecond:06}000"[: self.widths.get("fraction", 0)],
            half=self.halves[moment.hour >= 12],
            name=self.months and self.months[moment.month - 1],
            weekday=self.weekdays and self.weekdays[moment.weekday()],
            nth=_ORDINALS.get(moment.day, "th"),
        )


def read_date(text: str, day_first: bool | None = None) -> datetime | None:
    """The moment in `text`, in UTC if it has a zone. "03/04/2024" takes `day_first` to read."""
    fields = fields_of(moment) if (moment := split_moment(text.strip())) else {}
    if "year" not in fields or (day_first is None and is_ambiguous(fields)):
        return None
    day = calendar_day(fields, bool(day_first))
    clock = timedelta(seconds=seconds_of(fields) - zone_offset(fields.get("zone", "Z")))
    return datetime(day.year, day.month, day.day) + clock if day else None


def serial_days(text: str) -> float:
    """The days from 1970 to a spreadsheet's day number, such as 45098, or NaN."""
    return float(text.replace(",", ".")) - _SERIAL_OF_1970 if _SERIAL.fullmatch(text) else math.nan


def calendar_day(fields: dict[str, str], day_first: bool) -> date | None:
    """The day that `fields` name, if there is one."""
    fields = _ordered(fields, day_first)
    year = int(fields["year"])
    if year < 100:
        year += 1900 if year >= CENTURY_PIVOT else 2000
    month = MONTH_NUMBERS[normalize(fields["name"])] if "name" in fields else int(fields["month"])
    try:
        return date(year, month, int(fields.get("day", 1)))
    except ValueError:
        return None


def learn_dates(moments: Moments, day_first: bool) -> tuple[DateNotation, int]:
    """The notation that most of the moments follow, and the decimals of their seconds."""
    layouts = {moment: _layout(moment, day_first) for moment in moments}
    layout = commonest(((layouts[m], n) for m, n in moments.items()), "${year}-${month}-${day}")
    seen = [
        (_ordered(fields_of(m), day_first), n) for m, n in moments.items() if layouts[m] == layout
    ]
    widths = _widths(seen, layout)
    unit = 1 if "${second}" in layout else 60 if "${hour}" in layout else DAY
    days = {calendar_day(fields_of(m), day_first) for m in moments if "year" in fields_of(m)}
    notation = DateNotation(
        layout=layout,
        unit=unit,
        day_first=day_first,
        widths=widths,
        months=_month_names([(f["name"], n) for f, n in seen if "name" in f]),
        weekdays=_styled(WEEKDAYS, [(f["weekday"], n) for f, n in seen if "weekday" in f]),
        halves=commonest(
            (("AP" if f.get("half", "").isupper() else "ap", n) for f, n in seen), "ap"
        ),
        offset=commonest(((zone_offset(f["zone"]), n) for f, n in seen if "zone" in f), 0),
        monthly=unit == DAY and {day.day for day in days if day} == {1},
    )
    return notation, min(widths.get("fraction", 0), 6)


def _ordered(fields: dict[str, str], day_first: bool) -> dict[str, str]:
    """`fields` with `first` and `next` named as the day and the month."""
    if "first" not in fields:
        return fields
    names = _order(fields, day_first)
    return {names.get(field, field): text for field, text in fields.items()}


def _order(fields: dict[str, str], day_first: bool) -> dict[str, str]:
    shown = is_day_first(fields) if "first" in fields else None
    if day_first if shown is None else shown:
        return {"first": "day", "next": "month"}
    return {"first": "month", "next": "day"}


def seconds_of(fields: dict[str, str]) -> float:
    """The time of day. Without a date it may be a duration, so hours can pass 24."""
    hour = int(fields.get("hour", 0))
    if "half" in fields and hour <= 12:
        hour = hour % 12 + (12 if fields["half"] in "pP" else 0)
    second = float(f"{fields.get('second', 0)}.{fields.get('fraction', 0)}")
    return hour * 3600 + int(fields.get("minute", 0)) * 60 + second


def zone_offset(zone: str) -> int:
    if zone.isalpha():
        return 0
    return (int(zone[1:3]) * 3600 + int(zone[3:].lstrip(":") or 0) * 60) * (
        -1 if zone[0] == "-" else 1
    )


def _layout(moment: re.Match[str], day_first: bool) -> str:
    fields = fields_of(moment)
    names = _order(fields, day_first)
    layout = moment.string
    for field in sorted(fields.keys() - _LITERAL_FIELDS, key=moment.start, reverse=True):
        start, end = moment.span(field)
        layout = f"{layout[:start]}${{{names.get(field, field)}}}{layout[end:]}"
    return layout


def _widths(seen: Sequence[tuple[dict[str, str], int]], layout: str) -> dict[str, int]:
    """Each field's digits. Only values under ten show whether a field is padded."""

    def small(*names: str) -> list[tuple[int, int]]:
        texts = [(f[name], n) for f, n in seen for name in names if name in f]
        return [(len(text), n) for text, n in texts if int(text) < 10]

    usual = commonest(small("day", "month"), 1 if "${name}" in layout and " " in layout else 2)
    return {
        "year": commonest(((len(f["year"]), n) for f, n in seen if "year" in f), 4),
        "month": commonest(small("month"), usual),
        "day": commonest(small("day"), usual),
        "hour": commonest(small("hour"), 1 if "${half}" in layout else 2),
        "minute": 2,
        "second": 2,
        "fraction": max((len(f.get("fraction", "")) for f, _ in seen), default=0),
    }


def _month_names(seen: Sequence[tuple[str, int]]) -> tuple[str, ...]:
    """The twelve months in the language, length and letter case of the names seen."""

    def fit(names: tuple[str, ...]) -> tuple[int, int]:
        pairs = [
            (normalize(names[MONTH_NUMBERS[normalize(text)] - 1]), normalize(text), n)
            for text, n in seen
        ]
        begun = sum(n for name, text, n in pairs if name.startswith(text))
        return begun, sum(n for name, text, n in pairs if name == text and len(text) > 4)

    return _styled(max(MONTHS, key=fit), seen)


def _styled(names: tuple[str, ...], seen: Sequence[tuple[str, int]]) -> tuple[str, ...]:
    """`names` cut short and cased as the ones seen are."""
    if not seen:
        return ()
    whole = {normalize(name) for name in names}
    cut = sum(n for text, n in seen if normalize(text) not in whole)
    short = cut > sum(n for text, n in seen if normalize(text) in whole and len(text) > 3)
    if short:  # a fourth letter tells juin from juillet
        names = tuple(name[: 3 if normalize(name[:3]) != "jui" else 4] for name in names)
    case = commonest((((text.isupper(), text.islower()), n) for text, n in seen), (False, False))
    return tuple(map(str.upper if case[0] else str.lower if case[1] else str.title, names))
