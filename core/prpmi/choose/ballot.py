"""Lay several proposers' candidates side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.choose.logit import Options
from prpmi.propose.records import Candidates
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

NONE_OF_THESE = ""
_FLOOR = 1e-3
_SURE = 0.9


@dataclass(frozen=True)
class Ballot:
    """Every value proposed for each cell, and "none of these", sorted by cell."""

    cells: Ints
    values: Texts
    votes: Floats
    """(options, proposers): each proposer's probability."""
    entries: Ints
    """(options, proposers): the option's place in each proposal, or -1."""
    signs: Floats
    """(options, features): the proposers' own features, zero where they did not propose."""

    @classmethod
    def of(cls, proposals: Sequence[Candidates], count: int) -> "Ballot":
        """Merge proposals for the same `count` cells."""
        named = [np.array([NONE_OF_THESE], dtype=object), *(p.values for p in proposals)]
        codes, ids = pd.factorize(np.concatenate(named))
        _, *parts = np.split(codes, np.cumsum([len(values) for values in named[:-1]]))
        keys = [
            proposal.cells.astype(np.int64) * len(ids) + part
            for proposal, part in zip(proposals, parts, strict=True)
        ]
        options = np.unique(np.concatenate([np.arange(count) * len(ids), *keys]))
        cells, value_ids = np.divmod(options, len(ids))
        votes = np.zeros((len(options), len(proposals)))
        entries = np.full(votes.shape, -1)
        signs = [np.zeros((len(options), 0))]
        for index, (proposal, key) in enumerate(zip(proposals, keys, strict=True)):
            places = np.searchsorted(options, key)
            votes[places, index] = proposal.probabilities
            spent = np.bincount(cells[places], proposal.probabilities, minlength=count)
            votes[value_ids == 0, index] = np.maximum(1 - spent, 0)
            entries[places, index] = np.arange(len(places))
            if proposal.features is not None:
                signs.append(np.zeros((len(options), proposal.features.shape[1])))
                signs[-1][places] = proposal.features
        return cls(cells, ids[value_ids], votes, entries, np.nan_to_num(np.hstack(signs)))

    def right(self, answers: Texts) -> Bools:
        """Which option of each cell is right."""
        right = self.values == answers[self.cells]
        missed = np.bincount(self.cells, right, minlength=len(answers)) == 0
        return right | (missed[self.cells] & (self.values == NONE_OF_THESE))

    def options(self, mixture: Floats) -> Options:
        """The options for a logit that starts from a `mixture` of the proposers."""
        none = (self.values == NONE_OF_THESE)[:, None]
        starts = np.flatnonzero(none)
        votes = np.where(none, 0, self.votes)
        leads = np.maximum.reduceat(votes, starts)[self.cells]
        mixed = np.log(self._pooled(mixture) + _FLOOR)[:, None]
        logs = np.log1p(self.votes / _FLOOR) / 3
        of_values = [mixed / 3, logs, votes, (votes == leads) & (votes > 0), self.signs]
        of_none = [np.ones_like(mixed), mixed / 3, logs, leads]
        features = np.hstack([np.hstack(of_values) * ~none, np.hstack(of_none) * none])
        return Options(self.cells, mixed[:, 0], features)

    def _pooled(self, mixture: Floats) -> Floats:
        """The mixed votes. A sure value that no other proposer could list keeps its own vote.

        Methods that choose among known values tie with a copy on every known cell, and then
        outvote it just where it names a new value.
        """
        alone = (self.entries >= 0).sum(axis=1) == 1
        surest = self.votes.max(axis=1)
        kept = np.where(alone & (surest >= _SURE), surest, 0)
        claimed = np.bincount(self.cells, kept)[self.cells]
        return (self.votes @ mixture * np.maximum(1 - claimed, 0) + kept) / np.maximum(claimed, 1)
