"""Try one column against the gaps of another: by a zero, some categories or a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np

from prpmi.gaps.cells import group_numbers, is_serial, listed
from prpmi.gaps.chance import EXCEPTIONS, FEWEST_ROWS
from prpmi.gaps.levels import Levels, Pattern
from prpmi.gaps.rules import Between, NoneOf, OneOf
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Ints

MOST_CATEGORIES, MOST_NUMBERS = 20, 8
"""With more values a column names groups, and a group without data is merely unobserved."""
MOST_GROUPS, FEW_SERVED = 300, 1 / 3
"""Yet a column can exist for a small share of the groups alone, as a state does for countries."""
LEVEL_CHANCE = 0.01
"""Each category of a rule must be less likely than this to be empty by accident."""
EXCEPTION_COST = 4
"""How many gaps a threshold must gain to move past one known cell."""
LEAST_SHARE = 0.1
"""The share of a column's gaps that a threshold must explain: extreme rows often lack data."""
JUST_PAST, FADING = 0.25, 0.15
"""The rows just past a threshold, as a share of those within it, and how much larger their share
of gaps may be than that of all the rows past it."""
EDGE_ROWS = 10


@dataclass(frozen=True)
class Explanation:
    """A condition under which hardly any cell is known."""

    condition: OneOf | NoneOf | Between
    words: str
    plainness: int
    """The higher, the better it reads: a zero or a short list beats a threshold."""
    choices: int
    """How many conditions of this form could have been picked."""


class Explainer:
    """One column, prepared to be tried against the gaps of all the others."""

    def __init__(self, name: str, rows: Rows) -> None:
        self.name, self.texts, self.numbers = name, rows.text[name], rows.numbers.get(name)
        if self.numbers is None:
            levels = group_numbers(rows, [name])
        else:
            known = np.isfinite(self.numbers)
            levels = np.full(len(rows), -1)
            levels[known] = np.unique(self.numbers[known], return_inverse=True)[1]
        self.levels = Levels(levels)
        order = np.argsort(levels, kind="stable")[np.count_nonzero(levels < 0) :]
        self.firsts = order[np.diff(levels[order], prepend=-1) > 0]
        """The first row of each level."""
        self.edges = order[:EDGE_ROWS].copy(), order[::-1][:EDGE_ROWS].copy()
        """The rows with the lowest numbers, and those with the highest."""
        self.zeros = np.flatnonzero(self.numbers == 0) if self.numbers is not None else None

    def explanations(self, pattern: Pattern) -> Iterator[Explanation]:
        """Conditions under which hardly any cell is known."""
        if self.zeros is not None and _nearly_all_gaps(pattern, self.zeros):
            yield Explanation(OneOf(self.name, numbers=(0.0,)), "0", 2, 1)
        if self.numbers is None or len(self.firsts) <= MOST_NUMBERS:
            gaps, knowns = self.levels.counts(pattern)
            served = knowns > EXCEPTIONS * (gaps + knowns)
            if gaps[~served].any():
                yield from self._categories(gaps, knowns, served)
                yield from self._all_but_some(gaps + knowns, served)
        yield from self._threshold(pattern, lowest=True)
        yield from self._threshold(pattern, lowest=False)

    def _categories(self, gaps: Ints, knowns: Ints, served: Bools) -> Iterator[Explanation]:
        empty = ~served & (gaps > 0)
        elsewhere = (gaps[~empty].sum() + 1) / ((gaps + knowns)[~empty].sum() + 2)
        empty &= gaps * np.log(elsewhere) < np.log(LEVEL_CHANCE)
        if len(self.firsts) > MOST_CATEGORIES or not empty.any():
            return
        examples = self.firsts[empty]
        texts = tuple(self.texts[examples])
        if self.numbers is None:
            condition, words = OneOf(self.name, texts), _quoted(texts)
        else:
            condition = OneOf(self.name, numbers=tuple(self.numbers[examples].tolist()))
            words = listed(texts, "or")
        plainness = 1 if self.numbers is None or len(texts) == 1 else -1
        yield Explanation(condition, words, plainness, comb(len(self.firsts), len(texts)))

    def _all_but_some(self, cells: Ints, served: Bools) -> Iterator[Explanation]:
        texts, groups = tuple(self.texts[self.firsts[served]]), int(np.count_nonzero(cells))
        if self.numbers is None and 0 < len(texts) <= min(MOST_CATEGORIES, FEW_SERVED * groups):
            words = f"other than {_quoted(texts)}"
            yield Explanation(NoneOf(self.name, texts), words, 2, comb(groups, len(texts)))

    def _threshold(self, pattern: Pattern, *, lowest: bool) -> Iterator[Explanation]:
        if self.numbers is None:
            return
        edge, step = (self.edges[0], 1) if lowest else (self.edges[1], -1)
        if np.count_nonzero(pattern.known[edge]) > np.count_nonzero(pattern.gap[edge]):
            return
        gaps, knowns = (counts[::step].cumsum() for counts in self.levels.counts(pattern))
        gains = np.where(knowns <= EXCEPTIONS * (gaps + knowns), gaps - EXCEPTION_COST * knowns, 0)
        if gains.max() < max(FEWEST_ROWS, LEAST_SHARE * len(pattern.gap_rows)):
            return
        place = gains.argmax()
        if not _is_sharp(gaps - gaps[place], knowns - knowns[place], int(gaps[place])):
            return
        last = self.firsts[::step][place]
        bound = float(self.numbers[last])
        condition = Between(self.name, high=bound) if lowest else Between(self.name, low=bound)
        words = f"{'at most' if lowest else 'at least'} {self.texts[last]}"
        yield Explanation(condition, words, 0, len(self.firsts))


def _quoted(texts: tuple[str, ...]) -> str:
    return listed([f'"{text}"' for text in texts], "or")


def _is_sharp(gaps: Ints, knowns: Ints, within: int) -> bool:
    """Whether gaps stop at a threshold, given running counts from it, and do not just fade."""
    cells = gaps + knowns
    if cells[-1] <= 0:
        return False
    near = min(int(np.searchsorted(cells, max(2 * EDGE_ROWS, JUST_PAST * within))), len(cells) - 1)
    allowed = FADING + 0.5 / np.sqrt(cells[near])  # a share's standard error is at most that
    return bool(gaps[near] / cells[near] - gaps[-1] / cells[-1] <= allowed)


def _nearly_all_gaps(pattern: Pattern, rows: Ints) -> bool:
    gaps, knowns = np.count_nonzero(pattern.gap[rows]), np.count_nonzero(pattern.known[rows])
    return bool(gaps >= FEWEST_ROWS and knowns <= EXCEPTIONS * (gaps + knowns))


def can_explain(name: str, rows: Rows) -> bool:
    """Whether a column says something about a row, rather than just naming it."""
    if name in rows.numbers:
        return not is_serial(name, rows.numbers[name])
    return 1 < len(set(rows.text[name]) - {""}) <= min(MOST_GROUPS, len(rows) // 2)
