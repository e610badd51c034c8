"""Suggest values for the rest of a half-filled record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prpmi.io.cells import text_of
from prpmi.io.frames import RecordsTable
from prpmi.methods.network.model import OnePass
from prpmi.methods.rescaling import transformed
from prpmi.pipeline import fill as reasons
from prpmi.pipeline.corrections import Rejected, is_rejected
from prpmi.pipeline.fill import LEAST_ALTERNATIVE, Filler
from prpmi.pipeline.order import settle_records
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.sample import Gaps
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Texts
from prpmi.shared.errors import PrpmiError, match_name
from prpmi.tasks.matching import Matcher
from prpmi.tasks.sparse import SparseRecords
from prpmi.values.column import Column
from prpmi.values.kinds import Kind


class Suggestion(NamedTuple):
    """One value for an empty field."""

    value: str
    """Spelt as the column spells its values."""
    confidence: float | None
    """The calibrated chance that the value is right as written."""
    low: str = ""
    high: str = ""
    """With `low`, the 90% interval of a number's first suggestion."""


Suggestions = dict[str, list[Suggestion]]


@dataclass(frozen=True)
class Completer:
    """Completes records with a fitted model."""

    filler: Filler

    def complete(self, record: Mapping[Any, Any], blend: bool) -> Suggestions:
        """Ranked suggestions for each field that is absent or empty. A field may get none.

        Without `blend`, one pass of the network answers every field that it can.
        """
        rows, gaps, ignored = self._parse(record)
        empty = [name for name, gap in gaps.items() if gap[0]]
        dictated, rejected = self._dictated(record)
        found = ({} if blend else self._in_one_pass(rows, gaps, empty)) | dictated
        if rest := [name for name in empty if name not in found]:
            found |= self._from_all_methods(self._suited(empty), rows, gaps, rest)
        for (_, name), values in rejected.items():
            found[name] = [one for one in found.get(name, ()) if not is_rejected(one.value, values)]
        return {name: found[name] for name in empty if name not in ignored}

    def ignored(self, record: Mapping[Any, Any]) -> dict[str, str]:
        """A message for each field that counts as absent, since it holds no number or date."""
        return self._parse(record)[2]

    def _from_all_methods(
        self, filler: Filler, rows: Rows, gaps: Gaps, names: list[str]
    ) -> Suggestions:
        """Only exact rules tie fields together. Else one guess would bend the others to fit it."""
        ruled, found = filler.model.rulebook.forms, Suggestions()
        tied = [name for name in names if name in ruled]
        for group in filter(None, [tied, *([name] for name in names if name not in ruled)]):
            attempt = filler.attempt(rows, gaps, only=group)
            rows = attempt.rows
            found |= {outcome.column: _suggestions(outcome) for outcome in attempt.outcomes}
        return found

    def _dictated(self, record: Mapping[Any, Any]) -> tuple[Suggestions, Rejected]:
        if not (self.filler.lookups or self.filler.model.rulings):
            return {}, {}
        [chunk] = RecordsTable([record], self._names).chunks()
        settled = settle_records(chunk, self.filler)
        return {one.column: _suggestions(one) for one in settled.outcomes}, settled.rejected

    def _suited(self, empty: list[str]) -> Filler:
        """The filler, with the models that suit such a record."""
        model = self.filler.model
        columns = {name: one.lacking(empty) for name, one in model.columns.items()}
        revise = self._sparse.revise if self._sparse else None
        return replace(self.filler, model=replace(model, columns=columns), revise=revise)

    @cached_property
    def _names(self) -> list[str]:
        """The table's columns, and those that were added to it."""
        return list(dict.fromkeys([*self.filler.model.header, *self.filler.model.schema.columns]))

    def _parse(self, record: Mapping[Any, Any]) -> tuple[Rows, Gaps, dict[str, str]]:
        if not hasattr(record, "items"):
            raise PrpmiError(f"A record maps columns to values, but got a {type(record).__name__}.")
        model, cells, written, ignored = self.filler.model, dict(self._blanks), {}, {}
        for key, value in record.items():
            name = match_name(str(key), self._names)
            if name in cells and value is not pd.NA and value is not pd.NaT:
                column, text = model.schema.columns[name], np.array([text_of(value)], dtype=object)
                tidy, _, gap = cell = column.parse(text) if text[0] else cells[name]
                if not (tidy[0] or gap[0]) and (fault := _fault(column, text)):
                    ignored[name] = fault
                else:
                    cells[name], written[name] = cell, text
        numbers = {name: cell[1] for name, cell in cells.items() if cell[1] is not None}
        written = {name: t for name, t in written.items() if name in numbers and cells[name][0][0]}
        rows = Rows({name: cell[0] for name, cell in cells.items()}, numbers, written)
        return rows, {name: cell[2] for name, cell in cells.items()}, ignored

    def _in_one_pass(self, rows: Rows, gaps: Gaps, empty: list[str]) -> Suggestions:
        model, settings = self.filler.model, self.filler.settings
        served = {
            name: self._one_pass[name]
            for name in empty
            if name in self._one_pass
            and not (name in self._guarded and model.guards.reasons(name, rows, gaps, settings)[0])
        }
        if not served:
            return {}
        transforms = {n: c.transform for n, c in model.schema.columns.items() if c.transform}
        network = next(iter(served.values())).column.network
        values = network.coding.standardise(network.layout.encode(transformed(rows, transforms)))
        if not (shown := ~np.isnan(values)).any():
            return {}
        outputs = network.mlp.forward(network.coding.inputs(values, shown)).outputs
        return {
            name: [Suggestion(*one.number(outputs, form))]
            if (form := model.schema.columns[name].form)
            else [
                Suggestion(*pair) for pair in one.classes(outputs) if pair[1] >= LEAST_ALTERNATIVE
            ]
            for name, one in served.items()
        }

    @cached_property
    def _blanks(self) -> dict[str, tuple[Texts, Floats | None, Bools]]:
        columns = self.filler.model.schema.columns
        return {name: one.parse(np.array([""], dtype=object)) for name, one in columns.items()}

    @cached_property
    def _sparse(self) -> SparseRecords | None:
        model = self.filler.model
        return None if model.sample is None else SparseRecords(model, Matcher(model.sample))

    @cached_property
    def _guarded(self) -> set[str]:
        return {rule.column for rule in self.filler.model.guards.rules}

    @cached_property
    def _one_pass(self) -> dict[str, OnePass]:
        """The columns that the network serves, but for those that an exact rule may settle."""
        model = self.filler.model
        return {
            name: learned.one_pass
            for name, learned in model.columns.items()
            if learned.one_pass
            and name not in model.rulebook.forms
            and not reasons.for_column(name, model, self.filler.settings)
        }


def _suggestions(outcome: CellOutcome) -> list[Suggestion]:
    others = [Suggestion(*pair) for pair in outcome.alternatives if pair[1] >= LEAST_ALTERNATIVE]
    is_long_shot = outcome.confidence is not None and outcome.confidence < LEAST_ALTERNATIVE
    if not outcome.value or (is_long_shot and not outcome.low):
        return others
    return [Suggestion(outcome.value, outcome.confidence, outcome.low, outcome.high), *others]


def _fault(column: Column, text: Texts) -> str:
    """What a field needs in place of a text that gives no value, or "" for a code such as -999."""
    if not column.form or not np.isnan(column.form.parse(text)[0]):
        return ""
    kind = "date" if column.kind is Kind.DATE else "number"
    [example] = column.form.format(np.array([np.mean(column.form.limits or 0)]))
    return f"{column.name} is ignored: it needs a {kind}, such as {example}."
