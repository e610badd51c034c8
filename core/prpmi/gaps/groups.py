"""Find the groups of rows, such as countries or schools, that lack a column altogether."""

from dataclasses import dataclass
from functools import cached_property

from prpmi.gaps.cells import group_numbers
from prpmi.gaps.chance import FEWEST_ROWS
from prpmi.gaps.levels import Levels, Pattern
from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Ints

ENTITY_SHARE, GROUP_SHARE = 0.02, 0.1
"""The share of the gaps that whole entities, or whole groups of any column, must make up."""
OVER_CHANCE = 3
"""Whole groups must hold this many times the gaps that chance would put in them."""
MOST_DISTINCT = 0.5


@dataclass(frozen=True)
class Grouping:
    """Groups of rows, some of which have no known value in a column."""

    columns: tuple[str, ...]
    groups: Ints
    """Each row's group, or -1."""
    share: float
    """The share of the gaps to fill that lie in such groups, beyond chance."""


@dataclass(frozen=True)
class Groupings:
    """All the ways to group one table's rows."""

    rows: Rows
    timeline: Timeline | None

    @cached_property
    def _groups(self) -> dict[tuple[str, ...], Levels]:
        found: dict[tuple[str, ...], Ints] = {
            (name,): group_numbers(self.rows, [name]) for name in self.rows.text
        }
        most = MOST_DISTINCT * len(self.rows)
        found = {names: groups for names, groups in found.items() if 0 < groups.max() < most}
        if self.timeline:
            found = {names: g for names, g in found.items() if names[0] not in self.timeline.time}
            if entity := self.timeline.entity:
                found[entity] = group_numbers(self.rows, entity)
        return {names: Levels(groups) for names, groups in found.items()}

    def lacking(self, column: str, wanted: Bools) -> Grouping | None:
        """The grouping whose empty groups hold most of the `wanted` gaps. An entity comes first."""
        if wanted.sum() < FEWEST_ROWS:
            return None
        pattern = Pattern(wanted, self.rows.known(column))
        found = {
            names: Grouping(names, groups.of_row, _share_in_empty_groups(groups, pattern))
            for names, groups in self._groups.items()
            if column not in names
        }
        entity = found.get(self.timeline.entity) if self.timeline else None
        if entity and entity.share >= ENTITY_SHARE:
            return entity
        best = max(found.values(), key=lambda grouping: grouping.share, default=None)
        return best if best and best.share >= GROUP_SHARE else None


def _share_in_empty_groups(groups: Levels, pattern: Pattern) -> float:
    gaps, knowns = groups.counts(pattern)
    seen = gaps[(knowns == 0) & (gaps > 1)].sum()  # one row is no group
    if seen < FEWEST_ROWS:
        return 0.0
    sizes = gaps + knowns
    rate, sizes = gaps.sum() / sizes.sum(), sizes[sizes > 1]
    by_chance = (sizes * rate**sizes).sum()
    if seen < OVER_CHANCE * by_chance + FEWEST_ROWS:
        return 0.0
    return float((seen - by_chance) / len(pattern.gap_rows))
