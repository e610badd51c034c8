"""Measure what a joined column says about a target, on the known cells.

Evidence is in nats: the log of how much likelier the known cells are with the column than with a
shuffled join. A shuffled join reaches `e` with a chance under exp(-e), whatever the column.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy.special import entr, gammaln

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi_plugins.lake.cells import Cells


def cramers_v(first: Ints, second: Ints) -> float:
    """Cramér's V of two arrays of codes from 0 up, with Bergsma's bias correction.

    It runs from 0 (independent) to 1. Uncorrected, a column of unique values would score 1
    against anything; here it scores 0.
    """
    size = len(first)
    first_counts, second_counts = np.bincount(first), np.bincount(second)
    rows, columns = np.count_nonzero(first_counts), np.count_nonzero(second_counts)
    if min(rows, columns) < 2 or max(rows, columns) == size:
        return 0.0
    width = len(second_counts)
    pairs, counts = np.unique(first.astype(np.int64) * width + second, return_counts=True)
    phi_squared = (counts**2 / (first_counts[pairs // width] * second_counts[pairs % width])).sum()
    excess = phi_squared - 1 - (rows - 1) * (columns - 1) / (size - 1)
    room = min(levels - (levels - 1) ** 2 / (size - 1) for levels in (rows, columns)) - 1
    return math.sqrt(min(max(excess / room, 0.0), 1.0))


MIN_CRAMERS_V = 0.1
MIN_AGREEMENT = 0.15
MIN_MAPPED = 8
BINS = 8
LEAST_UNEXPLAINED = 0.001
CLOSE = 0.005
"""Numbers agree within this share of their size or of the column's spread, whichever is less."""
PRIOR_CELLS = np.array([[1.0], [8.0]])
"""How many cells' worth of the target's overall shares each value starts from."""
WORDY = 0.5
"""A text column with a greater share of distinct values is judged by its words."""


@dataclass(frozen=True, eq=False)
class Target:
    """The sampled cells of a column to fill."""

    cells: Cells
    numeric: bool
    folds: Ints

    @cached_property
    def labels(self) -> Ints:
        """Each row's class: its value, or for a number its quantile."""
        if self.numeric:
            return _bins(self.cells.row_numbers)
        return pd.factorize(self.cells.row_keys)[0]

    @cached_property
    def size(self) -> int:
        """The number of known cells."""
        return int(np.count_nonzero(self.cells.known))

    @cached_property
    def entropy(self) -> float:
        """The most nats that there are to gain on a typical cell."""
        return float(entr(np.bincount(self.labels[self.cells.known]) / self.size).sum())

    @cached_property
    def tolerances(self) -> Floats:
        """How far from each row's number another may be and still agree."""
        numbers = self.cells.row_numbers
        return CLOSE * np.minimum(np.abs(numbers), np.nanstd(numbers))


@dataclass(frozen=True, eq=False)
class Pairing:
    """Known cells of a target, beside the values that a join brings them."""

    target: Target
    column: Cells
    ours: Ints
    theirs: Ints
    scores: Floats

    @cached_property
    def hits(self) -> Bools:
        """Where the joined value is the known one."""
        if self.target.numeric:
            errors = self.column.row_numbers[self.theirs] - self.target.cells.row_numbers[self.ours]
            return np.abs(errors) <= self.target.tolerances[self.ours]
        return self.column.row_keys[self.theirs] == self.target.cells.row_keys[self.ours]

    @property
    def agreement(self) -> float:
        """The share of hits, with surer matches counting more."""
        return float(np.average(self.hits, weights=self.scores**2))

    def where(self, kept: Bools) -> "Pairing":
        """The pairing of some of these cells."""
        return replace(
            self, ours=self.ours[kept], theirs=self.theirs[kept], scores=self.scores[kept]
        )

    def copy_evidence(self) -> float:
        """The evidence that the column holds the target's own values."""
        if not self.hits.any() or self.agreement < MIN_AGREEMENT:
            return 0.0
        trust = np.minimum(self.agreement * self.scores, 0.95)
        return float(np.log(1 - trust + trust * self.hits / self._chances()).sum())

    def mapping_evidence(self) -> float:
        """The evidence that the column's values, or words, go with the target's.

        It is the likelihood of predicting each cell from those before it, so that every cell is
        held back from its own prediction. Cramér's V first drops the plainly unrelated.
        """
        if len(self.ours) < MIN_MAPPED:
            return 0.0
        cells, tokens = self._tokens
        labels = self.target.labels[self.ours][cells]
        if not len(cells) or cramers_v(tokens, labels) < MIN_CRAMERS_V:
            return 0.0
        shares = np.bincount(labels) / len(labels)
        pairs, counts = np.unique(tokens * len(shares) + labels, return_counts=True)
        priors = PRIOR_CELLS * shares[pairs % len(shares)]
        sizes = np.bincount(tokens)
        likelihoods = (gammaln(priors + counts) - gammaln(priors)).sum(axis=1)
        likelihoods -= (gammaln(PRIOR_CELLS + sizes) - gammaln(PRIOR_CELLS)).sum(axis=1)
        repeats = max(len(cells) / len(self.ours), 1)  # a cell's words are not independent
        evidence = float(likelihoods.max() - np.log(shares[labels]).sum()) / repeats
        return max(evidence, self._trend_evidence())

    def mapped_agreement(self) -> float:
        """How often a mapping that was learned on the other folds gives the right class."""
        cells, tokens = self._tokens
        rows = self.ours[cells]
        pairs = pd.DataFrame({"cell": cells, "token": tokens, "label": self.target.labels[rows]})
        right = 0
        for fold in np.unique(self.target.folds[rows]):
            held = self.target.folds[rows] == fold
            counts = pairs[~held].value_counts(["token", "label"])
            purity = counts / (counts.groupby("token").transform("sum") + 1)
            guesses = pairs[held].merge(purity.rename("purity").reset_index(), on="token")
            best = guesses.sort_values("purity").drop_duplicates("cell", keep="last")
            right += int((best["label_x"] == best["label_y"]).sum())
        return right / len(self.ours)

    def _trend_evidence(self) -> float:
        """The evidence that two numbers rise or fall together, which quantiles understate."""
        if not (self.target.numeric and self.column.numeric):
            return 0.0
        pair = np.array(
            [self.target.cells.row_numbers[self.ours], self.column.row_numbers[self.theirs]]
        )
        ranks = [np.sort(numbers).searchsorted(numbers) for numbers in pair]
        if not all(map(np.any, ranks)):
            return 0.0
        unexplained = max(1 - np.corrcoef(ranks)[0, 1] ** 2, LEAST_UNEXPLAINED)
        return float(-(len(self.ours) - 2) / 2 * np.log(unexplained) - np.log(len(self.ours)))

    def _chances(self) -> Floats:
        """How often a shuffled join would hit each cell: by any lake row, or any joined one."""
        joined: Floats | Ints
        low: Floats | Ints
        high: Floats | Ints
        if self.target.numeric:
            truth, joined = self.target.cells.row_numbers[self.ours], self.column.row_numbers
            slack = self.target.tolerances[self.ours]
            low, high = truth - slack, truth + slack
        else:
            joined = self.column.row_keys
            low = high = self.target.cells.row_keys[self.ours]
        pools = np.sort(joined[self.column.known]), np.sort(joined[self.theirs])
        in_lake, in_joined = (p.searchsorted(high, "right") - p.searchsorted(low) for p in pools)
        elsewhere = (in_joined - self.hits) / len(self.ours)
        return np.maximum(np.maximum(in_lake, 1) / len(pools[0]), elsewhere)

    @cached_property
    def _tokens(self) -> tuple[Ints, Ints]:
        """Pairs of a cell and a class of its joined value: the value, a quantile or a word."""
        cells = np.arange(len(self.ours))
        if self.column.numeric and len(self.column.keys) > BINS**2:
            return cells, _bins(self.column.row_numbers[self.theirs])
        tokens, values = pd.factorize(self.column.row_keys[self.theirs])
        if self.column.numeric or len(values) <= WORDY * len(cells):
            return cells, tokens
        split = pc.split_pattern(self.column.plain.take(self.column.codes[self.theirs]), " ")
        words = split.flatten()
        spelt = pc.utf8_is_alpha(words).to_numpy(zero_copy_only=False)
        cells = pc.list_parent_indices(split).to_numpy()
        tokens = words.dictionary_encode().indices.to_numpy().astype(np.int64)
        kept = spelt & ~pd.Index(tokens * len(self.ours) + cells).duplicated()
        return cells[kept], tokens[kept]


def _bins(numbers: Floats) -> Ints:
    """Each number's quantile, with a class apart for NaN."""
    present = np.sort(numbers[~np.isnan(numbers)])
    edges = present[np.arange(1, BINS) * len(present) // BINS] if len(present) else present
    return np.where(np.isnan(numbers), BINS, edges.searchsorted(numbers, "right"))
