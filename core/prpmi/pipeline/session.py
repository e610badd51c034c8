"""The settings, methods and retrievers of one run."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from prpmi.config import SOURCES, build_settings, differences, sources_of
from prpmi.methods.adapters import RemoteMethod, fit_plugin
from prpmi.pipeline.decisions import Decisions, read_decisions
from prpmi.pipeline.lookups import Lookup
from prpmi.plugins.protocols import Method, Retriever, TableMethod
from prpmi.plugins.registry import Runtime
from prpmi.retrieve.calls import blaming
from prpmi.retrieve.requests import is_outside
from prpmi.settings import PRESETS, Settings, with_names
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.models import torch_device
from prpmi.shared.options import validated
from prpmi.types import Reranker

_log = logging.getLogger(__name__)

_CHOSEN_WITH = {
    "masking strategy": "masking",
    "prompt encoder": "prompt_encoder",
    "backbone": "loader",
}


@dataclass(frozen=True)
class Session:
    """What the user turned on for this run."""

    settings: Settings
    runtime: Runtime
    retrievers: dict[str, Retriever]
    methods: dict[str, TableMethod]
    masked: bool = False
    """Whether known cells are hidden from this run, to score it by."""
    reranker: Reranker | None = None
    lookups: tuple[Lookup, ...] = ()
    decisions: tuple[Decisions, ...] = ()

    @classmethod
    def open(cls, settings: Settings, given: Sequence[Retriever | Method] = ()) -> "Session":
        """Build the plugins that `settings` names, beside those `given` ready-made."""
        if settings.device not in ("auto", "cpu"):
            torch_device(settings.device)
        own_methods = tuple(one for one in given if isinstance(one, Method))
        runtime = Runtime(settings.device, settings.plugins, settings.plugin_settings, own_methods)
        for problem in runtime.registry.problems:
            _log.warning(problem)
        _check_plugin_settings(settings, runtime)
        retrievers, methods, reranker = dict[str, Retriever](), {}, None
        listed = dict.fromkeys(settings.methods or settings.recipe.methods, "method")
        for name, kind in [*listed.items(), *runtime.turned_on.items()]:
            with blaming(name, kind):
                built = _built(runtime, kind, name)
            plugin = built[name]
            if isinstance(plugin, TableMethod):
                methods[name] = plugin
            elif kind == "retriever":
                retrievers |= built
            elif name not in runtime.turned_on:
                raise PrpmiError(f"The method {name!r} is a plugin's. Turn it on with --plugin.")
            elif isinstance(plugin, Reranker):
                reranker = plugin.start(settings)
            elif plugin.remote:
                retrievers[name] = RemoteMethod(name, partial(runtime.build, kind, name))
            else:
                methods[name] = TableMethod(partial(fit_plugin, name), plugin.costly)
        for retriever in (one for one in given if not isinstance(one, Method)):
            if not isinstance(retriever, Retriever):
                raise PrpmiError(f"{retriever!r} is no plugin's name, Retriever or Method.")
            name = type(retriever).__name__
            retrievers[f"{name} {len(retrievers)}" if name in retrievers else name] = retriever
        if len(methods) + bool(reranker) > 1 and not settings.recipe.stacked:
            raise PrpmiError(
                f"The preset {settings.preset} has no stacker, so it takes one method."
            )
        lookups = tuple(map(Lookup, settings.lookup))
        decisions = tuple(map(read_decisions, settings.decisions))
        return cls(
            settings,
            runtime,
            retrievers,
            methods,
            reranker=reranker,
            lookups=lookups,
            decisions=decisions,
        )

    @property
    def remote(self) -> bool:
        """Whether any retriever sends rows off this machine."""
        return any(retriever.remote for retriever in self.retrievers.values())

    @property
    def outside(self) -> list[str]:
        """The retrievers and methods that send rows to someone other than the user."""
        names = [name for name, retriever in self.retrievers.items() if is_outside(retriever)]
        return [*names, self.reranker.name] if self.reranker and self.reranker.remote else names

    def naming(self, columns: Sequence[str]) -> "Session":
        """This session with every column in its settings spelt as in `columns`."""
        settings = with_names(self.settings, columns)
        return replace(
            self, settings=settings, reranker=self.reranker and self.reranker.start(settings)
        )

    def with_methods(self, *names: str, **others: TableMethod) -> "Session":
        """This session with only these methods."""
        methods = {name: self.runtime.build("method", name) for name in names}
        return replace(self, methods=methods | others, reranker=None)

    def checked(self, idle: Mapping[str, str] = {}) -> "Session":
        """This session, after a warning of each changed setting that is unread, or in `idle`.

        It is no error, so that one settings file can serve every preset and command.
        """
        changed = differences(self.settings, build_settings({"preset": self.settings.preset}))
        changed += [] if self.settings.recipe.stacked else ["preset"]
        by_reason = defaultdict(list)
        reasons = [*idle.items(), *self._unread(), *self.settings.overruled()]
        for key in changed:
            if found := [why for start, why in reasons if f"{key}.".startswith(f"{start}.")]:
                by_reason[found[0]].append(key)
        for reason, keys in by_reason.items():
            verb = "have" if len(keys) > 1 else "has"
            _log.warning("%s %s no effect: %s.", ", ".join(keys), verb, reason)
        return self

    def _unread(self) -> Iterator[tuple[str, str]]:
        settings, plugins = self.settings, self.runtime.registry.plugins
        read = {key for method in self.methods.values() for key in method.reads} | {"model.masking"}
        for name in {name for preset in PRESETS.values() for name in preset.methods}:
            for key in set(self.runtime.build("method", name).reads) - read:
                yield key, "no method of this run reads it"
        for kind, key in _CHOSEN_WITH.items():
            for name in plugins[kind]:
                if name != getattr(settings.model, key):
                    yield name, f"that {kind} is not chosen (--set model.{key}={name})"
                elif f"model.{key}" not in read:
                    yield name, "no method of this run reads it"
        pretrained = settings.recipe.pretrained or settings.model.encoder or self.reranker
        if not (pretrained or settings.device == "cpu"):
            yield "device", "no method of this run reads it"
        if not self.reranker or self.reranker.remote:
            yield "llm", "no model runs here (--plugin llm, without chat.url)"
        unasked = ("relevance",) if self.outside else ("retrieval", "relevance", "chat")
        for key in () if self.retrievers else unasked:
            yield key, "no source is on (--lake, --docs, --plugin)"
        if not self.outside:
            yield "retrieval.max_queries", "it caps only outside services"

    def with_settings(self, **changes: object) -> "Session":
        """This session with some settings changed."""
        return replace(self, settings=self.settings.changed(**changes))


def _built(runtime: Runtime, kind: str, name: str) -> dict[str, Any]:
    """The plugin by its name or, with several sources, one for each: "lake", "lake 2"."""
    own = runtime.options.get(name, {})
    if name not in SOURCES or not (sources := sources_of(own)):
        return {name: runtime.build(kind, name)}
    return {
        f"{name} {number}".removesuffix(" 1"): runtime.registry.build(
            kind, name, {name: {**own, "source": source}}
        )
        for number, source in enumerate(dict.fromkeys(sources), 1)
    }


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
        for plugins in registry.plugins.values():
            if name in plugins and name not in registry.plugins["retriever"]:
                validated(plugins[name].settings, values, name)
        if name in registry.plugins["retriever"] and name not in runtime.turned_on:
            _log.warning("%s has settings but is not turned on. Add --plugin %s.", name, name)
