"""Collect every retriever's evidence for a batch of cells, or say what that would send."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prpmi.plugins.protocols import Evidence, KnownCells, Request, Retriever
from prpmi.profile.schema import Rows
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.queries import QueryPlan
from prpmi.retrieve.requests import is_outside
from prpmi.retrieve.sources import Answers, InsideSource, OutsideSource, Parts
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.keys import redact

Source = InsideSource | OutsideSource


def disclose_inside(
    source: InsideSource, known: Mapping[str, Rows], gaps: Mapping[str, Rows]
) -> list[str]:
    """What goes to the user's own server."""
    count, sample = 0, None
    for column, rows in (*gaps.items(), *known.items()):
        keys = [key for key in dict.fromkeys(source.view.keys(column, rows)) if key]
        count += len(keys)
        if keys and not sample:
            sample = source.view.request(keys[0], column, rows)
    if not sample:
        return []
    return [
        f"{_service(source)} gets up to {_queries(count)}.",
        *_contents(source, sample, [*gaps.values(), *known.values()]),
    ]


def disclose_outside(
    source: OutsideSource, known: Mapping[str, Rows], gaps: Mapping[str, Rows]
) -> list[str]:
    """What goes to someone else's service, found by rehearsing the run against its cap."""
    cap, view = deepcopy(source.cap), source.view
    reserved = cap.reserve({column: view.keys(column, rows) for column, rows in known.items()})
    spent = {column: cap.spend(view.keys(column, rows)) for column, rows in gaps.items()}
    requests = source.requests(spent, gaps) | source.requests(reserved, known)
    new = [request for request in requests.values() if source.replies.get(request) is None]
    if not new:
        return []
    cached = len(requests) - len(new)
    served = sum(bool(key) for keys in spent.values() for key in keys)
    taught = sum(bool(key) for keys in reserved.values() for key in keys)
    lines = [
        f"{_service(source)} gets {_queries(len(new))}"
        + (f", besides {cached:,} in the cache." if cached else "."),
        f"  Cells looked up: {served:,} missing, and {taught:,} known to learn from",
        *_contents(source, new[0], [*gaps.values(), *known.values()]),
    ]
    if withheld := [name for name in view.plan.personal if name not in view.plan.shared]:
        lines.append(f"  Kept back as personal: {', '.join(withheld)}")
    if spared := sum(keys.count(None) for keys in spent.values()):
        lines.append(f"  Gaps past the cap (retrieval.max_queries={cap.limit}): {spared:,}")
    return lines


def _service(source: Source) -> str:
    address = source.retriever.address
    return f"{source.name} ({redact(address)})" if address else source.name


def _queries(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"


def _contents(source: Source, sample: Request, batches: Sequence[Rows]) -> Iterable[str]:
    view, recipe = source.view, source.view.recipe
    names = [*recipe.columns, *recipe.years, *view.row_columns(batches[0])]
    if recipe.spare and not all(rows.known(recipe.columns[0]).all() for rows in batches):
        names += recipe.spare
    yield f"  Columns sent: {', '.join(dict.fromkeys(names))}"
    yield f"  Sample query: {sample.query!r}"
    if sample.row:
        yield f"  Sample row: {dict(sample.row)}"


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
        self._sources: list[Source] = [
            OutsideSource(name, retriever, plan, settings)
            if is_outside(retriever)
            else InsideSource(name, retriever, plan)
            for name, retriever in retrievers.items()
        ]

        self._known: KnownCells | None = None
        self._answered: dict[object, Any] | None = None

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
        self._answered = {} if self._answered is None else self._answered
        other = copy(self)
        other._sources = [source for source in self._sources if source.name != name]
        return other

    def teach(self, known: Mapping[str, Rows], folds: Mapping[str, Ints]) -> dict[str, Gathered]:
        """Evidence for known cells, given in random order with their rows' folds.

        Outside services get only a sample.
        """
        taught = {} if self._answered is None else self._answered
        for source in self._sources:
            if source.name not in taught:
                taught[source.name] = source.teach(known, self._parts(source, folds))
        return {
            column: _merged([taught[s.name][column] for s in self._sources], len(rows))
            for column, rows in known.items()
        }

    def gather(self, column: str, rows: Rows) -> Gathered:
        """Evidence for gaps."""
        memo = {} if self._answered is None else self._answered
        key = () if self._answered is None else (column, *map(tuple, rows.text.values()))
        for source in self._sources:
            if (source.name, key) not in memo:
                memo[source.name, key] = source.gather(column, rows)
        return _merged([memo[source.name, key] for source in self._sources], len(rows))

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
        """Lines on what `teach` and `gather` would send off this machine. Sends nothing."""
        lines = []
        for source in self._sources:
            if isinstance(source, OutsideSource):
                lines += disclose_outside(source, known, gaps)
            elif source.retriever.remote:
                lines += disclose_inside(source, known, gaps)
        return lines


def _fit(source: Source, known: KnownCells) -> None:
    if source.retriever.sends_known_cells:
        known = replace(known, text=source.view.redacted(Rows(known.text, {})))
    with blaming(source.name):
        source.retriever.fit(known)


def _merged(found: Sequence[Answers], cells: int) -> Gathered:
    evidence: list[tuple[Evidence, ...]] = [()] * cells
    asked = np.ones(cells, dtype=bool)
    for answers in found:
        evidence = [had + (new or ()) for had, new in zip(evidence, answers, strict=True)]
        asked &= np.array([answer is not None for answer in answers], dtype=bool)
    return Gathered(evidence, asked)
