"""Suggest keys to tables that hold a target's values, though no shared word points there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from prpmi.shared.arrays import Ints
from prpmi_plugins.lake.candidates import wordy
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.judge import Judge
from prpmi_plugins.lake.overlap import MIN_SHARED, Overlap
from prpmi_plugins.lake.trials import Finding

MAX_LEADS = 3
NAME_LIKE = 0.5
"""The share of distinct values from which a column may name things."""
MIN_MISSED = 0.5
"""New tables are tried only while this share of the known cells has no copy."""
MAX_EMBEDDED_KEYS = 3000
EMBEDDED_KEYS_PER_CELL = 100
"""Embedding a lake column must stand to recover a sampled cell for every so many keys."""


@dataclass(frozen=True)
class Lead:
    """A pair of key columns to try."""

    key: Overlap
    hopes: int
    """How many known cells without a copy have their value on a lake row that no join reached."""
    joined: bool
    """Whether this pair is in use already."""

    @property
    def worth_embedding(self) -> bool:
        """Whether the cells to gain justify loading an encoder and running it on the keys."""
        most = min(MAX_EMBEDDED_KEYS, EMBEDDED_KEYS_PER_CELL * self.hopes)
        return len(self.key.theirs.keys) <= most


def leads(judge: Judge, holders: Sequence[Overlap], ours: Mapping[str, Cells]) -> list[Lead]:
    """The most promising keys to the tables of `holders`, the columns that hold known values."""
    target = judge.target.cells
    if judge.target.numeric:
        return []
    copies = [finding for finding in judge.chosen() if finding.copied]
    missed = target.known & ~np.any([copy.covered for copy in copies], axis=0)
    found = []
    for holder in holders[:MAX_LEADS]:
        reaching = [copy for copy in copies if copy.trial.table is holder.table]
        hopes = np.isin(target.row_keys[missed], _unreached(holder.theirs, reaching)).sum()
        if hopes < MIN_SHARED:
            continue
        if reaching and reaching[0].trial.via is None:
            trial = reaching[0].trial
            theirs = holder.table.columns[trial.join.keys[0][1]]
            found.append(Lead(Overlap(trial.keys[0], holder.table, theirs, 0, 0), hopes, True))
        elif missed.sum() >= MIN_MISSED * target.known.sum():
            found += [Lead(key, hopes, False) for key in _name_pairs(holder, ours.values())]
    found = [lead for lead in found if wordy(lead.key)]
    return sorted(found, key=lambda lead: -lead.hopes * (1 + lead.key.naming))[:MAX_LEADS]


def _unreached(column: Cells, copies: Iterable[Finding]) -> Ints:
    spare = np.ones(len(column.codes), bool)
    for copy in copies:
        spare[copy.trial.rows[copy.trial.rows >= 0]] = False
    return column.row_keys[spare]


def _name_pairs(holder: Overlap, ours: Iterable[Cells]) -> Iterator[Overlap]:
    for mine, theirs in product(ours, holder.table.columns.values()):
        apart = mine is not holder.ours and theirs is not holder.theirs
        if apart and min(mine.distinctness, theirs.distinctness) >= NAME_LIKE:
            yield Overlap(mine, holder.table, theirs, 0, 0)
