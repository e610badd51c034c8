"""What each kind of plugin does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    import torch

    from prpmi.plugins.records import Evidence, Request
    from prpmi.profile.kinds import Kind
    from prpmi.shared.arrays import Bools, Ints, Texts


@dataclass(frozen=True)
class KnownCells:
    """The training rows, for a retriever that learns from them."""

    text: Mapping[str, Texts]
    """Each column's cells, with "" in the gaps."""
    kinds: Mapping[str, Kind]
    targets: Sequence[str]
    """The columns that requests will ask about."""
    folds: Ints
    """Each row's fold. Judge a choice on other folds than those that made it."""
    origin: Path | None = None
    """The table's own file, which is never evidence."""
    device: str = "auto"
    language_models: bool = True
    """False under the `fast` preset: import no torch and download nothing."""
    seed: int = 0
    masked: bool = False
    """Whether some gaps are cells that `evaluate` hid, which the table's own file still has."""


class Retriever:
    """Finds evidence for a cell. Subclass it and write `retrieve` or `retrieve_batch`."""

    remote: bool = False
    """Whether requests leave the machine. They are then disclosed first, and unless the service
    is `trusted` they are stripped of personal identifiers, capped, cached, retried and sent from
    several threads. Only `retrieve` and `retrieve_batch` may send anything."""
    trusted: bool = False
    """Whether a remote service is the user's own, to be asked just as a local source is."""
    address: str = ""
    """Where a remote retriever sends its requests, as users are told beforehand."""
    query_only: bool = False
    """Whether it reads only `Request.query`. One answer then serves every cell with that query."""
    concurrency: int = 64
    """The most requests at once that a remote service allows. Users may set fewer."""

    def retrieve(self, request: Request) -> Iterable[Evidence]:
        """Answer one request, best evidence first."""
        raise NotImplementedError(f"{type(self).__name__} must define retrieve or retrieve_batch")

    def retrieve_batch(self, requests: Sequence[Request]) -> Sequence[Iterable[Evidence]]:
        """Answer several requests in order. No answer may depend on the others."""
        return [self.retrieve(request) for request in requests]

    def fit(self, known: KnownCells) -> None:
        """Learn from the known cells, before any request."""

    def cache_key(self) -> str | None:
        """All that shapes a remote retriever's answers, besides the request.

        None stands for its settings, its attributes and its source code, so that changing any of
        them asks afresh.
        """
        return None

    def findings(self) -> Sequence[str]:
        """Lines for the summary and `--dry-run` on what `fit` found."""
        return ()

    def state(self) -> Any:
        """What `fit` learned, as JSON data for a saved model. Leave keys out."""
        return None

    def restore(self, state: Any, device: str) -> None:
        """Take back what `state` returned, in place of `fit`. `device` is this run's."""


class PromptEncoder(Protocol):
    """Maps the trainable prompts to embeddings."""

    def __call__(self, width: int) -> torch.nn.Module:
        """Build a module from (prompts, width) to (prompts, width)."""


@dataclass(frozen=True)
class Backbone:
    """A pretrained encoder with its tokenizer, both in the Hugging Face interface."""

    tokenizer: Any
    """A fast tokenizer, as spans need its character offsets."""
    encoder: Any
    """Takes `inputs_embeds` and `attention_mask`; returns `last_hidden_state`."""
    revision: str | None = None
    """Names these exact weights, so that a saved model need not hold the untouched ones."""


class Masking(Protocol):
    """Chooses which known cells to hide, for training and for `evaluate`."""

    def __call__(
        self, known: Bools, columns: Sequence[str], copies: int, rng: np.random.Generator
    ) -> tuple[Ints, Bools]:
        """Make about `copies` masked copies of each row of `known` (rows, columns).

        Returns the row that each copy comes from, and its hidden cells (copies, columns).
        Only known cells may be hidden.
        """
