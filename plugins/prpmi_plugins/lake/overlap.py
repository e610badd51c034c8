"""Find the lake columns that share values or words with ours: the cheap first sieve."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from prpmi.shared.arrays import Ints
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.profile import Table
from prpmi_plugins.lake.similarity import heading_similarity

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
