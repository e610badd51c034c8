"""Settle what one cell cannot: the decimal mark, and whether the day comes first.

A column's own cells decide first, then the user's setting, then the table's other columns.
"""

from collections.abc import Collection, Iterable
from typing import TypeVar

from prpmi.profile.dates import Moments
from prpmi.profile.distinct import commonest, tally
from prpmi.profile.moments import fields_of, is_day_first
from prpmi.profile.numerals import MARKS, Numeral
from prpmi.shared.errors import PrpmiError

T = TypeVar("T", str, bool)

NEAR = 3
"""Values within this factor of a range could belong to it."""


def agreed(votes: Iterable[T | None]) -> T | None:
    """What most votes say, if any choice leads."""
    ranked = tally((vote, 1) for vote in votes if vote is not None).most_common(2)
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]) else None


def shown_mark(numerals: Iterable[Numeral]) -> str | None:
    """The decimal mark of the numerals that can be read one way only."""
    readings = ([mark for mark in MARKS if numeral.read_with(mark)] for numeral in numerals)
    return commonest(((marks[0], 1) for marks in readings if len(marks) == 1), None)


def likely_mark(column: str, numerals: Collection[Numeral]) -> str:
    """The decimal mark of a column whose every mark has three digits after it."""
    marked = [numeral for numeral in numerals if numeral.value(".") != numeral.value(",")]
    marked = [numeral for numeral in marked if numeral.read(".")]
    bare = [abs(n.value(".")) for n in numerals if n.digits.isdigit() and n.value(".")]
    marks = {numeral.digits[-4] for numeral in marked}
    if not marks or (len(marks) == 1 and not bare):
        return "."  # the readings differ by a factor throughout, and give the same fills
    if len(marks) == 1:
        (mark,) = marks
        small = [abs(numeral.value(mark)) for numeral in marked]
        alike = min(small) / NEAR <= min(bare) and max(bare) <= max(small) * NEAR
        if alike == (mark == "."):
            return "."
        # Whoever drops the decimals of 987.000 would also drop the last zero of 1.230.
        if any(numeral.digits.endswith("0") for numeral in marked):
            return "," if mark == "." else "."
    value = marked[0].digits
    raise PrpmiError(
        f"In column {column!r}, {value!r} could be {value[:-4]}{value[-3:]} or a number with three "
        "decimals. Say which mark comes before the decimals: "
        "--set columns.decimal_mark=. or --set columns.decimal_mark=,"
    )


def shown_order(moments: Moments) -> bool | None:
    """Whether the day comes first in the dates that can be read one way only.

    Dotted dates are always read day first, and say nothing about the ones with slashes.
    """
    return agreed(is_day_first(fields) for fields in _slashed(moments))


def likely_order(column: str, moments: Moments) -> bool:
    """Whether the day comes first, in a column that has no day past the twelfth."""
    dates = _slashed(moments)
    doubtful = [f for f in dates if is_day_first(f) is None and int(f["first"]) != int(f["next"])]
    clocks = sum(count for moment, count in moments.items() if "year" not in fields_of(moment))
    if not doubtful or 2 * clocks > sum(moments.values()):
        return True
    if len(dates) == len(moments):
        # With one of the two fixed, both readings put the dates in the same order.
        firsts, nexts = ({int(fields[part]) for fields in dates} for part in ("first", "next"))
        if len(firsts) == 1 or len(nexts) == 1:
            years = {fields["year"] for fields in dates}
            return (len(firsts) == 1) == (len(years) > 1)
    value = next(moment.string for moment in moments if fields_of(moment) == doubtful[0])
    raise PrpmiError(
        f"In column {column!r}, {value!r} could have the day or the month first, and no other date "
        "shows which. Say so with --set columns.day_first=true or --set columns.day_first=false."
    )


def _slashed(moments: Moments) -> list[dict[str, str]]:
    dates = map(fields_of, moments)
    return [fields for fields in dates if "first" in fields and "." not in fields["mark"]]
