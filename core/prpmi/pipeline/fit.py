"""Carry out a plan, and gather all that it learns into a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.records import Grades
from prpmi.pipeline.columns import fit_columns
from prpmi.pipeline.lesson import prepare_lesson
from prpmi.pipeline.methods import METHODS, Methods
from prpmi.pipeline.model import ColumnModel, Model
from prpmi.pipeline.plan import Plan
from prpmi.propose.records import Lesson
from prpmi.retrieve.calls import blaming
from prpmi.settings import storable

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
    fitted = fit_columns(lesson, methods, book, draws and not plain)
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
    twins = fit_columns(replace(lesson, examples=examples, wanted=wanted), methods, book, True)
    return {
        name: replace(models[name], partners=partners[name], twin=twin)
        for name, twin in twins.items()
        if _loss(twin.grades) < _loss(models[name].grades)
    }


def _loss(grades: Grades | None) -> float:
    if grades is None:
        return np.inf
    return 1 - grades.accuracy() if grades.errors is None else float(np.abs(grades.errors).mean())
