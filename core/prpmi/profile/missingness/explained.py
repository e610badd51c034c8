"""Find the gaps that another column explains: by a zero, some categories or a threshold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import comb

import numpy as np

from prpmi.profile.groups import (
    CONTRAST,
    EXCEPTIONS,
    FEWEST_ROWS,
    Levels,
    Pattern,
    beyond_chance,
    group_numbers,
    in_words,
    is_serial,
)
from prpmi.profile.missingness.rules import Between, Gaps, NoneOf, OneOf, Rule, RuleKind
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import Timeline
from prpmi.shared.arrays import Bools, Ints
from prpmi.values.column import Column
from prpmi.values.kinds import Kind
from prpmi.values.names import MISSINGNESS_WORDS, name_words

MOST_CATEGORIES, MOST_NUMBERS = 20, 8
"""With more values a column names groups, and a group without data is merely unobserved."""
MOST_GROUPS, FEW_FILLED = 300, 1 / 3
"""Yet a column can exist for a small share of the groups alone, as a state does for countries."""
LEVEL_P_VALUE = 0.01
"""The significance level for each category of a rule being empty."""
EXCEPTION_COST = 4
"""How many gaps a threshold must gain to move past one known cell."""
LEAST_SHARE = 0.1
"""The share of a column's gaps that a threshold must explain: extreme rows often lack data."""
JUST_PAST, FADING = 0.25, 0.15
"""The rows just past a threshold, as a share of those within it, and how much larger their share
of gaps may be than that of all the rows past it."""
EDGE_ROWS = 10
ENOUGH_GAPS = 100
"""A rule must explain this many gaps, or else as large a share of them as a threshold must."""
LONG_AGO = 0.2
"""The share of the rows that must precede a column's first value for time to explain them."""
FEWEST_PERIODS = 3
"""A condition that holds in fewer periods of time only dates an outage."""
NEARLY_AS_GOOD = 0.97
MOST_RULES = 4


@dataclass(frozen=True)
class Explanation:
    """A condition under which hardly any cell is known."""

    condition: OneOf | NoneOf | Between
    words: str
    readability: int
    """The higher, the better it reads: a zero or a short list beats a threshold."""
    choices: int
    """How many conditions of this form there are, for the Bonferroni correction."""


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
        if self.zeros is not None and _nearly_all_gaps(pattern, self.zeros):
            yield Explanation(OneOf(self.name, numbers=(0.0,)), "0", 2, 1)
        if self.numbers is None or len(self.firsts) <= MOST_NUMBERS:
            gaps, knowns = self.levels.counts(pattern)
            filled = knowns > EXCEPTIONS * (gaps + knowns)
            if gaps[~filled].any():
                yield from self._categories(gaps, knowns, filled)
                yield from self._all_but_some(gaps + knowns, filled)
        yield from self._threshold(pattern, lowest=True)
        yield from self._threshold(pattern, lowest=False)

    def _categories(self, gaps: Ints, knowns: Ints, filled: Bools) -> Iterator[Explanation]:
        empty = ~filled & (gaps > 0)
        elsewhere = (gaps[~empty].sum() + 1) / ((gaps + knowns)[~empty].sum() + 2)
        empty &= gaps * np.log(elsewhere) < np.log(LEVEL_P_VALUE)
        if len(self.firsts) > MOST_CATEGORIES or not empty.any():
            return
        examples = self.firsts[empty]
        texts = tuple(self.texts[examples])
        if self.numbers is None:
            condition, words = OneOf(self.name, texts), _quoted(texts)
        else:
            condition = OneOf(self.name, numbers=tuple(self.numbers[examples].tolist()))
            words = in_words(texts, "or")
        readability = 1 if self.numbers is None or len(texts) == 1 else -1
        yield Explanation(condition, words, readability, comb(len(self.firsts), len(texts)))

    def _all_but_some(self, cells: Ints, filled: Bools) -> Iterator[Explanation]:
        texts, groups = tuple(self.texts[self.firsts[filled]]), int(np.count_nonzero(cells))
        if self.numbers is None and 0 < len(texts) <= min(MOST_CATEGORIES, FEW_FILLED * groups):
            words = f"other than {_quoted(texts)}"
            yield Explanation(NoneOf(self.name, texts), words, 2, comb(groups, len(texts)))

    def _threshold(self, pattern: Pattern, *, lowest: bool) -> Iterator[Explanation]:
        if self.numbers is None or not len(self.firsts):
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
    return in_words([f'"{text}"' for text in texts], "or")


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


def _can_explain(name: str, rows: Rows) -> bool:
    """Whether a column says something about a row, rather than just naming it."""
    if name in rows.numbers:
        return not is_serial(name, rows.numbers[name])
    return 1 < len(set(rows.text[name]) - {""}) <= min(MOST_GROUPS, len(rows) // 2)


@dataclass(frozen=True)
class _SeriesLayout:
    """Where rows lie in their series, if the table has any.

    A country or a year without data is a hole in a series, which is there to be filled. So what
    only sets a few entities or one period apart explains nothing.
    """

    entities: Ints
    by_time: Ints | None

    @classmethod
    def of(cls, rows: Rows, timeline: Timeline | None) -> "_SeriesLayout":
        if timeline is None:
            return cls(group_numbers(rows, ()), None)
        times = timeline.times(rows)
        by_time = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        return cls(group_numbers(rows, timeline.entity), by_time)

    def are_widespread(self, met: Bools, decidable: Bools) -> bool:
        """Whether a condition is `met` in many periods and series, of the `decidable` rows."""
        if self.by_time is None:
            return True
        in_order = met[self.by_time][decidable[self.by_time]]
        periods = np.count_nonzero(np.diff(in_order.astype(int), prepend=0) > 0)
        enough = min(FEWEST_ROWS, self.entities.max() + 1)
        return bool(periods >= FEWEST_PERIODS and len(np.unique(self.entities[met])) >= enough)


def explained_rules(
    rows: Rows, unexplained: Gaps, columns: Mapping[str, Column], timeline: Timeline | None
) -> Iterator[Rule]:
    """Rules for the `unexplained` gaps, each among the rows that the ones before it left."""
    targets = [name for name, gap in unexplained.items() if gap.sum() >= FEWEST_ROWS]
    if not targets:
        return
    layout, entity = _SeriesLayout.of(rows, timeline), timeline.entity if timeline else ()
    explainers = [Explainer(n, rows) for n in columns if n not in entity and _can_explain(n, rows)]
    flags = [name for name in columns if not MISSINGNESS_WORDS.isdisjoint(name_words(name))]
    for name in targets:
        gap, known = unexplained[name], rows.known(name)
        if timeline and (rule := _late_start(name, rows, gap, timeline, layout.entities)):
            yield rule
            gap = gap & ~rule.condition.holds(rows, unexplained)
        # For a date, "censored" does mean "never".
        excluded = {name} if columns[name].kind is Kind.DATE else {name, *flags}
        others = [explainer for explainer in explainers if explainer.name not in excluded]
        for _ in range(MOST_RULES if known.any() else 0):
            if not (rule := _best_rule(name, rows, gap, known, others, layout)):
                break
            outside = ~rule.condition.holds(rows, unexplained)
            yield rule
            gap, known = gap & outside, known & outside


def _late_start(
    name: str, rows: Rows, gap: Bools, timeline: Timeline, entities: Ints
) -> Rule | None:
    """The rule for a column that no entity has until long after the table begins."""
    time = timeline.time[0]
    times, known = rows.numbers[time], rows.known(name)
    early = gap & (times < np.fmin.reduce(times[known], initial=np.nan))
    if early.mean() < LONG_AGO or len(np.unique(entities[early])) < FEWEST_ROWS:
        return None
    last = np.flatnonzero(early)[times[early].argmax()]
    reason = f"always empty where {time} is at most {rows.text[time][last]}"
    return Rule(name, RuleKind.EXPLAINED, Between(time, high=float(times[last])), reason)


def _best_rule(
    name: str,
    rows: Rows,
    gap: Bools,
    known: Bools,
    explainers: list[Explainer],
    layout: _SeriesLayout,
) -> Rule | None:
    """Of the conditions that explain about the most gaps, the one that a reader would expect."""
    least = max(FEWEST_ROWS, min(LEAST_SHARE * gap.sum(), ENOUGH_GAPS))
    found, pattern = [], Pattern(gap, known)
    for explainer in explainers if gap.sum() >= least else ():
        for explanation in explainer.explanations(pattern):
            decidable = explainer.levels.of_row >= 0
            gaps, cells = int((gap & decidable).sum()), int(((gap | known) & decidable).sum())
            met = explanation.condition.holds(rows, {})
            covered, inside = int((gap & met).sum()), int(((gap | known) & met).sum())
            tries = explanation.choices * len(explainers) ** 2
            contrast = gaps - covered <= CONTRAST * (cells - inside)
            plain = contrast and covered >= least and layout.are_widespread(met, decidable)
            if plain and beyond_chance(covered, inside, gaps, cells, tries):
                found.append((explanation, covered, inside - covered))
    if not found:
        return None
    enough = NEARLY_AS_GOOD * max(covered for _, covered, _ in found)
    words = set(name_words(name))
    best, _, exceptions = max(
        (entry for entry in found if entry[1] >= enough),
        key=lambda entry: (
            entry[1] - EXCEPTION_COST * entry[2],
            len(words.intersection(name_words(entry[0].condition.column))),
            entry[0].readability,
        ),
    )
    always = "nearly always" if exceptions else "always"
    reason = f"{always} empty where {best.condition.column} is {best.words}"
    return Rule(name, RuleKind.EXPLAINED, best.condition, reason)
