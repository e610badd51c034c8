"""Recognise the user's own table among the sources, when no path gives it away."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from prpmi import KnownCells, PrpmiError
from prpmi.io.opening import read_tables
from prpmi.shared.arrays import Ints
from prpmi_plugins.lake.cells import NO_KEY, Cells

PROBED_ROWS = 1000
PROBED_MASKED_ROWS = 50
TWIN_SHARE = 0.9


def is_twin(columns: Mapping[str, Cells], known: KnownCells) -> bool:
    """Whether a table has our columns and our rows, down to the gaps that are to be filled.

    Such a table would agree with every known cell and fill no gap, so that every figure measured
    on the known cells would flatter.
    """
    names = [name for name, texts in known.text.items() if any(texts)]
    gappy = np.any([known.text[name] == "" for name in known.targets if name in names], axis=0)
    if not np.any(gappy) or not columns.keys() >= set(names):
        return False
    rows = np.flatnonzero(gappy)[:PROBED_ROWS]
    ours = {name: Cells.of(name, known.text[name][rows]).row_keys for name in names}
    theirs = {name: columns[name].row_keys for name in names}
    if known.masked and not known.origin:
        return _share_found(ours, theirs) >= TWIN_SHARE
    return bool(_row_hashes(ours).isin(_row_hashes(theirs)).mean() >= TWIN_SHARE)


def is_twin_file(path: Path, known: KnownCells) -> bool:
    """Whether a file holds such a table."""
    try:
        return any(
            is_twin({n: Cells.of(n, cells[n]) for n in cells if n in known.text}, known)
            for _, cells in read_tables(path)
        )
    except (OSError, PrpmiError):
        return False


def _share_found(ours: dict[str, Ints], theirs: dict[str, Ints]) -> float:
    """The share of our first rows that they have, whatever stands in our gaps."""
    rows = np.column_stack(list(ours.values()))[:PROBED_MASKED_ROWS]
    others = np.column_stack(list(theirs.values()))
    return fmean(((others == row) | (row == NO_KEY)).all(axis=1).any() for row in rows)


def _row_hashes(keys: dict[str, Ints]) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(keys), index=False)
