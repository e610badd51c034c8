"""Shortlist the pairs of key columns that are worth a join."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.shared.arrays import Ints
from prpmi_plugins.lake.cells import MOSTLY, Cells
from prpmi_plugins.lake.fuzzy import heading_similarity
from prpmi_plugins.lake.joins import Join, Joiner
from prpmi_plugins.lake.profile import Table

MIN_SHARED = 2
MIN_WORD_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Overlap:
    """What one of our columns has in common with one of the lake's."""

    ours: Cells
    table: Table
    theirs: Cells
    shared: int
    """The number of values that both hold."""
    word_share: float
    """The share of our distinct words that it holds."""

    @property
    def pair(self) -> tuple[str, str]:
        """Our column's name and the lake's."""
        return self.ours.name, self.theirs.name

    @property
    def containment(self) -> float:
        """The share of our distinct values that it holds."""
        return min(self.shared / len(self.ours.keys), 1.0)

    @cached_property
    def naming(self) -> float:
        """How alike the two columns' names are."""
        return heading_similarity(*self.pair)


def overlaps(ours: Mapping[str, Cells], tables: Iterable[Table]) -> list[Overlap]:
    """Every pair of columns with something in common, in one pass over the lake's hashes."""
    mine = list(ours.values())
    values = _Sets([cells.keys for cells in mine])
    words = _Sets([cells.vocabulary for cells in mine])
    sizes = np.array([max(len(cells.vocabulary), 1) for cells in mine])
    found = []
    for table in tables:
        theirs = list(table.columns.values())
        shared = values.shared_with([cells.keys for cells in theirs])
        word_share = words.shared_with([cells.vocabulary for cells in theirs]) / sizes
        close = (shared >= MIN_SHARED) | (word_share >= MIN_WORD_SHARE)
        found += [
            Overlap(mine[m], table, theirs[t], int(shared[t, m]), float(word_share[t, m]))
            for t, m in zip(*np.nonzero(close), strict=True)
        ]
    return found


class _Sets:
    """Several sets of hashes, to intersect with many others."""

    def __init__(self, sets: list[Ints]) -> None:
        codes, members = pd.factorize(np.concatenate(sets))
        self._members = pd.Index(members)
        owners = np.arange(len(sets)).repeat([len(one) for one in sets])
        shape = (len(members), len(sets))
        self._holders = sparse.csr_array((np.ones(len(codes), bool), (codes, owners)), shape)

    def shared_with(self, others: list[Ints]) -> Ints:
        """The size of each intersection (others, sets)."""
        codes = self._members.get_indexer(np.concatenate(others))
        held = np.flatnonzero(codes >= 0)
        starts = np.searchsorted(held, np.cumsum([0, *map(len, others)]))
        shape = (len(others), len(self._members))
        found = sparse.csr_array((np.ones(len(held), np.int32), codes[held], starts), shape)
        return (found @ self._holders).toarray()


MIN_CONTAINMENT = 0.01
EXACT_PER_COLUMN = 40
FUZZY_PER_COLUMN = 4
KEYS_PER_TABLE = 4
MAX_JOINS = 200
HOLDS_TARGET = 0.3
"""A lake column with this share of a target's values may be that target."""
SAME_NAME = 0.5
FOREIGN_KEY_CONTAINMENT = 0.95
COORDINATE_DISTINCTNESS = 0.5
"""Fractions are keys only under one name, and when they are this varied, as latitudes are."""
NAME_PAIRS = 3
NAME_LIKE = 0.5
"""The share of distinct values from which a column may name things."""
SECOND_KEYS_TRIED = 6
SECOND_KEY_AGREEMENT = 0.6


class Shortlist:
    """Ranks pairs of key columns by what they share and by what their table may offer."""

    def __init__(self, overlaps: Iterable[Overlap], targets: Collection[str]) -> None:
        self._overlaps = list(overlaps)
        self._by_table: dict[str, list[Overlap]] = defaultdict(list)
        self._offers: dict[str, dict[str, float]] = defaultdict(dict)
        for overlap in self._overlaps:
            self._by_table[overlap.table.name].append(overlap)
            if overlap.ours.name in targets:
                offers = self._offers[overlap.table.name]
                offer = overlap.naming if overlap.ours.numeric else overlap.containment
                offers[overlap.ours.name] = max(offer, offers.get(overlap.ours.name, 0))
        self._targets = targets

    def exact(self) -> list[Overlap]:
        """The likeliest pairs of key columns, by their shared values."""
        keys = [overlap for overlap in self._overlaps if self._may_be_key(overlap)]
        return _best(keys, self._exact_promise, EXACT_PER_COLUMN)

    def fuzzy(self) -> list[Overlap]:
        """The likeliest pairs of key columns, by their shared words."""
        keys = [o for o in self._overlaps if o.word_share and o.ours.wordy and self._serves(o)]
        return list(filter(wordy, _best(keys, self._fuzzy_promise, FUZZY_PER_COLUMN)))

    def holders(self, target: str) -> list[Overlap]:
        """The lake columns that hold many of a target's values, the most first."""
        held = [o for o in self._overlaps if o.ours.name == target]
        held = [overlap for overlap in held if overlap.containment >= HOLDS_TARGET]
        return sorted(held, key=lambda overlap: -overlap.containment - overlap.naming)

    def names(self, target: str, ours: Iterable[Cells]) -> list[Overlap]:
        """Pairs of columns that name things, in the tables that hold a target's values."""
        pairs = [
            Overlap(mine, holder.table, theirs, 0, 0)
            for holder in self.holders(target)[:NAME_PAIRS]
            for mine, theirs in product(ours, holder.table.columns.values())
            if mine is not holder.ours and theirs is not holder.theirs
            if min(mine.distinctness, theirs.distinctness) >= NAME_LIKE
        ]
        return sorted(filter(wordy, pairs), key=lambda key: -key.naming)[:NAME_PAIRS]

    def as_of(
        self, target: Cells, dates: Sequence[Cells], dated: Mapping[Table, Sequence[Cells]]
    ) -> Iterator[list[Overlap]]:
        """A pair of dates and up to two further keys, in the tables that may hold a target."""
        held = {t: max(heading_similarity(target.name, name) for name in t.columns) for t in dated}
        for overlap in overlaps({target.name: target}, dated):
            held[overlap.table] = max(held[overlap.table], overlap.containment)
        for table in sorted((t for t in held if held[t] >= HOLDS_TARGET), key=lambda t: -held[t]):
            groups = [
                key
                for key in self._by_table[table.name]
                if key.ours.name != target.name and key.ours not in dates
                if key.containment >= HOLDS_TARGET and key.theirs.distinctness < 1
            ]
            groups = sorted(groups, key=lambda key: -key.containment - key.naming)[:KEYS_PER_TABLE]
            for size, ours, theirs in product(range(3), dates, dated[table]):
                for more in combinations(groups, size):
                    yield [Overlap(ours, table, theirs, 0, 0), *more]

    def second_keys(self, first: Overlap, joiner: Joiner) -> list[Overlap]:
        """The pairs that mostly agree where `first` matches, those that narrow it most first.

        Of two columns that could each be a key, the more varied one goes first.
        """
        others = [
            other
            for other in self._by_table[first.table.name]
            if other.ours is not first.ours and other.theirs is not first.theirs
            if other.shared >= MIN_SHARED
            if other.containment >= HOLDS_TARGET or other.naming >= SAME_NAME
            if len(other.ours.keys) <= len(first.ours.keys) or not self._may_be_key(other)
        ]
        others.sort(key=lambda other: -other.naming - other.shared / len(other.theirs.keys))
        ranks = {}
        for other in others[:SECOND_KEYS_TRIED]:
            join = Join(table=first.table.name, keys=(first.pair, other.pair))
            matches = joiner.run(join, [first.ours, other.ours])
            held = other.ours.known & np.isin(other.ours.row_keys, other.theirs.keys)
            scores = matches.best(len(first.ours.codes))[1][held]
            agreeing = np.count_nonzero(scores == 1)
            if agreeing >= max(SECOND_KEY_AGREEMENT * np.count_nonzero(scores), MIN_SHARED):
                partners = np.count_nonzero(matches.scores == 1) / agreeing
                ranks[other] = round(partners, 1), -other.naming, -agreeing
        return sorted(ranks, key=ranks.__getitem__)

    def _serves(self, key: Overlap) -> bool:
        return any(target != key.ours.name for target in self._targets)

    def _may_be_key(self, key: Overlap) -> bool:
        if key.shared < MIN_SHARED or key.containment < MIN_CONTAINMENT or not self._serves(key):
            return False
        if not key.ours.numeric:
            return True
        # Counts overlap with everything, so a number must also look like an identifier.
        if np.any(key.ours.numbers % 1 > 0):
            return key.naming == 1 and key.ours.distinctness > COORDINATE_DISTINCTNESS
        least = HOLDS_TARGET if key.ours.distinctness > MOSTLY else FOREIGN_KEY_CONTAINMENT
        refers = key.theirs.distinctness > MOSTLY and key.containment >= least
        return key.naming >= SAME_NAME or refers or _jaccard(key) > MOSTLY

    def _offer(self, key: Overlap) -> float:
        """The most that the key's table seems to hold of any other target."""
        offers = self._offers[key.table.name]
        return max((offers[name] for name in offers if name != key.ours.name), default=0.0)

    def _exact_promise(self, key: Overlap) -> float:
        shared = _jaccard(key) if key.ours.numeric else key.containment
        variety = np.log1p(key.shared) / 5
        return shared + variety + key.naming / 2 + self._offer(key)

    def _fuzzy_promise(self, key: Overlap) -> float:
        return key.word_share * (0.25 + self._offer(key)) * (1 + key.naming)


def wordy(key: Overlap) -> bool:
    """Whether both columns hold words, which alone can match inexactly."""
    return key.ours.wordy and key.theirs.wordy


def _jaccard(key: Overlap) -> float:
    return key.shared / max(len(key.ours.keys) + len(key.theirs.keys) - key.shared, 1)


def _best(keys: Sequence[Overlap], promise: Callable[[Overlap], float], most: int) -> list[Overlap]:
    """At most `most` keys for each of our columns, and not all from one table."""
    taken: Counter[tuple[str, ...]] = Counter()
    best = []
    for key in sorted(keys, key=promise, reverse=True):
        column, in_table = (key.ours.name,), (key.ours.name, key.table.name)
        if taken[column] < most and taken[in_table] < KEYS_PER_TABLE:
            taken.update([column, in_table])
            best.append(key)
    return best[:MAX_JOINS]
