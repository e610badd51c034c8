"""Respell dates and numbers, so that "Jun 12 1998" can meet 1998 and 1998-06-12."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from prpmi.io.cells import text_of
from prpmi.values import read_date, shown_order
from prpmi.values.distinct import commonest
from prpmi.values.numbers import is_figure, split_numeral
from prpmi.values.text import YEAR
from prpmi_plugins.lake.cells import MOSTLY, Cells

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
"""Saved lookups hold a date format, of which only the order of day and month counts."""

_PROBE, _DATE_PROBE = 50, 12
_YEAR = re.compile(rf"\b(?:{YEAR.pattern})\b")
_OTHER_MARK = str.maketrans(".,", ",.")


def date_format(texts: Sequence[str]) -> str:
    """The order in which nearly all `texts` read as dates, or "" if they show none."""
    if not _mostly(_as_dates(texts)):
        return ""
    return MONTH_FIRST if shown_order(texts) is False else DAY_FIRST


def key_cells(name: str, texts: Sequence[str], formats: Mapping[str, str]) -> Cells:
    """One of our columns, with its dates respelt if `formats` says how to read them."""
    cells = Cells.of(name, texts)
    if name not in formats:
        return cells
    day_first = formats[name].find("%d") < formats[name].find("%m")
    return cells.respelt(name, [text_of(read_date(t, day_first)) for t in cells.values.to_pylist()])


def with_decimal_point(cells: Cells, *, whole: bool) -> Cells | None:
    """Our column of numbers respelt, if it has decimal commas. It holds `whole` numbers or not."""
    if cells.numeric and whole == (not (cells.numbers % 1 > 0).any()):
        return None
    texts = cells.values.to_pylist()
    numbers = _as_numbers(texts, ",")
    if not _mostly(list(map(is_figure, texts))) or not _mostly(numbers) or numbers == texts:
        return None
    return cells.respelt(cells.name, numbers)


def with_decimal_comma(number: str) -> str:
    """A number of the lake as such a column would read it."""
    return number.translate(_OTHER_MARK)


def date_columns(columns: Mapping[str, Cells]) -> list[Cells]:
    """The columns that hold dates, each in its ISO spelling."""
    return [
        cells
        for name, cells in columns.items()
        if f"{name} (as date)" not in columns
        if _mostly(list(map(read_date, cells.values[:_DATE_PROBE].to_pylist())))
    ]


def _as_dates(texts: Sequence[str]) -> list[str]:
    day_first = shown_order(texts)
    return [text_of(read_date(text, day_first)) for text in texts]


def _as_years(texts: Sequence[str]) -> list[str]:
    return [year[0] if (year := _YEAR.search(text)) else "" for text in texts]


def _as_numbers(texts: Sequence[str], mark: str) -> list[str]:
    """A unit is dropped, but only the commonest: "5 kg" among "7 lb" is not the number 5."""
    numerals = [split_numeral(text, any_unit=True) for text in texts]
    unit = commonest(((numeral.unit, 1) for numeral in numerals if numeral), "")
    return [n.plain(mark) if n and n.unit == unit and n.read_with(mark) else "" for n in numerals]


def _mostly(found: Sequence[object]) -> bool:
    return sum(map(bool, found)) > MOSTLY * len(found)


RESPELLINGS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "as year": _as_years,
    "as date": _as_dates,
    "as number": partial(_as_numbers, mark="."),
    "with decimal comma": partial(_as_numbers, mark=","),
}
DERIVED = re.compile(rf" \(({'|'.join(RESPELLINGS)})\)$")
"""Ends the name of a column that respells another. Saved lookups hold these names."""


def derive(cells: Cells, how: str) -> Cells:
    """The column in one of the `RESPELLINGS`."""
    return cells.respelt(f"{cells.name} ({how})", RESPELLINGS[how](cells.values.to_pylist()))


def derived_columns(cells: Cells) -> Iterator[Cells]:
    """The respellings that suit a column. Where "1,234" could be either, the known cells decide."""
    probe, seen = cells.values[:_PROBE].to_pylist(), [cells.row_keys]
    suits = {
        "as year": not cells.numeric and _mostly([len(_YEAR.findall(t)) == 1 for t in probe]),
        "as date": _mostly([read_date(text, True) for text in probe]),
        "as number": not cells.numeric,
        "with decimal comma": not cells.numeric or any(t[-4:-3] in (".", ",") for t in probe),
    }
    for how in filter(suits.get, suits):
        if how == "as date" or _mostly(RESPELLINGS[how](probe)):
            column = derive(cells, how)
            read = np.unique(cells.codes[column.known])
            is_new = not any(np.array_equal(column.row_keys, keys) for keys in seen)
            if is_new and len(read) > MOSTLY * len(cells.keys):
                seen.append(column.row_keys)
                yield column
