"""Predict every known cell with a pipeline that never saw its row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prpmi.choose.records import Choices
from prpmi.gaps.holdout import HeldBack
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.methods import Methods
from prpmi.pipeline.plan import Plan
from prpmi.pipeline.run import announce
from prpmi.profile.rows import Rows
from prpmi.propose.denoiser.trees import learn_trees
from prpmi.propose.fields import learn_fields
from prpmi.propose.lookup import learn_lookups
from prpmi.propose.records import Method
from prpmi.propose.spans import learn_spans
from prpmi.retrieve.chat import disclose_chat
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.progress import track

_FROM_ROWS: tuple[Method, ...] = (learn_lookups, learn_trees)
_FROM_EVIDENCE: tuple[Method, ...] = (learn_fields, learn_spans)
_MOST_EXAMPLES = 4_000
_LEAST_EXAMPLES = 5
_LEAST_RELIANCE = 0.2
_BATCH = 20_000
_EFFORT = 0.3
"""A check needs only the sure predictions, which short training finds."""


@dataclass(frozen=True)
class Forecast:
    """What some known cells of one column would be filled with, if they were gaps."""

    rows: Ints
    choices: Choices


@dataclass(frozen=True)
class Forecaster:
    """Two pipelines, each fitted to the rows that the other one predicts."""

    rows: Rows
    sides: Bools
    fillers: dict[bool, Filler]

    @classmethod
    def fit(cls, plan: Plan, rows: Rows, columns: Sequence[str]) -> "Forecaster":
        """Learn `columns` from the plan's sample, to predict them in all `rows`."""
        sample, settings = plan.profile.rows, plan.session.settings
        sides = _sides(sample)
        held = {side: _held(plan, columns, sides != side) for side in (False, True)}
        if plan.gatherer and plan.session.remote:
            asked = {name: _posed(rows, name, np.flatnonzero(rows.known(name))) for name in columns}
            announce(plan.gatherer.disclose({}, asked))
        announce(disclose_chat(settings))
        methods = Methods((*_FROM_ROWS, *(_FROM_EVIDENCE if plan.gatherer else ())))
        brief = settings.denoiser.model_copy(update={"effort": settings.denoiser.effort * _EFFORT})
        plan = replace(plan, session=plan.session.with_settings(denoiser=brief))
        fillers = {
            side: Filler(fit_model(replace(plan, held=cells), methods), settings, plan.gatherer)
            for side, cells in held.items()
        }
        return cls(rows, _sides(rows), fillers)

    def relies_on(self, column: str) -> set[str]:
        """The columns that the predictions of `column` mostly rest on."""
        models = (filler.model.columns.get(column) for filler in self.fillers.values())
        shares = (item for model in models if model for item in model.reliance.items())
        return {name for name, share in shares if share >= _LEAST_RELIANCE}

    def forecasts(self, column: str) -> Iterator[Forecast]:
        """Predictions for the column's known cells, in batches."""
        for side, filler in self.fillers.items():
            if learned := filler.model.columns.get(column):
                cells = np.flatnonzero(self.rows.known(column) & (self.sides == side))
                for start in track(range(0, len(cells), _BATCH), f"Checking {column}"):
                    batch = cells[start : start + _BATCH]
                    questions, _ = filler.ask(column, _posed(self.rows, column, batch))
                    yield Forecast(batch, learned.choose(questions))


def _sides(rows: Rows) -> Bools:
    """Split rows by their content, so that a row's side is the same in a sample of the table.

    Equal rows take turns, or a table with few distinct rows would split into unlike halves.
    """
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows.text, dtype=object), index=False)
    turns = hashes.groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    return np.asarray((pd.util.hash_array(hashes.to_numpy()) + turns) % 2 == 1)


def _held(plan: Plan, columns: Sequence[str], usable: Bools) -> dict[str, HeldBack]:
    rows, folds = plan.profile.rows, plan.profile.folds
    cells = {name: np.flatnonzero(rows.known(name) & usable)[:_MOST_EXAMPLES] for name in columns}
    return {
        name: HeldBack(at, folds[at], _posed(rows, name, at), grouped=False, comparable=True)
        for name, at in cells.items()
        if len(at) >= _LEAST_EXAMPLES
    }


def _posed(rows: Rows, column: str, cells: Ints) -> Rows:
    return rows.take(cells).hide({column: np.ones(len(cells), dtype=bool)})
