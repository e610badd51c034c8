"""Learn from the known cells: retrieve, propose, and fit a chooser for each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from prpmi.choose.equations.grading import Ruled
from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.numbers import learn_number_chooser
from prpmi.choose.one_pass import OnePass
from prpmi.choose.plain import PlainChooser
from prpmi.choose.records import Grades
from prpmi.choose.sampling import find_features, learn_sampler
from prpmi.choose.values import learn_value_chooser
from prpmi.pipeline.methods import METHODS, Methods
from prpmi.pipeline.model import ColumnModel, Model, Sieve, Sparse
from prpmi.pipeline.plan import Plan
from prpmi.propose.kernel.proposer import KernelProposer
from prpmi.propose.records import Examples, Learned, Lesson, Method, Questions
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.chat import useful_fields
from prpmi.retrieve.relevance.learning import learn_scorer
from prpmi.settings import Settings, storable

_SELDOM_SEEN = 0.5


def fit_model(plan: Plan, methods: Methods | None = None, draws: bool = False) -> Model:
    """Carry out a plan, with the preset's methods unless others are given.

    With `draws`, also learn what multiple imputation and quick completion need.
    """
    lesson, sieve = prepare_lesson(plan)
    settings, profile = lesson.settings, plan.profile
    plain = settings.preset == "paper"
    book = Rulebook((), {}, {}) if plain else Rulebook.learn(lesson.rows, lesson.columns)
    methods = methods or METHODS[settings.preset]
    fitted = _fit_columns(lesson, methods, book, draws and not plain)
    if draws and not plain:
        fitted |= _with_twins(lesson, Methods(methods.cheap), book, fitted)
    columns = {
        name: model if plan.held[name].comparable else replace(model, grades=None)
        for name, model in fitted.items()
    }
    states = {}
    for name, retriever in plan.session.retrievers.items():
        with blaming(name):
            states[name] = retriever.state()
    return Model(
        settings=storable(settings),
        header=profile.header,
        schema=profile.schema,
        guards=profile.guards,
        rulebook=book,
        columns=columns,
        gappy=plan.gappy,
        empty=tuple(name for name in profile.schema.columns if not profile.rows.known(name).any()),
        retrievers=states,
        queries=plan.queries,
        sieve=sieve,
        notes=plan.notes,
    )


def prepare_lesson(plan: Plan) -> tuple[Lesson, Sieve]:
    """Pose the known cells as questions, each with its useful evidence."""
    session, profile = plan.session, plan.profile
    examples, sieve = _examples(plan), Sieve()
    if plan.gatherer:
        fields = useful_fields(examples, session.settings)
        sieve = Sieve(fields, learn_scorer(examples, session.settings))
        examples = {n: replace(e, questions=sieve.sift(e.questions)) for n, e in examples.items()}
    lesson = Lesson(
        rows=profile.rows,
        folds=profile.folds,
        columns=profile.schema.columns,
        examples=examples,
        settings=session.settings,
        runtime=session.runtime,
        timeline=profile.timeline,
        whole=plan.whole,
        wanted={name: plan.wanted[name] for name in examples},
    )
    return lesson, sieve


def apply_methods(lesson: Lesson, methods: Sequence[Method]) -> dict[str, list[Learned]]:
    """What the methods learn about each column."""
    learned: dict[str, list[Learned]] = {name: [] for name in lesson.examples}
    for method in methods if learned else ():
        for one in method(lesson):
            learned[one.column].append(one)
    return learned


def _examples(plan: Plan) -> dict[str, Examples]:
    rows, columns = plan.profile.rows, plan.profile.schema.columns
    posed = {name: held.rows for name, held in plan.held.items()}
    found = plan.gatherer.teach(posed) if plan.gatherer else {}
    examples = {}
    for name, held in plan.held.items():
        count = len(held.positions)
        evidence = found[name].evidence if found else [()] * count
        examples[name] = Examples(
            questions=Questions(columns[name], held.rows, evidence),
            positions=held.positions,
            answers=rows.text[name][held.positions],
            numbers=rows.numbers[name][held.positions] if name in rows.numbers else None,
            folds=held.folds,
            asked=found[name].asked if found else np.ones(count, dtype=bool),
            grouped=held.grouped,
        )
    return examples


def _fit_columns(
    lesson: Lesson, methods: Methods, book: Rulebook, draws: bool
) -> dict[str, ColumnModel]:
    learned = apply_methods(lesson, methods.cheap)
    models = {
        name: _column_model(examples, learned[name], lesson.settings, book)
        for name, examples in lesson.examples.items()
        if methods.cheap
    }
    accuracy = {
        name: model.grades.accuracy()
        for name, model in models.items()
        if model.grades is not None and lesson.examples[name].numbers is None
    }
    reliance = {name: model.reliance for name, model in models.items()}
    informed = replace(lesson, accuracy=accuracy, reliance=reliance)
    for name, more in apply_methods(informed, methods.costly).items():
        if more:
            learned[name] += more
            models[name] = _column_model(
                lesson.examples[name], learned[name], lesson.settings, book
            )
    return _readied(lesson, learned, models, book) if draws else models


def _with_twins(
    lesson: Lesson, methods: Methods, book: Rulebook, models: Mapping[str, ColumnModel]
) -> dict[str, ColumnModel]:
    """The models that gain from a twin, which sees the cells that were hidden with the examples.

    Those cells are gaps in this table, but a draw fills them, and a later table may have them.
    """
    examples, partners = {}, {}
    for name, posed in lesson.examples.items():
        whole = lesson.rows.take(posed.positions).hide({name: np.ones(len(posed), dtype=bool)})
        partners[name] = tuple(
            other
            for other in whole.text
            if posed.questions.rows.known(other).sum() < _SELDOM_SEEN * whole.known(other).sum()
        )
        if partners[name]:
            examples[name] = replace(posed, questions=replace(posed.questions, rows=whole))
    if not examples:
        return {}
    wanted = {name: lesson.wanted[name] for name in examples}
    twins = _fit_columns(replace(lesson, examples=examples, wanted=wanted), methods, book, True)
    return {
        name: replace(models[name], partners=partners[name], twin=twin)
        for name, twin in twins.items()
        if _loss(twin.grades) < _loss(models[name].grades)
    }


def _loss(grades: Grades | None) -> float:
    if grades is None:
        return np.inf
    return 1 - grades.accuracy() if grades.errors is None else float(np.abs(grades.errors).mean())


def _readied(
    lesson: Lesson,
    learned: Mapping[str, Sequence[Learned]],
    models: Mapping[str, ColumnModel],
    book: Rulebook,
) -> dict[str, ColumnModel]:
    """The models with what it takes to draw tables and to complete records."""
    features = find_features(lesson.rows, lesson.columns)
    return {
        name: replace(
            model,
            sampler=learn_sampler(lesson.examples[name], learned[name], model.chooser, features),
            one_pass=OnePass.of(lesson.examples[name], learned[name]),
            sparse=_sparse(lesson.examples[name], learned[name], lesson.settings, book),
        )
        for name, model in models.items()
    }


def _sparse(
    examples: Examples, learned: Sequence[Learned], settings: Settings, book: Rulebook
) -> Sparse | None:
    """The model without the search for similar rows, which never trained on masked ones."""
    kernel = next((one for one in learned if isinstance(one.proposer, KernelProposer)), None)
    others = [one for one in learned if one is not kernel]
    if kernel is None:
        return None
    return Sparse(dict(kernel.reliance), _column_model(examples, others, settings, book))


def _column_model(
    examples: Examples, learned: Sequence[Learned], settings: Settings, book: Rulebook
) -> ColumnModel:
    proposers = tuple(one.proposer for one in learned)
    if settings.preset == "paper":
        return ColumnModel(proposers, PlainChooser(), None, {})
    parts = [one.reliance for one in learned]
    if examples.numbers is None:
        chooser, grades = learn_value_chooser(examples, learned, settings.seed)
        reliance = _reliance(parts, chooser.shares)
        return ColumnModel(proposers, chooser, grades if len(grades) else None, reliance)
    ruled = Ruled.of(book, examples)
    unruled = replace(examples, asked=examples.asked & ~ruled.settled)
    blender, grades = learn_number_chooser(unruled, learned, settings.seed)
    grades, share = ruled.beside(grades), float(ruled.settled.mean())
    reliance = _reliance([_reliance(parts, blender.shares), ruled.reliance], (1 - share, share))
    measured = grades if len(grades) else None
    return ColumnModel(proposers, blender, measured, reliance, blender.scale.deviation)


def _reliance(parts: Sequence[Mapping[str, float]], shares: Sequence[float]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for reliance, share in zip(parts, shares, strict=True):
        total.update({name: share * weight for name, weight in reliance.items()})
    return {name: weight / total.total() for name, weight in total.most_common() if weight > 0}
