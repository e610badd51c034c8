"""The prompt-tuned language model: which columns it serves, its fit and its fitted state."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from prpmi.methods.budget import SETTLED, row_tokens, token_budget
from prpmi.methods.kernel.method import text_is_informative
from prpmi.methods.language.sequences import Architecture, Task
from prpmi.settings import storable
from prpmi.shared.arrays import Floats, Ints
from prpmi.shared.errors import PrpmiError
from prpmi.types import JOINT, Candidates, FitResult, LabeledSamples, Samples, TrainingData
from prpmi.values.column import Vocabulary
from prpmi.values.text import as_line, match_key

if TYPE_CHECKING:
    from prpmi.methods.language.network import TorchModel

_log = logging.getLogger(__name__)

_HOPELESS = 0.02
"""Where the cheap methods are right this seldom, training cannot pay."""
_FEWEST_CELLS = 100
_MAX_TEST_CELLS = 1000
_LONGEST_TEXT = 2000
_TOKENS_PER_NAME = 4
_MOST_CLASSES = 4000
_LEAST_COPIED = 0.03
_COPY_SAMPLE = 300
_MOSTLY = 0.9
Split = tuple[Ints, Ints]
"""A column's examples to train on, and those to score."""


@dataclass(frozen=True)
class LanguageModel:
    """One backbone and its heads, as plain data."""

    architecture: Architecture
    revision: str | None
    weights: dict[str, Floats]
    """Every tensor that training changed. The others come from the backbone's revision."""

    @cached_property
    def torch_model(self) -> "TorchModel":
        """The network, built on first use."""
        from prpmi.methods.language.network import TorchModel

        torch_model = TorchModel(self.architecture, self.revision)
        torch_model.load_weights(self.weights)
        return torch_model

    def __reduce__(self) -> tuple[type["LanguageModel"], tuple[Any, ...]]:
        return LanguageModel, (self.architecture, self.revision, self.weights)


@dataclass(frozen=True)
class LanguagePredictor:
    """One head of the language model."""

    method: ClassVar[str] = "language model"

    model: LanguageModel
    head: int

    def predict(self, samples: Samples) -> Candidates:
        return self.model.torch_model.predict(self.head, samples)

    def predict_unseen(self, copies: Samples, cells: Ints) -> Candidates:
        """Predict copies of scored cells, none of which the model trained on."""
        return self.predict(copies)


def _share_budget(data: TrainingData) -> tuple[dict[str, Split], float]:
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
        cost = len(split[0]) * min(row + 2 * _TOKENS_PER_NAME, settings.max_tokens)
        if epoch + cost <= budget:
            splits[name], epoch = split, epoch + cost
    if skipped := [name for name in helped if name not in splits]:
        _log.info(
            "The language model's training budget does not cover %s, which the other methods "
            "fill alone (--set model.effort=4 raises it).",
            ", ".join(skipped),
        )
    return splits, min(settings.epochs, budget / max(epoch, 1))


def _can_help(data: TrainingData, name: str) -> bool:
    examples = data.examples[name]
    in_reach = _HOPELESS < data.accuracy.get(name, 0.0) < SETTLED
    in_reach &= not data.columns[name].verbatim  # the reader serves those
    if not in_reach or len(examples) < _FEWEST_CELLS:
        return False
    return any(source.wordy for source in examples.inputs) and (
        text_is_informative(examples) or _copying(examples)[0] >= _LEAST_COPIED
    )


def _split(examples: LabeledSamples) -> Split:
    first = np.flatnonzero(examples.folds == 0)
    test = first[np.argsort(~examples.asked[first], kind="stable")][:_MAX_TEST_CELLS]
    return np.setdiff1d(np.arange(len(examples)), first if examples.grouped else test), test


def fit_language_model(data: TrainingData) -> Iterator[FitResult]:
    """Fit one model for all the columns that it can help."""
    return _fit_tasks(data, *_share_budget(data))


def fit_paper(data: TrainingData) -> Iterator[FitResult]:
    """The published recipe: train on all complete rows, and hold nothing out."""
    splits = {n: (_complete_rows(e, data), np.arange(0)) for n, e in data.examples.items()}
    return _fit_tasks(data, splits, None)


def _fit_tasks(
    data: TrainingData, splits: Mapping[str, Split], epochs: float | None
) -> Iterator[FitResult]:
    if not splits:
        return
    import torch

    from prpmi.methods.language.network import TorchModel
    from prpmi.methods.language.training import FineTuner, TaskData

    settings = data.settings
    tasks = tuple(_task(data, data.examples[name], train) for name, (train, _) in splits.items())
    evidence = {(s.origin, s.name) for task in tasks for s in task.inputs if s.origin != "column"}
    slots = tuple(dict.fromkeys([*data.columns, *(name for _, name in sorted(evidence))]))
    kept = storable(settings).plugin_settings

    def oof() -> Iterator[tuple[LabeledSamples, Candidates]]:
        for head, (name, (_, test)) in enumerate(splits.items()):
            found = network.predict(head, data.examples[name].samples.take(test), tuner.bfloat16)
            yield data.examples[name], replace(found, cells=test[found.cells])

    def score() -> float:
        return sum(o.probabilities[o.values == e.answers[o.cells]].sum() for e, o in oof())

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = TorchModel(Architecture(settings.model, kept, slots, tasks, data.runtime))
        datasets = [TaskData.of(data, task, splits[task.column][0]) for task in tasks]
        tuner = FineTuner(network, datasets, settings.seed)
        if epochs is None:
            tuner.follow_paper()
        else:
            tuner.train(epochs, data.masking(), list(data.columns), score)
    model = LanguageModel(
        network.architecture, network.backbone.revision, network.changed_weights()
    )
    vars(model)["torch_model"] = network  # spares building it again
    for head, (examples, prediction) in enumerate(oof()):
        name, scored = examples.name, examples.marking(splits[examples.name][1])
        predictor, importances = LanguagePredictor(model, head), data.importances.get(name, {})
        yield FitResult(name, predictor, prediction, scored, importances, predictor.predict_unseen)


def _complete_rows(examples: LabeledSamples, data: TrainingData) -> Ints:
    complete = np.all([data.rows.known(name) for name in data.columns], axis=0)
    if not complete.any():
        raise PrpmiError(
            "The paper preset learns from complete rows, and the table has none. "
            "--ignore its emptiest columns, or use the default preset."
        )
    return np.flatnonzero(complete[examples.positions])


def _task(data: TrainingData, examples: LabeledSamples, train: Ints) -> Task:
    column = examples.samples.column
    importances = data.importances.get(column.name, {})
    counts = Counter(examples.answers[train])
    pointer = data.settings.model.head == "pointer"
    classes = [value for value, _ in counts.most_common(_MOST_CLASSES if pointer else None)]
    copied, whole = _copying(examples)
    return Task(
        column=column.name,
        inputs=tuple(sorted(examples.inputs, key=lambda one: -importances.get(one.name, 0.0))),
        classes=np.array(classes, dtype=object),
        counts=np.array([counts[value] for value in classes]),
        copies=pointer and copied >= _LEAST_COPIED,
        vocabulary=Vocabulary.of(column, examples.answers),
        whole=whole,
    )


def _copying(examples: LabeledSamples) -> tuple[float, tuple[str, ...]]:
    """How often the answer occurs in the inputs, and the fields whose whole value it is."""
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
