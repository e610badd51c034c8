"""What a denoiser predicts for a column: a standardised number, or one of its common values."""

from dataclasses import dataclass

import numpy as np

from prpmi.propose.denoiser.features import Classes
from prpmi.propose.denoiser.moments import measure, tame
from prpmi.propose.records import Examples
from prpmi.shared.arrays import Floats

MIN_COVERAGE = 0.7
"""The common values must cover this share of a category's cells."""


@dataclass(frozen=True)
class Target:
    """How a column's answers become labels."""

    classes: Classes | None = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def values(self) -> tuple[str, ...] | None:
        """The classes that can be proposed, or None for a number."""
        return self.classes.values if self.classes else None

    def encode(self, examples: Examples) -> Floats:
        """The label of each example."""
        if self.classes:
            return np.array(self.classes.encode(examples.answers), dtype=np.float64)
        return (tame(np.asarray(examples.numbers)) - self.centre) / self.scale

    def count(self, examples: Examples) -> int:
        """The number of class labels, which is 0 for a number."""
        return int(self.encode(examples).max()) + 1 if self.classes else 0


def target_of(examples: Examples, max_classes: int) -> Target | None:
    """The target for a column, or None if it is constant or has too many values to choose among."""
    column = examples.questions.column
    if len(set(examples.answers)) < 2:
        return None
    if examples.numbers is not None:
        return Target(None, *map(float, measure(tame(examples.numbers))))
    classes = Classes.common(column.name, examples.answers, max_classes)
    target = Target(classes)
    covered = np.mean(target.encode(examples) < len(classes.values))
    repeats = len(classes.values) < len(examples)
    return target if covered >= MIN_COVERAGE and repeats else None
