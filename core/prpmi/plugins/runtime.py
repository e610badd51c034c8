"""What a fitted model takes from the machine that it runs on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from prpmi.plugins.registry import Registry


@dataclass(frozen=True)
class Runtime:
    """The device and the plugins at hand. It is never saved: loading supplies a new one."""

    device: str = "auto"
    plugins: tuple[str, ...] = ()
    """The retrievers' names and the plugin files that the user gave."""

    @property
    def registry(self) -> Registry:
        """The installed plugins and those of the plugin files."""
        return self._loaded[0]

    @property
    def retriever_names(self) -> list[str]:
        """The retrievers that are turned on."""
        return self._loaded[1]

    @cached_property
    def _loaded(self) -> tuple[Registry, list[str]]:
        registry = Registry.installed()
        names = []
        for plugin in dict.fromkeys(self.plugins):
            names += registry.add_file(Path(plugin)) if is_plugin_file(plugin) else [plugin]
        return registry, list(dict.fromkeys(names))

    def __reduce__(self) -> tuple[type["Runtime"], tuple[str, tuple[str, ...]]]:
        return Runtime, (self.device, self.plugins)


def is_plugin_file(plugin: str) -> bool:
    """Whether a `--plugin` value is a path rather than a name."""
    return plugin.endswith(".py")
