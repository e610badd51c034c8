"""Fit the columns that a program explains, and test its rivals on the known cells."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from prpmi.methods.programs.inputs import FEW, Inputs
from prpmi.methods.programs.language import LONGEST, Row, columns_read
from prpmi.methods.programs.learning import Learner, Scored, same
from prpmi.methods.programs.model import ProgramPredictor, Programs, shape
from prpmi.profile.schema import Rows
from prpmi.shared.arrays import Ints
from prpmi.types import Candidates, FitResult, LabeledSamples, Samples, TrainingData
from prpmi.validation.cross_fit import from_folds
from prpmi.values.column import Column

_PRIOR, _PRIOR_AMONG_MANY = 100, 3
"""How many cells a program's own confidence is worth. Where there are many, they tell more."""
_LEARNED, _TESTED, _SCORED = 100, 1_000, 2_400
"""How many known cells are learned from, test the result, and in each fold teach the stacker."""
_SEARCHES = (20, 3)
"""The most searches for a column's rule, and for one that reads other columns."""
_KEPT_OF_MANY, _LEAST_RIGHT, _LEAST_GAIN, _CELL_BITS = 4, 0.85, -4, 6


class KnownRows:
    """The rows of a table, which keep what is worked out in them from one column to the next."""

    def __init__(self, rows: Rows, columns: Mapping[str, Column]) -> None:
        self._rows, self._columns = rows, columns
        self._made: dict[int, Row] = {}

    def predictor(self, name: str, positions: Ints) -> ProgramPredictor:
        """Learn from the known cells at `positions`."""
        texts, choices = self._rows.as_written(name), list[Programs]()
        positions = np.array([at for at in positions[:_TESTED] if len(texts[at]) <= LONGEST], int)
        answers = [" ".join(text.split()) for text in texts[positions]]
        others = {other: one for other, one in self._columns.items() if other != name}
        # One answer in every row shows no rule, unless it is a word that a few rows all hold.
        column = self._columns[name]
        varied = len(set(answers)) > 1 or (1 < len(answers) < FEW and not column.form)
        for searches in _SEARCHES if varied and others else ():
            found = self._learn(column, others, positions[:_LEARNED], answers[:_LEARNED], searches)
            if not (found and (programs := self._tested(column, found, positions, answers))):
                break
            choices.append(programs)
            gappy = [
                n for n in columns_read(programs.expressions[0]) if not all(self._rows.text[n])
            ]
            others = {other: one for other, one in others.items() if other not in gappy}
            if not (gappy and others):
                break
        return ProgramPredictor(name, tuple(choices))

    def _learn(
        self,
        column: Column,
        others: Mapping[str, Column],
        positions: Ints,
        answers: list[str],
        searches: int,
    ) -> list[Scored]:
        """The fullest rows come first, since a program is searched for in the first few."""
        rows = self._rows.view(positions)
        inputs = Inputs.screen(column, others, rows, answers)
        blanks = sum(~rows.known(name) * (1 + 9 * (name in inputs.copied)) for name in others)
        order = np.argsort(blanks, kind="stable").tolist()
        made = [self._made.setdefault(at, Row(self._rows, at)) for at in positions[order].tolist()]
        found = Learner(column, inputs, made, [answers[at] for at in order], searches).learn()
        return (
            found[: None if len(made) < FEW else FEW]
            if found and found[0].gain > _LEAST_GAIN
            else []
        )

    def _tested(
        self, column: Column, found: list[Scored], positions: Ints, answers: list[str]
    ) -> Programs | None:
        """The programs, weighed by all the known cells, unless the best is often wrong."""
        rows = [Row(self._rows, at) for at in positions.tolist()]
        made = np.array([[row(one.term.expression) or "" for row in rows] for one in found], object)
        right = np.array([[*map(partial(same, column), texts, answers)] for texts in made])
        later = np.where(right, 1, -1 * (made != ""))[:, _LEARNED:].sum(axis=1)
        gains = np.array([one.gain for one in found]) + _CELL_BITS * later
        kept = np.argsort(-gains, kind="stable")[: None if len(rows) < FEW else _KEPT_OF_MANY]
        # A coincidence is the one rival that gains nothing.
        best, weights = kept[0], np.exp2(np.append(gains[kept], 0) - gains.max())
        held, tested = int(right[best].sum()), int((made[best] != "").sum())
        if held < 2 + (tested > held) or (tested - held > 1 and held < _LEAST_RIGHT * tested):
            return None
        cells = {name: set(self._rows.text[name][positions]) for name in self._columns}
        read = columns_read(found[best].term.expression, ("cell",))
        return Programs(
            tuple(found[at].term.expression for at in kept),
            tuple((weights[:-1] / weights.sum()).tolist()),
            held,
            tested,
            {n: frozenset(shape(row(("cell", n)) or "") for row in rows) for n in read},
            {
                n: rows[0](("cell", n))
                for n, texts in cells.items()
                if len(texts) == 1 and n != column.name
            },
            bool((made[best] == answers).sum() == held),
        )


def fit_programs(data: TrainingData) -> Iterator[FitResult]:
    """Fit each column that some program explains."""
    known = KnownRows(data.rows, data.columns)
    for name, examples in data.examples.items():
        if (whole := known.predictor(name, examples.positions)).choices:
            yield _cross_fit(known, whole, examples)


def _cross_fit(known: KnownRows, whole: ProgramPredictor, examples: LabeledSamples) -> FitResult:
    """Among many cells, the few that a program was searched on hardly flatter it."""
    read, few = columns_read(whole.choices[0].expressions[0]), len(examples) < FEW
    predictors = dict.fromkeys(np.unique(examples.folds).tolist(), whole)
    for fold in predictors if few else ():
        predictors[fold] = known.predictor(whole.column, examples.positions[examples.folds != fold])

    def predict_copies(copies: Samples, origins: Ints) -> Candidates:
        """What follows from an altered cell is not the known answer, and yet no mistake."""
        rows = examples.samples.rows
        altered = {name: copies.rows.text[name] != rows.text[name][origins] for name in rows.text}
        return whole.predict(replace(copies, rows=copies.rows.hide(altered)))

    result = from_folds(
        examples, whole, predictors, _SCORED, importances=dict.fromkeys(read, 1 / len(read))
    )
    return replace(
        result, predict_copies=predict_copies, prior=_PRIOR if few else _PRIOR_AMONG_MANY
    )
