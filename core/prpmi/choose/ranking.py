"""Rank each cell's candidates."""

import numpy as np
import pandas as pd

from prpmi.choose.records import RANKS
from prpmi.propose.records import Candidates
from prpmi.shared.arrays import Floats, Ints, Texts


def ranked(offer: Candidates, count: int) -> tuple[Texts, Floats]:
    """The best values of each of `count` cells, and their chances, as (cells, RANKS)."""
    # Equal chances go by spelling, so that the batch cannot decide a tie.
    spelling = pd.factorize(offer.values, sort=True)[0]
    order = np.lexsort((spelling, -offer.probabilities.round(6), offer.cells))
    cells = offer.cells[order]
    ranks = np.arange(len(cells)) - np.searchsorted(cells, cells)
    kept = ranks < RANKS
    values, chances = np.full((count, RANKS), "", dtype=object), np.zeros((count, RANKS))
    values[cells[kept], ranks[kept]] = offer.values[order][kept]
    chances[cells[kept], ranks[kept]] = offer.probabilities[order][kept]
    return values, chances


def backing(offer: Candidates, chosen: Texts) -> Ints:
    """Each cell's entry for its chosen value, or -1."""
    entries = np.full(len(chosen), -1)
    matches = np.flatnonzero(offer.values == chosen[offer.cells])
    entries[offer.cells[matches]] = matches
    return entries
