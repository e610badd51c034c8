"""What the language model learns for one column."""

from dataclasses import dataclass

from prpmi.profile.vocabulary import Vocabulary
from prpmi.propose.inputs import Input
from prpmi.propose.records import Questions
from prpmi.shared.arrays import Ints, Texts

LONGEST_SPAN = 8
"""In tokens."""


@dataclass(frozen=True)
class Task:
    """A column's classes, and what the model reads for it."""

    column: str
    inputs: tuple[Input, ...]
    """Most useful first: a long row loses the last ones."""
    classes: Texts
    counts: Ints
    """How often training saw each class."""
    copies: bool
    """Whether the model may also point at a span."""
    vocabulary: Vocabulary
    whole: tuple[str, ...] = ()
    """The fields whose values are answers as they stand, so that no part of one is copied."""

    def rows(self, questions: Questions) -> list[tuple[str, ...]]:
        """The text of each input, for each question."""
        texts = [source.texts(questions) for source in self.inputs]
        return list(zip(*texts, strict=True)) if texts else [()] * len(questions)
