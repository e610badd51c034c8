"""Fit the methods, stack their out-of-fold predictions, and gather all that into a model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from prpmi.constraints.rows import find_bounds, find_hierarchies
from prpmi.constraints.rulebook import Rulebook, RuleScores
from prpmi.constraints.sequences import Recurrence
from prpmi.constraints.subtotals import total_labels
from prpmi.pipeline.model import ColumnModel, Ensemble, EvidenceFilter, Model
from prpmi.pipeline.plan import Plan
from prpmi.pipeline.trial import with_reranker
from prpmi.plugins.protocols import TableMethod
from prpmi.profile.clues import find_clues
from prpmi.profile.sample import row_hashes
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.relevance.chat import useful_fields
from prpmi.retrieve.relevance.scorer import fit_scorer
from prpmi.settings import storable
from prpmi.shared.threads import parallel_map
from prpmi.stacking.choices import CVScores, PassThrough
from prpmi.stacking.classes import fit_class_stacker
from prpmi.stacking.gate import gated, usual
from prpmi.stacking.numbers import fit_number_stacker
from prpmi.stacking.sampling import find_features, fit_sampler
from prpmi.types import Coverage, FitResult, LabeledSamples, TrainingData
from prpmi.values.scale import Scale

_SELDOM_SEEN = 0.5
_FEW_STEPS = 12

Results = dict[str, list[FitResult]]


def fit_model(plan: Plan, draws: bool = False) -> Model:
    """Carry out a plan. With `draws`, also fit what multiple imputation needs."""
    session, stacked = plan.session, plan.session.settings.recipe.stacked
    data, evidence_filter = _with_evidence(plan)
    book = Rulebook.learn(data.rows, data.columns) if stacked else Rulebook((), {}, {})
    results: Results = {}
    columns = fit_columns(data, session.methods.values(), book, draws and stacked, results)
    if draws and stacked:
        cheap = [method for method in session.methods.values() if not method.costly]
        columns |= _with_partners(data, cheap, book, columns)
    hashes, counts = np.unique(row_hashes(data.rows), return_counts=True)
    states = {}
    for name, retriever in session.retrievers.items():
        with blaming(name):
            states[name] = retriever.state()
    model = Model(
        settings=storable(session.settings),
        header=plan.header,
        schema=plan.schema,
        guards=plan.guards,
        rulebook=book,
        columns={
            name: model if data.examples[name].comparable else replace(model, scores=None)
            for name, model in columns.items()
        },
        gappy=plan.gappy,
        empty=tuple(name for name in data.columns if not data.rows.known(name).any()),
        retrievers=states,
        queries=plan.queries,
        evidence_filter=evidence_filter,
        notes=plan.notes,
        findings=plan.findings,
        row_numbers=plan.row_numbers,
        methods=tuple(name for name in session.methods if name in session.runtime.turned_on),
        version=2,
        bounds=find_bounds(data.rows, data.columns, columns) if stacked else (),
        hierarchies=find_hierarchies(data.rows, data.columns, columns) if stacked else (),
        recurrences=tuple(one for one in plan.recurrences if not _rivalled(one, columns)),
        sorted_columns=tuple(name for name in plan.sorted_columns if name not in book.forms),
        clues=find_clues(data.rows, data.columns, dict.fromkeys([*plan.gappy, *columns])),
        rulings=plan.rulings,
        unique_rows=hashes[counts == 1],
        total_labels=total_labels(data.rows) if stacked else (),
    )
    return with_reranker(model, session.reranker, data, results) if session.reranker else model


def _rivalled(rule: Recurrence, columns: Mapping[str, ColumnModel]) -> bool:
    """Whether few steps bear the rule out, and a method has found one within the row."""
    rivals = columns[rule.column].ensemble.predictors if rule.column in columns else ()
    return rule.tested < _FEW_STEPS and any(getattr(one, "findings", ()) for one in rivals)


def fit_columns(
    data: TrainingData,
    methods: Collection[TableMethod],
    book: Rulebook,
    draws: bool,
    results: Results,
) -> dict[str, ColumnModel]:
    """Fit the cheap methods and stack them, then the costly ones where they can help.

    What each method learned goes into `results`.
    """
    results |= {name: [] for name in data.examples}
    models: dict[str, ColumnModel] = {}

    def stack(name: str) -> ColumnModel:
        model = _stack(data, data.examples[name], results[name], book)
        if name not in models or model.deviation:
            return model
        cheap = models[name].ensemble
        if any(model.ensemble.stacker.shares[len(cheap.predictors) :]):
            return replace(model, cheap=cheap)
        del results[name][len(cheap.predictors) :]
        return models[name]

    for costly in (False, True):
        served = _fit_methods(data, [one for one in methods if one.costly == costly], results)
        names = [name for name in results if name in served or not costly]
        models |= zip(names, list(parallel_map(stack, names)), strict=True)
        data = replace(
            data,
            accuracy={
                n: m.scores.accuracy() for n, m in models.items() if m.scores and not m.deviation
            },
            importances={name: model.importances for name, model in models.items()},
        )
    features = find_features(data.rows, data.columns) if draws else []
    for name, model in models.items() if draws else ():
        sampler = fit_sampler(
            data.examples[name], results[name], usual(model.ensemble.stacker), features
        )
        models[name] = replace(model, ensemble=replace(model.ensemble, sampler=sampler))
    return models


def _with_evidence(plan: Plan) -> tuple[TrainingData, EvidenceFilter]:
    """The training data with each known cell's useful evidence, and the filter that kept it."""
    data, examples = plan.data, dict(plan.data.examples)
    if not plan.gatherer:
        return data, EvidenceFilter()
    known = {name: one.samples.rows for name, one in examples.items()}
    folds = {name: data.folds[one.positions] for name, one in examples.items()}
    for name, found in plan.gatherer.gather_known(known, folds).items():
        samples = replace(examples[name].samples, evidence=found.evidence)
        asked = examples[name].asked & found.asked
        examples[name] = replace(examples[name], samples=samples, asked=asked)
    kept = EvidenceFilter(
        useful_fields(examples, data.settings), fit_scorer(examples, data.settings)
    )
    examples = {name: replace(e, samples=kept.sift(e.samples)) for name, e in examples.items()}
    return replace(data, examples=examples), kept


def _fit_methods(data: TrainingData, methods: Sequence[TableMethod], results: Results) -> set[str]:
    """Add what the methods learn to `results`, and return the columns that they serve."""
    served = set()
    for method in methods if results else ():
        covered = {
            n: max((r.covers for r in rs), default=Coverage.NONE) for n, rs in results.items()
        }
        for result in method.fit(replace(data, covered=covered)):
            results[result.column].append(result)
            served.add(result.column)
    return served


def _stack(
    data: TrainingData, examples: LabeledSamples, results: Sequence[FitResult], book: Rulebook
) -> ColumnModel:
    """Fit one column's stacker, and cross-validate it."""
    predictors, seed = tuple(one.predictor for one in results), data.settings.seed
    parts = [one.importances for one in results]
    one_pass = next((one.one_pass for one in results if one.one_pass), None)
    if not data.settings.recipe.stacked:
        return ColumnModel(Ensemble(predictors, PassThrough()), None, {})
    if examples.numbers is None:
        stacker, scores = fit_class_stacker(examples, results, seed)
        ensemble = Ensemble(
            predictors,
            gated(stacker, examples, results, partial(fit_class_stacker, seed=seed), seed),
        )
        return ColumnModel(
            ensemble, scores or None, _weighted(parts, stacker.shares), None, one_pass
        )
    ruled = RuleScores.of(book, examples)
    unruled = replace(examples, asked=examples.asked & ~ruled.settled)
    blender, scores = fit_number_stacker(unruled, results, seed)
    share = float(ruled.settled.mean())
    refit = partial(fit_number_stacker, seed=seed, like=blender)
    return ColumnModel(
        Ensemble(predictors, gated(blender, examples, results, refit, seed)),
        ruled.beside(scores) or None,
        _weighted([_weighted(parts, blender.shares), ruled.importances], (1 - share, share)),
        Scale.of(examples.numbers, blender.form.step).deviation,
        one_pass,
    )


def _weighted(parts: Sequence[Mapping[str, float]], shares: Sequence[float]) -> dict[str, float]:
    """The weighted mean of several methods' feature importances."""
    total: Counter[str] = Counter()
    for importances, share in zip(parts, shares, strict=True):
        total.update({name: share * weight for name, weight in importances.items()})
    return {name: weight / total.total() for name, weight in total.most_common() if weight > 0}


def _with_partners(
    data: TrainingData,
    methods: Sequence[TableMethod],
    book: Rulebook,
    models: Mapping[str, ColumnModel],
) -> dict[str, ColumnModel]:
    """Add an ensemble that sees the columns which were masked with the examples, where it gains.

    Those cells are gaps in this table, but a draw fills them, and a later table may have them.
    """
    examples, partners = {}, {}
    for name, masked in data.examples.items():
        whole = data.rows.take(masked.positions).hide({name: np.ones(len(masked), dtype=bool)})
        partners[name] = tuple(
            other
            for other in whole.text
            if masked.samples.rows.known(other).sum() < _SELDOM_SEEN * whole.known(other).sum()
        )
        if partners[name]:
            examples[name] = replace(masked, samples=replace(masked.samples, rows=whole))
    wanted = {name: data.wanted[name] for name in examples}
    fitted = fit_columns(replace(data, examples=examples, wanted=wanted), methods, book, True, {})
    return {
        name: replace(models[name], partners=partners[name], partnered=model.ensemble)
        for name, model in fitted.items()
        if _loss(model.scores) < _loss(models[name].scores)
    }


def _loss(scores: CVScores | None) -> float:
    if scores is None:
        return np.inf
    return 1 - scores.accuracy() if scores.errors is None else float(np.abs(scores.errors).mean())
