"""Share a fixed amount of training among the columns that the language model can help.

The budget counts tokens, not seconds, so that a seed repeats a fit on the same hardware.
"""

import logging
from dataclasses import dataclass

import numpy as np

from prpmi.propose.records import Examples, Lesson
from prpmi.shared.arrays import Ints
from prpmi.shared.devices import has_fast_bfloat16, torch_device

_log = logging.getLogger(__name__)

_TOKENS = {"gpu": 20_000_000, "bfloat16": 480_000, "cpu": 240_000}
_SETTLED, _HOPELESS = 0.96, 0.02
"""Where the cheap methods are right this often, or this seldom, training cannot pay."""
_FEWEST_CELLS = 100
_MOST_HELD_BACK = 1000
_SAMPLE = 200
_CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_NAME = 4


@dataclass(frozen=True)
class Split:
    """A column's examples to train on, and those to score."""

    trained: Ints
    held: Ints


def share_budget(lesson: Lesson) -> tuple[dict[str, Split], float]:
    """The columns to train, those with the most wrong fills to mend first, and the epochs."""
    settings = lesson.settings.model
    helped = [name for name in lesson.examples if _can_help(lesson, name)]
    helped.sort(key=lambda name: (lesson.accuracy[name] - 1) * (lesson.wanted[name].sum() + 1))
    budget = settings.effort * _budget(lesson.runtime.device) if helped else 0
    splits, epoch = {}, 0.0
    for name in helped:
        split = _split(lesson.examples[name])
        row = _row_tokens(lesson.examples[name])
        cost = len(split.trained) * min(row, settings.max_tokens)
        if epoch + cost <= budget:
            splits[name], epoch = split, epoch + cost
    if passed := [name for name in helped if name not in splits]:
        _log.warning(
            "The language model's training budget does not cover %s, which the other methods "
            "fill alone (--set model.effort=4 raises it).",
            ", ".join(passed),
        )
    return splits, min(settings.epochs, budget / max(epoch, 1))


def _can_help(lesson: Lesson, name: str) -> bool:
    in_reach = _HOPELESS < lesson.accuracy.get(name, 0.0) < _SETTLED
    enough = len(lesson.examples[name]) >= _FEWEST_CELLS
    return in_reach and enough and any(source.wordy for source in lesson.examples[name].inputs)


def _budget(device_name: str) -> int:
    device = torch_device(device_name)
    if device != "cpu":
        return _TOKENS["gpu" if device.startswith("cuda") else "bfloat16"]
    return _TOKENS["bfloat16" if has_fast_bfloat16(device) else "cpu"]


def _split(examples: Examples) -> Split:
    first = np.flatnonzero(examples.folds == 0)
    held = first[np.argsort(~examples.asked[first], kind="stable")][:_MOST_HELD_BACK]
    return Split(np.setdiff1d(np.arange(len(examples)), first if examples.grouped else held), held)


def _row_tokens(examples: Examples) -> float:
    """An estimate that needs no tokenizer, since no model may be loaded in vain."""
    sample = examples.questions.take(np.arange(min(len(examples), _SAMPLE)))
    texts = [text for source in examples.inputs for text in source.texts(sample) if text]
    tokens = sum(_TOKENS_PER_NAME + len(text) / _CHARACTERS_PER_TOKEN for text in texts)
    return 2 * _TOKENS_PER_NAME + tokens / len(sample)
