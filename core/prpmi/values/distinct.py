"""Work on each distinct cell once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import count
from typing import TypeVar

import numpy as np

from prpmi.shared.arrays import Ints, Texts

T = TypeVar("T", bound=Hashable)

SAMPLE = 1_000
"""How many distinct texts it takes to learn a column's spelling."""


def factorize(texts: Texts) -> tuple[list[str], Ints]:
    """The distinct texts, and each cell's position among them."""
    places = defaultdict[str, int](count().__next__)
    positions = np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))
    return list(places), positions


def sample(counts: Mapping[str, int]) -> dict[str, int]:
    """An even spread of the distinct texts with their counts, whatever the order of the rows."""
    return {text: counts[text] for text in sorted(counts)[:: len(counts) // SAMPLE + 1]}


def tally(votes: Iterable[tuple[T, int]]) -> Counter[T]:
    """Add up pairs of a choice and its count."""
    totals: dict[T, int] = {}
    for choice, weight in votes:
        totals[choice] = totals.get(choice, 0) + weight
    return Counter(totals)


def commonest(votes: Iterable[tuple[T, int]], default: T) -> T:
    """The choice with the highest total count. A tie does not depend on the order of votes."""
    totals = tally(votes)
    return min(totals, key=lambda choice: (-totals[choice], str(choice)), default=default)


def agreed(votes: Iterable[T | None]) -> T | None:
    """What most votes say, if any choice leads."""
    ranked = Counter(vote for vote in votes if vote is not None).most_common(2)
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]) else None
