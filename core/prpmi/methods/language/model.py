"""The fitted language model, as plain data, and its predictor for each column."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from prpmi.methods.language.task import Architecture
from prpmi.shared.arrays import Floats
from prpmi.types import Candidates, Samples

if TYPE_CHECKING:
    from prpmi.methods.language.network import Reader


@dataclass(frozen=True)
class LanguageModel:
    """One backbone and its heads."""

    design: Architecture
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
        from prpmi.methods.language.network import Reader

        reader = Reader(self.design, self.revision)
        reader.load(self.weights)
        return reader

    def __reduce__(self) -> tuple[type[LanguageModel], tuple[Any, ...]]:
        return LanguageModel, (self.design, self.revision, self.weights)


@dataclass(frozen=True)
class LanguagePredictor:
    """One head of the language model."""

    method: ClassVar[str] = "language model"

    model: LanguageModel
    head: int

    def predict(self, samples: Samples) -> Candidates:
        """Read each row with its evidence."""
        return self.model.reader.predict(self.head, samples)
