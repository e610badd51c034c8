"""Make the fills of each row agree with its known cells and with each other."""

from collections import defaultdict
from collections.abc import Mapping
from typing import cast

import numpy as np

from prpmi.pipeline.model import Model
from prpmi.pipeline.rules import RULE, Outcomes
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Floats, Texts
from prpmi.types import Basis
from prpmi.values.forms import Form

_FIRM = (Basis.DERIVED, Basis.QUOTED)


def make_possible(model: Model, rows: Rows, outcomes: Outcomes) -> None:
    """Revise `outcomes` in place. In each row the surest fill goes first, and binds the others."""
    _keep_bounds(model, rows, outcomes)
    linked = {name for one in model.hierarchies for name in (one.child, one.parent)}
    by_row = defaultdict[int, list[CellOutcome]](list)
    for name in sorted(linked & outcomes.keys()):
        for cell, outcome in outcomes[name].items():
            by_row[cell] += [outcome] if outcome.value else []
    for cell, fills in by_row.items():
        row = {name: rows.text[name][cell] for name in linked}
        for fill in sorted(fills, key=lambda one: -round(one.confidence or 0, 3)):
            if fill.basis not in _FIRM and not _fits(model, row, fill.column, fill.value):
                fill = outcomes[fill.column][cell] = _fitting(model, row, fill)
            row[fill.column] = fill.value


def _fits(model: Model, row: Mapping[str, str], name: str, value: str) -> bool:
    row = {**row, name: value}
    return all(
        not row[one.parent] or one.parents.get(row[one.child], row[one.parent]) == row[one.parent]
        for one in model.hierarchies
        if name in (one.child, one.parent)
    )


def _fitting(model: Model, row: Mapping[str, str], fill: CellOutcome) -> CellOutcome:
    """The likeliest value that goes with the row, or else an open gap."""
    name, others = fill.column, list[tuple[str, float]]()
    for one in model.hierarchies:
        if one.parent == name and row[one.child] in one.parents:
            others.append((one.parents[row[one.child]], 0.0))
        elif one.child == name:
            others += [(a, 0.0) for a, b in one.parents.items() if b == row[one.parent]]
    for value, chance in (*fill.alternatives, *others):
        if _fits(model, row, name, value):
            evidence = f"{fill.value} never goes with the rest of this row"
            return CellOutcome(
                fill.row,
                name,
                value,
                chance,
                fill.method,
                "known rows",
                evidence,
                basis=Basis.PREDICTED,
            )
    return CellOutcome(fill.row, name, reason="No known value goes with the rest of the row.")


def _keep_bounds(model: Model, rows: Rows, outcomes: Outcomes) -> None:
    """Move estimates and their intervals inside their bounds, the most accurate column first."""
    names = {name for one in model.bounds for name in (one.lower, one.upper)}
    values = {name: rows.numbers[name].copy() for name in names}
    for name in sorted(names & outcomes.keys(), key=lambda name: (_error(model, name), name)):
        form, fills = cast(Form, model.schema.columns[name].form), outcomes[name]
        cells = np.array([cell for cell, one in fills.items() if one.value and one.low], dtype=int)
        texts = np.array([(fills[c].value, fills[c].low, fills[c].high) for c in cells], object)
        before = form.parse(texts.ravel()).reshape(-1, 3)
        ends, bounds = _range(model, name, {other: values[other][cells] for other in names})
        firm = np.array([fills[cell].basis in _FIRM for cell in cells], dtype=bool)
        after = np.where(firm[:, None], before, before.clip(ends[:, :1], ends[:, 1:]))
        values[name][cells], moves = after[:, 0], form.steps(after - before)
        known = _range(model, name, {other: rows.numbers[other][cells] for other in names})[0]
        pinned = ~firm & (form.steps(known[:, 1] - known[:, 0]) == 0)
        for at in np.flatnonzero(moves.any(axis=1) | pinned):
            fill, (value, low, high) = fills[cells[at]], form.spell_all(after[at])
            fill = fill._replace(low=low, high=high)
            if pinned[at]:
                used = [one for one in bounds[at] if one]
                fill = fill._replace(method=RULE, source="this row", basis=Basis.DERIVED)
                fill = fill._replace(confidence=min(one.reliability for one in used))
                fill = fill._replace(
                    value=value, evidence=" and ".join(map(str, used)), alternatives=()
                )
            elif moves[at, 0] and (bound := bounds[at, int(moves[at, 0] < 0)]):
                evidence = f"{fill.evidence}; moved from {fill.value}, since {bound}".lstrip("; ")
                fill = fill._replace(confidence=min(fill.confidence or 0, bound.ties))
                fill = fill._replace(
                    value=value, evidence=evidence, alternatives=(), basis=Basis.ESTIMATED
                )
            fills[cells[at]] = fill


def _range(model: Model, name: str, values: Mapping[str, Floats]) -> tuple[Floats, Texts]:
    """(cells, 2): the least and the greatest value that each row allows, and their bounds."""
    form, count = cast(Form, model.schema.columns[name].form), len(values[name])
    ends, bounds = np.full((count, 2), (-np.inf, np.inf)), np.full((count, 2), None)
    for one in (one for one in model.bounds if name in (one.lower, one.upper)):
        side, sign, other = (1, -1, one.upper) if name == one.lower else (0, 1, one.lower)
        limit = form.rounded(values[other])
        limit += sign * form.step * (sign * form.steps(limit - values[other]) < 0)
        tighter = sign * limit > sign * ends[:, side]
        ends[tighter, side], bounds[tighter, side] = limit[tighter], one
    if form.limits and form.limits[0] >= 0:
        ends[:, 0] = np.where(ends[:, 1] == 0, 0, ends[:, 0])  # no count is negative
    return ends, bounds


def _error(model: Model, name: str) -> float:
    scores = model.columns[name].scores if name in model.columns else None
    return (
        np.inf if scores is None or scores.errors is None else float(np.abs(scores.errors).mean())
    )
