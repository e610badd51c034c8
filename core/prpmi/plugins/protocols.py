"""The five kinds of plugin, and the hooks through which they announce themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field
from datetime import date
from numbers import Number
from pickle import PickleError
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import pluggy

from prpmi.shared.options import Options

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    import pandas as pd
    import torch

    from prpmi.shared.arrays import Bools, Ints, Texts
    from prpmi.types import FitResult, Reranker, TrainingData
    from prpmi.values.kinds import Kind

GROUP = "prpmi"
T_co = TypeVar("T_co", covariant=True)
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@dataclass(frozen=True, slots=True)
class Request:
    """A question about one cell."""

    column: str
    """The column whose value is sought."""
    row: Mapping[str, str]
    """The row's other known cells. A remote retriever sees only those that may be sent."""
    query: str
    """The values that best identify the row, as one line for a search box."""


@dataclass(frozen=True, slots=True)
class Passage:
    """Free text that may hold the value."""

    text: str
    source: str
    """Where a reader can find it: a URL, or a document and the place in it."""
    title: str = ""
    relevance: float = 0.0
    """From 1 to 5, set by the core: how likely the passage is to tell this row's value."""


@dataclass(frozen=True, slots=True)
class Field:
    """A named fact about the row, such as a cell of a joined table."""

    name: str
    """The same for every row, so that its reliability can be learned from the known cells."""
    value: str
    """A number or a date may be given too, and becomes its text."""
    source: str
    match: float = 1.0
    """How surely the fact is about this row, from 0 to 1."""
    direct: bool = False
    """Whether it claims to be the value sought. Only such fields fill an empty column."""

    def __post_init__(self) -> None:
        if type(self.value) is not str and isinstance(self.value, Number | date):
            from prpmi.io.cells import text_of

            object.__setattr__(self, "value", text_of(self.value))


Evidence = Passage | Field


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
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What the user says that a column to add holds."""


class Hosted:
    """Where a retriever or a method runs: on this machine, or as a remote service."""

    remote: bool = False
    """Whether requests leave the machine. They are then disclosed first, and unless the service
    is `trusted` they are stripped of personal identifiers, capped, cached, retried and sent from
    several threads. Nothing may be sent from `fit`."""
    trusted: bool = False
    """Whether a remote service is the user's own, to be asked just as a local source is."""
    address: str = ""
    """Where a remote retriever sends its requests, as users are told beforehand."""
    concurrency: int = 64
    """The most requests at once that a remote service allows. Users may set fewer."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy shares what cannot be copied, such as an HTTP client or a connection."""
        twin = memo[id(self)] = copy(self)
        for name, value in vars(twin).items():
            with suppress(TypeError, PickleError):
                vars(twin)[name] = deepcopy(value, {id(self): twin})
        return twin


class Method(Hosted):
    """Predicts one column from the others. Subclass it and write `fit` and `predict`.

    PRPMI fits a copy for each column and fold, stacks its out-of-fold predictions with those of
    the other methods, and saves it.
    """

    costly: bool = False
    """Whether to ask it only about the cells of which the other methods are unsure."""

    def serves(self, y: pd.Series) -> bool:
        """Whether to fit it to the column with these known values."""
        return True

    def fit(self, X: pd.DataFrame, y: pd.Series) -> object:
        """Learn from the known cells `y` and their rows `X`. Numbers and dates are floats."""
        raise NotImplementedError(f"{type(self).__name__} must define fit")

    def predict(self, X: pd.DataFrame) -> Any:
        """For each row a number, a label, or a mapping from values to their probabilities.

        A DataFrame with a column for each value also serves. None and NaN predict nothing.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict")

    def cross_val_predict(self, X: pd.DataFrame, y: pd.Series, folds: Ints) -> Any:
        """After `fit`: each row's prediction without its own fold, if refitting can be spared."""
        return None

    def state(self) -> Any:
        """What `fit` learned, as JSON data and arrays. With None, a saved model fits it anew."""
        return None

    def restore(self, state: Any) -> None:
        """Take back what `state` returned, in place of `fit`."""


@dataclass(frozen=True)
class TableMethod:
    """A method that fits all columns itself, as the built-in ones do."""

    fit: Callable[[TrainingData], Iterable[FitResult]]
    costly: bool = False
    reads: tuple[str, ...] = ()
    """The settings and sections that it reads, of those that only some methods do."""
    exact: bool = False
    """Whether it serves only the columns that follow a rule, so that their gaps are not meant."""


class Retriever(Hosted):
    """Finds evidence for a cell. Subclass it and write `retrieve` or `retrieve_batch`."""

    query_only: bool = False
    """Whether it reads only `Request.query`. One answer then serves every cell with that query."""
    cross_fit: bool = True
    """Whether known cells must be asked of a `fit` that has not seen their rows. Set it to False
    if what `fit` learns cannot give a row's own value away."""
    sends_known_cells: bool = False
    """Whether requests may carry rows from `fit`, which then sees only what may be sent."""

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


@dataclass(frozen=True)
class Plugin(Generic[T_co]):
    """A named way to build a retriever, method, prompt encoder, backbone or masking strategy."""

    name: str
    factory: Callable[[Any], T_co]
    """Takes an instance of `settings`. Heavy imports belong inside it."""
    settings: type[Options] = Options
    """What users may set with `--set NAME.KEY=VALUE`."""
    summary: str = ""


class Hooks:
    """Each hook returns or yields the plugins of one kind."""

    @_hookspec
    def prpmi_retrievers(self) -> Iterable[Plugin[Retriever]]:
        """Sources of evidence."""
        return ()

    @_hookspec
    def prpmi_methods(self) -> Iterable[Plugin[Method | TableMethod | Reranker]]:
        """Ways to predict a cell."""
        return ()

    @_hookspec
    def prpmi_prompt_encoders(self) -> Iterable[Plugin[PromptEncoder]]:
        """Networks that map the trainable prompts to embeddings."""
        return ()

    @_hookspec
    def prpmi_backbones(self) -> Iterable[Plugin[Callable[[str, str | None], Backbone]]]:
        """Loaders, which take the model's name and revision and return a `Backbone`."""
        return ()

    @_hookspec
    def prpmi_maskings(self) -> Iterable[Plugin[Masking]]:
        """Strategies for hiding known cells."""
        return ()
