"""Shortlist the joins that are worth running."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from prpmi_plugins.lake.cells import MOSTLY
from prpmi_plugins.lake.joins import Joiner
from prpmi_plugins.lake.overlap import MIN_SHARED, Overlap
from prpmi_plugins.lake.records import Join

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
