"""Run the pipeline over a whole table."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from prpmi.files.records import Chunk, Patch, Table
from prpmi.pipeline.draws import draw_chunk
from prpmi.pipeline.fill import Attempt, Filler
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.methods import Methods
from prpmi.pipeline.model import Model
from prpmi.pipeline.patches import indicator_name, make_patch
from prpmi.pipeline.plan import make_plan
from prpmi.pipeline.records import CellOutcome, Summary
from prpmi.pipeline.sample import parse
from prpmi.pipeline.session import Session
from prpmi.profile.rows import Rows
from prpmi.shared.errors import PrpmiError

_log = logging.getLogger(__name__)


def train(
    table: Table,
    session: Session,
    *,
    every_column: bool,
    origin: Path | None = None,
    methods: Methods | None = None,
    draws: bool = False,
) -> Filler:
    """Fit to fill this table or, with `every_column`, later ones, which may ask for `draws`."""
    plan = make_plan(table, session, every_column=every_column, origin=origin)
    announce(plan.disclosure(None if every_column else table))
    model = fit_model(plan, methods, draws or every_column)
    return Filler(model, plan.session.settings, plan.gatherer)


def resume(table: Table, model: Model, session: Session) -> Filler:
    """Ready a model that was fitted earlier to fill this table."""
    filler = Filler.resume(model, session.naming(list({*model.header, *table.columns})))
    filler.check(table)
    if session.remote:
        announce(filler.disclosure(table))
    return filler


def announce(disclosure: Iterable[str]) -> None:
    """Tell the user what is about to leave the machine."""
    for line in disclosure:
        _log.warning(line)


class Filled(NamedTuple):
    """A chunk, what became of its gaps, and the patch that writes its fills."""

    chunk: Chunk
    outcomes: list[CellOutcome]
    patch: Patch
    draws: Iterator[Patch]
    """The patch of each table that is drawn at random."""


def fill_table(
    table: Table,
    filler: Filler,
    summary: Summary,
    indicators: bool = False,
    draws: int = 0,
    elsewhere: Iterator[list[CellOutcome]] | None = None,
) -> Iterator[Filled]:
    """Fill chunk by chunk, counting into `summary` on the way, and draw `draws` more tables.

    `elsewhere` gives each chunk's outcomes, if other processes find them. They allow no draws.
    """
    indicated = filler.model.gappy if indicators else ()
    if taken := set(map(indicator_name, indicated)) & set(table.columns):
        raise PrpmiError(f"The table has a column {min(taken)!r} already. Rename or drop it.")

    def drawn(chunk: Chunk, attempt: Attempt) -> Iterator[Patch]:
        for number in range(draws):
            outcomes = draw_chunk(filler.model, attempt, number)
            yield make_patch(table, chunk, outcomes, filler.model.schema, indicated)[1]

    summary.draws = draws
    for chunk in table.chunks():
        if elsewhere:
            attempt = Attempt(Rows({}, {}), chunk.start + 1, next(elsewhere))
        else:
            attempt = filler.attempt(*parse(filler.model.schema, chunk), chunk.start + 1)
        outcomes, patch = make_patch(table, chunk, attempt.outcomes, filler.model.schema, indicated)
        summary.rows += len(chunk)
        summary.count(outcomes)
        summary.sample(patch.fills)
        yield Filled(chunk, outcomes, patch, drawn(chunk, attempt))
