"""The other columns of a row, as numbers whose movements may go with the target's."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.propose.records import Lesson
from prpmi.shared.arrays import Floats

MOST_VALUES = 12
"""A category with more values is not read."""
MOST_COMPANIONS = 8
DEVIATIONS = 3
"""A correlation must be this many standard errors from 0."""


@dataclass(frozen=True)
class Companions:
    """Number columns as they are, and each value of a category as 0 or 1."""

    columns: tuple[str, ...]
    values: tuple[str, ...]
    """The value of each category, and "" for a number."""

    @classmethod
    def of(cls, lesson: Lesson) -> "Companions":
        """All that can move within a series."""
        timeline, rows = lesson.timeline, lesson.rows
        placing = (*timeline.time, *timeline.entity) if timeline else ()
        pairs = []
        for name in lesson.columns:
            if name in rows.numbers:
                pairs.append((name, ""))
            elif len(counts := Counter(rows.text[name][rows.known(name)])) <= MOST_VALUES:
                pairs += [(name, value) for value in sorted(counts)[len(counts) == 2 :]]
        pairs = [pair for pair in pairs if pair[0] not in placing]
        return cls(tuple(name for name, _ in pairs), tuple(value for _, value in pairs))

    def encode(self, rows: Rows) -> Floats:
        """Each row's numbers (rows, companions), with NaN where a cell is not known."""
        numbers = [
            np.where(rows.known(name), rows.text[name] == value, np.nan)
            if value
            else rows.numbers[name]
            for name, value in zip(self.columns, self.values, strict=True)
        ]
        return np.array(numbers, dtype=np.float64).reshape(len(numbers), len(rows)).T

    def moving_with(self, column: str, changes: Floats, own_changes: Floats) -> "Companions":
        """The few whose `changes` (cells, companions) go most with those of `column`."""
        strengths = np.abs(_tamed(changes).T @ _tamed(own_changes[:, None]))[:, 0]
        strengths[np.array(self.columns, dtype=object) == column] = 0
        best = np.argsort(-strengths, kind="stable")[:MOST_COMPANIONS]
        kept = best[strengths[best] > DEVIATIONS / np.sqrt(max(len(changes), 1))]
        return Companions(tuple(self.columns[i] for i in kept), tuple(self.values[i] for i in kept))


def _tamed(changes: Floats) -> Floats:
    """Columns of unit length about 0, with large changes damped so that none decides alone."""
    roots = np.nan_to_num(np.sign(changes) * np.sqrt(np.abs(changes)))
    roots -= roots.sum(axis=0) / max(len(roots), 1)
    return roots / np.maximum(np.linalg.norm(roots, axis=0), 1e-12)
