"""Pose the known cells as questions, with their evidence."""

from dataclasses import replace

import numpy as np

from prpmi.pipeline.model import Sieve
from prpmi.pipeline.plan import Plan
from prpmi.propose.records import Examples, Lesson, Questions
from prpmi.retrieve.chat import useful_fields
from prpmi.retrieve.relevance.learning import learn_scorer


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
