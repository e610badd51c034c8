"""Tell the user of each setting that this run will not read.

It is a warning and no error, so that one settings file can serve every preset and command.
"""

import logging
from collections.abc import Iterator

from prpmi.config import build_settings, differences
from prpmi.pipeline.session import Session
from prpmi.propose.language.settings import ModelSettings
from prpmi.retrieve.requests import is_outside
from prpmi.settings import Settings

_log = logging.getLogger(__name__)

Unread = tuple[tuple[str, ...], str]
"""Keys or whole sections, and why nothing reads them."""

LANGUAGE_MODEL = tuple(
    f"model.{key}" for key in ModelSettings.model_fields if key not in ("encoder", "masking")
)
_CHOSEN_WITH = {
    "masking strategy": "masking",
    "prompt encoder": "prompt_encoder",
    "backbone": "loader",
}


def warn_unread(session: Session, *more: Unread) -> None:
    """Warn of the settings that the user changed in vain. `more` are the caller's own cases."""
    settings = session.settings
    changed = differences(settings, build_settings({"preset": settings.preset}))
    if settings.preset == "paper":  # the others promise nothing that a command could lack
        changed.insert(0, "preset")
    for names, reason in (*more, *_by_preset(settings), *_by_source(session), *_by_plugin(session)):
        starts = tuple(f"{name}." for name in names)
        if unread := [key for key in changed if f"{key}.".startswith(starts)]:
            verb = "have" if len(unread) > 1 else "has"
            _log.warning("%s %s no effect: %s.", ", ".join(unread), verb, reason)
            changed = [key for key in changed if key not in unread]


def _by_preset(settings: Settings) -> Iterator[Unread]:
    model = settings.model
    if settings.preset == "fast":
        idle = ["device"] if settings.device != "cpu" and not model.encoder else []
        yield (
            (*LANGUAGE_MODEL, model.prompt_encoder, *idle),
            "the preset fast has no language model",
        )
    if settings.preset == "paper":
        others = ("model.encoder", "model.effort", "denoiser", "gaps.past_only")
        yield others, "the preset paper is the published recipe alone"
    if not model.prompts:
        yield ("model.prompt_encoder", model.prompt_encoder), "model.prompts is off"


def _by_source(session: Session) -> Iterator[Unread]:
    settings = session.settings
    if not session.retrievers:
        yield ("retrieval", "relevance", "chat"), "no source is on (--lake, --docs, --plugin)"
    if not any(map(is_outside, session.retrievers.values())):
        yield ("retrieval.max_queries",), "it caps only outside services"
    if settings.relevance.scorer != "cross-encoder":
        yield ("relevance.model", "relevance.steps"), "relevance.scorer is not cross-encoder"
    if settings.relevance.file:
        yield ("chat.label_passages", "chat.max_labels"), "the labels come from relevance.file"
    if not settings.chat.label_passages:
        yield ("chat.max_labels",), "chat.label_passages is off"


def _by_plugin(session: Session) -> Iterator[Unread]:
    for kind, key in _CHOSEN_WITH.items():
        for name in session.runtime.registry.plugins[kind]:
            if name != getattr(session.settings.model, key):
                yield (name,), f"that {kind} is not chosen (--set model.{key}={name})"
