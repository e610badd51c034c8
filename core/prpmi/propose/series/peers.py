"""Propose what the rest of a row's group has, in a column that some groups lack altogether.

Every other method is then graded on groups that it has not seen. This one speaks only where the
group has known values, which lets the chooser tell the two kinds of gap apart.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from prpmi.gaps.cells import group_keys, listed
from prpmi.gaps.groups import Grouping
from prpmi.profile.rows import Rows
from prpmi.propose.records import (
    Candidates,
    Citation,
    Estimates,
    Examples,
    Learned,
    Lesson,
    Proposal,
    Questions,
)
from prpmi.propose.series.posing import share_alone
from prpmi.shared.arrays import Floats, Ints, Texts

MOST_CANDIDATES = 5
NEARLY_ALL = 0.99
UNKNOWN = "\x1e"
"""The key of known cells whose group is not known. No row has it."""


@dataclass(frozen=True)
class Peers:
    """The known cells of one column, with their groups."""

    method: ClassVar[str] = "same group"

    columns: tuple[str, ...]
    keys: Texts
    texts: Texts
    numbers: Floats | None

    @cached_property
    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"key": self.keys, "text": self.texts, "number": self.numbers})

    def propose(self, questions: Questions) -> Proposal:
        """The mean of each cell's group, or its commonest values."""
        keys = np.array(group_keys(questions.rows, self.columns), dtype=object)
        return self.answer(questions.rows, self.consult(self._table, keys, np.arange(len(keys))))

    def consult(self, table: pd.DataFrame, keys: Texts, cells: Ints) -> pd.DataFrame:
        """What the groups in `table` hold for each of `cells`, and how many rows say so."""
        if self.numbers is not None:
            held = table.groupby("key")["number"].agg(["mean", "size"]).reset_index()
        else:
            held = table.groupby(["key", "text"]).size().reset_index(name="votes")
            held["size"] = held.groupby("key")["votes"].transform("sum")
            held = held.sort_values("votes", ascending=False, kind="stable")
            held = held.groupby("key").head(MOST_CANDIDATES)
        asked = pd.DataFrame({"key": keys[cells], "cell": cells})
        return asked.astype({"key": object}).merge(held.astype({"key": object}), on="key")

    def answer(self, rows: Rows, found: pd.DataFrame) -> Proposal:
        """The proposal for what `consult` found."""
        cells, sizes = found["cell"].to_numpy(), found["size"].to_numpy()

        def cite(cell: int) -> Citation:
            group = listed([f"{name} {rows.text[name][cell]}" for name in self.columns])
            return Citation(f"other rows with {group}")

        if self.numbers is None:
            chances = found["votes"].to_numpy() / (sizes + 1)
            values = found["text"].to_numpy(dtype=object)
            return Candidates(cells, values, chances, lambda entry: cite(cells[entry]))
        means = np.full(len(rows), np.nan)
        means[cells] = found["mean"]
        return Estimates(means, cite)

    def held_back(self, rows: Rows, folds: Ints, asked: Ints) -> Proposal:
        """Answer the `asked` of the known cells themselves, each from the other folds."""
        found = [
            self.consult(self._table[folds != fold], self.keys, asked[folds[asked] == fold])
            for fold in np.unique(folds)
        ]
        return self.answer(rows, pd.concat(found).sort_values("cell", kind="stable"))


def learn_peers(lesson: Lesson, examples: Examples, grouping: Grouping) -> Learned | None:
    """Keep the column's known cells by group, unless all its gaps lie in groups with none."""
    if grouping.share > NEARLY_ALL:
        return None
    positions, name = examples.positions, examples.questions.column.name
    keys = np.array(group_keys(lesson.rows.take(positions), grouping.columns), dtype=object)
    keys[grouping.groups[positions] < 0] = UNKNOWN
    peers = Peers(grouping.columns, keys, examples.answers, examples.numbers)
    chance = np.random.default_rng(lesson.settings.seed).random(len(examples))
    asked = np.flatnonzero((chance >= share_alone(grouping.share, len(chance))) & (keys != UNKNOWN))
    held_back = peers.held_back(examples.questions.rows, lesson.folds[positions], asked)
    reliance = dict.fromkeys(grouping.columns, 1 / len(grouping.columns))
    return Learned(name, peers, held_back, reliance=reliance)
