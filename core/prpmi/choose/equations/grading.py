"""Count what the rules settle into a column's held-back grades."""

from collections import Counter
from dataclasses import dataclass
from typing import cast

import numpy as np

from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.records import Grades
from prpmi.propose.records import Examples
from prpmi.shared.arrays import Bools, Floats


@dataclass(frozen=True)
class Ruled:
    """How the rules do on a numeric column's examples."""

    settled: Bools
    grades: Grades | None
    reliance: dict[str, float]

    @classmethod
    def of(cls, book: Rulebook, examples: Examples) -> "Ruled":
        """Derive the examples whose rows allow it."""
        name, rows = examples.questions.column.name, examples.questions.rows
        settled = np.zeros(len(examples), dtype=bool)
        found = next(book.derive(rows, {name: ~settled}), None)
        if found is None:
            return cls(settled, None, {})
        settled[found.cells] = True
        errors = found.values - cast(Floats, examples.numbers)[found.cells]
        grades = Grades(found.confidences, book.scales[name].close(errors), errors)
        used = Counter(n for rule in found.rules if rule for n in rule.columns if n != name)
        return cls(settled, grades, {other: count / used.total() for other, count in used.items()})

    def beside(self, others: Grades) -> Grades:
        """These grades joined in their true proportion to `others`, of some unsettled examples."""
        ours, unsettled = self.grades, int((~self.settled).sum())
        if ours is None:
            return others
        count = round(len(ours) * len(others) / unsettled) if len(others) else len(ours)
        return Grades(
            np.append(others.confidences, ours.confidences[:count]),
            np.append(others.right, ours.right[:count]),
            np.append(cast(Floats, others.errors), cast(Floats, ours.errors)[:count]),
        )
