"""The settings, plugins and retrievers of one run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from prpmi.plugins.protocols import Retriever
from prpmi.plugins.runtime import Runtime
from prpmi.retrieve.calls import blaming
from prpmi.settings import Settings, with_names
from prpmi.shared.devices import torch_device
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.options import validated

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    """What the user turned on for this run."""

    settings: Settings
    runtime: Runtime
    retrievers: dict[str, Retriever]
    masked: bool = False
    """Whether known cells are hidden from this run, to score it by."""

    @classmethod
    def open(cls, settings: Settings, given: Sequence[Retriever] = ()) -> "Session":
        """Build the retrievers that `settings` names, beside those `given` ready-made."""
        if settings.device not in ("auto", "cpu"):
            torch_device(settings.device)
        runtime = Runtime(settings.device, settings.plugins)
        for problem in runtime.registry.problems:
            _log.warning(problem)
        _check_plugin_settings(settings, runtime)
        retrievers = {}
        for name in runtime.retriever_names:
            with blaming(name):
                retrievers[name] = runtime.registry.build(
                    "retriever", name, settings.plugin_settings
                )
        for retriever in given:
            if not isinstance(retriever, Retriever):
                raise PrpmiError(f"{retriever!r} is neither a plugin's name nor a Retriever.")
            name = type(retriever).__name__
            retrievers[f"{name} {len(retrievers)}" if name in retrievers else name] = retriever
        return cls(settings, runtime, retrievers)

    @property
    def remote(self) -> bool:
        """Whether any retriever sends rows off this machine."""
        return any(retriever.remote for retriever in self.retrievers.values())

    def naming(self, columns: Sequence[str]) -> "Session":
        """This session with every column in its settings spelt as in `columns`."""
        return replace(self, settings=with_names(self.settings, columns))

    def with_settings(self, **changes: object) -> "Session":
        """This session with some settings changed."""
        return replace(self, settings=self.settings.model_copy(update=changes))


def _check_plugin_settings(settings: Settings, runtime: Runtime) -> None:
    """Refuse settings that no plugin would read."""
    registry = runtime.registry
    registry.find("masking strategy", settings.model.masking)
    registry.find("prompt encoder", settings.model.prompt_encoder)
    for name, values in settings.plugin_settings.items():
        if name not in registry.names():
            raise unknown_name(
                "setting or plugin", name, [*Settings.model_fields, *registry.names()]
            )
        for kind, plugins in registry.plugins.items():
            if name in plugins and kind != "retriever":
                validated(plugins[name].settings, values, name)
        if name in registry.plugins["retriever"] and name not in runtime.retriever_names:
            _log.warning("%s has settings but is not turned on. Add --plugin %s.", name, name)
