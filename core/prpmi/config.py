"""Merge the layers of settings: preset or saved model, `prpmi.toml`, then the user's options."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_origin

from prpmi.plugins.runtime import is_plugin_file
from prpmi.settings import Settings, storable
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options, validated

Tree = dict[str, Any]

CONFIG_FILE = Path("prpmi.toml")
PRESETS: dict[str, Tree] = {
    "fast": {"model": {"encoder": ""}},
    "paper": {
        "model": {
            "backbone": "google-bert/bert-base-uncased",
            "head": "paper",
            "epochs": 50,
            "batch_size": 8,
            "learning_rate": 5e-5,
            "max_tokens": 512,
        },
        "relevance": {"scorer": "cross-encoder", "keep": 1, "minimum": 2},
    },
}
_SOURCES = ("lake", "docs")
"""`lake = "DIR"` is short for turning that plugin on with its source."""
_FILL_TIME = {
    *("fill", "leave", "every_gap", "min_confidence", "precision", "device", "file"),
    *("plugins", "plugin_settings", "retrieval"),
}
"""The settings that may differ from a saved model's."""
_ADDRESS_WORDS = ("endpoint", "url", "host", "address")


def build_settings(*layers: Mapping[str, Any], saved: Settings | None = None) -> Settings:
    """Settings from layers of nested or dotted keys, later ones winning."""
    given: Tree = {}
    for layer in layers:
        tree = _normalised(layer)
        tree["plugins"] = [*given.get("plugins", ()), *tree["plugins"]]
        given = _merged(given, tree)
    if saved is None:
        return validated(Settings, _merged(PRESETS.get(str(given.get("preset")), {}), given))
    saved = storable(saved)  # even an edited file turns nothing on
    settings = validated(Settings, _merged(saved.model_dump(), given))
    for name in given.keys() - _FILL_TIME:
        if getattr(storable(settings), name) != getattr(saved, name):
            raise PrpmiError(
                f"The setting {name!r} is part of the saved model. Fit again to change it."
            )
    return settings


def read_config(path: Path) -> Tree:
    """A settings file, with its paths read from the file's own folder."""
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PrpmiError(f"Cannot read {path}: {error}") from error

    def located(text: Any) -> Any:
        return str(path.parent / text) if isinstance(text, str) and "://" not in text else text

    for key in {"table", *_SOURCES} & tree.keys():
        tree[key] = located(tree[key])
        if isinstance(tree[key], dict) and "source" in tree[key]:
            tree[key]["source"] = located(tree[key]["source"])
    plugins = _listed(tree.get("plugins", ()))
    tree["plugins"] = [located(name) if is_plugin_file(str(name)) else name for name in plugins]
    return tree


def refuse_untrusted(tree: Mapping[str, Any]) -> None:
    """Stop if a file that the user did not name could run code or send rows anywhere."""
    for key, value in _leaves(_normalised(tree)):
        key = key.removeprefix("plugin_settings.")
        if key == "plugins" and is_plugin_file(str(value)):
            raise untrusted(f"the plugin file {value}")
        addresses = "://" in str(value) or key.lower().endswith(_ADDRESS_WORDS)
        redirects = addresses and not key.startswith(("kinds.", "gaps.", "missing"))
        if redirects or key.startswith(("chat.", "retrieval.")):
            raise untrusted(f"the setting {key}")


def untrusted(what: str) -> PrpmiError:
    """The error for something that a found `prpmi.toml` may not ask for."""
    return PrpmiError(
        f"{CONFIG_FILE} asks for {what}. A file that is merely found here may come from a "
        "stranger, so it cannot name remote sources, shape what is sent to them, or run code. "
        f"If you trust it, add --config {CONFIG_FILE}."
    )


def _normalised(layer: Mapping[str, Any]) -> Tree:
    """A layer in the shape of `Settings`."""
    tree: Tree = {}
    for key, value in layer.items():
        head, dot, rest = key.partition(".")
        if head in _SOURCES and not dot and not isinstance(value, Mapping):
            value = {"source": str(value)}
        elif dot:
            value = {rest: value}
        tree = _merged(tree, {head: value})
    tree = _with_lists(tree, Settings)
    own = {key: tree.pop(key) for key in list(tree) if isinstance(tree[key], Mapping)}
    tree |= {key: own.pop(key) for key in list(own) if key in Settings.model_fields}
    sources = [name for name in _SOURCES if "source" in own.get(name, ())]
    tree["plugins"] = [*tree.get("plugins", ()), *sources]
    return _merged(tree, {"plugin_settings": own})


def _with_lists(tree: Tree, options: type[Options]) -> Tree:
    """Read "a,b" as a list wherever `options` expects one."""
    result = dict(tree)
    for name, field in options.model_fields.items():
        value = tree.get(name)
        if isinstance(field.default, Options) and isinstance(value, Mapping):
            result[name] = _with_lists(dict(value), type(field.default))
        elif get_origin(field.annotation) is tuple and name in tree:
            result[name] = _listed(value)
    return result


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, value
