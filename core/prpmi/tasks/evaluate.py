"""Hide known cells, fill them through the pipeline, and score the fills."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prpmi.io.table import Chunk, Fill, Table
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.plan import Plan, fillable, make_plan
from prpmi.pipeline.run import announce, fill_table
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import CellOutcome
from prpmi.profile.dittos import read_copied
from prpmi.profile.sample import join_chunks, read_schema
from prpmi.profile.schema import Schema
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.stacking.tolerance import Tolerance, tolerances
from prpmi.tasks.reading import HeldTable
from prpmi.tasks.scores import ColumnScore, Evaluation, Measure
from prpmi.values.casing import caseless
from prpmi.values.column import Column
from prpmi.values.distinct import commonest
from prpmi.values.scale import Scale, Transform

MOST_ROWS = 20_000
"""Cells are hidden in at most so many rows. More would barely narrow the intervals."""


@dataclass(frozen=True)
class Hidden:
    """The cells to hide, and the rows that hold them as they really are."""

    rows: Ints
    """Positions in the table, ascending."""
    masks: dict[str, Bools]
    """For each column with hidden cells, which of `rows` have one."""
    truth: Chunk
    notes: tuple[str, ...]


class MaskedTable:
    """A table whose only gaps to fill are the hidden cells."""

    def __init__(self, table: Table, hidden: Hidden) -> None:
        self.columns, self.hints, self.notes = table.columns, table.hints, table.notes
        self._table, self._rows, self._masks = table, hidden.rows, hidden.masks

    def chunks(self) -> Iterator[Chunk]:
        for chunk in self._table.chunks():
            inside = slice(*np.searchsorted(self._rows, [chunk.start, chunk.start + len(chunk)]))
            cells = dict(chunk.cells)
            locked = {name: np.ones(len(chunk), dtype=bool) for name in cells}
            for name, mask in self._masks.items():
                locked[name][self._rows[inside][mask[inside]] - chunk.start] = False
                cells[name] = np.where(locked[name], cells[name], "")
            yield Chunk(chunk.start, cells, locked)

    def accepts(self, fill: Fill) -> bool:
        return self._table.accepts(fill)


def choose_hidden(table: Table, session: Session) -> Hidden:
    """Let the masking strategy pick cells. It learns only which cells are known."""
    settings = session.settings
    schema, _, count = read_schema(table, settings)
    rng = np.random.default_rng(settings.seed)
    picked = rng.permutation(count) < MOST_ROWS
    truth = join_chunks((c, picked[c.start : c.start + len(c)]) for c in table.chunks())
    rows, gaps = schema.parse(truth.cells)
    names = list(schema.columns)
    known = np.column_stack([rows.known(name) for name in names])
    strategy = session.runtime.build("masking strategy", settings.model.masking)
    origins, copies = strategy(known, names, 1, rng)
    hidden = known & _one_copy_each(origins, copies, known.shape, rng)
    spared = _spared(schema, gaps, settings)
    masks = {
        name: mask
        for name in fillable(names, settings)
        if name not in spared and (mask := hidden[:, names.index(name)]).any()
    }
    if not masks:
        raise PrpmiError(
            f"The masking strategy {settings.model.masking!r} hid no cell: the columns to fill "
            "have too few known ones. Use more rows, or another strategy (--set model.masking=)."
        )
    note = f"Not hidden, as their values are mostly unique: {', '.join(spared)} (--fill tests one)."
    return Hidden(np.flatnonzero(picked), masks, truth, (note,) if spared else ())


def _one_copy_each(
    origins: Ints, masks: Bools, shape: tuple[int, ...], rng: np.random.Generator
) -> Bools:
    """A table holds each row once, so draw one of a row's masked copies."""
    order = rng.permutation(len(origins))
    rows, firsts = np.unique(origins[order], return_index=True)
    hidden = np.zeros(shape, dtype=bool)
    hidden[rows] = masks[order[firsts]]
    return hidden


def _spared(schema: Schema, gaps: dict[str, Bools], settings: Settings) -> list[str]:
    """Complete columns of ids and names: a real run has them, and finds its evidence by them."""
    names = fillable(schema.columns, settings)
    keys = [name for name in names if schema.columns[name].mostly_unique and not gaps[name].any()]
    return [] if settings.fill or keys == names else keys


Fills = dict[str, list[CellOutcome]]
"""What became of each column's hidden cells, in row order."""


@dataclass(frozen=True)
class MaskedRun:
    """The fills of the hidden cells: with every evidence source, and without each in turn."""

    plan: Plan
    fills: Fills
    without: dict[str, Fills]


def evaluate_table(table: Table, session: Session, origin: Path | None = None) -> Evaluation:
    """Score the pipeline on cells that the masking strategy hides."""
    session = session.naming(table.columns)
    table = read_copied(HeldTable(table), session.settings).table
    session = session.with_settings(fill_down=())
    hidden = choose_hidden(table, session)
    trial = run_trial(table, hidden, session, origin)
    scores, rows_right = {}, np.ones(len(hidden.rows), dtype=bool)
    for name, mask in hidden.masks.items():
        marker = _ColumnScorer.of(trial.plan, name, hidden.truth.cells[name][mask])
        scores[name] = marker.score(trial)
        rows_right[mask] &= marker.right(_values(trial.fills[name]))
    tested = np.any(list(hidden.masks.values()), axis=0)
    return Evaluation(
        columns=scores,
        rows=int(tested.sum()),
        rows_right=Measure.share(rows_right[tested]),
        masking=session.settings.model.masking,
        seed=session.settings.seed,
        notes=(*table.notes, *hidden.notes, *trial.plan.notes),
    )


def run_trial(
    table: Table,
    hidden: Hidden,
    session: Session,
    origin: Path | None = None,
) -> MaskedRun:
    """Profile, fit and fill a table in which the hidden cells are blank from the start."""
    masked = MaskedTable(table, hidden)
    # A hidden cell had a value, so its gap is never a meant one.
    session = replace(
        session.with_settings(every_gap=True, add=(), fill=tuple(hidden.masks)),
        masked=True,
        decisions=(),
    )
    plan = make_plan(masked, session, every_column=False, origin=origin)
    announce(plan.disclosure(masked))

    def fill_without(name: str | None) -> Fills:
        return _fill(masked, replace(plan, gatherer=plan.gatherer and plan.gatherer.without(name)))

    return MaskedRun(plan, fill_without(None), {n: fill_without(n) for n in session.retrievers})


def _fill(table: Table, plan: Plan) -> Fills:
    filler = Filler.of(fit_model(plan), plan.session, plan.gatherer)
    fills: Fills = {}
    for filled in fill_table(table, filler, filler.summary(table)):
        for outcome in filled.outcomes:
            fills.setdefault(outcome.column, []).append(outcome)
    return fills


@dataclass(frozen=True)
class _ColumnScorer:
    """Marks the fills of one column against its hidden values."""

    column: Column
    truth: Texts
    tolerance: Tolerance
    baseline: str

    @classmethod
    def of(cls, plan: Plan, name: str, truth: Texts) -> "_ColumnScorer":
        column, rows = plan.schema.columns[name], plan.data.rows
        known = rows.known(name)
        if column.form and known.any():
            numbers = rows.numbers[name][known]
            deviation = Scale.of(numbers, column.form.step).deviation
            near = tolerances(
                plan.session.settings.tolerance, plan.schema.columns, {name: deviation}
            )
            median = column.form.format(np.array([np.median(numbers)]))[0]
            return cls(column, truth, near.get(name, Tolerance()), median)
        usual = commonest(Counter(rows.text[name][known]).items(), "")
        return cls(column, truth, Tolerance(), usual)

    def errors(self, values: Texts) -> Floats:
        """How far off each of `values` is, or NaN where either side is no number."""
        form = self.column.form
        if form is None:
            return np.full(len(values), np.nan)
        truth, transform = form.parse(self.truth), self.column.transform or Transform()
        return np.abs(transform.nearest(form.parse(values), truth) - truth)

    def right(self, values: Texts) -> Bools:
        """Which of `values` are right, whatever their case and spacing, or within the tolerance."""
        if form := self.column.form:
            return self.errors(values) <= self.tolerance(form.parse(values)) + 1e-6 * form.step
        return np.array([_plain(a) == _plain(b) for a, b in zip(values, self.truth, strict=True)])

    def score(self, trial: MaskedRun) -> ColumnScore:
        name = self.column.name
        values = _values(trial.fills[name])
        right, filled = self.right(values), values != ""
        guesses = np.full(len(values), self.baseline, dtype=object)
        confidences = [o.confidence for o in trial.fills[name] if o.confidence is not None]
        baseline_error = self._mean_error(guesses)
        return ColumnScore(
            name=name,
            kind=self.column.kind,
            hidden=len(values),
            filled=int(filled.sum()),
            accuracy=Measure.share(right[filled]) if filled.any() else None,
            error=self._mean_error(values),
            confidence=float(np.mean(confidences)) if confidences else None,
            baseline_accuracy=float(self.right(guesses).mean()),
            baseline_error=baseline_error.value if baseline_error else None,
            added=self._added(right, trial.without),
        )

    def _mean_error(self, values: Texts) -> Measure | None:
        errors = self.errors(values)
        errors = errors[~np.isnan(errors)]
        return Measure.mean(errors, least=0.0) if len(errors) else None

    def _added(self, right: Bools, without: Mapping[str, Fills]) -> dict[str, Measure]:
        return {
            source: Measure.mean(right.astype(float) - self.right(_values(fills[self.column.name])))
            for source, fills in without.items()
        }


def _values(outcomes: Sequence[CellOutcome]) -> Texts:
    return np.array([outcome.value for outcome in outcomes], dtype=object)


def _plain(text: str) -> str:
    return caseless(" ".join(text.split()))
