"""The built-in prompt encoders."""

from collections.abc import Iterable
from functools import partial

from pydantic import PositiveInt

from prpmi import Options, Plugin, PromptEncoder, hookimpl


class NetworkSettings(Options):
    """Settings of `mlp` and `lstm`."""

    hidden: PositiveInt | None = None
    """The hidden layers' width, if not the backbone's."""


def _mlp(settings: NetworkSettings) -> PromptEncoder:
    from prpmi_plugins.prompt_encoders.networks import mlp

    return partial(mlp, hidden=settings.hidden)


def _lstm(settings: NetworkSettings) -> PromptEncoder:
    from prpmi_plugins.prompt_encoders.networks import Lstm

    return partial(Lstm, hidden=settings.hidden)


def _none(settings: Options) -> PromptEncoder:
    from torch import nn

    return lambda width: nn.Identity()


@hookimpl
def prpmi_prompt_encoders() -> Iterable[Plugin[PromptEncoder]]:
    """Offer the three encoders."""
    yield Plugin("mlp", _mlp, NetworkSettings, "Three linear layers, as in the paper.")
    yield Plugin("lstm", _lstm, NetworkSettings, "A two-way LSTM, so that prompts see each other.")
    yield Plugin("none", _none, summary="The raw trainable vectors.")
