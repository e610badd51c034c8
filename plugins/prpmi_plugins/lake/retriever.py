"""Answer requests with the cells of joined lake tables."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from prpmi import Field, KnownCells, PrpmiError, Request, Retriever
from prpmi.shared.arrays import Floats
from prpmi.shared.keys import redact
from prpmi_plugins.lake.catalog import Catalog, open_lake
from prpmi_plugins.lake.cells import Cells
from prpmi_plugins.lake.derived import DERIVED, derive, key_cells, with_decimal_comma
from prpmi_plugins.lake.discovery import Discovery
from prpmi_plugins.lake.joins import MIN_MATCH, Joiner, Lookup, Matches, Matching, stated_values
from prpmi_plugins.lake.learned import MIN_CHANCE
from prpmi_plugins.lake.namesakes import SURE_MATCH
from prpmi_plugins.lake.own_table import is_twin

logger = logging.getLogger(__name__)

Row = Mapping[str, str]


class LakeRetriever(Retriever):
    """Finds the joins when it is fitted, and runs them for each batch of requests."""

    cross_fit = False  # it learns only which joins to run

    def __init__(self, source: str | Path) -> None:
        self._source = source
        self._catalog = Catalog()
        self._joiner = Joiner({}, "auto")
        self._lookups: dict[str, list[Lookup]] = {}

    def fit(self, known: KnownCells) -> None:
        """Profile the lake, and choose what to look up for each target."""
        self._open(known.origin, known.device)
        for name, table in list(self._catalog.tables.items()):
            if is_twin(table.columns, known):
                del self._catalog.tables[name]
                self._catalog.excluded[name] = "a copy of the input"
        self._lookups = Discovery(known, self._joiner).lookups()

    def retrieve_batch(self, requests: Sequence[Request]) -> list[list[Field]]:
        """The joined values for each request, the best column's first."""
        by_target = defaultdict(list)
        for position, request in enumerate(requests):
            by_target[request.column].append(position)
        answers: list[list[Field]] = [[] for _ in requests]
        for target, positions in by_target.items():
            rows = [requests[position].row for position in positions]
            for name, lookup in _named(self._lookups.get(target, [])).items():
                for position, fields in zip(
                    positions, self._fields(name, lookup, rows), strict=True
                ):
                    answers[position] += fields
        return answers

    def findings(self) -> list[str]:
        """A line for each join that is used, and for each file that is not."""
        lines = [
            _describe(target, lookup)
            for target, lookups in self._lookups.items()
            for lookup in lookups
        ]
        if not lines:
            lines.append(f"No useful join among {len(self._catalog.tables)} tables.")
        skipped = self._catalog.unreadable | self._catalog.excluded
        return lines + [f"Skipped {name}: {reason}" for name, reason in skipped.items()]

    def state(self) -> dict[str, Any]:
        """The lookups, which name tables by their path within the lake and hold no lake row."""
        return {
            target: [lookup.model_dump(mode="json") for lookup in lookups]
            for target, lookups in self._lookups.items()
        }

    def restore(self, state: dict[str, Any], device: str) -> None:
        """Take up saved lookups, on the lake as it is now."""
        self._open(None, device)
        self._lookups = {
            target: [Lookup.model_validate(lookup) for lookup in lookups]
            for target, lookups in state.items()
        }
        for lookups in self._lookups.values():
            for lookup in lookups:
                self._require(lookup)

    def _open(self, origin: Path | None, device: str) -> None:
        self._catalog = open_lake(self._source, origin)
        self._joiner = Joiner(self._catalog.tables, device)
        for name, cause in self._catalog.unreadable.items():
            logger.warning("The lake file %s is unreadable and was skipped: %s", name, cause)

    def _require(self, lookup: Lookup) -> None:
        table = self._catalog.tables.get(lookup.join.table)
        for column in (lookup.column, *(theirs for _, theirs in lookup.join.keys)):
            if table and column in table.columns:
                continue
            # With other rows, the profile may have seen no need for a derived column.
            base, *how = DERIVED.split(column)
            if not table or base not in table.columns:
                raise PrpmiError(
                    f"The model looks up {column!r} in {lookup.join.table}, which the lake "
                    f"{redact(str(self._source))} lacks. Name the lake that it was fitted with, "
                    "or fit again."
                )
            table.columns[column] = derive(table.columns[base], how[0])
        if lookup.via:
            self._require(lookup.via)

    def _fields(self, name: str, lookup: Lookup, rows: Sequence[Row]) -> list[list[Field]]:
        """What one lookup says about each row. Rows with the same keys are looked up once."""
        join = (lookup.via or lookup).join
        ours = [column for column, _ in join.keys]
        distinct: dict[tuple[str, ...], int] = {}
        places = [
            distinct.setdefault(tuple(row.get(column, "") for column in ours), len(distinct))
            for row in rows
        ]
        keys = [
            key_cells(column, texts, dict(join.date_formats))
            for column, texts in zip(ours, zip(*distinct, strict=True), strict=True)
        ]
        sureness: Floats = np.ones(len(distinct))
        trails = [""] * len(distinct)
        if lookup.via:
            steps, sureness = self._stated(lookup.via, keys).best(len(distinct))
            trails = [f", through {_place(lookup.via, step)}" for step in steps.tolist()]
            keys = [Cells.of("", self._column(lookup.via).texts(steps))]
        stated = self._stated(lookup, keys)
        values = self._column(lookup).texts(stated.theirs)
        fields: list[list[Field]] = [[] for _ in distinct]
        for place, value, source, match in zip(
            stated.ours.tolist(),
            map(with_decimal_comma, values) if lookup.decimal_comma else values,
            self._sources(lookup, stated, keys[0]),
            (stated.scores * sureness[stated.ours]).tolist(),
            strict=True,
        ):
            if lookup.agreement is not None or match >= SURE_MATCH:
                fields[place].append(
                    Field(name, value, source + trails[place], match, lookup.direct)
                )
        return [fields[place] for place in places]

    def _sources(self, lookup: Lookup, stated: Matches, key: Cells) -> list[str]:
        """Where each value stands, with the lake's own key if it is not spelt like ours."""
        theirs = self._catalog.tables[lookup.join.table].columns[lookup.join.keys[0][1]]
        exact = theirs.row_keys[stated.theirs] == key.row_keys[stated.ours]
        return [
            _place(lookup, row) + ("" if same else f" (for {text})")
            for row, text, same in zip(
                stated.theirs, theirs.texts(stated.theirs), exact, strict=True
            )
        ]

    def _stated(self, lookup: Lookup, keys: Sequence[Cells]) -> Matches:
        least = MIN_CHANCE if lookup.join.matching is Matching.LEARNED else MIN_MATCH
        return stated_values(self._joiner.run(lookup.join, keys), self._column(lookup), least)

    def _column(self, lookup: Lookup) -> Cells:
        return self._catalog.tables[lookup.join.table].columns[lookup.column]


def _named(lookups: Sequence[Lookup]) -> dict[str, Lookup]:
    """Each lookup under a short name or, where that is taken, with its join."""
    named: dict[str, Lookup] = {}
    for lookup in lookups:
        file, _, part = lookup.join.table.partition("#")
        name = f"{part or PurePosixPath(file).stem}.{lookup.column}"
        if name in named:
            name = f"{lookup.column} (of {lookup.join.table} on {_keys(lookup)})"
        named[name] = lookup
    return named


def _place(lookup: Lookup, row: int) -> str:
    return f"{lookup.join.table}, row {row + 1}, column {DERIVED.sub('', lookup.column)}"


def _describe(target: str, lookup: Lookup) -> str:
    if lookup.agreement is None:
        agreement = "chosen by name, agreement unknown"
    else:
        agreement = f"agreement {lookup.agreement:.0%}{'' if lookup.direct else ' as a hint'}"
    route = _route(lookup)
    if lookup.via:
        route += f", through {_route(lookup.via)}"
    return f"{target} <- {lookup.column} of {route}: coverage {lookup.coverage:.0%}, {agreement}"


def _route(lookup: Lookup) -> str:
    join = lookup.join
    inexact = f" ({lookup.inexact:.0%} by {join.matching} match)" if lookup.inexact else ""
    return f"{join.table} on {_keys(lookup)}{inexact}"


def _keys(lookup: Lookup) -> str:
    keys = " and ".join(f"{ours} = {theirs}" for ours, theirs in lookup.join.keys)
    if lookup.join.matching is not Matching.AS_OF:
        return keys
    ours = lookup.join.keys[0][0]
    return f"{ours} >= the latest {keys.removeprefix(f'{ours} = ')}"
