"""Work on each distinct cell once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

import numpy as np

from prpmi.shared.arrays import Ints, Texts

T = TypeVar("T", bound=Hashable)

SAMPLE = 1_000
"""How many distinct texts it takes to learn a column's spelling."""


def factorize(texts: Texts) -> tuple[list[str], Ints]:
    """The distinct texts, and each cell's position among them."""
    cells = list(texts)
    distinct = list(dict.fromkeys(cells))
    if len(distinct) == len(cells):
        return distinct, np.arange(len(cells))
    positions = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def sample(counts: Mapping[str, int]) -> dict[str, int]:
    """An even spread of the distinct texts with their counts, whatever the order of the rows."""
    return {text: counts[text] for text in sorted(counts)[:: len(counts) // SAMPLE + 1]}


def tally(votes: Iterable[tuple[T, int]]) -> Counter[T]:
    """Add up pairs of a choice and its count."""
    totals: Counter[T] = Counter()
    for choice, count in votes:
        totals[choice] += count
    return totals


def commonest(votes: Iterable[tuple[T, int]], default: T) -> T:
    """The choice with the highest total count. A tie does not depend on the order of votes."""
    totals = tally(votes)
    return min(totals, key=lambda choice: (-totals[choice], str(choice)), default=default)
