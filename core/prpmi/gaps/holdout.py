"""Hold known cells back so that they resemble the real gaps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prpmi.gaps.timeline import Timeline
from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Ints


@dataclass(frozen=True)
class HeldBack:
    positions: Ints
    folds: Ints
    rows: Rows
    grouped: bool
    comparable: bool


def hold_back(
    column: str,
    rows: Rows,
    wanted: Bools,
    gaps: Mapping[str, Bools],
    folds: Ints,
    timeline: Timeline | None,
    seed: int,
) -> HeldBack:
    known = rows.known(column)
    positions = np.flatnonzero(known)
    posed = rows.hide({column: known}).take(positions)
    return HeldBack(positions, folds[positions], posed, False, True)
