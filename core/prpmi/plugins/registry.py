"""Find the installed plugins, and build one by name."""

import importlib.util
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from prpmi.plugins.hooks import GROUP, Hooks, Plugin
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi.shared.options import validated

HOOKS = {
    "retriever": "prpmi_retrievers",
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
        points = entry_points(group=GROUP)
        for point in sorted(
            points, key=lambda p: (not p.value.startswith("prpmi_plugins."), p.name)
        ):
            registry.add(f"{point.name} ({point.value})", point.load)
        return registry

    def add(self, origin: str, load: Callable[[], object]) -> list[tuple[str, str]]:
        """Register one module's plugins and return their kinds and names."""
        try:
            offered = list(_offered(load()))
        except Exception as error:  # a stranger's code may raise anything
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
        """Register a Python file's plugins and return the names of its retrievers."""
        if not path.is_file():
            raise PrpmiError(f"There is no plugin file {path}.")
        before = len(self.problems)
        added = self.add(str(path), partial(_import_file, path))
        if problems := self.problems[before:]:
            raise PrpmiError("\n".join(problems))
        if not added:
            raise PrpmiError(f"{path} offers no plugin: it needs a function marked @hookimpl.")
        return [name for kind, name in added if kind == "retriever"]

    def find(self, kind: str, name: str) -> Plugin[Any]:
        """The plugin of this kind and name."""
        if name not in self.plugins[kind]:
            error = unknown_name(kind, name, self.plugins[kind])
            raise PrpmiError("\n".join([str(error), *self.problems]))
        return self.plugins[kind][name]

    def build(self, kind: str, name: str, settings: Mapping[str, Mapping[str, Any]]) -> Any:
        """Build a plugin from its own entry in `settings`."""
        plugin = self.find(kind, name)
        return plugin.factory(validated(plugin.settings, settings.get(name, {}), name))

    def names(self) -> set[str]:
        """The names of all plugins, of every kind."""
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
