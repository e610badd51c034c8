"""What the language model learns for each column."""

from dataclasses import dataclass
from typing import Any

from prpmi.plugins.registry import Runtime
from prpmi.settings import ModelSettings
from prpmi.shared.arrays import Ints, Texts
from prpmi.types import Input, Samples
from prpmi.values.column import Vocabulary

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

    def rows(self, samples: Samples) -> list[tuple[str, ...]]:
        """The text of each input, for each sample."""
        texts = [source.texts(samples) for source in self.inputs]
        return list(zip(*texts, strict=True)) if texts else [()] * len(samples)


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build the network, before any training."""

    settings: ModelSettings
    plugin_settings: dict[str, dict[str, Any]]
    slots: tuple[str, ...]
    """Every column and piece of evidence, in the order of the sequence."""
    tasks: tuple[Task, ...]
    runtime: Runtime
