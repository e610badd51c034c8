"""The hooks through which plugins announce themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pluggy

from prpmi.plugins.protocols import Backbone, Masking, PromptEncoder, Retriever
from prpmi.shared.options import Options

GROUP = "prpmi"
T_co = TypeVar("T_co", covariant=True)

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@dataclass(frozen=True)
class Plugin(Generic[T_co]):
    """A named way to build a retriever, prompt encoder, backbone or masking strategy."""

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
