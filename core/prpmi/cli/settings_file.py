"""Read `prpmi.toml`, and refuse what a stranger's copy of it could do harm with."""

import tomllib
from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path
from typing import Any

from prpmi.config import SOURCES, Tree, leaves, normalised
from prpmi.plugins.runtime import is_plugin_file
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import listed

CONFIG_FILE = Path("prpmi.toml")
_ADDRESS_WORDS = ("endpoint", "url", "host", "address")


def read_config(path: Path) -> Tree:
    """A settings file, with its paths read from the file's own folder."""
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PrpmiError(f"Cannot read {path}: {error}") from error

    def located(text: Any) -> Any:
        is_path = isinstance(text, str) and text and "://" not in text
        return str(path.parent / expanduser(text)) if is_path else text  # noqa: PTH111 (never raises)

    for key in {"table", *SOURCES} & tree.keys():
        tree[key] = located(tree[key])
        if isinstance(tree[key], dict) and "source" in tree[key]:
            tree[key]["source"] = located(tree[key]["source"])
    plugins = listed(tree.get("plugins", ()))
    tree["plugins"] = [located(name) if is_plugin_file(str(name)) else name for name in plugins]
    return tree


def refuse_untrusted(tree: Mapping[str, Any]) -> None:
    """Stop if a file that the user did not name could run code or send rows anywhere."""
    settings = normalised(tree)
    for plugin in settings["plugins"]:
        if is_plugin_file(str(plugin)):
            raise untrusted(f"the plugin file {plugin}")
    for key, value in leaves(settings):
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
