"""A column's programs, and the chance that what they give for a gap is right."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from prpmi.constraints.rulebook import EXACT
from prpmi.methods.programs.inputs import FEW
from prpmi.methods.programs.language import Expression, Row, columns_read, spell
from prpmi.types import Basis, Candidates, Citation, Samples
from prpmi.values.casing import caseless

_FAILING = 0.1
"""What is left of a program's weight where it has no answer."""
_MISSES = {"cell": 0.5, "if": 0.9, "first_of": 0.9}
"""The misses to expect beside those counted. A copy proves little, and a branch has few cells."""
_USUAL_MISSES, _NOVEL_MISSES = 0.1, 0.4


def shape(text: str) -> str:
    """What is left of a text when only the kinds of its characters count."""
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"[0-9]+", "9", text))


@dataclass(frozen=True)
class Programs:
    """Rival programs that explain the same known cells, the likeliest first."""

    expressions: tuple[Expression, ...]
    weights: tuple[float, ...]
    """They sum to the chance that these are no coincidence."""
    held: int
    tested: int
    shapes: dict[str, frozenset[str]]
    """Those of the known rows, for each text that the first program reads."""
    constants: dict[str, str | None]
    """The cells that were the same in all known rows, and may have a say elsewhere."""
    as_written: bool
    """Whether the first program spells the known cells as they are spelt."""

    def answers(self, row: Row, usual: Mapping[str, str]) -> dict[str, tuple[float, Expression]]:
        """Each answer's chance of being right, and the likeliest program that gives it."""
        weights, programs = defaultdict[str, float](float), dict[str, Expression]()
        for expression, weight in zip(self.expressions, self.weights, strict=True):
            made = row(expression) or ""
            made = usual.get(caseless(made), made) if usual else made
            weights[made] += weight
            programs.setdefault(made, expression)
        holds = self._holds(row) / (1 - (1 - _FAILING) * weights.pop("", 0))
        return {made: (holds * weight, programs[made]) for made, weight in weights.items()}

    def _holds(self, row: Row) -> float:
        """The chance that the rule covers this row. A new shape is judged by the shapes seen."""
        misses = _MISSES.get(self.expressions[0][0], _USUAL_MISSES)
        kinds = [
            len(seen)
            for n, seen in self.shapes.items()
            if shape(row(("cell", n)) or "") not in seen
        ]
        kinds += [1 for name, text in self.constants.items() if row(("cell", name)) != text]
        novelty = _NOVEL_MISSES / (min(kinds) + 1) if kinds else 0
        return (self.held + 1 - misses) / (self.tested + 1) * (1 - novelty)


@dataclass(frozen=True)
class ProgramPredictor:
    """A column's programs. Later ones read other columns, for rows where the first cannot run."""

    method: ClassVar[str] = "program"

    column: str
    choices: tuple[Programs, ...]

    @property
    def findings(self) -> list[str]:
        """A line for the summary on each rule."""
        return [
            f"{'Exact' if one.held >= max(FEW, EXACT * one.tested) else 'Likely'} rule, "
            f"true in {one.held:,} of {one.tested:,} rows tested: "
            f"{self.column} = {spell(one.expressions[0])}."
            for one in self.choices
        ]

    def predict(self, samples: Samples) -> Candidates:
        found: list[tuple[int, str, float, Programs, Expression]] = []
        for cell in range(len(samples)):
            row = Row(samples.rows, cell)
            for one in self.choices:
                if answers := one.answers(row, samples.column.spellings):
                    found += [
                        (cell, made, p, one, program) for made, (p, program) in answers.items()
                    ]
                    break

        def cite(entry: int) -> Citation:
            cell, made, _, one, program = found[entry]
            row = Row(samples.rows, cell)
            read = {name: row(("cell", name)) or "" for name in columns_read(program)}
            cells = "; ".join(f"{name}: {text or 'empty'}" for name, text in read.items())
            basis = Basis.DERIVED if one.held >= EXACT * one.tested else Basis.PREDICTED
            worded = any(made in text and len(text.split()) > 2 for text in read.values())
            quoted = worded and samples.column.form and one.tested >= FEW  # a size in a title
            return Citation(
                "this row",
                f"{self.column} = {spell(program)}, with {cells}",
                basis=Basis.QUOTED if quoted else basis,
                spelling=made if one.as_written and samples.column.form else "",
            )

        values = np.array([one[1] for one in found], dtype=object)
        cells = np.array([one[0] for one in found], dtype=int)
        return Candidates(cells, values, np.array([one[2] for one in found]), cite)
