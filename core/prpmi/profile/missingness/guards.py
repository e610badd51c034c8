"""Structural missingness: the gaps that are meant, which stay open with a reason."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from prpmi.profile.groups import in_words
from prpmi.profile.missingness.explained import explained_rules
from prpmi.profile.missingness.patterns import (
    FEWEST_COLUMNS,
    block_rules,
    either_rules,
    trailing_rules,
)
from prpmi.profile.missingness.rules import AllEmpty, Gaps, Rule, RuleKind, user_rules
from prpmi.profile.missingness.topics import optional_rules, sensitive_rules
from prpmi.profile.schema import Rows
from prpmi.profile.timeline import Timeline
from prpmi.settings import Settings
from prpmi.shared.arrays import Texts
from prpmi.values.column import Column

_WEAK = (RuleKind.MOSTLY_EMPTY, RuleKind.BLOCK)


@dataclass(frozen=True)
class Guards:
    """The rules that keep gaps open. The first that holds for a cell gives its reason."""

    rules: tuple[Rule, ...] = ()

    def reasons(self, column: str, rows: Rows, gaps: Gaps, settings: Settings) -> Texts:
        """For each row, why a gap in `column` stays open there, or "" if it may be filled."""
        reasons = np.full(len(rows), "", dtype=object)
        gaps = {**gaps, column: np.ones(len(rows), dtype=bool)}
        rules = [rule for rule in self.rules if rule.column == column and rule.applies(settings)]
        # Rules that --fill cannot lift come first, so that the advice in a reason is true.
        rules.sort(key=lambda rule: rule.kind.yields_to_fill)
        for rule in rules[::-1]:
            reasons[rule.condition.holds(rows, gaps)] = f"{rule.reason} ({rule.override} fills it)"
        return reasons

    def yields_to_evidence(self, column: str) -> bool:
        """Whether outside evidence that states a value may fill the column's guarded gaps."""
        firm = (RuleKind.USER, RuleKind.SENSITIVE)
        return not any(rule.column == column and rule.kind in firm for rule in self.rules)

    def weak(self, settings: Settings) -> set[str]:
        """The columns in which a guard that only the number of gaps raised is in force."""
        return {rule.column for rule in self.rules if rule.kind in _WEAK and rule.applies(settings)}

    def trusting(self, derivable: Collection[str]) -> "Guards":
        """These guards, less the weak ones of the `derivable` columns."""
        return Guards(
            tuple(r for r in self.rules if r.column not in derivable or r.kind not in _WEAK)
        )

    def findings(self, settings: Settings) -> list[str]:
        """A line for each reason in force, with its columns, its count and its override."""
        by_reason = defaultdict(list)
        for rule in self.rules:
            name = rule.column
            to_fill = name in (settings.fill or [name]) and name not in settings.leave
            if to_fill and rule.count and rule.applies(settings):
                by_reason[rule.reason].append(rule)
        return [_finding(reason, rules) for reason, rules in by_reason.items()]


def _finding(reason: str, rules: list[Rule]) -> str:
    count = sum(rule.count for rule in rules)
    overrides = {rule.override for rule in rules}
    override = overrides.pop() if len(overrides) == 1 else "--fill COL"
    stay, them = ("gap stays", "it") if count == 1 else ("gaps stay", "them")
    names = in_words([rule.column for rule in rules])
    if rules[0].kind is RuleKind.BLOCK and len(rules) >= FEWEST_COLUMNS:
        reason = "these columns are missing as a block"
    return f"{names}: {count:,} {stay} open: {reason} ({override} fills {them})."


def learn_guards(
    rows: Rows,
    gaps: Gaps,
    columns: Mapping[str, Column],
    settings: Settings,
    timeline: Timeline | None = None,
    written_once: Iterable[str] = (),
) -> Guards:
    """Find the rules. Each kind looks only at the gaps that the kinds before it left."""
    gaps = {name: gaps[name] for name in columns}
    unexplained = dict(gaps)
    rules: list[Rule] = []

    def adopt(found: Iterable[Rule]) -> None:
        for rule in list(found):
            met = unexplained[rule.column] & rule.condition.holds(rows, gaps)
            unexplained[rule.column] = unexplained[rule.column] & ~met
            rules.append(replace(rule, count=int(met.sum())))

    adopt(user_rules(settings.gaps.rules, rows, columns))
    once = "the column looks written once for each group of rows"
    adopt(Rule(name, RuleKind.WRITTEN_ONCE, AllEmpty(), once) for name in written_once)
    adopt(trailing_rules(gaps))
    adopt(explained_rules(rows, unexplained, columns, timeline))
    adopt(block_rules(gaps, unexplained))
    adopt(either_rules(rows, unexplained))
    adopt(sensitive_rules(rows))
    adopt(optional_rules(rows, columns))
    adopt(_mostly_empty_rules(rows, unexplained))
    return Guards(tuple(rules))


def _mostly_empty_rules(rows: Rows, unexplained: Gaps) -> Iterator[Rule]:
    for name, gap in unexplained.items():
        if 0 < rows.known(name).sum() < gap.sum():
            reason = 'the column is more than half empty, so a gap may mean "none"'
            yield Rule(name, RuleKind.MOSTLY_EMPTY, AllEmpty(), reason)
