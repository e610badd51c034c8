"""A join as it was tried on a sample of the rows, and a column that it turned up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prpmi.shared.arrays import Bools, Floats, Ints
from prpmi_plugins.lake.cells import MOSTLY, Cells
from prpmi_plugins.lake.profile import Table
from prpmi_plugins.lake.records import Join, Lookup
from prpmi_plugins.lake.worth import Pairing, Target

DIRECT_AGREEMENT = 0.5


@dataclass(frozen=True, eq=False)
class Trial:
    """A join, run on the sample."""

    join: Join
    table: Table
    keys: Sequence[Cells]
    rows: Ints
    """The best lake row for each sampled row, or -1."""
    scores: Floats
    via: Lookup | None = None

    def covered(self, column: Cells) -> Bools:
        """The sampled rows to which `column` brings a value."""
        return column.codes_at(self.rows) >= 0

    def above(self, score: float) -> "Trial":
        """This trial without the matches that score `score` or less."""
        join = self.join.model_copy(update={"least_score": score})
        return replace(self, join=join, rows=np.where(self.scores > score, self.rows, -1))

    def witnesses(self, target: Target) -> Ints:
        """The matched rows with a known cell. Those that meet one lake row count as one."""
        rows = np.flatnonzero(target.cells.known & (self.rows >= 0))
        rows = rows[np.argsort(-self.scores[rows], kind="stable")]
        return rows[~pd.Index(self.rows[rows]).duplicated()]

    @cached_property
    def offered(self) -> list[Cells]:
        """The table's columns, less the keys and those that only echo them."""
        keys = [theirs for _, theirs in self.join.keys]
        ours = np.flatnonzero(self.rows >= 0)
        asked = np.array([key.row_keys[ours] for key in self.keys])
        return [
            cells
            for name, cells in self.table.columns.items()
            if name not in keys
            if (cells.row_keys[self.rows[ours]] == asked).sum(axis=1).max() < MOSTLY * len(ours)
        ]

    def lookup(self, column: Cells, direct: bool, agreement: float | None) -> Lookup:
        """The record of using `column` through this join."""
        covered = self.covered(column)
        met = self.table.columns[self.join.keys[0][1]].row_keys[self.rows[covered]]
        return Lookup(
            join=self.join,
            column=column.name,
            direct=direct,
            coverage=float(covered.mean()),
            inexact=float(np.mean(met != self.keys[0].row_keys[covered])),
            agreement=agreement,
            via=self.via,
        )


@dataclass(frozen=True, eq=False)
class Finding:
    """A joined column with some evidence for it."""

    trial: Trial
    pairing: Pairing
    evidence: float
    copied: bool

    @cached_property
    def covered(self) -> Bools:
        """The sampled rows to which it brings a value."""
        return self.trial.covered(self.pairing.column)

    @cached_property
    def whole(self) -> Pairing:
        """The pairing of every known cell that it covers, and not just of the witnesses."""
        rows = np.flatnonzero(self.covered & self.pairing.target.cells.known)
        theirs, scores = self.trial.rows[rows], self.trial.scores[rows]
        return replace(self.pairing, ours=rows, theirs=theirs, scores=scores)

    @property
    def novelty(self) -> float:
        """Witnesses over known cells. Where keys repeat, our own rows tell as much."""
        return len(self.pairing.ours) / len(self.whole.ours)

    @property
    def direct(self) -> bool:
        """Whether it holds the target's own values, more often than not."""
        return self.copied and self.whole.agreement >= DIRECT_AGREEMENT

    @cached_property
    def recovered(self) -> Bools:
        """The sampled rows whose known value it states."""
        right = np.zeros(len(self.covered), bool)
        right[self.whole.ours] = self.whole.hits
        return right

    def lookup(self, decimal_comma: bool = False) -> Lookup:
        """The record of using this column, for a target with a `decimal_comma` or without."""
        agreement = self.whole.hits.mean() if self.copied else self.pairing.mapped_agreement()
        lookup = self.trial.lookup(self.pairing.column, self.direct, float(agreement))
        return lookup.model_copy(update={"decimal_comma": decimal_comma and self.copied})
