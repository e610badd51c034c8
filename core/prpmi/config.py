"""Merge the layers of settings: preset or saved model, `prpmi.toml`, then the user's options."""

from collections.abc import Iterator, Mapping
from typing import Any

from prpmi.settings import Settings, storable
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import listed, validated

Tree = dict[str, Any]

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
SOURCES = ("lake", "docs")
"""`lake = "DIR"` is short for turning that plugin on with its source."""
WHICH_GAPS = ("fill", "leave", "every_gap", "min_confidence", "precision")
"""The settings that a model keeps, but that may change after the fit."""


def build_settings(*layers: Mapping[str, Any], saved: Settings | None = None) -> Settings:
    """Settings from layers of nested or dotted keys, later ones winning."""
    given: Tree = {}
    for layer in layers:
        tree = normalised(layer)
        tree["plugins"] = [*given.get("plugins", ()), *tree["plugins"]]
        given = _merged(given, tree)
    if saved is None:
        return validated(Settings, _merged(PRESETS.get(str(given.get("preset")), {}), given))
    saved = storable(saved)  # even an edited file turns nothing on
    settings = validated(Settings, _merged(saved.model_dump(), given))
    for key in differences(storable(settings), saved):
        if key not in WHICH_GAPS:
            raise PrpmiError(
                f"The setting {key!r} is part of the saved model. Fit again to change it."
            )
    return settings


def differences(settings: Settings, base: Settings) -> list[str]:
    """The keys, as users write them, whose values in `settings` are not those of `base`."""
    ours, theirs = (dict(leaves(one.model_dump(mode="json"))) for one in (settings, base))
    # A plugin's values are kept as they were given, which after --set is as text.
    return [key for key, value in ours.items() if str(value) != str(theirs.get(key))]


def normalised(layer: Mapping[str, Any]) -> Tree:
    """A layer in the shape of `Settings`."""
    tree: Tree = {}
    for key, value in layer.items():
        head, dot, rest = key.partition(".")
        if head in SOURCES and not dot and not isinstance(value, Mapping):
            value = {"source": str(value)}
        elif dot:
            value = {rest: value}
        tree = _merged(tree, {head: value})
    own = {key: tree.pop(key) for key in list(tree) if isinstance(tree[key], Mapping)}
    tree |= {key: own.pop(key) for key in list(own) if key in Settings.model_fields}
    sources = [name for name in SOURCES if "source" in own.get(name, ())]
    tree["plugins"] = [*listed(tree.get("plugins", ())), *sources]
    return _merged(tree, {"plugin_settings": own})


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key, as users write it."""
    for name, value in tree.items():
        if not isinstance(value, Mapping):
            yield prefix + name, value
        else:
            yield from leaves(
                value, "" if prefix + name == "plugin_settings" else f"{prefix}{name}."
            )
