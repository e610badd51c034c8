"""Cut the rows of a sheet or a text file into chunks."""

from collections.abc import Sequence

import numpy as np

from prpmi.shared.arrays import Texts
from prpmi.shared.layout import Layout


def columns_of(rows: Sequence[list[str]], layout: Layout) -> dict[str, Texts]:
    """Each column's cells. A short row has empty ones at its end."""
    width = layout.width
    even = [row if len(row) == width else (row + [""] * width)[:width] for row in rows]
    grid = np.array(even, dtype=object).reshape(len(rows), width)
    return {name: grid[:, field].copy() for name, field in layout.fields.items()}
