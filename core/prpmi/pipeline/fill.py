"""Fill the gaps of one chunk with a fitted model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prpmi.io.renamed import RenamedTable, renamed
from prpmi.io.table import Chunk, Table
from prpmi.pipeline import rules as exact
from prpmi.pipeline.consistency import make_possible
from prpmi.pipeline.corrections import read_rulings
from prpmi.pipeline.lookups import Lookup
from prpmi.pipeline.model import Model
from prpmi.pipeline.plan import asked_rows, fillable
from prpmi.pipeline.session import Session
from prpmi.pipeline.summary import CellOutcome, ColumnSummary, Summary
from prpmi.profile.sample import Gaps, parse
from prpmi.profile.schema import Rows
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.gather import Gathered, Gatherer
from prpmi.settings import Settings
from prpmi.shared.arrays import Bools, Floats, Ints, Texts
from prpmi.shared.errors import PrpmiError
from prpmi.stacking.choices import LIKELY, Choices, CVScores, choose_direct
from prpmi.stacking.tolerance import Tolerance, tolerances
from prpmi.types import PASSAGES, Basis, Input, Reranker, Samples

BLANK_ROW = "the row has no known cell"
NOT_FOUND = "No value was found."
NOT_LEARNED = "The model has not learned this column. If the fit had a --lookup, give it again."
NOT_STORABLE = "The column's type or the file's encoding cannot hold the value."
PAST_CAP = "Not looked up: past the query cap (retrieval.max_queries)."

LONG_SHOT = (
    "No value is more likely right than wrong. More known rows, --lake or --docs may help "
    "(--every-gap writes the best guess)."
)
_RELIED_ON = 0.3


def for_column(name: str, model: Model, settings: Settings) -> str:
    """Why none of a column's gaps is tried, or ""."""
    if name in settings.leave:
        return "Left as asked (--leave)."
    if settings.fill and name not in settings.fill:
        return "Not among the columns to fill (--fill)."
    if name in model.empty and not (model.retrievers or name in model.rerankings):
        return (
            "The column has no known value, so there is nothing to learn from. --lake, --docs or "
            "--plugin llm can fill it."
        )
    return ""


def for_confidences(
    name: str, confidences: Floats, scores: CVScores | None, model: Model, settings: Settings
) -> Texts:
    """For each fill, why it is too doubtful to write, or "". NaN is an unmeasured confidence."""
    reasons = np.full(len(confidences), "", dtype=object)
    column, by_default = (
        model.schema.columns[name],
        not (settings.every_gap or settings.min_confidence),
    )
    if by_default and not column.form and model.version > 1 and settings.recipe.stacked:
        reasons[confidences <= LIKELY] = LONG_SHOT
    if column.mostly_unique and not settings.every_gap:
        reasons[confidences <= LIKELY] = (
            "Values here are mostly unique, and no guess is more likely right than wrong "
            "(--every-gap writes one)."
        )
    if settings.min_confidence:
        reasons[~(confidences >= settings.min_confidence)] = (
            f"Confidence does not reach {settings.min_confidence:g} (--min-confidence)."
        )
    if settings.precision:
        least = np.inf if scores is None else scores.threshold(settings.precision)
        reasons[~(confidences >= least)] = (
            f"Held-back cells do not show such fills to be {settings.precision:.0%} right "
            "(--precision)."
        )
    return reasons


FALLBACK = "fallback"
_FALLBACK_TRUST = 0.5
"""In format 1: what scales the confidence of a row with no known cell."""
LEAST_ALTERNATIVE = 0.01


@dataclass(frozen=True)
class Attempt:
    """A chunk's outcomes, and what they were made from."""

    rows: Rows
    """With the cells that rules settled."""
    first: int
    """The number of the first row."""
    outcomes: list[CellOutcome] = field(default_factory=list)
    asked: dict[str, tuple[Ints, Samples]] = field(default_factory=dict)
    """The cells that each column's model was asked about, with their evidence."""


@dataclass(frozen=True)
class Filler:
    """A model with this run's settings and sources."""

    model: Model
    settings: Settings
    gatherer: Gatherer | None
    reranker: Reranker | None = None
    lookups: tuple[Lookup, ...] = ()
    is_metered: bool = False
    """Whether a cell may cost a query to an outside service, or a language model's time."""
    revise: Callable[[Samples, Choices], Choices] | None = None
    """Has a say on what each column's methods choose, before the reranker and the rules."""

    @classmethod
    def of(cls, model: Model, session: Session, gatherer: Gatherer | None) -> "Filler":
        is_metered = bool(session.outside or (session.reranker and model.rerankings))
        return cls(model, session.settings, gatherer, session.reranker, session.lookups, is_metered)

    @classmethod
    def resume(cls, model: Model, session: Session, table: Table | None = None) -> "Filler":
        """Ready a model that was fitted earlier. The user must turn its retrievers on again."""
        if model.retrievers.keys() != session.retrievers.keys():
            needed, given = (", ".join(r.retrievers) or "none" for r in (model, session))
            raise PrpmiError(
                f"The model was fitted with these retrievers: {needed}. This run has: {given}. "
                "A saved model turns none on: name the same ones, or fit again."
            )
        if lacking := [name for name in model.methods if name not in session.runtime.turned_on]:
            raise PrpmiError(
                f"The model was fitted with the method {lacking[0]!r}. A saved model turns no "
                "plugin on: name it again with --plugin, or in `retrievers`."
            )
        for name, retriever in session.retrievers.items():
            with blaming(name):
                retriever.restore(model.retrievers[name], session.settings.device)
        settings, queries = session.settings, model.queries
        gatherer = Gatherer(session.retrievers, queries, settings) if queries else None
        if settings.every_gap:
            model = replace(model, schema=model.schema.with_zeros_as_gaps())
        rulings = read_rulings(session.decisions, model.schema, table, model.rulings)
        return cls.of(replace(model, rulings=rulings), session, gatherer)

    def check(self, table: Table) -> None:
        """Refuse a table that lacks a column which the model reads."""
        present = {*table.columns, *self.settings.added}
        if lacking := [name for name in self.model.schema.columns if name not in present]:
            raise PrpmiError(
                f"The table lacks columns that the model was fitted on: {', '.join(lacking)}."
            )

    def disclosure(self, table: Table) -> list[str]:
        """What filling `table` would send off this machine."""
        model, columns = self.model, fillable(self.model.columns, self.settings)
        asked = asked_rows(table, model.schema, model.guards, columns, self.settings)
        return self.gatherer.disclose({}, asked) if self.gatherer else []

    def summary(self, table: Table) -> Summary:
        """A summary with nothing counted yet."""
        columns = {
            n: ColumnSummary(n, c.kind, empty=n in self.model.empty)
            for n, c in self.model.schema.columns.items()
        }
        for name, learned in self.model.columns.items():
            columns[name].scores, columns[name].importances = self.scores(name), learned.importances
            columns[name].form = self.model.schema.columns[name].form
            if name in self.tolerances:
                columns[name].near = f"within {self.tolerances[name].text}"
            elif learned.deviation and self.model.version == 1:
                columns[name].near = "close"
            columns[name].deviation = learned.deviation
        notes = [*table.notes, *self.model.notes]
        if self.model.version == 1 and any(one.deviation for one in self.model.columns.values()):
            notes.append(
                "This model has format 1: a number's confidence is the chance of being within a "
                "quarter of its column's standard deviation, the old tolerance. Fit it again for "
                "exact confidences."
            )
        book = self.model.rulebook
        notes += book.findings(self.model.gappy or self.model.columns)
        notes += [
            f"Rule down the rows, true in {one.held:,} of {one.tested:,} steps tested: "
            f"{one.describe(self.model.schema.columns)}."
            for one in self.model.recurrences
            if not set(one.columns).isdisjoint(self.model.gappy or self.model.columns)
        ]
        for name in self.model.gappy or self.model.columns:
            ensemble = self.model.columns[name].ensemble if name in self.model.columns else None
            for one in ensemble.predictors if ensemble and not book.settles(name) else ():
                notes += getattr(one, "findings", ())
        for lookup in self.lookups:
            columns[lookup.column(self.model.schema).name].lookup = lookup.name
        fitted = RenamedTable(table, self.model.header)
        if unread := [n for n in fitted.columns if n not in {*columns, *self.settings.ignore}]:
            notes.append(f"The model does not know {', '.join(unread)}: neither read nor filled.")
        columns = {n: replace(one, name=n) for n, one in renamed(columns, fitted.own).items()}
        return Summary(columns, notes, asked_llm=bool(self.reranker), findings=self.model.findings)

    def scores(self, name: str) -> CVScores | None:
        """A column's cross-validated scores, at this run's tolerance."""
        scores = self.model.columns[name].scores if name in self.model.columns else None
        return scores and self.within_tolerance(name, scores)

    def within_tolerance(self, name: str, scores: CVScores) -> CVScores:
        form, near = self.model.schema.columns[name].form, self.tolerances.get(name)
        return scores.within(near, form.step) if form and near else scores

    @cached_property
    def tolerances(self) -> dict[str, Tolerance]:
        if self.settings.tolerance and self.model.version == 1:
            raise PrpmiError(
                "A model of format 1 has a tolerance of its own. Fit it again to set one."
            )
        deviations = {name: one.deviation for name, one in self.model.columns.items()}
        return tolerances(self.settings.tolerance, self.model.schema.columns, deviations)

    def fill(self, chunk: Chunk) -> list[list[CellOutcome]]:
        """What becomes of each gap, by row and then column. See `FillChunk`."""
        return [self.attempt(*parse(self.model.schema, chunk), chunk.start + 1).outcomes]

    def attempt(self, rows: Rows, gaps: Gaps, first: int = 1, only: Sequence[str] = ()) -> Attempt:
        """Settle what the rules can, guess the rest, and make the guesses obey the rules.

        `first` is the first row's number. `only` narrows the work to some columns.
        """
        book = self.model.rulebook
        barred = {name: self._barred(name, rows, gaps) for name in only or gaps if gaps[name].any()}
        derivable = {name: gaps[name] & (bars == "") for name, bars in barred.items()}
        rows, derived = exact.derive(book, rows, derivable, first)
        attempt, guessed, stated = Attempt(rows, first), exact.Outcomes(), set()
        for name, bars in barred.items():
            guessed[name] = {}
            for outcome, outside in self._guess(name, gaps[name], bars, attempt):
                guessed[name][outcome.row - first] = outcome
                if outside:
                    stated.add((name, outcome.row - first))
        make_possible(self.model, rows, guessed)
        for name, outcomes in exact.reconcile(book, rows, guessed, stated).items():
            found = [*derived.get(name, {}).values(), *outcomes.values()]
            attempt.outcomes.extend(self._without_doubtful(name, self._widened(name, found)))
        attempt.outcomes.sort(key=lambda outcome: outcome.row)
        return attempt

    def ask(self, name: str, rows: Rows) -> tuple[Samples, Gathered]:
        """Samples about `name` in rows where it is blank, and how each was looked up."""
        column = self.model.schema.columns[name]
        if not self.gatherer:
            found = Gathered([()] * len(rows), np.ones(len(rows), dtype=bool), {})
            return Samples(column, rows, found.evidence), found
        found = self.gatherer.gather(name, rows)
        return self.model.evidence_filter.sift(Samples(column, rows, found.evidence)), found

    def _barred(self, name: str, rows: Rows, gaps: Gaps) -> Texts:
        """For each row, why a gap in `name` may not be guessed, or ""."""
        if refusal := for_column(name, self.model, self.settings):
            return np.full(len(rows), refusal, dtype=object)
        return self.model.guards.reasons(name, rows, gaps, self.settings)

    def _may_be_stated(self, name: str) -> bool:
        """Whether outside evidence may fill the gaps that are barred from guesses."""
        refused = for_column(name, self.model, self.settings)
        return bool(self.gatherer and not refused and self.model.guards.yields_to_evidence(name))

    def _guess(
        self, name: str, gaps: Bools, bars: Texts, attempt: Attempt
    ) -> Iterator[tuple[CellOutcome, bool]]:
        """The outcome of each gap that no rule settled, and whether outside evidence states it."""
        cells = np.flatnonzero(gaps & ~attempt.rows.known(name))
        guarded = bars[cells]
        tried = (guarded == "") | self._may_be_stated(name)
        if name not in self.model.columns and name not in self.model.empty:
            guarded, tried = np.where(guarded == "", NOT_LEARNED, guarded), tried & False
        for cell, reason in zip(cells[~tried].tolist(), guarded[~tried], strict=True):
            yield CellOutcome(attempt.first + cell, name, reason=reason), False
        if tried.any():
            yield from self._try(name, cells[tried], guarded[tried], attempt)

    def _try(
        self, name: str, cells: Ints, guarded: Texts, attempt: Attempt
    ) -> Iterator[tuple[CellOutcome, bool]]:
        samples, found = self.ask(name, attempt.rows.take(cells))
        asked = found.asked
        attempt.asked[name] = (cells, samples)
        learned = self.model.columns.get(name)
        firsts, kinds = _distinct(samples)
        samples = samples.take(firsts)
        choices = learned.choose(samples) if learned else choose_direct(samples)
        if self.revise and learned:
            choices = self.revise(samples, choices)
        if self.reranker and (reranking := self.model.rerankings.get(name)):
            choices, reached = reranking.apply(self.reranker, samples, choices, self.settings)
            asked = asked & reached[kinds]
        blank = (np.array(list(samples.rows.text.values())) == "").all(axis=0)
        trusted = (
            choices.confidences
            * np.where(blank & (self.model.version == 1), _FALLBACK_TRUST, 1)[:, None]
        )
        choices = replace(choices, confidences=trusted)
        numbers, missed = attempt.first + cells, self._misses(samples)
        outcomes = list(_outcomes(name, numbers[firsts].tolist(), choices, samples, self.model))
        for index, (number, kind) in enumerate(zip(numbers.tolist(), kinds.tolist(), strict=True)):
            outcome, outside = outcomes[kind]
            if outcome.row != number:
                outcome = outcome._replace(row=number)
            if blank[kind]:
                outcome = outcome._replace(method=FALLBACK, source="", evidence=BLANK_ROW)
            stated = outside and (outcome.confidence or 1) > LIKELY
            if not outcome.value or (guarded[index] and not stated):
                outcome = left_open(outcome, guarded[index] or NOT_FOUND, guarded=True)
            if missed[kind] and asked[index] and not guarded[index]:
                outcome = outcome._replace(reason=f"{outcome.reason} {missed[kind]}".lstrip())
            if not asked[index]:
                why = found.failures.get(index, PAST_CAP)
                outcome = outcome._replace(reason=f"{outcome.reason} {why}".lstrip())
            yield outcome, stated

    def _misses(self, samples: Samples) -> Texts:
        """For each sample, a sentence if it lacks a retrieved field that its column relies on."""
        learned, reasons = (
            self.model.columns.get(samples.column.name),
            np.full(len(samples), "", object),
        )
        for name, share in reversed(learned.importances.items()) if learned else ():
            if share >= _RELIED_ON and name not in samples.rows.text and name != PASSAGES:
                lacking = Input(name, "field").texts(samples) == ""
                reasons[lacking] = f"The lookup found no match in {name}."
        return reasons

    def _widened(self, name: str, outcomes: list[CellOutcome]) -> list[CellOutcome]:
        """The outcomes with confidences of lying within the column's tolerance."""
        form = self.model.schema.columns[name].form
        scores = self.model.columns[name].scores if name in self.model.columns else None
        if not (form and scores and name in self.tolerances):
            return outcomes
        texts = np.array([(one.value, one.low, one.high) for one in outcomes], dtype=object)
        values, lows, highs = form.parse(texts.ravel()).reshape(-1, 3).T
        exact = np.array([one.confidence for one in outcomes], dtype=float)
        near = scores.widen(
            exact, np.abs(highs - lows) / 2, self.tolerances[name](values), form.step
        )
        return [
            one if np.isnan(chance) else one._replace(confidence=chance)
            for one, chance in zip(outcomes, near.tolist(), strict=True)
        ]

    def _without_doubtful(self, name: str, outcomes: list[CellOutcome]) -> Iterator[CellOutcome]:
        confidences = np.array([outcome.confidence for outcome in outcomes], dtype=float)
        doubts = for_confidences(name, confidences, self.scores(name), self.model, self.settings)
        for outcome, doubt in zip(outcomes, doubts, strict=True):
            doubted = doubt and outcome.value
            yield left_open(outcome, f"{doubt} {outcome.reason}".rstrip()) if doubted else outcome


def _distinct(samples: Samples) -> tuple[Ints, Ints]:
    """The first of each set of equal samples, and each sample's place among those."""
    columns = (samples.rows.as_written(name).tolist() for name in samples.rows.text)
    seen: dict[tuple[object, ...], int] = {}
    keys = zip(*columns, map(tuple, samples.evidence), strict=True)
    firsts = [seen.setdefault(key, cell) for cell, key in enumerate(keys)]
    return np.unique(firsts, return_inverse=True)


def _outcomes(
    name: str, rows: list[int], choices: Choices, samples: Samples, model: Model
) -> Iterator[tuple[CellOutcome, bool]]:
    """Each cell's best choice, and whether outside evidence states it."""
    bounds = [["", ""]] * len(rows)
    if choices.bounds is not None and (form := samples.column.form):
        bounds = (
            (form.format if model.version == 1 else form.spell_all)(choices.bounds.ravel())
            .reshape(-1, 2)
            .tolist()
        )
    ranked = zip(rows, choices.values.tolist(), choices.confidences.tolist(), bounds, strict=True)
    for index, (row, values, chances, (low, high)) in enumerate(ranked):
        method, cited = choices.explain(index)
        confidence = None if np.isnan(chances[0]) else chances[0]
        others = tuple(
            (value, chance)
            for value, chance in zip(values[1:], chances[1:], strict=True)
            if value and chance >= LEAST_ALTERNATIVE
        )
        told = (
            method,
            model.source_of(cited),
            cited.quote,
            others,
            "",
            low,
            high,
            Basis.QUOTED if cited.outside else cited.basis,
        )
        yield CellOutcome(row, name, cited.spelling or values[0], confidence, *told), cited.outside


def left_open(outcome: CellOutcome, reason: str, guarded: bool = False) -> CellOutcome:
    """An open gap. Unless it looks meant, the best guess stays on as an alternative."""
    guesses: tuple[tuple[str, float], ...] = ()
    if outcome.value and outcome.confidence is not None and not guarded:
        guesses = ((outcome.value, outcome.confidence), *outcome.alternatives)
    return CellOutcome(outcome.row, outcome.column, alternatives=guesses, reason=reason)
