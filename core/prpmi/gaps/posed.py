"""Rows that are cut from a table only as their columns are read.

Each column to learn poses nearly all rows once more. As copies, these would take memory in the
square of the number of columns.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.shared.arrays import Bools, Ints

CACHED_CELLS = 20_000_000
CACHED_TABLES = 2
"""However many cells they have, so many posed tables stay at hand. Each thread reads one."""


class Poser:
    """Poses the rows of one table in many ways, and keeps the columns that were read last."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._poses: list[tuple[Ints, Mapping[str, Bools]]] = []
        width = len(rows.text) + len(rows.numbers)
        size = max(CACHED_TABLES * width, CACHED_CELLS // max(len(rows), 1))
        # A cached method would tie the cache into a cycle, and so keep it after the fit.
        self._cut = lru_cache(size)(partial(_cut, rows, self._poses))

    def pose(self, positions: Ints, hidden: Mapping[str, Bools]) -> Rows:
        """The same as `rows.take(positions).hide(hidden)`."""
        pose = len(self._poses)
        self._poses.append((positions, hidden))
        return Rows(
            _Columns(self._rows.text.keys(), partial(self._cut, pose, False)),
            _Columns(self._rows.numbers.keys(), partial(self._cut, pose, True)),
        )


def _cut(
    rows: Rows, poses: list[tuple[Ints, Mapping[str, Bools]]], pose: int, numeric: bool, name: str
) -> np.ndarray:
    positions, hidden = poses[pose]
    cells = (rows.numbers if numeric else rows.text)[name][positions]
    if name in hidden:
        cells[hidden[name]] = np.nan if numeric else ""
    return cells


class _Columns(Mapping[str, np.ndarray]):
    def __init__(self, names: Collection[str], cut: Callable[[str], np.ndarray]) -> None:
        self._names, self._cut = names, cut

    def __getitem__(self, name: str) -> np.ndarray:
        return self._cut(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
