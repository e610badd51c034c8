"""Masked copies of rows to train on, and the folds held back from training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.plugins.protocols import Masking
from prpmi.propose.records import FOLDS, Examples, Lesson
from prpmi.shared.arrays import Bools, Ints

ENOUGH_HELD_BACK = 500
"""With so many held-back rows, scoring a further fold is not worth a further fit."""
ENOUGH_HELD_BACK_CELLS = 20_000
"""The same for a wide table, whose fits are dear."""
OVERLAYS = ((0.16, 3), (0.04, 8))
"""The share of copies that also take the hidden cells of so many other copies."""


@dataclass(frozen=True)
class Masker:
    """The chosen masking strategy, applied to one table."""

    strategy: Masking
    columns: tuple[str, ...]
    known: Bools

    @classmethod
    def of(cls, lesson: Lesson) -> "Masker":
        """Build the strategy that the settings name."""
        settings, columns = lesson.settings, tuple(lesson.columns)
        strategy = lesson.registry.build(
            "masking strategy", settings.model.masking, settings.plugin_settings
        )
        known = np.column_stack([lesson.rows.known(name) for name in columns])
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
    examples: Examples, masker: Masker, copies: tuple[Ints, Bools], sources: Sequence[str]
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


def held_folds(lesson: Lesson, examples: Examples) -> Ints:
    """The folds to score for one column: all of them if it has few cells, or few groups."""
    folds = np.unique(examples.folds)
    few = examples.grouped or len(examples) < min(ENOUGH_HELD_BACK, len(lesson.rows) / 3)
    return folds if few else folds[: scored_folds(lesson)]


def scored_folds(lesson: Lesson) -> int:
    """How many folds to hold back in turn, starting with fold 0: fewer as the table grows."""
    wanted = min(ENOUGH_HELD_BACK, ENOUGH_HELD_BACK_CELLS / len(lesson.columns))
    return min(FOLDS, math.ceil(wanted * FOLDS / max(len(lesson.rows), 1)))
