"""Settings of the relevance scorer and the chat model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from prpmi.shared.options import Options

LOWEST, HIGHEST = 1, 5
Relevance = Annotated[float, Field(ge=LOWEST, le=HIGHEST)]


def as_share(relevance: float) -> float:
    """A relevance on a scale from 0 to 1."""
    return (relevance - LOWEST) / (HIGHEST - LOWEST)


def as_relevance(share: float) -> float:
    """A share on the scale from 1 to 5."""
    return LOWEST + (HIGHEST - LOWEST) * share


class RelevanceSettings(Options):
    """How passages are scored, and which are kept."""

    scorer: Literal["cheap", "cross-encoder"] = "cheap"
    """`cheap` compares the words of row and passage; `cross-encoder` tunes a language model."""
    file: Path | None = None
    """Labels to learn from in place of the known cells, as JSON Lines."""
    keep: PositiveInt = 3
    """The most passages kept for a cell."""
    minimum: Relevance = 1.2
    """Passages that score lower are dropped."""
    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder to tune, by name or folder."""
    steps: PositiveInt = 100
    """The most training steps of the cross-encoder, of 16 passages each."""


class ChatSettings(Options):
    """An OpenAI-compatible chat model. Its key, if it needs one, is in `PRPMI_CHAT_API_KEY`."""

    url: str = ""
    """The server's address, such as http://localhost:11434."""
    model: str = ""
    """The model's name on that server."""
    label_passages: bool = False
    """Whether it labels a sample of passages for the relevance scorer to learn from."""
    max_labels: PositiveInt = 200
    """The most passages that it is asked to label."""
    filter_fields: bool = False
    """Whether it chooses which joined columns to keep."""
    timeout: PositiveFloat = 120.0
    """Seconds to wait for an answer."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        used = self.label_passages or self.filter_fields
        if used and not (self.url.startswith(("http://", "https://")) and self.model):
            raise ValueError("give chat.url, starting with http:// or https://, and chat.model")
        if self.url and not used:
            raise ValueError("give it a job with chat.label_passages or chat.filter_fields")
        return self
