"""Turn a command's options and the settings file into a table and a session."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import Any

from prpmi.config import SOURCES, Tree, build_settings, leaves, normalised
from prpmi.pipeline.session import Session
from prpmi.plugins.registry import is_plugin_file
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import as_list
from prpmi.store.folder import saved_settings

CONFIG_FILE = Path("prpmi.toml")
_ADDRESS_WORDS = ("endpoint", "url", "host", "address")


def _read_config(path: Path) -> Tree:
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
    plugins = as_list(tree.get("plugins", ()))
    tree["plugins"] = [located(name) if is_plugin_file(str(name)) else name for name in plugins]
    return tree


def _refuse_untrusted(tree: Mapping[str, Any]) -> None:
    """Stop if a file that the user did not name could run code or send rows anywhere."""
    settings = normalised(tree)
    for plugin in settings["plugins"]:
        if is_plugin_file(str(plugin)):
            raise _untrusted(f"the plugin file {plugin}")
    for key, value in leaves(settings):
        addresses = "://" in str(value) or key.lower().endswith(_ADDRESS_WORDS)
        redirects = addresses and not key.startswith(("kinds.", "gaps.", "missing"))
        if redirects or key.startswith(("chat.", "retrieval.")):
            raise _untrusted(f"the setting {key}")


def _untrusted(what: str) -> PrpmiError:
    """The error for something that a found `prpmi.toml` may not ask for."""
    return PrpmiError(
        f"{CONFIG_FILE} asks for {what}. A file that is merely found here may come from a "
        "stranger, so it cannot name remote sources, shape what is sent to them, or run code. "
        f"If you trust it, add --config {CONFIG_FILE}."
    )


@dataclass(frozen=True)
class Job:
    """A table, and what the user asked for."""

    table: Path
    session: Session
    model: Path | None = None
    files: tuple[Path, ...] = ()
    """The other files that the command line names for reading."""

    @property
    def inputs(self) -> list[Path]:
        """Every file and folder that may be read."""
        settings = self.session.settings
        named = [value for _, value in leaves(settings.plugin_settings) if isinstance(value, str)]
        named += filter(is_plugin_file, settings.plugins)
        paths = [self.table, self.model, *self.files, settings.relevance.file, *named]
        return [Path(path) for path in paths if path and os.path.exists(path)]  # noqa: PTH110 (never raises)


def open_job(
    options: dict[str, Any],
    adapt: Callable[[Session], Session] = Session.checked,
    model: Path | None = None,
) -> Job:
    """Merge the settings file with the command line. Other `options` are settings by name.

    `adapt` turns a new fit's session into that of the command.
    """
    saved = saved_settings(model) if model else None
    given = {key: value for key, value in options.items() if value not in (None, ())}
    named, table = given.pop("config", None), given.pop("table", None)
    config = named or (CONFIG_FILE if CONFIG_FILE.is_file() else None)
    tree = _read_config(config) if config else {}
    in_file = tree.pop("table", None)
    if not table and not isinstance(in_file, str):
        raise PrpmiError(f'Name a table, here or as table = "FILE" in {CONFIG_FILE}.')
    if not named:
        _refuse_untrusted(tree)
    assignments = _pairs(given.pop("assignments", ()), "--set KEY=VALUE", str.partition)
    if "kinds" in given:
        given["kinds"] = _pairs(given["kinds"], "--kind COL=KIND", str.rpartition)
    session = Session.open(build_settings(tree, assignments, given, saved=saved))
    if not named:
        only_found = set(normalised(tree)["plugins"]) - set(normalised(given)["plugins"])
        remote = {*session.outside, *(n for n, one in session.retrievers.items() if one.remote)}
        if remote & only_found:
            raise _untrusted(f"the remote source {min(remote & only_found)!r}")
    if not saved:
        session = adapt(session)
    return Job(Path(table or in_file), session, model, (config,) if config else ())


def _pairs(
    texts: Iterable[str], usage: str, split: Callable[[str, str], tuple[str, str, str]]
) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, equals, value = split(text, "=")
        if not (key and equals):
            raise PrpmiError(f"Expected {usage}, but got {text!r}.")
        pairs[key] = value
    return pairs
