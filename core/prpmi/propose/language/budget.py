"""Share a fixed amount of training among the columns that the language model can help."""

import logging
from dataclasses import dataclass

import numpy as np

from prpmi.propose.effort import row_tokens, token_budget
from prpmi.propose.records import Examples, Lesson
from prpmi.shared.arrays import Ints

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


def share_budget(lesson: Lesson) -> tuple[dict[str, Split], float]:
    """The columns to train, those with the most wrong fills to mend first, and the epochs."""
    settings = lesson.settings.model
    helped = [name for name in lesson.examples if _can_help(lesson, name)]
    helped.sort(key=lambda name: (lesson.accuracy[name] - 1) * (lesson.wanted[name].sum() + 1))
    budget = token_budget(lesson) if helped else 0
    splits, epoch = {}, 0.0
    for name in helped:
        examples = lesson.examples[name]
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


def _can_help(lesson: Lesson, name: str) -> bool:
    in_reach = _HOPELESS < lesson.accuracy.get(name, 0.0) < _SETTLED
    enough = len(lesson.examples[name]) >= _FEWEST_CELLS
    return in_reach and enough and any(source.wordy for source in lesson.examples[name].inputs)


def _split(examples: Examples) -> Split:
    first = np.flatnonzero(examples.folds == 0)
    held = first[np.argsort(~examples.asked[first], kind="stable")][:_MOST_HELD_BACK]
    return Split(np.setdiff1d(np.arange(len(examples)), first if examples.grouped else held), held)
