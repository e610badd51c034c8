"""Hold known cells back so that they resemble the real gaps.

An error measured on lone hidden cells says little about a country with no data at all, a year
without readings, or a row that lacks its best predictor too.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from prpmi.profile.groups import (
    FEWEST_ROWS,
    Levels,
    Pattern,
    beyond_chance,
    group_numbers,
    is_serial,
)
from prpmi.profile.missingness.rules import Gaps
from prpmi.profile.schema import LazyColumns, Rows
from prpmi.profile.timeline import Runs, Timeline
from prpmi.shared.arrays import Bools, Ints
from prpmi.types import N_FOLDS, LabeledSamples, Samples
from prpmi.values.column import Column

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


CACHED_CELLS = 20_000_000
CACHED_TABLES = 2
"""However many cells they have, so many masked tables stay at hand. Each thread reads one."""


class LazyMasker:
    """Masks the rows of one table in many ways, and keeps the columns that were read last."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._masks: list[tuple[Ints, Mapping[str, Bools]]] = []
        width = len(rows.text) + len(rows.numbers)
        size = max(CACHED_TABLES * width, CACHED_CELLS // max(len(rows), 1))
        # A cached method would tie the cache into a cycle, and so keep it after the fit.
        self._cut = lru_cache(size)(partial(_cut, rows, self._masks))

    def mask(self, positions: Ints, hidden: Mapping[str, Bools]) -> Rows:
        """The same as `rows.take(positions).hide(hidden)`."""
        mask = len(self._masks)
        self._masks.append((positions, hidden))

        def lazily(names: Collection[str], numeric: bool) -> LazyColumns:
            part = partial(_cut, self._rows, self._masks, mask, numeric)
            return LazyColumns(names, partial(self._cut, mask, numeric), part)

        return self._rows.view(positions).changed(
            lazily(self._rows.text.keys(), False), lazily(self._rows.numbers.keys(), True)
        )


def _cut(
    rows: Rows,
    masks: list[tuple[Ints, Mapping[str, Bools]]],
    mask: int,
    numeric: bool,
    name: str,
    part: Ints | slice = slice(None),
) -> np.ndarray:
    positions, hidden = masks[mask]
    cells = (rows.numbers if numeric else rows.text)[name][positions[part]]
    if name in hidden:
        cells[hidden[name][part]] = np.nan if numeric else ""
    return cells


FAR_MORE_OFTEN = 0.2
"""How much larger the share of rows that lack another column must be among the gaps."""
TOO_MANY_UNLIKE = 0.3
"""From this share of gaps without a comparable known cell, the accuracy counts as unmeasured."""
FEWEST_LABELED_GROUPS = 30
"""From fewer groups held back whole, a stacker would learn their labels by heart."""
WHOLE, NEARLY_ALL = (0.3, 0.7), 0.99
"""The least and the most share of groups that are held back whole."""
LONG_RUNS = 0.75
"""The quantile of the gaps' distance from a known value that folds are cut to match."""
STRETCH = 3
"""In a stretch of this many such distances, cells lie about as far from its ends."""
STRETCHES_PER_FOLD = 2
"""A fold holds at least so many stretches of time."""


@dataclass(frozen=True)
class Holdout:
    """Holds back cells of one table, column by column."""

    rows: Rows
    gaps: Gaps
    folds: Ints
    timeline: Timeline | None
    seed: int

    def hold_out(self, described: Column, wanted: Bools) -> LabeledSamples:
        """The known cells of a column, masked and split like its `wanted` gaps."""
        column = described.name
        known = self.rows.known(column)
        positions = np.flatnonzero(known)
        comparable = not self._out_of_range(column, known, wanted)
        folds, typical = None, np.ones(len(positions), dtype=bool)
        if grouping := self._groupings.lacking(column, wanted):
            folds, typical = self._folds_like(grouping, positions, column)
            comparable &= folds is not None or grouping.share < TOO_MANY_UNLIKE
        if folds is None and (stretches := self._stretches(column, wanted)) is not None:
            folds = self._folds_by(stretches, positions)
        hidden = self._also_hidden(column, known, wanted) | {column: np.ones(known.sum(), bool)}
        samples = Samples(described, self._masker.mask(positions, hidden), [()] * len(positions))
        grouped, folds = folds is not None, self.folds[positions] if folds is None else folds
        examples = LabeledSamples.of(samples, self.rows, positions, folds)
        return replace(examples, asked=typical, grouped=grouped, comparable=comparable)

    @cached_property
    def _masker(self) -> LazyMasker:
        return LazyMasker(self.rows)

    @cached_property
    def _groupings(self) -> Groupings:
        return Groupings(self.rows, self.timeline)

    @cached_property
    def _measures(self) -> dict[str, Ints]:
        """The number columns that describe a row rather than place it, with their extreme rows."""
        placing = (*self.timeline.time, *self.timeline.entity) if self.timeline else ()
        return {
            name: np.array([np.nanargmin(numbers), np.nanargmax(numbers)])
            for name, numbers in self.rows.numbers.items()
            if name not in placing and not np.isnan(numbers).all() and not is_serial(name, numbers)
        }

    def _folds_like(
        self, grouping: Grouping, positions: Ints, column: str
    ) -> tuple[Ints | None, Bools]:
        """Folds that hold some groups back whole and others row by row, as gaps are of both kinds.

        Also marks the cells that hold the two kinds in the proportion of the real gaps.
        """
        ranks, distinct = pd.factorize(grouping.groups[positions])
        typical = np.ones(len(positions), dtype=bool)
        # A number that each group repeats, such as a product's price, is as good as a label.
        values = len(set(self.rows.text[column][positions]))
        numeric = column in self.rows.numbers and values > len(distinct)
        if len(distinct) < (N_FOLDS if numeric else FEWEST_LABELED_GROUPS):
            return None, typical
        share = 1 if numeric and grouping.share > NEARLY_ALL else np.clip(grouping.share, *WHOLE)
        groups = grouping.groups.copy()
        groups[positions[ranks >= max(share * len(distinct), N_FOLDS)]] = -1
        whole = groups[positions] >= 0
        for kind, real in ((whole, grouping.share), (~whole, 1 - grouping.share)):
            most = (~kind).sum() * real / max(1 - real, 1e-9)
            typical &= ~kind | (np.cumsum(kind) <= most) | kind.all()
        return self._folds_by(groups, positions), typical

    def _folds_by(self, groups: Ints, positions: Ints) -> Ints | None:
        """Folds that keep each group whole, if there are groups enough to fill them."""
        groups, folds = groups[positions], self.folds[positions]
        ranks, distinct = pd.factorize(groups[groups >= 0])  # the rows' order is a seeded one
        folds[groups >= 0] = ranks % N_FOLDS
        return folds if len(distinct) >= N_FOLDS else None

    def _stretches(self, column: str, wanted: Bools) -> Ints | None:
        """Number stretches of each series that are as long as the gaps' runs, if these are long."""
        if self.timeline is None:
            return None
        runs = Runs.of(self.rows, column, wanted, self.timeline)
        reach = int(np.quantile(runs.reaches, LONG_RUNS)) if len(runs) else 1
        if reach == 1:
            return None
        order, series = self.timeline.ordered(self.rows)
        longest = max(1, int(self.rows.known(column).sum()) // (STRETCHES_PER_FOLD * N_FOLDS))
        steps = np.arange(len(order)) - np.searchsorted(series, series)
        stretches = np.full(len(self.rows), -1)
        stretches[order] = np.cumsum(steps % min(STRETCH * reach, longest) == 0)
        return stretches

    def _also_hidden(self, column: str, known: Bools, wanted: Bools) -> dict[str, Bools]:
        """For columns that go missing with this one, give each known cell a real gap's pattern."""
        real, count = np.flatnonzero(wanted), int(known.sum())
        if not len(real) or not count:
            return {}
        models = np.random.default_rng(self.seed).choice(real, size=count)
        hidden = {}
        for name, gap in self.gaps.items():
            with_gaps = int(np.count_nonzero(gap & wanted))
            with_known = int(np.count_nonzero(gap & known))
            often = name != column and with_gaps / len(real) - with_known / count >= FAR_MORE_OFTEN
            if often and beyond_chance(
                with_gaps, len(real), with_gaps + with_known, len(real) + count, len(self.gaps)
            ):
                hidden[name] = gap[models]
        return hidden

    def _out_of_range(self, column: str, known: Bools, wanted: Bools) -> bool:
        """Whether many gaps lie, in some other column, beyond every row with a known value."""
        gaps, cells = int(wanted.sum()), int((wanted | known).sum())
        for name, extremes in self._measures.items() if gaps else ():
            if known[extremes].all():
                continue
            seen, asked = self.rows.numbers[name][known], self.rows.numbers[name][wanted]
            low, high = np.fmin.reduce(seen, initial=np.nan), np.fmax.reduce(seen, initial=np.nan)
            beyond = int(((asked < low) | (asked > high)).sum())
            many = name != column and beyond >= TOO_MANY_UNLIKE * gaps
            if many and beyond_chance(beyond, beyond, gaps, cells, len(self._measures)):
                return True
        return False
