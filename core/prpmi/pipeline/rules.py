"""Tell what exact rules make of a chunk's gaps."""

from collections.abc import Collection, Iterator, Mapping
from typing import cast

import numpy as np

from prpmi.constraints.equation import Equation
from prpmi.constraints.rulebook import EXACT, Guesses, Rulebook, Settled
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.stacking.choices import LIKELY
from prpmi.stacking.uncertainty import COVERAGE
from prpmi.types import Basis
from prpmi.values.forms import Form

RULE = "rule"
_NEARLY_ALWAYS = 0.99

Outcomes = dict[str, dict[int, CellOutcome]]
"""By column, and then by position in the chunk."""


def written(rows: Rows, name: str, cells: Ints, texts: Texts, form: Form | None) -> Rows:
    """`rows` with some cells of one column filled."""
    text, numbers = {**rows.text, name: rows.text[name].copy()}, dict(rows.numbers)
    text[name][cells] = texts
    if form:
        numbers[name] = numbers[name].copy()
        numbers[name][cells] = form.parse(texts)
    return rows.changed(text, numbers)


def with_settled(book: Rulebook, rows: Rows, settled: Collection[Settled]) -> Rows:
    """`rows` with the settled cells filled."""
    for one in settled:
        rows = written(rows, one.column, one.cells, one.texts, book.forms[one.column])
    return rows


def derive(
    book: Rulebook, rows: Rows, wanted: Mapping[str, Bools], first: int
) -> tuple[Rows, Outcomes]:
    """Fill the `wanted` gaps that follow from known cells. `first` is the first row's number."""
    settled = list(book.derive(rows, {n: cells for n, cells in wanted.items() if book.settles(n)}))
    filled, outcomes = with_settled(book, rows, settled), Outcomes()
    for one in settled:
        bounds = _bounds(book.forms[one.column], one.values, one.widths)
        outcomes[one.column] = {
            cell: CellOutcome(
                first + cell,
                one.column,
                text,
                confidence,
                *_explain(cast(Equation, rule), one.column, cell, rows, filled),
                low=low,
                high=high,
                basis=_basis(confidence, low, high),
            )
            for cell, text, rule, confidence, (low, high) in zip(
                one.cells.tolist(),
                one.texts,
                one.rules,
                one.confidences.tolist(),
                bounds,
                strict=True,
            )
        }
    return filled, outcomes


def reconcile(
    book: Rulebook, rows: Rows, outcomes: Outcomes, stated: Collection[tuple[str, int]]
) -> Outcomes:
    """The guessed `outcomes`, moved as far as it takes for them to obey the rules together."""
    guesses = {
        name: _guesses(book.forms[name], len(rows), outcomes[name], stated)
        for name in outcomes.keys() & book.forms.keys()
    }
    settled = list(book.reconcile(rows, guesses))
    filled, revised = with_settled(book, rows, settled), dict(outcomes)
    sureness = {name: np.ones(len(rows)) for name in book.forms}
    for one in settled:
        before = [outcomes[one.column][cell].confidence or 0 for cell in one.cells.tolist()]
        moves = np.abs(one.values - guesses[one.column].values[one.cells])
        sureness[one.column][one.cells] = before * (book.forms[one.column].steps(moves) == 0)
    for one in settled:
        revised[one.column] = dict(outcomes[one.column])
        for cell, rule, outcome in _revised(
            book, one, guesses[one.column], outcomes[one.column], sureness
        ):
            if rule:
                method, source, evidence = _explain(rule, one.column, cell, rows, filled)
                outcome = outcome._replace(method=method, source=source, evidence=evidence)
            revised[one.column][cell] = outcome
    return revised


def _revised(
    book: Rulebook,
    settled: Settled,
    guesses: Guesses,
    before: Mapping[int, CellOutcome],
    sureness: Mapping[str, Floats],
) -> Iterator[tuple[int, Equation | None, CellOutcome]]:
    """Each outcome with its new value. One that follows from guesses carries their doubt."""
    name, form, own = settled.column, book.forms[settled.column], guesses.widths[settled.cells]
    moves = settled.values - guesses.values[settled.cells]
    narrower, confidences = settled.widths < own, settled.confidences.copy()
    if book.exact is not None:
        moves[form.steps(moves) == 0] = 0
        for index, (cell, rule) in enumerate(zip(settled.cells, settled.rules, strict=True)):
            others = [
                sureness[other][cell] for other in (rule.columns if rule else ()) if other != name
            ]
            confidences[index] = max(confidences[index] * np.prod(others), sureness[name][cell])
        narrower &= (confidences >= COVERAGE) | (settled.widths > own / 4)
    bounds = _bounds(
        form,
        settled.values,
        np.where(narrower, settled.widths, own + np.abs(moves) * (book.exact is not None)),
    )
    for index, cell in enumerate(settled.cells.tolist()):
        outcome, (low, high), confidence = before[cell], bounds[index], float(confidences[index])
        if book.exact is not None and (moves[index] or settled.rules[index]):
            exact = _basis(confidence, low, high) if settled.rules[index] else outcome.basis
            outcome = outcome._replace(
                confidence=confidence, basis=exact if confidence > LIKELY else Basis.ESTIMATED
            )
        if narrower[index] and outcome.confidence is not None:
            outcome = outcome._replace(
                confidence=max(outcome.confidence, confidence), low=low, high=high
            )
        if moves[index]:
            evidence = f"{outcome.evidence}; moved from {outcome.value} to obey an exact rule"
            outcome = outcome._replace(value=settled.texts[index], evidence=evidence.lstrip("; "))
            outcome = outcome._replace(alternatives=(), low=low, high=high)
        yield cell, settled.rules[index], outcome


def _basis(confidence: float, low: str, high: str) -> Basis:
    """A value that rounding leaves in doubt is not derived."""
    if confidence >= (EXACT if low == high else _NEARLY_ALWAYS):
        return Basis.DERIVED
    return Basis.PREDICTED if confidence > LIKELY else Basis.ESTIMATED


def _guesses(
    form: Form, count: int, outcomes: Mapping[int, CellOutcome], stated: Collection[tuple[str, int]]
) -> Guesses:
    texts, firm = np.full((count, 3), "", dtype=object), np.zeros(count, dtype=bool)
    for cell, outcome in outcomes.items():
        texts[cell] = outcome.value, outcome.low, outcome.high
        sure = outcome.method != RULE and (outcome.confidence or 0) >= EXACT
        firm[cell] = sure or (outcome.column, cell) in stated
    values, lows, highs = form.parse(texts.ravel()).reshape(-1, 3).T
    return Guesses(
        values, np.nan_to_num(np.fmax(highs - lows, form.step) / 2) * (texts[:, 0] != ""), firm
    )


def _bounds(form: Form, values: Floats, widths: Floats) -> list[list[str]]:
    """Intervals that keep to the column's range, unless the value itself lies outside it."""
    low, high = form.limits or (-np.inf, np.inf)
    widths = np.where(widths > form.step * 0.51, widths, 0)
    ends = np.column_stack([values - widths, values + widths]).clip(low, high)
    ends = ends.round(min(form.decimals, 15))
    ends = np.column_stack([np.minimum(ends[:, 0], values), np.maximum(ends[:, 1], values)])
    return [[form.notation.write(end, None) for end in pair] for pair in ends.tolist()]


def _explain(
    rule: Equation, name: str, cell: int, known: Rows, filled: Rows
) -> tuple[str, str, str]:
    """The method, source and evidence of a cell that follows from `rule`."""
    terms = (
        f"{other}: {filled.text[other][cell]}{'' if known.text[other][cell] else ' (filled)'}"
        for other in rule.columns
        if other != name
    )
    return RULE, "this row", f"{rule}, with {'; '.join(terms)}"
