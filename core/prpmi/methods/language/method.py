"""Decide which columns the language model serves, and fit it."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prpmi.methods.budget import row_tokens, token_budget
from prpmi.methods.language.model import LanguageModel, LanguagePredictor
from prpmi.methods.language.task import Architecture, Task
from prpmi.settings import storable
from prpmi.shared.arrays import Ints
from prpmi.shared.errors import PrpmiError
from prpmi.types import JOINT, Candidates, FitResult, LabeledSamples, TrainingData
from prpmi.values.column import Vocabulary
from prpmi.values.text import as_line, match_key

_log = logging.getLogger(__name__)

_SETTLED, _HOPELESS = 0.96, 0.02
"""Where the cheap methods are right this often, or this seldom, training cannot pay."""
_FEWEST_CELLS = 100
_MOST_HELD_BACK = 1000
_LONGEST_TEXT = 2000
_TOKENS_PER_NAME = 4


@dataclass(frozen=True)
class Split:
    """A column's examples to train on, and those to score."""

    trained: Ints
    held: Ints


def share_budget(data: TrainingData) -> tuple[dict[str, Split], float]:
    """The columns to train, those with the most wrong fills to mend first, and the epochs."""
    settings = data.settings.model
    helped = [name for name in data.examples if _can_help(data, name)]
    helped.sort(key=lambda name: (data.accuracy[name] - 1) * (data.wanted[name].sum() + 1))
    budget = token_budget(data) if helped else 0
    splits, epoch = {}, 0.0
    for name in helped:
        examples = data.examples[name]
        split = _split(examples)
        row = row_tokens(examples, examples.inputs, _TOKENS_PER_NAME, _LONGEST_TEXT)
        cost = len(split.trained) * min(row + 2 * _TOKENS_PER_NAME, settings.max_tokens)
        if epoch + cost <= budget:
            splits[name], epoch = split, epoch + cost
    if passed := [name for name in helped if name not in splits]:
        _log.warning(
            "The language model's training budget does not cover %s, which the other methods "
            "fill alone (--set model.effort=4 raises it).",
            ", ".join(passed),
        )
    return splits, min(settings.epochs, budget / max(epoch, 1))


def _can_help(data: TrainingData, name: str) -> bool:
    in_reach = _HOPELESS < data.accuracy.get(name, 0.0) < _SETTLED
    enough = len(data.examples[name]) >= _FEWEST_CELLS
    return in_reach and enough and any(source.wordy for source in data.examples[name].inputs)


def _split(examples: LabeledSamples) -> Split:
    first = np.flatnonzero(examples.folds == 0)
    held = first[np.argsort(~examples.asked[first], kind="stable")][:_MOST_HELD_BACK]
    return Split(np.setdiff1d(np.arange(len(examples)), first if examples.grouped else held), held)


_MOST_CLASSES = 4000
_LEAST_COPIED = 0.03
_COPY_SAMPLE = 300
_MOSTLY = 0.9


def fit_language_model(data: TrainingData) -> Iterator[FitResult]:
    """Fit one model for all the columns that it can help."""
    return _fit_tasks(data, *share_budget(data))


def fit_paper(data: TrainingData) -> Iterator[FitResult]:
    """The published recipe: train on all complete rows, and hold nothing out."""
    splits = {n: Split(_complete_rows(e, data), np.arange(0)) for n, e in data.examples.items()}
    return _fit_tasks(data, splits, None)


def _fit_tasks(
    data: TrainingData, splits: dict[str, Split], epochs: float | None
) -> Iterator[FitResult]:
    if not splits:
        return
    tasks = tuple(_task(data, data.examples[n], splits[n].trained) for n in splits)
    evidence = {(s.origin, s.name) for task in tasks for s in task.inputs if s.origin != "column"}
    slots = tuple(dict.fromkeys([*data.columns, *(name for _, name in sorted(evidence))]))
    kept = storable(data.settings).plugin_settings
    design = Architecture(data.settings.model, kept, slots, tasks, data.runtime)
    yield from _fit(data, design, list(splits.values()), epochs)


def _complete_rows(examples: LabeledSamples, data: TrainingData) -> Ints:
    complete = np.all([data.rows.known(name) for name in data.columns], axis=0)
    if not complete.any():
        raise PrpmiError(
            "The paper preset learns from complete rows, and the table has none. "
            "--ignore its emptiest columns, or use the default preset."
        )
    return np.flatnonzero(complete[examples.positions])


def _task(data: TrainingData, examples: LabeledSamples, trained: Ints) -> Task:
    column = examples.samples.column
    importances = data.importances.get(column.name, {})
    counts = Counter(examples.answers[trained])
    pointer = data.settings.model.head == "pointer"
    classes = [value for value, _ in counts.most_common(_MOST_CLASSES if pointer else None)]
    copied, whole = _copying(examples)
    return Task(
        column=column.name,
        inputs=tuple(
            sorted(examples.inputs, key=lambda source: -importances.get(source.name, 0.0))
        ),
        classes=np.array(classes, dtype=object),
        counts=np.array([counts[value] for value in classes]),
        copies=pointer and copied >= _LEAST_COPIED,
        vocabulary=Vocabulary.of(column, examples.answers),
        whole=whole,
    )


def _copying(examples: LabeledSamples) -> tuple[float, tuple[str, ...]]:
    """How often the answer stands in what the model reads, and the fields that hold no more."""
    sample = examples.samples.take(np.arange(min(len(examples), _COPY_SAMPLE)))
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
    data: TrainingData, design: Architecture, splits: Sequence[Split], epochs: float | None
) -> Iterator[FitResult]:
    import torch

    from prpmi.methods.language.network import Reader
    from prpmi.methods.language.training import Course, Trainer

    settings = data.settings
    parts = [(t, data.examples[t.column], s) for t, s in zip(design.tasks, splits, strict=True)]

    def oof() -> Iterator[tuple[LabeledSamples, Candidates]]:
        for head, (_, examples, split) in enumerate(parts):
            offer = reader.predict(head, examples.samples.take(split.held), trainer.bfloat16)
            yield examples, replace(offer, cells=split.held[offer.cells])

    def score() -> float:
        return sum(o.probabilities[o.values == e.answers[o.cells]].sum() for e, o in oof())

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        reader = Reader(design)
        courses = [Course.of(data, task, split.trained) for task, _, split in parts]
        trainer = Trainer(reader, courses, settings.seed)
        if epochs is None:
            trainer.follow_paper()
        else:
            trainer.train(epochs, data.masking(), list(data.columns), score)
    model = LanguageModel.of(reader)
    for head, (examples, offer) in enumerate(oof()):
        name, scored = design.tasks[head].column, examples.marking(splits[head].held)
        predictor, importances = LanguagePredictor(model, head), data.importances.get(name, {})
        yield FitResult(name, predictor, offer, scored, importances, {0: predictor})
