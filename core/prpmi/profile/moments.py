"""Take a written date or clock time apart: "3 Feb 2024", "2024-02-03T07:10Z", "7:10 a.m."."""

import re

from prpmi.profile.numerals import LONGEST, narrow
from prpmi.shared.text import fold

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
    fold(name)[:length]: number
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
            return match if name is None or fold(name) in MONTH_NUMBERS else None
    return None


def fields_of(moment: re.Match[str]) -> dict[str, str]:
    """The fields that a moment has."""
    return {field: text for field, text in moment.groupdict().items() if text}


def is_day_first(fields: dict[str, str]) -> bool | None:
    """Whether `first` is the day, if the date itself shows it. Dots always follow a day."""
    if int(fields["next"]) > 12:
        return False
    return True if int(fields["first"]) > 12 or "." in fields["mark"] else None
