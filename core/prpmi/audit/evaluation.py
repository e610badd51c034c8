"""Hide known cells, fill them through the pipeline, and score the fills."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from prpmi.audit.hiding import Hidden, MaskedTable, choose_hidden
from prpmi.audit.memory import Remembered, Source
from prpmi.audit.reading import HeldTable
from prpmi.audit.scores import ColumnScore, Evaluation, Measure
from prpmi.choose.scale import Scale
from prpmi.files.records import Table
from prpmi.pipeline.fill import Filler
from prpmi.pipeline.fit import fit_model
from prpmi.pipeline.methods import Methods
from prpmi.pipeline.plan import Plan, make_plan
from prpmi.pipeline.records import CellOutcome
from prpmi.pipeline.run import announce, fill_table
from prpmi.pipeline.session import Session
from prpmi.profile.casing import caseless
from prpmi.profile.column import Column
from prpmi.profile.distinct import commonest
from prpmi.retrieve.gather import Gatherer
from prpmi.shared.arrays import Bools, Floats, Texts

Fills = dict[str, list[CellOutcome]]
"""What became of each column's hidden cells, in row order."""


@dataclass(frozen=True)
class Trial:
    """The fills of the hidden cells: with every evidence source, and without each in turn."""

    plan: Plan
    fills: Fills
    without: dict[str, Fills]


def evaluate_table(
    table: Table, session: Session, origin: Path | None = None, methods: Methods | None = None
) -> Evaluation:
    """Score the pipeline on cells that the masking strategy hides."""
    table = HeldTable(table)
    session = session.naming(table.columns)
    hidden = choose_hidden(table, session)
    trial = run_trial(table, hidden, session, origin, methods)
    scores, rows_right = {}, np.ones(len(hidden.rows), dtype=bool)
    for name, mask in hidden.masks.items():
        marker = _Marker.of(trial.plan, name, hidden.truth.cells[name][mask])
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
    methods: Methods | None = None,
) -> Trial:
    """Profile, fit and fill a table in which the hidden cells are blank from the start."""
    masked = MaskedTable(table, hidden)
    # A hidden cell had a value, so its gap is never a meant one.
    session = replace(session.with_settings(every_gap=True, fill=tuple(hidden.masks)), masked=True)
    plan = make_plan(masked, session, every_column=False, origin=origin)
    announce(plan.disclosure(masked))
    sources = {
        name: Source(Gatherer({name: retriever}, plan.queries, session.settings))
        for name, retriever in session.retrievers.items()
        if plan.queries
    }

    def fill_without(left_out: str | None) -> Fills:
        used = [source for name, source in sources.items() if name != left_out]
        return _fill(masked, replace(plan, gatherer=Remembered(used) if used else None), methods)

    return Trial(plan, fill_without(None), {name: fill_without(name) for name in sources})


def _fill(table: Table, plan: Plan, methods: Methods | None) -> Fills:
    filler = Filler(fit_model(plan, methods), plan.session.settings, plan.gatherer)
    fills: Fills = {}
    for filled in fill_table(table, filler, filler.summary(table)):
        for outcome in filled.outcomes:
            fills.setdefault(outcome.column, []).append(outcome)
    return fills


@dataclass(frozen=True)
class _Marker:
    """Marks the fills of one column against its hidden values."""

    column: Column
    truth: Texts
    scale: Scale | None
    baseline: str

    @classmethod
    def of(cls, plan: Plan, name: str, truth: Texts) -> "_Marker":
        column, rows = plan.profile.schema.columns[name], plan.profile.rows
        known = rows.known(name)
        if column.form and known.any():
            numbers = rows.numbers[name][known]
            median = column.form.format(np.array([np.median(numbers)]))[0]
            return cls(column, truth, Scale.of(numbers, column.form.step), median)
        return cls(column, truth, None, commonest(Counter(rows.text[name][known]).items(), ""))

    def errors(self, values: Texts) -> Floats:
        """How far off each of `values` is, or NaN where either side is no number."""
        form = self.column.form
        if form is None:
            return np.full(len(values), np.nan)
        return np.abs(form.parse(values) - form.parse(self.truth))

    def right(self, values: Texts) -> Bools:
        """Which of `values` are right, whatever their case and spacing, or are close numbers."""
        if self.scale:
            return self.scale.close(self.errors(values))
        return np.array([_plain(a) == _plain(b) for a, b in zip(values, self.truth, strict=True)])

    def score(self, trial: Trial) -> ColumnScore:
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
