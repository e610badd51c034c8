"""Group rows by their values, and test whether a group has more gaps than chance explains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaln

from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.values.names import ID_WORDS, name_words

NAMES_SHOWN = 4
MAX_SERIAL_SPAN = 1.5
"""Row numbers span less than this many times the count of rows."""
FEWEST_ROWS = 5
"""No pattern rests on fewer rows."""
EXCEPTIONS = 0.02
"""The share of known cells allowed where a pattern holds: 1%, with room for sampling."""
CONTRAST = 0.5
"""At most this share of the rows outside a pattern may have a gap."""
FALSE_ALARM = 0.01
"""The significance level, before the Bonferroni correction for the patterns tried."""


def in_words(names: Sequence[str], joiner: str = "and") -> str:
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


def codes_of(cells: Texts) -> Ints:
    """A number from 0 for each distinct text, and -1 for a gap."""
    return pd.factorize(np.where(cells == "", np.array(None), cells))[0]


class Repeats:
    """The rows whose key another row has too, for testing what the key determines."""

    def __init__(self, keys: Ints) -> None:
        rows = np.flatnonzero((keys >= 0) & (np.bincount(keys + 1)[keys + 1] > 1))
        self.rows = rows[np.argsort(keys[rows], kind="stable")]
        self._keys = keys[self.rows]

    def agreement(self, codes: Ints) -> tuple[float, int]:
        """How often a known cell equals the one before it with its key, and of how many pairs."""
        found = codes[self.rows]
        keys, found = self._keys[found >= 0], found[found >= 0]
        follows = keys[1:] == keys[:-1]
        pairs = int(np.count_nonzero(follows))
        return np.count_nonzero(follows & (found[1:] == found[:-1])) / max(pairs, 1), pairs


def is_serial(name: str, numbers: Floats) -> bool:
    """Whether numbers just count or name the rows, so that their size says nothing about one."""
    known = numbers[np.isfinite(numbers)]
    if not len(known) or (known % 1).any() or len(np.unique(known)) < len(known):
        return False
    return bool(np.ptp(known) < MAX_SERIAL_SPAN * len(numbers)) or not ID_WORDS.isdisjoint(
        name_words(name)
    )


def group_keys(rows: Rows, columns: Sequence[str]) -> list[str]:
    """A text for each row that names its combination of the columns' values in any table."""
    if not columns:
        return [""] * len(rows)
    return ["\x1f".join(cells) for cells in zip(*(rows.text[c] for c in columns), strict=True)]


def beyond_chance(hits: int, drawn: int, gaps: int, cells: int, tries: int) -> bool:
    """Whether `hits` gaps in `drawn` cells are too many for the best of `tries` random draws.

    This is Fisher's exact test, in a column of `cells` that has `gaps` in all.
    """
    if hits < FEWEST_ROWS or hits * cells <= drawn * gaps:
        return False
    counts = np.arange(hits, min(drawn, gaps) + 1)
    ways = _log_choose(gaps, counts) + _log_choose(cells - gaps, drawn - counts)
    log_p = np.logaddexp.reduce(ways) - _log_choose(cells, drawn)
    return bool(log_p < np.log(FALSE_ALARM / tries))


def _log_choose(total: int, chosen: int | Ints) -> Floats:
    # scipy.stats.hypergeom would add its slow import to every start.
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


@dataclass(frozen=True)
class Pattern:
    """Where a column has the gaps in question, and where it has values. A cell may be neither."""

    gap: Bools
    known: Bools

    @cached_property
    def gap_rows(self) -> Ints:
        return np.flatnonzero(self.gap)

    @cached_property
    def other_rows(self) -> Ints:
        return np.flatnonzero(~self.gap & ~self.known)


@dataclass(frozen=True)
class Levels:
    """Groups of rows, such as those that share a value."""

    of_row: Ints
    """Each row's level from 0, or -1."""

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row + 1, minlength=1)[1:]

    def counts(self, pattern: Pattern) -> tuple[Ints, Ints]:
        """The gaps and the known cells at each level.

        Every pair of columns is counted, so this visits only the rows without a value.
        """
        gaps = self._count(pattern.gap_rows)
        return gaps, self.sizes - gaps - self._count(pattern.other_rows)

    def _count(self, rows: Ints) -> Ints:
        return np.bincount(self.of_row[rows] + 1, minlength=len(self.sizes) + 1)[1:]
