"""Merge the layers of settings: preset or saved model, `prpmi.toml`, then the user's options."""

from collections.abc import Iterator, Mapping
from typing import Any

from prpmi.settings import PRESETS, Settings, storable
from prpmi.shared.errors import PrpmiError, name_key
from prpmi.shared.options import as_list, validated

Tree = dict[str, Any]

SOURCES = ("lake", "docs")
"""`lake = "DIR"` is short for turning that plugin on with its source, or with a list of them."""
WHICH_GAPS = ("fill", "fill_down", "leave", "every_gap", "min_confidence", "precision", "tolerance")
"""The settings that a model keeps, but that may change after the fit."""
_ADDED_UP = {"plugins", "ignore", "leave", "missing", "tolerance", "lookup", "decisions"}
"""A later layer adds to these lists, lest a column that one layer ignores be read after all."""


def build_settings(*layers: Mapping[str, Any], saved: Settings | None = None) -> Settings:
    """Settings from layers of nested or dotted keys, later ones winning."""
    given: Tree = {}
    for layer in layers:
        tree = normalised(layer)
        for key in _ADDED_UP & tree.keys():
            earlier = given.get(key, [])
            tree[key] = [*earlier, *(one for one in as_list(tree[key]) if one not in earlier)]
        given = _merged(given, tree)
    if saved is None:
        preset = PRESETS.get(str(given.get("preset")))
        return validated(Settings, _merged(preset.settings if preset else {}, given))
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
    # Column names may differ in case and spacing.
    spelt = [{name_key(k): name_key(str(v)) for k, v in one.items()} for one in (ours, theirs)]
    return [k for k in ours | theirs if spelt[0].get(name_key(k)) != spelt[1].get(name_key(k))]


def normalised(layer: Mapping[str, Any]) -> Tree:
    """A layer in the shape of `Settings`."""
    tree: Tree = {}
    for key, value in layer.items():
        head, dot, rest = key.partition(".")
        if head in SOURCES and not dot and not isinstance(value, Mapping):
            sources = list(map(str, value if isinstance(value, list | tuple) else [value]))
            value = {"source": sources[0] if len(sources) == 1 else sources}
        elif key == "lookup" and not isinstance(value, list | tuple):
            is_plugins = isinstance(value, Mapping) and {"column", "on"}.isdisjoint(value)
            value = value if is_plugins else [value]
        elif key == "decisions" and not isinstance(value, list | tuple):
            value = [value]  # a path may hold a comma
        elif dot:
            value = {rest: value}
        tree = _merged(tree, {head: value})
    own = {key: tree.pop(key) for key in list(tree) if isinstance(tree[key], Mapping)}
    # Dictated lookups are a list, so a table of that name holds the settings of a plugin.
    tree |= {key: own.pop(key) for key in list(own) if key in {*Settings.model_fields} - {"lookup"}}
    sources = [name for name in SOURCES if "source" in own.get(name, ())]
    for name in sources:
        if "" in (sources_of(own[name]) or [""]):  # an unset shell variable, or this folder
            raise PrpmiError(f"The source of {name} is empty. Name one, or leave it out.")
    tree["plugins"] = [*as_list(tree.get("plugins", ())), *sources]
    return _merged(tree, {"plugin_settings": own})


def sources_of(options: Mapping[str, Any]) -> list[Any]:
    """The `source` among a plugin's settings, of which there may be several."""
    source = options.get("source", [])
    return list(source) if isinstance(source, list | tuple) else [source]


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its dotted key, as users write it."""
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
            value = {str(place): item for place, item in enumerate(value)}
        if isinstance(value, Mapping):
            yield from leaves(value, "" if key == "plugin_settings" else f"{key}.")
        else:
            yield key, value
