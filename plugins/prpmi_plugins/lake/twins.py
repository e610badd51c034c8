"""Recognise the user's own table in the lake, when no path gives it away."""

import numpy as np
import pandas as pd

from prpmi import KnownCells
from prpmi.shared.arrays import Ints
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.profile import Table

PROBED_ROWS = 1000
TWIN_SHARE = 0.9


def is_twin(table: Table, known: KnownCells) -> bool:
    """Whether `table` has our columns and our rows, down to the gaps that are to be filled.

    Such a table would agree with every known cell and fill no gap, so that every figure measured
    on the known cells would flatter.
    """
    names = [name for name, texts in known.text.items() if any(texts)]
    gappy = np.any([known.text[name] == "" for name in known.targets if name in names], axis=0)
    if not np.any(gappy) or not table.columns.keys() >= set(names):
        return False
    rows = np.flatnonzero(gappy)[:PROBED_ROWS]
    ours = {name: Cells.of(name, known.text[name][rows]).row_keys for name in names}
    theirs = {name: table.columns[name].row_keys for name in names}
    return bool(_row_hashes(ours).isin(_row_hashes(theirs)).mean() >= TWIN_SHARE)


def _row_hashes(keys: dict[str, Ints]) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(keys), index=False)
