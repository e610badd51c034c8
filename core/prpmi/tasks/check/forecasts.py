"""Predict every known cell with a pipeline that never saw its row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prpmi.pipeline.fill import Filler
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.plan import Plan
from prpmi.pipeline.run import announce
from prpmi.profile.sample import repeat_numbers
from prpmi.profile.schema import Rows
from prpmi.retrieve.relevance.chat import disclose_chat
from prpmi.shared.arrays import Bools, Ints
from prpmi.shared.progress import track
from prpmi.stacking.choices import Choices
from prpmi.types import Citation, LabeledSamples, Samples, TrainingData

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
    source_of: Callable[[Citation], str]


@dataclass(frozen=True)
class Forecaster:
    """Two pipelines, each fitted to the rows that the other one predicts."""

    rows: Rows
    sides: Bools
    fillers: dict[bool, Filler]

    @classmethod
    def fit(cls, plan: Plan, rows: Rows, columns: Sequence[str]) -> "Forecaster":
        """Learn `columns` from the plan's sample, to predict them in all `rows`."""
        settings = plan.session.settings
        sides = _sides(plan.data.rows)
        if plan.gatherer and plan.session.remote:
            asked = {
                name: _masked(rows, name, np.flatnonzero(rows.known(name))) for name in columns
            }
            announce(plan.gatherer.disclose({}, asked))
        announce(disclose_chat(settings))
        brief = settings.denoiser.changed(effort=settings.denoiser.effort * _EFFORT)
        data, fillers = replace(plan.data, settings=settings.changed(denoiser=brief)), {}
        for side in (False, True):
            half = replace(data, examples=_examples(data, columns, sides != side))
            fillers[side] = Filler(fit_model(replace(plan, data=half)), settings, plan.gatherer)
        return cls(rows, _sides(rows), fillers)

    def relies_on(self, column: str) -> set[str]:
        """The columns that the predictions of `column` mostly rest on."""
        models = (filler.model.columns.get(column) for filler in self.fillers.values())
        shares = (item for model in models if model for item in model.importances.items())
        return {name for name, share in shares if share >= _LEAST_RELIANCE}

    def forecasts(self, column: str) -> Iterator[Forecast]:
        """Predictions for the column's known cells, in batches."""
        for side, filler in self.fillers.items():
            if learned := filler.model.columns.get(column):
                cells = np.flatnonzero(self.rows.known(column) & (self.sides == side))
                for start in track(range(0, len(cells), _BATCH), f"Checking {column}"):
                    batch = cells[start : start + _BATCH]
                    samples, _ = filler.ask(column, _masked(self.rows, column, batch))
                    yield Forecast(batch, learned.choose(samples), filler.model.source_of)


def _sides(rows: Rows) -> Bools:
    """Split rows by their content, so that a row's side is the same in a sample of the table.

    Equal rows take turns, or a table with few distinct rows would split into unlike halves.
    """
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows.text, dtype=object), index=False)
    turns = repeat_numbers(hashes.to_numpy())
    return np.asarray((pd.util.hash_array(hashes.to_numpy()) + turns) % 2 == 1)


def _examples(
    data: TrainingData, columns: Sequence[str], usable: Bools
) -> dict[str, LabeledSamples]:
    rows, examples = data.rows, {}
    for name in columns:
        if len(at := np.flatnonzero(rows.known(name) & usable)[:_MOST_EXAMPLES]) >= _LEAST_EXAMPLES:
            samples = Samples(data.columns[name], _masked(rows, name, at), [()] * len(at))
            examples[name] = LabeledSamples.of(samples, rows, at, data.folds[at])
    return examples


def _masked(rows: Rows, column: str, cells: Ints) -> Rows:
    return rows.take(cells).hide({column: np.ones(len(cells), dtype=bool)})
