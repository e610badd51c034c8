"""Find the installed plugins, and build one by name."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from prpmi.plugins.protocols import GROUP, Hooks, Method, Plugin
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.options import validated

HOOKS = {
    "retriever": "prpmi_retrievers",
    "method": "prpmi_methods",
    "prompt encoder": "prpmi_prompt_encoders",
    "backbone": "prpmi_backbones",
    "masking strategy": "prpmi_maskings",
}


@dataclass
class Registry:
    """Plugins by kind and name, and a line for each one that failed to load."""

    plugins: dict[str, dict[str, Plugin[Any]]] = field(
        default_factory=lambda: {kind: {} for kind in HOOKS}
    )
    problems: list[str] = field(default_factory=list)

    @classmethod
    def installed(cls) -> "Registry":
        """Load every entry point. Built-ins go first, so that none can be displaced."""
        registry = cls()
        points, own = entry_points(group=GROUP), ("prpmi.", "prpmi_plugins.")
        for point in sorted(points, key=lambda p: (not p.value.startswith(own), p.name)):
            registry.add(f"{point.name} ({point.value})", point.load)
        return registry

    def add(self, origin: str, load: Callable[[], object]) -> list[tuple[str, str]]:
        """Register one module's plugins and return their kinds and names."""
        try:
            offered = list(_offered(load()))
        except Exception as error:  # a plugin may raise anything
            self.problems.append(f"Plugin {origin} is broken: {type(error).__name__}: {error}")
            return []
        added = []
        for kind, plugin in offered:
            if plugin.name in self.plugins[kind]:
                self.problems.append(
                    f"Plugin {origin} repeats the {kind} name {plugin.name!r}, which is taken."
                )
            else:
                self.plugins[kind][plugin.name] = plugin
                added.append((kind, plugin.name))
        return added

    def add_file(self, path: Path) -> list[str]:
        """Register a Python file's plugins and return the names of its retrievers and methods."""
        if not path.is_file():
            raise PrpmiError(f"There is no plugin file {path}.")
        before = len(self.problems)
        added = self.add(str(path), partial(_import_file, path))
        if problems := self.problems[before:]:
            raise PrpmiError("\n".join(problems))
        if not added:
            raise PrpmiError(f"{path} offers no plugin: it needs a function marked @hookimpl.")
        return [name for kind, name in added if kind in ("retriever", "method")]

    def find(self, kind: str, name: str) -> Plugin[Any]:
        if name not in self.plugins[kind]:
            error = unknown_name(kind, name, self.plugins[kind])
            raise PrpmiError("\n".join([str(error), *self.problems]))
        return self.plugins[kind][name]

    def build(self, kind: str, name: str, settings: Mapping[str, Mapping[str, Any]]) -> Any:
        """Build a plugin from its own entry in `settings`."""
        plugin = self.find(kind, name)
        return plugin.factory(validated(plugin.settings, settings.get(name, {}), name))

    def names(self) -> set[str]:
        return {name for plugins in self.plugins.values() for name in plugins}


def _offered(module: object) -> Iterable[tuple[str, Plugin[Any]]]:
    # A manager for each module, so that a failure leaves nothing half registered.
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()
    for kind, hook in HOOKS.items():
        for plugins in getattr(manager.hook, hook)():
            for plugin in plugins:
                if not isinstance(plugin, Plugin):
                    raise TypeError(f"{hook} must return Plugin objects, not {plugin!r}")
                yield kind, plugin


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"prpmi_plugin_file_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass(frozen=True)
class Runtime:
    """The device and the plugins at hand. It is never saved: loading supplies a new one."""

    device: str = "auto"
    plugins: tuple[str, ...] = ()
    """The plugins' names and files that the user gave."""
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each plugin's own settings."""
    given: tuple[Method, ...] = ()
    """The methods that the user gave as objects. Each goes by the name of its class."""

    @property
    def registry(self) -> Registry:
        """The installed plugins and those of the plugin files."""
        return self._loaded[0]

    @property
    def turned_on(self) -> dict[str, str]:
        """The kind of each retriever and method that is turned on. A retriever's name wins."""
        methods = self.registry.plugins["method"].keys() - self.registry.plugins["retriever"]
        return {name: "method" if name in methods else "retriever" for name in self._loaded[1]}

    def build(self, kind: str, name: str) -> Any:
        """Build a plugin with this run's settings for it."""
        return self.registry.build(kind, name, self.options)

    @cached_property
    def _loaded(self) -> tuple[Registry, list[str]]:
        registry = Registry.installed()
        names = []
        for plugin in dict.fromkeys(self.plugins):
            names += registry.add_file(Path(plugin)) if is_plugin_file(plugin) else [plugin]
        for method in self.given:
            names.append(name := type(method).__name__)
            registry.plugins["method"][name] = Plugin(name, partial(_copy, method))
        return registry, list(dict.fromkeys(names))

    def __reduce__(self) -> tuple[type["Runtime"], tuple[Any, ...]]:
        return Runtime, (self.device, self.plugins, self.options, self.given)


def _copy(method: Method, settings: object) -> Method:
    return deepcopy(method)


def is_plugin_file(plugin: str) -> bool:
    """Whether a `--plugin` value is a path rather than a name."""
    return plugin.endswith(".py")
