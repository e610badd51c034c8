"""Turn what became of a chunk's gaps into changes to the table."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from prpmi.files.records import Chunk, Fill, Patch, Table
from prpmi.pipeline.fill import left_open
from prpmi.pipeline.reasons import NOT_STORABLE
from prpmi.pipeline.records import CellOutcome
from prpmi.profile.kinds import Kind
from prpmi.profile.schema import Schema


def indicator_name(column: str) -> str:
    """The name of the column that marks where `column` had gaps."""
    return f"{column}_was_missing"


def make_patch(
    table: Table,
    chunk: Chunk,
    outcomes: Sequence[CellOutcome],
    schema: Schema,
    indicated: Sequence[str] = (),
) -> tuple[list[CellOutcome], Patch]:
    """The outcomes as far as `table` can hold them, and the patch that writes them.

    The patch appends a 0/1 column for each `indicated` one.
    """
    marks = {name: np.full(len(chunk), "0", dtype=object) for name in indicated}
    settled, fills = [], []
    for outcome, number in zip(outcomes, _numbers(outcomes, schema), strict=True):
        if outcome.column in marks:
            marks[outcome.column][outcome.row - 1 - chunk.start] = "1"
        if outcome.value:
            stored_as = schema.columns[outcome.column].stored_as
            fill = Fill(
                outcome.row - 1, outcome.column, outcome.value, _note(outcome), number, stored_as
            )
            if table.accepts(fill):
                fills.append(fill)
            else:
                outcome = left_open(outcome, NOT_STORABLE)
        settled.append(outcome)
    return settled, Patch(fills, {indicator_name(name): cells for name, cells in marks.items()})


def _numbers(outcomes: Sequence[CellOutcome], schema: Schema) -> list[float | None]:
    """The value of each fill that is a number."""
    numbers = np.full(len(outcomes), None)
    order = sorted(range(len(outcomes)), key=lambda index: outcomes[index].column)
    for name, group in groupby(order, key=lambda index: outcomes[index].column):
        column, indices = schema.columns[name], list(group)
        if column.form and column.kind is not Kind.DATE:
            texts = np.array([outcomes[index].value for index in indices], dtype=object)
            numbers[indices] = column.form.parse(texts).tolist()
    return numbers.tolist()


def _note(outcome: CellOutcome) -> str:
    confidence = "" if outcome.confidence is None else f", confidence {outcome.confidence:.2f}"
    return f"Filled by PRPMI from {outcome.source or outcome.method}{confidence}."
