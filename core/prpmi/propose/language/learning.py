"""Decide which columns the language model serves, and fit it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prpmi.profile.vocabulary import Vocabulary
from prpmi.propose.inputs import Input, find_inputs
from prpmi.propose.language.model import Design, LanguageModel, LanguageProposer
from prpmi.propose.language.task import Task
from prpmi.propose.records import Candidates, Examples, Learned, Lesson
from prpmi.settings import storable
from prpmi.shared.arrays import Ints
from prpmi.shared.errors import PrpmiError
from prpmi.shared.text import match_key

_SETTLED, _HOPELESS = 0.98, 0.02
"""Where the cheap methods are right this often, or this seldom, training cannot pay."""
_FEWEST_CELLS = 100
_MOST_CELLS = 12_000
_MOST_HELD_BACK = 1000
_MOST_CLASSES = 4000
_LEAST_COPIED = 0.03
_COPY_SAMPLE = 300


def learn_language_model(lesson: Lesson) -> Iterator[Learned]:
    """Fit one model for all the columns that it can help."""
    by_the_paper = lesson.settings.preset == "paper"
    splits, tasks = [], []
    for name, examples in lesson.examples.items():
        inputs = find_inputs(examples.questions, lesson.columns)
        if by_the_paper:
            splits.append((_complete_rows(examples, lesson), np.arange(0)))
        elif _can_help(examples, inputs, lesson.accuracy.get(name)):
            splits.append(_split(examples))
        else:
            continue
        tasks.append(_task(lesson, examples, inputs, splits[-1][0]))
    if tasks:
        evidence = sorted(
            {(s.origin, s.name) for t in tasks for s in t.inputs if s.origin != "column"}
        )
        slots = tuple(dict.fromkeys([*lesson.columns, *(name for _, name in evidence)]))
        kept = storable(lesson.settings).plugin_settings
        design = Design(lesson.settings.model, kept, slots, tuple(tasks), lesson.runtime)
        yield from _fit(lesson, design, splits)


def _can_help(examples: Examples, inputs: Sequence[Input], accuracy: float | None) -> bool:
    in_reach = accuracy is not None and _HOPELESS < accuracy < _SETTLED
    return in_reach and len(examples) >= _FEWEST_CELLS and any(one.wordy for one in inputs)


def _split(examples: Examples) -> tuple[Ints, Ints]:
    """The cells to train on, and those of fold 0 to score."""
    first = np.flatnonzero(examples.folds == 0)
    held = first[np.argsort(~examples.asked[first], kind="stable")][:_MOST_HELD_BACK]
    trained = np.setdiff1d(np.arange(len(examples)), first if examples.grouped else held)
    return trained[:_MOST_CELLS], held


def _complete_rows(examples: Examples, lesson: Lesson) -> Ints:
    complete = np.all([lesson.rows.known(name) for name in lesson.columns], axis=0)
    if not complete.any():
        raise PrpmiError(
            "The paper preset learns from complete rows, and the table has none. "
            "--ignore its emptiest columns, or use the default preset."
        )
    return np.flatnonzero(complete[examples.positions])


def _task(lesson: Lesson, examples: Examples, inputs: Sequence[Input], trained: Ints) -> Task:
    column = examples.questions.column
    reliance = lesson.reliance.get(column.name, {})
    counts = Counter(examples.answers[trained])
    pointer = lesson.settings.model.head == "pointer"
    classes = [value for value, _ in counts.most_common(_MOST_CLASSES if pointer else None)]
    return Task(
        column=column.name,
        inputs=tuple(sorted(inputs, key=lambda source: -reliance.get(source.name, 0.0))),
        classes=np.array(classes, dtype=object),
        counts=np.array([counts[value] for value in classes]),
        copies=pointer and _copied_share(examples, inputs) >= _LEAST_COPIED,
        vocabulary=Vocabulary.of(column, examples.answers),
    )


def _copied_share(examples: Examples, inputs: Sequence[Input]) -> float:
    """How often the answer stands somewhere in what the model reads."""
    sample = examples.questions.take(np.arange(min(len(examples), _COPY_SAMPLE)))
    rows = zip(examples.answers, *(source.texts(sample) for source in inputs), strict=False)
    found = [f" {match_key(answer)} " in f" {match_key(' '.join(row))} " for answer, *row in rows]
    return float(np.mean(found))


def _fit(lesson: Lesson, design: Design, splits: Sequence[tuple[Ints, Ints]]) -> Iterator[Learned]:
    import torch

    from prpmi.propose.language.reader import Reader
    from prpmi.propose.language.training import Course, Trainer

    settings, columns = lesson.settings, list(lesson.columns)
    lessons = [lesson.examples[task.column] for task in design.tasks]

    def course(task: Task, examples: Examples, cells: Ints) -> Course:
        questions, answers = examples.questions.take(cells), examples.answers[cells]
        labels = {value: label for label, value in enumerate(task.classes)}
        known = [questions.rows.known(name) & (name in lesson.examples) for name in columns]
        classes = np.array([labels.get(answer, -1) for answer in answers])
        rows = reader.sequencer.rows(task, questions)
        return Course(rows, classes, answers.tolist(), np.column_stack(known))

    def held_back() -> list[Candidates]:
        offers = []
        for head, (examples, (_, held)) in enumerate(zip(lessons, splits, strict=True)):
            offer = reader.propose(head, examples.questions.take(held), trainer.bfloat16)
            offers.append(replace(offer, cells=held[offer.cells]))
        return offers

    def score() -> float:
        pairs = zip(held_back(), lessons, strict=True)
        return sum(o.probabilities[o.values == e.answers[o.cells]].sum() for o, e in pairs)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        reader = Reader(design)
        parts = zip(design.tasks, lessons, splits, strict=True)
        trainer = Trainer(
            reader, [course(t, e, cells) for t, e, (cells, _) in parts], settings.seed
        )
        if settings.preset == "paper":
            trainer.follow_paper()
        else:
            plugin = settings.model.masking
            masking = lesson.registry.build("masking strategy", plugin, settings.plugin_settings)
            trainer.train(masking, columns, score)
    model = LanguageModel(design, reader.backbone.revision, reader.changed_weights())
    vars(model)["reader"] = reader
    for head, (offer, task) in enumerate(zip(held_back(), design.tasks, strict=True)):
        scored = np.isin(np.arange(len(lessons[head])), splits[head][1])
        reliance: Mapping[str, float] = lesson.reliance.get(task.column, {})
        yield Learned(task.column, LanguageProposer(model, head), offer, scored, reliance)
