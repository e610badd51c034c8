"""Gather the fields in the evidence by name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.plugins.records import Evidence, Field
from prpmi.shared.arrays import Floats, Ints, Texts


@dataclass(frozen=True)
class Statements:
    """Every field of one name. A cell has several where its row had several partners."""

    cells: Ints
    fields: Texts
    values: Texts
    matches: Floats

    def take(self, kept: Ints) -> "Statements":
        """The statements at `kept`."""
        return Statements(
            self.cells[kept], self.fields[kept], self.values[kept], self.matches[kept]
        )


def statements_by_field(evidence: Sequence[Sequence[Evidence]]) -> dict[str, Statements]:
    """The statements under each field name, in the order of the names."""
    found: dict[str, list[tuple[int, Field]]] = defaultdict(list)
    for cell, pieces in enumerate(evidence):
        for piece in pieces:
            if isinstance(piece, Field) and piece.value:
                found[piece.name].append((cell, piece))
    return {
        name: Statements(
            np.array([cell for cell, _ in pairs]),
            np.array([field for _, field in pairs], dtype=object),
            np.array([field.value for _, field in pairs], dtype=object),
            np.clip([field.match for _, field in pairs], 0.0, 1.0),
        )
        for name, pairs in sorted(found.items())
    }
