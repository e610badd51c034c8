"""Collect the evidence of every retriever for a batch of cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from prpmi.plugins.protocols import Retriever
from prpmi.plugins.records import Evidence
from prpmi.profile.rows import Rows
from prpmi.retrieve.disclosure import disclose_inside, disclose_outside
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.requests import is_outside
from prpmi.retrieve.sources import Answers, InsideSource, OutsideSource
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools


@dataclass(frozen=True)
class Gathered:
    """What the retrievers found for some cells of one column."""

    evidence: list[tuple[Evidence, ...]]
    """For each cell, each retriever's evidence in turn, best first."""
    asked: Bools
    """False for a cell that an outside service was not asked about, because of its cap."""


class Gatherer:
    """Asks the retrievers for one run, whose queries it counts.

    Rows are given by the column that they ask about, with that cell blank.
    """

    def __init__(
        self, retrievers: Mapping[str, Retriever], plan: QueryPlan, settings: Settings
    ) -> None:
        plan = plan.narrowed(settings.retrieval.columns)  # a saved plan predates these settings
        self._sources: list[InsideSource | OutsideSource] = [
            OutsideSource(name, retriever, plan, settings)
            if is_outside(retriever)
            else InsideSource(name, retriever, plan)
            for name, retriever in retrievers.items()
        ]

    def teach(self, known: Mapping[str, Rows]) -> dict[str, Gathered]:
        """Evidence for known cells, given in random order. Outside services get only a sample."""
        found = [source.teach(known) for source in self._sources]
        return {
            column: _merged([answers[column] for answers in found], len(rows))
            for column, rows in known.items()
        }

    def gather(self, column: str, rows: Rows) -> Gathered:
        """Evidence for gaps."""
        return _merged([source.gather(column, rows) for source in self._sources], len(rows))

    def disclose(self, known: Mapping[str, Rows], gaps: Mapping[str, Rows]) -> list[str]:
        """Lines on what `teach` and `gather` would send off this machine. Sends nothing."""
        lines = []
        for source in self._sources:
            if isinstance(source, OutsideSource):
                lines += disclose_outside(source, known, gaps)
            elif source.retriever.remote:
                lines += disclose_inside(source, known, gaps)
        return lines


def _merged(found: Sequence[Answers], cells: int) -> Gathered:
    evidence: list[tuple[Evidence, ...]] = [()] * cells
    asked = np.ones(cells, dtype=bool)
    for answers in found:
        evidence = [had + (new or ()) for had, new in zip(evidence, answers, strict=True)]
        asked &= np.array([answer is not None for answer in answers], dtype=bool)
    return Gathered(evidence, asked)
