"""Find the gaps that another column explains."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from prpmi.gaps.cells import group_numbers, name_words
from prpmi.gaps.chance import CONTRAST, FEWEST_ROWS, beyond_chance
from prpmi.gaps.explainer import EXCEPTION_COST, LEAST_SHARE, Explainer, can_explain
from prpmi.gaps.levels import Pattern
from prpmi.gaps.rules import Between, Gaps, Ground, Rule
from prpmi.gaps.timeline import Timeline
from prpmi.profile.column import Column
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Ints

ENOUGH_GAPS = 100
"""A rule must explain this many gaps, or else as large a share of them as a threshold must."""
LONG_AGO = 0.2
"""The share of the rows that must precede a column's first value for time to explain them."""
FEWEST_SPELLS = 3
"""A condition that holds in fewer spells of time only dates an outage."""
NEARLY_AS_GOOD = 0.97
MOST_RULES = 4
MISSINGNESS_WORDS = frozenset(
    {"missing", "miss", "na", "nan", "null", "isna", "isnull", "imputed", "unknown"}
    | {"censored", "dropout", "nonresponse"}
)
"""A flag with such a name records that a value was not observed, not that there is none."""


@dataclass(frozen=True)
class _Places:
    """Where rows lie in their series, if the table has any.

    A country or a year without data is a hole in a series, which is there to be filled. So what
    only sets a few entities or one spell of time apart explains nothing.
    """

    entities: Ints
    by_time: Ints | None

    @classmethod
    def of(cls, rows: Rows, timeline: Timeline | None) -> "_Places":
        if timeline is None:
            return cls(group_numbers(rows, ()), None)
        times = timeline.times(rows)
        by_time = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        return cls(group_numbers(rows, timeline.entity), by_time)

    def are_widespread(self, met: Bools, told: Bools) -> bool:
        """Whether a condition, which can be `told` in some rows, is `met` far and wide."""
        if self.by_time is None:
            return True
        in_order = met[self.by_time][told[self.by_time]]
        spells = np.count_nonzero(np.diff(in_order.astype(int), prepend=0) > 0)
        enough = min(FEWEST_ROWS, self.entities.max() + 1)
        return bool(spells >= FEWEST_SPELLS and len(np.unique(self.entities[met])) >= enough)


def explained_rules(
    rows: Rows, unexplained: Gaps, columns: Mapping[str, Column], timeline: Timeline | None
) -> Iterator[Rule]:
    """Rules for the `unexplained` gaps, each among the rows that the ones before it left."""
    targets = [name for name, gap in unexplained.items() if gap.sum() >= FEWEST_ROWS]
    if not targets:
        return
    places, entity = _Places.of(rows, timeline), timeline.entity if timeline else ()
    explainers = [
        Explainer(name, rows) for name in columns if name not in entity and can_explain(name, rows)
    ]
    flags = [name for name in columns if not MISSINGNESS_WORDS.isdisjoint(name_words(name))]
    for name in targets:
        gap, known = unexplained[name], rows.known(name)
        if timeline and (rule := _late_start(name, rows, gap, timeline, places.entities)):
            yield rule
            gap = gap & ~rule.condition.holds(rows, unexplained)
        # For a date, "censored" does mean "never".
        barred = {name} if columns[name].kind is Kind.DATE else {name, *flags}
        others = [explainer for explainer in explainers if explainer.name not in barred]
        for _ in range(MOST_RULES if known.any() else 0):
            if not (rule := _best_rule(name, rows, gap, known, others, places)):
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
    return Rule(name, Ground.EXPLAINED, Between(time, high=float(times[last])), reason)


def _best_rule(
    name: str, rows: Rows, gap: Bools, known: Bools, explainers: list[Explainer], places: _Places
) -> Rule | None:
    """Of the conditions that explain about the most gaps, the one that a reader would expect."""
    least = max(FEWEST_ROWS, min(LEAST_SHARE * gap.sum(), ENOUGH_GAPS))
    found, pattern = [], Pattern(gap, known)
    for explainer in explainers if gap.sum() >= least else ():
        for explanation in explainer.explanations(pattern):
            told = explainer.levels.of_row >= 0
            gaps, cells = int((gap & told).sum()), int(((gap | known) & told).sum())
            met = explanation.condition.holds(rows, {})
            covered, inside = int((gap & met).sum()), int(((gap | known) & met).sum())
            tries = explanation.choices * len(explainers) ** 2
            contrast = gaps - covered <= CONTRAST * (cells - inside)
            plain = contrast and covered >= least and places.are_widespread(met, told)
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
            entry[0].plainness,
        ),
    )
    always = "nearly always" if exceptions else "always"
    reason = f"{always} empty where {best.condition.column} is {best.words}"
    return Rule(name, Ground.EXPLAINED, best.condition, reason)
