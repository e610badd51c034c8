"""The built-in prompt encoders."""

from collections.abc import Callable, Iterable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from pydantic import PositiveInt

from prpmi import Options, Plugin, PromptEncoder, hookimpl


class NetworkSettings(Options):
    hidden: PositiveInt | None = None
    """The hidden layers' width, if not the backbone's."""


def _network(name: str) -> Callable[[Any], PromptEncoder]:
    """A factory that imports torch only when it is called."""
    return lambda settings: partial(resolve_name(name), **dict(settings))


@hookimpl
def prpmi_prompt_encoders() -> Iterable[Plugin[PromptEncoder]]:
    mlp, lstm = _network(f"{__name__}.networks:mlp"), _network(f"{__name__}.networks:Lstm")
    yield Plugin("mlp", mlp, NetworkSettings, "Three linear layers, as in the paper.")
    yield Plugin("lstm", lstm, NetworkSettings, "A two-way LSTM, so that prompts see each other.")
    yield Plugin("none", _network("torch.nn:Identity"), summary="The raw trainable vectors.")
