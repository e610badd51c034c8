"""Decide which columns the language model serves, and fit it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from prpmi.profile.vocabulary import Vocabulary
from prpmi.propose.inputs import JOINT
from prpmi.propose.language.budget import Split, share_budget
from prpmi.propose.language.model import Design, LanguageModel, LanguageProposer
from prpmi.propose.language.task import Task
from prpmi.propose.records import Candidates, Examples, Learned, Lesson
from prpmi.settings import storable
from prpmi.shared.arrays import Ints
from prpmi.shared.errors import PrpmiError
from prpmi.shared.text import as_line, match_key

_MOST_CLASSES = 4000
_LEAST_COPIED = 0.03
_COPY_SAMPLE = 300
_MOSTLY = 0.9


def learn_language_model(lesson: Lesson) -> Iterator[Learned]:
    """Fit one model for all the columns that it can help."""
    if lesson.settings.preset == "paper":
        splits = {
            n: Split(_complete_rows(e, lesson), np.arange(0)) for n, e in lesson.examples.items()
        }
        epochs = float(lesson.settings.model.epochs)
    else:
        splits, epochs = share_budget(lesson)
    if not splits:
        return
    tasks = tuple(_task(lesson, lesson.examples[n], splits[n].trained) for n in splits)
    evidence = {(s.origin, s.name) for task in tasks for s in task.inputs if s.origin != "column"}
    slots = tuple(dict.fromkeys([*lesson.columns, *(name for _, name in sorted(evidence))]))
    kept = storable(lesson.settings).plugin_settings
    design = Design(lesson.settings.model, kept, slots, tasks, lesson.runtime)
    yield from _fit(lesson, design, list(splits.values()), epochs)


def _complete_rows(examples: Examples, lesson: Lesson) -> Ints:
    complete = np.all([lesson.rows.known(name) for name in lesson.columns], axis=0)
    if not complete.any():
        raise PrpmiError(
            "The paper preset learns from complete rows, and the table has none. "
            "--ignore its emptiest columns, or use the default preset."
        )
    return np.flatnonzero(complete[examples.positions])


def _task(lesson: Lesson, examples: Examples, trained: Ints) -> Task:
    column = examples.questions.column
    reliance = lesson.reliance.get(column.name, {})
    counts = Counter(examples.answers[trained])
    pointer = lesson.settings.model.head == "pointer"
    classes = [value for value, _ in counts.most_common(_MOST_CLASSES if pointer else None)]
    copied, whole = _copying(examples)
    return Task(
        column=column.name,
        inputs=tuple(sorted(examples.inputs, key=lambda source: -reliance.get(source.name, 0.0))),
        classes=np.array(classes, dtype=object),
        counts=np.array([counts[value] for value in classes]),
        copies=pointer and copied >= _LEAST_COPIED,
        vocabulary=Vocabulary.of(column, examples.answers),
        whole=whole,
    )


def _copying(examples: Examples) -> tuple[float, tuple[str, ...]]:
    """How often the answer stands in what the model reads, and the fields that hold no more."""
    sample = examples.questions.take(np.arange(min(len(examples), _COPY_SAMPLE)))
    answers = [as_line([match_key(answer)]) for answer in examples.answers[: len(sample)]]
    found, whole = np.zeros(len(sample), dtype=bool), []
    for source in examples.inputs:
        lines = [[as_line([match_key(v)]) for v in t.split(JOINT)] for t in source.texts(sample)]
        pairs = list(zip(answers, lines, strict=True))
        within = np.array([answer in "".join(values) for answer, values in pairs])
        equal = sum(answer in values for answer, values in pairs)
        found |= within
        if source.origin == "field" and equal > _MOSTLY * within.sum():
            whole.append(source.name)
    return float(found.mean()), tuple(whole)


def _fit(
    lesson: Lesson, design: Design, splits: Sequence[Split], epochs: float
) -> Iterator[Learned]:
    import torch

    from prpmi.propose.language.reader import Reader
    from prpmi.propose.language.training import Course, Trainer

    settings = lesson.settings
    parts = [(t, lesson.examples[t.column], s) for t, s in zip(design.tasks, splits, strict=True)]

    def held_back() -> Iterator[tuple[Examples, Candidates]]:
        for head, (_, examples, split) in enumerate(parts):
            offer = reader.propose(head, examples.questions.take(split.held), trainer.bfloat16)
            yield examples, replace(offer, cells=split.held[offer.cells])

    def score() -> float:
        return sum(o.probabilities[o.values == e.answers[o.cells]].sum() for e, o in held_back())

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        reader = Reader(design)
        courses = [Course.of(lesson, task, split.trained) for task, _, split in parts]
        trainer = Trainer(reader, courses, settings.seed)
        if settings.preset == "paper":
            trainer.follow_paper()
        else:
            plugin = settings.model.masking
            masking = lesson.registry.build("masking strategy", plugin, settings.plugin_settings)
            trainer.train(epochs, masking, list(lesson.columns), score)
    model = LanguageModel.of(reader)
    for head, (examples, offer) in enumerate(held_back()):
        name, scored = design.tasks[head].column, examples.marking(splits[head].held)
        yield Learned(
            name, LanguageProposer(model, head), offer, scored, lesson.reliance.get(name, {})
        )
