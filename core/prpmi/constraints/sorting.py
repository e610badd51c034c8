"""In a sorted column, a gap lies between the known cells above and below it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from prpmi.constraints.sequences import Derived
from prpmi.profile.schema import Rows
from prpmi.values.forms import Form

_FEWEST_STEPS = 10
"""So many changes of value, all in one direction, are no coincidence."""


class Bracket(NamedTuple):
    """A gap's interpolated value, and the neighbours' values that bound it."""

    fill: Derived
    low: str
    high: str


def find_sorted(rows: Rows, names: Collection[str]) -> tuple[str, ...]:
    """The number and date columns that only rise or only fall, in the table's order of rows."""
    return tuple(name for name in names if name in rows.numbers and _is_sorted(rows, name))


def brackets(rows: Rows, name: str, form: Form) -> Iterator[Bracket]:
    """The gaps between two known cells, if the column is sorted in these rows too."""
    values, known = rows.numbers[name], np.flatnonzero(rows.known(name))
    gaps = np.flatnonzero(~rows.known(name))
    if not _is_sorted(rows, name):
        return
    gaps = gaps[(gaps > known[0]) & (gaps < known[-1])]
    texts = form.spell_all(form.rounded(np.interp(gaps, known, values[known])))
    places, trust = np.searchsorted(known, gaps).tolist(), 1 - 1 / (len(known) + 2)
    for row, place, text in zip(gaps.tolist(), places, texts, strict=True):
        read = known[place - 1 : place + 1].tolist()
        low, high = (rows.text[name][end] for end in sorted(read, key=values.__getitem__))
        chance = trust / (1 + float(form.steps(np.abs(np.diff(values[read])))[0]))
        quotes = "; ".join(f"row {end + 1}: {rows.text[name][end]}" for end in read)
        evidence = f"{name} is sorted, with {quotes}"
        fill = Derived(row, name, low if low == high else text, chance, tuple(read), evidence)
        yield Bracket(fill, low, high)


def _is_sorted(rows: Rows, name: str) -> bool:
    signs = np.sign(np.diff(rows.numbers[name][rows.known(name)]))
    return bool(abs(signs.sum()) == np.count_nonzero(signs) >= _FEWEST_STEPS)
