"""Multiple imputation: several plausible values for each gap that a run fills."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from prpmi.constraints.rulebook import Guesses
from prpmi.io.table import Chunk
from prpmi.pipeline.fill import LONG_SHOT, Attempt, Filler
from prpmi.pipeline.model import Model
from prpmi.pipeline.rules import with_settled, written
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.sample import parse
from prpmi.profile.schema import Rows
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools
from prpmi.shared.errors import PrpmiError
from prpmi.stacking.sampling import Sampler

MOST_DRAWS = 1_000
DRAW = "random draw"


def check_draws(count: int, settings: Settings) -> None:
    """Refuse a number of draws, or a preset, that cannot serve."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_DRAWS:
        raise PrpmiError(f"The number of draws must be from 1 to {MOST_DRAWS:,}, not {count!r}.")
    if not settings.recipe.stacked:
        raise PrpmiError("Draws need calibrated confidences. Use the preset default or fast.")


def with_draws(filler: Filler, count: int, chunk: Chunk) -> Iterator[list[CellOutcome]]:
    """A chunk's outcomes in the filled table, and then in each of `count` drawn ones."""
    attempt = filler.attempt(*parse(filler.model.schema, chunk), chunk.start + 1)
    yield attempt.outcomes
    for number in range(count):
        yield _draw_chunk(filler.model, attempt, number)


def _draw_chunk(model: Model, attempt: Attempt, number: int) -> list[CellOutcome]:
    """A chunk's outcomes in the drawn table `number`.

    Columns are drawn in turn, each given those before it, so that a row's values go together.
    Long shots are drawn. Other open gaps stay open, and what a rule settled stays as it is.
    """
    rng = np.random.default_rng([model.settings.seed, number, 0, attempt.first])
    book, wanted = model.rulebook, _guessed(model, attempt, rng)
    rows = attempt.rows
    for name in wanted:
        rows = _draw_column(model, attempt, rows, name, wanted[name], number, rng)
        if name in book.forms:
            rows = with_settled(book, rows, list(book.derive(rows, wanted)))
    guesses = {
        name: Guesses(
            np.where(wanted[name], rows.numbers[name], np.nan),
            wanted[name] * book.scales[name].deviation,
            np.zeros(len(rows), dtype=bool),
        )
        for name in wanted.keys() & book.forms.keys()
    }
    rows = with_settled(book, rows, list(book.reconcile(attempt.rows, guesses)))
    return list(_outcomes(attempt, rows, wanted))


def _guessed(model: Model, attempt: Attempt, rng: np.random.Generator) -> dict[str, Bools]:
    """The cells that a model filled, by column, in the order in which they are drawn.

    The samplers know nothing of a reranker's values, so each stays as often as it is right.
    """
    wanted = {}
    for outcome in attempt.outcomes:
        reranked = outcome.column in model.rerankings and outcome.method in model.methods
        if reranked and rng.random() < (outcome.confidence or 0):
            continue
        filled = outcome.value or outcome.reason.startswith(LONG_SHOT)
        if filled and outcome.column in attempt.asked and outcome.column in model.columns:
            if outcome.column not in wanted:
                wanted[outcome.column] = np.zeros(len(attempt.rows), dtype=bool)
            wanted[outcome.column][outcome.row - attempt.first] = True
    computed = {equation.columns[0] for equation in model.rulebook.equations}
    order = sorted(model.columns, key=computed.__contains__)
    return {name: wanted[name] & ~attempt.rows.known(name) for name in order if name in wanted}


def _draw_column(
    model: Model,
    attempt: Attempt,
    rows: Rows,
    name: str,
    wanted: Bools,
    number: int,
    rng: np.random.Generator,
) -> Rows:
    cells, samples = attempt.asked[name]
    due = np.flatnonzero((wanted & ~rows.known(name))[cells])
    # The evidence is that of the single fill: a drawn value never enters a query.
    samples = replace(samples.take(due), rows=rows.take(cells[due]))
    place = list(model.columns).index(name)
    for ensemble, part in model.columns[name].route(samples):
        sampler, drawn = cast(Sampler, ensemble.sampler), samples.take(part)
        of_table = np.random.default_rng([model.settings.seed, number, 1 + place])
        coefficients = sampler.coefficients(of_table)
        texts = sampler.draw(ensemble.stacker, drawn, ensemble.predict(drawn), coefficients, rng)
        rows = written(rows, name, cells[due[part]], texts, drawn.column.form)
    return rows


def _outcomes(attempt: Attempt, rows: Rows, wanted: Mapping[str, Bools]) -> Iterator[CellOutcome]:
    for outcome in attempt.outcomes:
        name, cell = outcome.column, outcome.row - attempt.first
        drawn = name in wanted and wanted[name][cell] and rows.text[name][cell]
        yield CellOutcome(outcome.row, name, drawn, method=DRAW) if drawn else outcome
