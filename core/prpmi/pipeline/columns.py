"""Fit the proposers and the chooser of each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from prpmi.choose.equations.grading import Ruled
from prpmi.choose.equations.rulebook import Rulebook
from prpmi.choose.numbers import learn_number_chooser
from prpmi.choose.one_pass import OnePass
from prpmi.choose.plain import PlainChooser
from prpmi.choose.sampling import find_features, learn_sampler
from prpmi.choose.values import learn_value_chooser
from prpmi.pipeline.methods import Methods
from prpmi.pipeline.model import ColumnModel, Sparse
from prpmi.propose.kernel.proposer import KernelProposer
from prpmi.propose.records import Examples, Learned, Lesson, Method
from prpmi.settings import Settings
from prpmi.shared.threads import spread


def fit_columns(
    lesson: Lesson, methods: Methods, book: Rulebook, draws: bool
) -> dict[str, ColumnModel]:
    """Fit the cheap methods, then the costly ones where they can help, and the choosers."""
    learned = _apply_methods(lesson, methods.cheap)

    def model_of(name: str) -> ColumnModel:
        return _column_model(lesson.examples[name], learned[name], lesson.settings, book)

    names = list(learned) if methods.cheap else []
    models = dict(zip(names, spread(model_of, names), strict=True))
    accuracy = {
        name: model.grades.accuracy()
        for name, model in models.items()
        if model.grades is not None and lesson.examples[name].numbers is None
    }
    reliance = {name: model.reliance for name, model in models.items()}
    informed = replace(lesson, accuracy=accuracy, reliance=reliance)
    for name, more in _apply_methods(informed, methods.costly).items():
        if more:
            learned[name] += more
            quick = models.get(name) if lesson.examples[name].numbers is None else None
            models[name] = replace(model_of(name), quick=quick)
    return _readied(lesson, learned, models, book) if draws else models


def _apply_methods(lesson: Lesson, methods: Sequence[Method]) -> dict[str, list[Learned]]:
    """What the methods learn about each column."""
    learned: dict[str, list[Learned]] = {name: [] for name in lesson.examples}
    for method in methods if learned else ():
        for one in method(lesson):
            learned[one.column].append(one)
    return learned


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
    kernels = [one for one in learned if isinstance(one.proposer, KernelProposer)]
    others = [one for one in learned if not isinstance(one.proposer, KernelProposer)]
    if not kernels:
        return None
    return Sparse(dict(kernels[-1].reliance), _column_model(examples, others, settings, book))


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
