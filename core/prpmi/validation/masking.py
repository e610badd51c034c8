"""Masked copies of rows to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.plugins.protocols import Masking
from prpmi.shared.arrays import Bools, Ints
from prpmi.types import LabeledSamples, TrainingData

OVERLAYS = ((0.16, 3), (0.04, 8))
"""The share of copies that also take the hidden cells of so many other copies."""


@dataclass(frozen=True)
class Masker:
    """The chosen masking strategy, applied to one table."""

    strategy: Masking
    columns: tuple[str, ...]
    known: Bools

    @classmethod
    def of(cls, data: TrainingData) -> "Masker":
        """Build the strategy that the settings name."""
        strategy, columns = data.masking(), tuple(data.columns)
        known = np.column_stack([data.rows.known(name) for name in columns])
        return cls(strategy, columns, known)

    def draw(self, copies: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
        """The row and the hidden cells (copies, columns) of each copy, in random order.

        A few copies overlay several masks, so that a record with most fields blank is no surprise.
        """
        rows, masks = self.strategy(self.known, self.columns, copies, rng)
        hidden, lots = masks.copy(), rng.random(len(rows))
        for share, others in OVERLAYS:
            chosen = np.flatnonzero(lots < share)
            hidden[chosen] |= masks[rng.choice(len(rows), (others, len(chosen)))].any(axis=0)
        order = rng.permutation(len(rows))
        return rows[order], hidden[order]

    def positions(self, sources: Sequence[str]) -> Ints:
        """Where the named columns are in a mask."""
        return np.array([self.columns.index(name) for name in sources], dtype=np.intp)


def copies_of(
    examples: LabeledSamples, masker: Masker, copies: tuple[Ints, Bools], sources: Sequence[str]
) -> tuple[Ints, Bools]:
    """A column's training set: its examples as they are, then their masked `copies`.

    Returns the example behind each row, and which features, from the columns `sources`, it hides.
    """
    rows, hidden = copies
    example_at = np.full(len(masker.known), -1)
    example_at[examples.positions] = np.arange(len(examples))
    kept = example_at[rows] >= 0
    unmasked = np.zeros((len(examples), len(sources)), dtype=bool)
    return (
        np.concatenate([np.arange(len(examples)), example_at[rows][kept]]),
        np.concatenate([unmasked, hidden[kept][:, masker.positions(sources)]]),
    )
