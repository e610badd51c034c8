"""What makes a row possible: bounds between its numbers, and hierarchies among its labels."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from prpmi.profile.groups import group_numbers
from prpmi.profile.schema import Rows
from prpmi.values.column import Column
from prpmi.values.kinds import Kind

_SCREENED_ROWS = 5_000
_FEWEST_ROWS = 15
_EXCEPTIONS = 0.005
_BY_CHANCE = 0.1
"""A bound must break in this share of the rows, once one of its columns is shuffled."""
_MOST_VALUES = 5_000


@dataclass(frozen=True)
class Bound:
    """One column never exceeds another."""

    lower: str
    upper: str
    ties: float
    """The share of the rows in which the two are equal."""
    reliability: float

    def __str__(self) -> str:
        return f"{self.lower} ≤ {self.upper}"


@dataclass(frozen=True)
class Hierarchy:
    """Each value of one column belongs to one value of another, as a city does to a country."""

    child: str
    parent: str
    parents: dict[str, str]
    """By child, the commonest first."""


def find_bounds(
    rows: Rows, columns: Mapping[str, Column], filled: Collection[str]
) -> tuple[Bound, ...]:
    """The bounds that the known rows obey, and that bear on a `filled` column."""
    names = [n for n in rows.numbers if not ((t := columns[n].transform) and t.period)]
    values = np.array([rows.numbers[name][:_SCREENED_ROWS] for name in names])
    shuffled, bounds = np.roll(values, 1, axis=-1), []
    for place, name in enumerate(names):
        both = (~np.isnan(values[place] + values)).sum(axis=1)
        broken = (values[place] > values).sum(axis=1)
        by_chance = (shuffled[place] > values).sum(axis=1)
        held = (both >= _FEWEST_ROWS) & (broken <= _EXCEPTIONS * both)
        for other in np.flatnonzero(held & (by_chance >= np.maximum(_BY_CHANCE * both, 6))):
            alike = (columns[name].kind is Kind.DATE) == (columns[names[other]].kind is Kind.DATE)
            if alike and (name in filled or names[other] in filled):
                ties = (values[place] == values[other]).sum() / both[other]
                bounds.append(
                    Bound(
                        name,
                        names[other],
                        float(ties),
                        float(1 - (broken[other] + 1) / (both[other] + 2)),
                    )
                )
    return tuple(bounds)


def find_hierarchies(
    rows: Rows, columns: Mapping[str, Column], filled: Collection[str]
) -> tuple[Hierarchy, ...]:
    """The functional dependencies between label columns that bear on a `filled` one."""
    screened = rows.view(np.arange(min(len(rows), _SCREENED_ROWS)))
    codes = {n: group_numbers(screened, [n]) for n, one in columns.items() if not one.form}
    codes = {
        name: cells for name, cells in codes.items() if 0 < cells.max(initial=0) < _MOST_VALUES
    }
    found = []
    for child, parent in permutations(codes, 2):
        if child not in filled and parent not in filled:
            continue
        both = (codes[child] >= 0) & (codes[parent] >= 0)
        lower, upper = codes[child][both], codes[parent][both]
        order = np.argsort(lower, kind="stable")
        same = np.diff(lower[order]) == 0
        broken = (same & (np.diff(upper[order]) != 0)).sum()
        by_chance = same.sum() * np.mean(upper != np.roll(upper, 1)) if both.any() else 0
        if by_chance >= _FEWEST_ROWS / 2 and broken <= _EXCEPTIONS * by_chance:
            known = rows.known(child) & rows.known(parent)
            pairs = Counter(zip(rows.text[child][known], rows.text[parent][known], strict=True))
            counts = Counter(value for value, _ in pairs)
            parents = {a: b for (a, b), _ in pairs.most_common() if counts[a] == 1}
            found.append(Hierarchy(child, parent, parents))
    return tuple(found)
