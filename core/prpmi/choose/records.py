"""What the choosers hand on."""

from collections.abc import Callable
from dataclasses import dataclass

from prpmi.propose.records import Citation
from prpmi.shared.arrays import Bools, Floats, Texts

RANKS = 5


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


@dataclass(frozen=True)
class Grades:
    """How a chooser did on held-back cells that it had not learned from."""

    confidences: Floats
    right: Bools
    """For a number: whether the fill was close."""
    errors: Floats | None = None
    """Fill less truth, in a numeric column."""
