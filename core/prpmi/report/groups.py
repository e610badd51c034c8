"""Group the gaps that one decision can settle, and order them by how much that would settle."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.clues import Clue, clue_text, plain
from prpmi.types import Basis
from prpmi.values.text import words

_CHOSEN_ROWS, _CONSIDERED_ROWS = 20, 2_000
_MEANT = 0.01
"""The chance that a reviewer fills a gap which looks meant."""

Row = Mapping[str, str]
RowOf = Callable[[CellOutcome], Row]


@dataclass
class Group:
    """Gaps of one column that show the same clue, or that the same rule filled."""

    text: str
    """The clue as its first row has it, or the rule."""
    is_clue: bool
    together: bool = True
    """Whether a decision on one is meant for all, unless the reviewer says otherwise."""
    gaps: list[int] = field(default_factory=list)
    """Positions among the outcomes."""


def find_groups(
    outcomes: Sequence[CellOutcome], row_of: RowOf, clues: Mapping[str, Clue]
) -> list[Group]:
    """The groups. A lone gap with a clue is one too, since later rows may show that clue."""
    groups: dict[tuple[str, bool, str], Group] = {}
    for position, one in enumerate(outcomes):
        clue = clues.get(one.column) if one.basis != Basis.ESTIMATED else None
        if one.basis == Basis.DERIVED:
            group = Group(one.evidence.partition(", with ")[0], is_clue=False)
        elif clue:
            text = clue_text(row_of(one)[clue.column], clue.without_digits)
            group = Group(text, True, clue.is_likely and plain(text) not in clue.exceptions)
        else:
            continue
        if key := plain(group.text):
            groups.setdefault((one.column, group.is_clue, key), group).gaps.append(position)
    return [group for group in groups.values() if group.is_clue or len(group.gaps) > 1]


def settling_order(
    outcomes: Sequence[CellOutcome],
    row_of: RowOf,
    groups: Sequence[Group],
    clues: Mapping[str, Clue],
    empty: Collection[str],
) -> list[int]:
    """The gaps' positions, by how many wrong or open cells a decision is expected to mend.

    A group's surest fill stands for it. The columns in `empty` had no known cell.
    """
    gains = [_chance_of_change(one, clues.get(one.column), one.column in empty) for one in outcomes]
    grouped: set[int] = set()
    for group in (one for one in groups if one.together and len(one.gaps) > 1):
        leader = max(group.gaps, key=lambda position: _sureness(outcomes[position]))
        gains[leader] = sum(gains[position] for position in group.gaps)
        grouped.update(group.gaps)
    for name in empty:
        unfilled = (at for at, one in enumerate(outcomes) if one.column == name and not one.value)
        lone = [at for at in unfilled if at not in grouped]
        spread = lone[:: len(lone) // _CONSIDERED_ROWS + 1]
        for rank, at in enumerate(_most_telling({at: row_of(outcomes[at]) for at in spread})):
            gains[at] += 1 / (rank + 2)
    return sorted(range(len(outcomes)), key=lambda position: -gains[position])


def _chance_of_change(outcome: CellOutcome, clue: Clue | None, is_empty: bool) -> float:
    """A gap with no guess at all looks meant, unless it is just that its clue has no value yet."""
    if outcome.value:
        return 1 - (outcome.confidence or 0)
    is_new = clue and f"where {clue.column} is" in outcome.reason
    return 1.0 if is_empty or is_new or outcome.alternatives else _MEANT


def _sureness(outcome: CellOutcome) -> tuple[bool, float]:
    guesses = [chance for _, chance in outcome.alternatives]
    return bool(outcome.value), outcome.confidence or max(guesses, default=0)


def _most_telling(rows: Mapping[int, Row]) -> list[int]:
    """A few rows to label: each in turn has most of the recurring words that no earlier one has."""
    terms = {
        at: {(name, word) for name, text in row.items() for word in words(text)}
        for at, row in rows.items()
    }
    counts, chosen = Counter(term for some in terms.values() for term in some), []
    for _ in range(min(_CHOSEN_ROWS, len(terms))):
        best = max(terms, key=lambda at: sum(max(counts[term] - 1, 0) for term in terms[at]))
        chosen.append(best)
        for term in terms.pop(best):
            del counts[term]
    return chosen
