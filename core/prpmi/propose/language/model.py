"""The fitted language model, as plain data, and its proposer for each column."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from prpmi.plugins.runtime import Runtime
from prpmi.propose.language.settings import ModelSettings
from prpmi.propose.language.task import Task
from prpmi.propose.records import Candidates, Questions
from prpmi.shared.arrays import Floats

if TYPE_CHECKING:
    from prpmi.propose.language.reader import Reader


@dataclass(frozen=True)
class Design:
    """All that it takes to build the network, before any training."""

    settings: ModelSettings
    plugin_settings: dict[str, dict[str, Any]]
    slots: tuple[str, ...]
    """Every column and piece of evidence, in the order of the sequence."""
    tasks: tuple[Task, ...]
    runtime: Runtime


@dataclass(frozen=True)
class LanguageModel:
    """One backbone and its heads."""

    design: Design
    revision: str | None
    weights: dict[str, Floats]
    """Every tensor that training changed. The others come from the backbone's revision."""

    @classmethod
    def of(cls, reader: Reader) -> LanguageModel:
        """The state of a trained reader, which goes on serving it."""
        model = cls(reader.design, reader.backbone.revision, reader.changed_weights())
        vars(model)["reader"] = reader
        return model

    @cached_property
    def reader(self) -> Reader:
        """The network, built on first use."""
        from prpmi.propose.language.reader import Reader

        reader = Reader(self.design, self.revision)
        reader.load(self.weights)
        return reader

    def __reduce__(self) -> tuple[type[LanguageModel], tuple[Any, ...]]:
        return LanguageModel, (self.design, self.revision, self.weights)


@dataclass(frozen=True)
class LanguageProposer:
    """One head of the language model."""

    method: ClassVar[str] = "language model"

    model: LanguageModel
    head: int

    def propose(self, questions: Questions) -> Candidates:
        """Read each row with its evidence."""
        return self.model.reader.propose(self.head, questions)
