"""Infer the columns of a table, and parse its rows with them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.profile.column import Column
from prpmi.profile.forms import Form
from prpmi.profile.kinds import Kind
from prpmi.profile.rows import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Texts

Cells = Mapping[str, Texts]
"""A table's raw cell text by column, with "" for an empty cell."""


@dataclass(frozen=True)
class Schema:
    """The columns that are read, in the table's order."""

    columns: dict[str, Column]

    def parse(self, cells: Cells) -> tuple[Rows, dict[str, Bools]]:
        """The parsed view of `cells`, and where each column's gaps are."""
        text = {n: np.array([t.strip() for t in cells[n]], dtype=object) for n in self.columns}
        numbers = {n: c.form.parse(text[n]) for n, c in self.columns.items() if c.form}
        return Rows(text, numbers), {name: cells == "" for name, cells in text.items()}


def infer_schema(cells: Cells, settings: Settings, hints: Mapping[str, Kind] = {}) -> Schema:
    """Infer every column that is not ignored. `hints` are the kinds that the source declares."""
    columns = {}
    for name, texts in cells.items():
        if name in settings.ignore:
            continue
        known = texts[texts != ""]
        unique = len(set(known)) > 0.6 * len(known)
        if len(known) and not np.isnan(pd.to_numeric(known, errors="coerce")).any():
            form = Form(max(len(text.partition(".")[2]) for text in known))
            columns[name] = Column(name, Kind.NUMBER if form.decimals else Kind.INTEGER, unique, form)
        else:
            columns[name] = Column(name, Kind.TEXT if unique else Kind.CATEGORY, unique)
    return Schema(columns)
