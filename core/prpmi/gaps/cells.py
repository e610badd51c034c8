"""Small views of names and cells that the parts of this stage share."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.text import heading_words

BEFORE_DIGITS = re.compile(r"(?<=[A-Za-z])(?=\d)")
NAMES_SHOWN = 4
ID_WORDS = frozenset(
    {"id", "no", "nr", "number", "code", "key", "index", "row", "unnamed", "subject", "patient"}
)
DENSE = 1.5
"""Row numbers span less than this many times the count of rows."""


def name_words(name: str) -> list[str]:
    """The words of a column's name, however it joins them: "birthYear2" has three."""
    return heading_words(BEFORE_DIGITS.sub(" ", name))


def listed(names: Sequence[str], joiner: str = "and") -> str:
    """Names as a phrase: "a, b and c", or "a, b, c and 9 more"."""
    if len(names) > NAMES_SHOWN:
        names = [*names[: NAMES_SHOWN - 1], f"{len(names) - NAMES_SHOWN + 1} more"]
    return f" {joiner} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def group_numbers(rows: Rows, columns: Sequence[str]) -> Ints:
    """A number from 0 for each combination of the columns' values, and -1 where one is unknown."""
    groups = np.zeros(len(rows), dtype=np.int64)
    for name in columns:
        known = (groups >= 0) & rows.known(name)
        levels, values = pd.factorize(rows.text[name][known])
        groups[known] = pd.factorize(groups[known] * len(values) + levels)[0]
        groups[~known] = -1
    return groups


def is_serial(name: str, numbers: Floats) -> bool:
    """Whether numbers just count or name the rows, so that their size says nothing about one."""
    known = numbers[np.isfinite(numbers)]
    if not len(known) or (known % 1).any() or len(np.unique(known)) < len(known):
        return False
    return bool(np.ptp(known) < DENSE * len(numbers)) or not ID_WORDS.isdisjoint(name_words(name))


def group_keys(rows: Rows, columns: Sequence[str]) -> list[str]:
    """A text for each row that names its combination of the columns' values in any table."""
    if not columns:
        return [""] * len(rows)
    return ["\x1f".join(cells) for cells in zip(*(rows.text[c] for c in columns), strict=True)]
