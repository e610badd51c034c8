"""Collect every retriever's evidence for a batch of cells, or say what that would send."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prpmi.plugins.protocols import Evidence, KnownCells, Passage, Retriever
from prpmi.profile.schema import Rows
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.requests import RequestBuilder, is_outside
from prpmi.retrieve.sources import Answers, InsideSource, OutsideSource, Parts, Source
from prpmi.retrieve.statements import stated_fields
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints


@dataclass(frozen=True)
class Gathered:
    """What the retrievers found for some cells of one column."""

    evidence: list[tuple[Evidence, ...]]
    """For each cell, each retriever's evidence in turn, best first."""
    asked: Bools
    """False for a cell that an outside service was not asked about, or failed to answer."""
    failures: dict[int, str]
    """The reason to give for each cell whose query failed."""


class Gatherer:
    """Asks the retrievers for one run, whose queries it counts.

    Rows are given by the column that they ask about, with that cell blank.
    """

    def __init__(
        self, retrievers: Mapping[str, Retriever], plan: QueryPlan, settings: Settings
    ) -> None:
        plan = plan.narrowed(settings.retrieval.columns)  # a saved plan predates these settings
        self._sources: list[Source] = [
            OutsideSource(name, retriever, RequestBuilder.of(retriever, plan), settings)
            if is_outside(retriever)
            else InsideSource(name, retriever, RequestBuilder.of(retriever, plan))
            for name, retriever in retrievers.items()
        ]
        self._naming, self._descriptions = plan.inside.columns, settings.added
        self._known: KnownCells | None = None
        self._memo: dict[object, Any] | None = None

    def fit(self, known: KnownCells) -> list[str]:
        """Fit the retrievers, and return their findings."""
        self._known, findings = known, list[str]()
        for source in self._sources:
            _fit(source, known)
            with blaming(source.name):
                findings += source.retriever.findings()
        return findings

    def without(self, name: str | None) -> "Gatherer":
        """This gatherer less one retriever. All such share their answers, so none asks twice."""
        self._memo = {} if self._memo is None else self._memo
        other = copy(self)
        other._sources = [source for source in self._sources if source.name != name]
        return other

    def gather_known(
        self, known: Mapping[str, Rows], folds: Mapping[str, Ints]
    ) -> dict[str, Gathered]:
        """Evidence for known cells, given in random order with their rows' folds.

        Outside services get only a sample.
        """
        memo = {} if self._memo is None else self._memo
        for source in self._sources:
            if source.name not in memo:
                memo[source.name] = source.gather_known(known, self._parts(source, folds))
        return {
            column: self._merged([memo[s.name][column] for s in self._sources], column, rows)
            for column, rows in known.items()
        }

    def gather(self, column: str, rows: Rows) -> Gathered:
        """Evidence for gaps."""
        memo = {} if self._memo is None else self._memo
        key = () if self._memo is None else (column, *map(tuple, rows.text.values()))
        for source in self._sources:
            if (source.name, key) not in memo:
                memo[source.name, key] = source.gather(column, rows)
        return self._merged([memo[source.name, key] for source in self._sources], column, rows)

    def _merged(self, found: Sequence[Answers], column: str, rows: Rows) -> Gathered:
        """Each retriever's evidence in turn, and then the value that its passages state."""
        evidence: list[tuple[Evidence, ...]] = [()] * len(rows)
        asked, told = np.ones(len(rows), dtype=bool), self._descriptions.get(column, "")
        failures = dict[int, str]()
        for answers in found:
            for cell, answer in enumerate(answers):
                if isinstance(answer, tuple):
                    evidence[cell] += answer
                else:
                    asked[cell] = False
                    failures |= {cell: f"The query failed: {answer}"} if answer else {}
        for cell, items in enumerate(evidence):
            if passages := [item for item in items if isinstance(item, Passage)]:
                evidence[cell] += stated_fields(
                    passages, column, told, rows.record(cell), self._naming
                )
        return Gathered(evidence, asked, failures)

    def _parts(self, source: Source, folds: Mapping[str, Ints]) -> Parts:
        """Cross-fit a retriever that learns: each fold is asked of a fit to the other folds."""
        known, retriever = self._known, source.retriever
        if not (known and retriever.cross_fit and type(retriever).fit is not Retriever.fit):
            yield {column: np.arange(len(of_cell)) for column, of_cell in folds.items()}
            return
        for fold in np.unique(known.folds):
            kept = known.folds != fold
            text = {name: cells[kept] for name, cells in known.text.items()}
            _fit(source, replace(known, text=text, folds=known.folds[kept]))
            yield {column: np.flatnonzero(of_cell == fold) for column, of_cell in folds.items()}
        _fit(source, known)

    def disclose(self, known: Mapping[str, Rows], gaps: Mapping[str, Rows]) -> list[str]:
        """Lines on what `gather_known` and `gather` would send off this machine. Sends nothing."""
        return [line for source in self._sources for line in source.disclose(known, gaps)]


def _fit(source: Source, known: KnownCells) -> None:
    if source.retriever.sends_known_cells:
        known = replace(known, text=source.builder.redacted(Rows(known.text, {})))
    with blaming(source.name):
        source.retriever.fit(known)
