"""What the choosers hand on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from prpmi.propose.records import Citation, Proposal, Questions
from prpmi.shared.arrays import Bools, Floats, Texts

RANKS = 5
_Z = 1.645
_FEW_FILLS = 30


@dataclass(frozen=True)
class Choices:
    """The best values for each of a column's questions."""

    values: Texts
    """(cells, RANKS), best first, with "" past the last."""
    confidences: Floats
    """(cells, RANKS): the chance that each value is right, or for a number, close."""
    explain: Callable[[int], tuple[str, Citation]]
    """Gives the method and citation of a cell's best value."""
    bounds: Floats | None = None
    """(cells, 2): a 90% interval, in a numeric column."""


class Chooser(Protocol):
    """Picks among the proposals for one column."""

    @property
    def shares(self) -> tuple[float, ...]:
        """Each proposer's weight in the result."""

    def choose(self, questions: Questions, proposals: Sequence[tuple[str, Proposal]]) -> Choices:
        """Choose for each question, given each proposer's method and proposal."""


@dataclass(frozen=True)
class Grades:
    """How a chooser did on held-back cells that it had not learned from."""

    confidences: Floats
    right: Bools
    """For a number: whether the fill was close."""
    errors: Floats | None = None
    """Fill less truth, in a numeric column."""

    def __len__(self) -> int:
        return len(self.right)

    def accuracy(self) -> float:
        """The share that was right."""
        return float(self.right.mean()) if len(self) else 0.0

    def interval(self, fills: float = np.inf) -> tuple[float, float]:
        """A 90% Wilson interval for the accuracy of so many `fills` like these cells.

        For a handful of fills that would span nearly everything, so it is for the long run.
        """
        count = len(self) if fills < _FEW_FILLS else 1 / (1 / len(self) + 1 / fills)
        share, widening = self.accuracy(), _Z**2 / count
        centre = (share + widening / 2) / (1 + widening)
        half = np.sqrt(widening * (share * (1 - share) + widening / 4)) / (1 + widening)
        return float(centre - half), float(centre + half)

    def threshold(self, precision: float) -> float:
        """The lowest confidence whose fills reach `precision`; infinite if none does.

        They must reach it both as counted, with one more wrong fill thrown in, and as their
        confidences promise, so that a lucky handful sets no threshold.
        """
        order = np.argsort(-self.confidences, kind="stable")
        ranked, counts = self.confidences[order], np.arange(1, len(self) + 1)
        counted = np.cumsum(self.right[order]) / (counts + 1)
        promised = np.cumsum(ranked) / counts
        last_of_tie = np.append(np.diff(ranked) < 0, True)[: len(self)]
        reached = ranked[(np.minimum(counted, promised) >= precision) & last_of_tie]
        return float(reached[-1]) if len(reached) else np.inf
