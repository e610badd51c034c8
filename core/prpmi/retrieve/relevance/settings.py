"""Settings of the relevance scorer and the chat model."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from prpmi.shared.options import Options

LOWEST, HIGHEST = 1, 5
Relevance = Annotated[float, Field(ge=LOWEST, le=HIGHEST)]


class RelevanceSettings(Options):
    """How passages are scored, and which are kept."""

    scorer: Literal["cheap", "cross-encoder"] = "cheap"
    """`cheap` compares the words of row and passage; `cross-encoder` tunes a language model."""
    labels: Literal["cells", "file", "chat"] = "cells"
    """What the scorer learns from: the known cells, `relevance.file` or the chat model."""
    file: Path | None = None
    """JSON Lines of `query`, `text` and a `score` from 1 to 5."""
    keep: PositiveInt = 3
    """The most passages kept for a cell."""
    minimum: Relevance = 1.2
    """Passages that score lower are dropped."""
    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder to tune, by name or folder."""
    steps: PositiveInt = 100
    """The most training steps of the cross-encoder, of 16 passages each."""


class ChatSettings(Options):
    """An OpenAI-compatible chat model. Its key, if it needs one, is in `PRPMI_CHAT_KEY`."""

    url: str = ""
    """The server's address, such as http://localhost:11434."""
    model: str = ""
    """The model's name on that server."""
    max_labels: PositiveInt = 200
    """The most passages that it is asked to score."""
    filter_fields: bool = False
    """Whether it chooses which joined columns to keep."""
    timeout: PositiveFloat = 120.0
    """Seconds to wait for an answer."""
