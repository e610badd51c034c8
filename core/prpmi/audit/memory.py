"""Ask each retriever once, however many fits then read its evidence."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from prpmi.profile.rows import Rows
from prpmi.retrieve.gather import Gathered, Gatherer


class Source:
    """One retriever's gatherer, with all that it has answered."""

    def __init__(self, gatherer: Gatherer) -> None:
        self._gatherer = gatherer
        self._taught: dict[str, Gathered] | None = None
        self._gathered: dict[tuple[object, ...], Gathered] = {}

    def teach(self, known: Mapping[str, Rows]) -> dict[str, Gathered]:
        """Evidence for the known cells, which are the same in every fit."""
        if self._taught is None:
            self._taught = self._gatherer.teach(known)
        return self._taught

    def gather(self, column: str, rows: Rows) -> Gathered:
        """Evidence for gaps."""
        key = (column, *map(tuple, rows.text.values()))
        if key not in self._gathered:
            self._gathered[key] = self._gatherer.gather(column, rows)
        return self._gathered[key]


class Remembered(Gatherer):
    """Gathers from some of the sources of an evaluation."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._remembered = sources

    def teach(self, known: Mapping[str, Rows]) -> dict[str, Gathered]:
        found = [source.teach(known) for source in self._remembered]
        return {column: _joined([part[column] for part in found]) for column in known}

    def gather(self, column: str, rows: Rows) -> Gathered:
        return _joined([source.gather(column, rows) for source in self._remembered])


def _joined(parts: Sequence[Gathered]) -> Gathered:
    by_cell = zip(*(part.evidence for part in parts), strict=True)
    evidence = [tuple(chain.from_iterable(found)) for found in by_cell]
    return Gathered(evidence, np.all([part.asked for part in parts], axis=0))
