"""Turn a command's options and the settings file into a table and a session."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prpmi.cli.settings_file import CONFIG_FILE, read_config, refuse_untrusted, untrusted
from prpmi.config import build_settings, leaves, normalised
from prpmi.pipeline.session import Session
from prpmi.plugins.runtime import is_plugin_file
from prpmi.shared.errors import PrpmiError
from prpmi.store.folder import saved_settings
from prpmi.unread import Unread, warn_unread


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


def open_job(options: dict[str, Any], *unread: Unread, model: Path | None = None) -> Job:
    """Merge the settings file with the command line. Other `options` are settings by name.

    `unread` are the settings that this command does not read.
    """
    saved = saved_settings(model) if model else None
    given = {key: value for key, value in options.items() if value not in (None, ())}
    named, table = given.pop("config", None), given.pop("table", None)
    config = named or (CONFIG_FILE if CONFIG_FILE.is_file() else None)
    tree = read_config(config) if config else {}
    in_file = tree.pop("table", None)
    if not table and not isinstance(in_file, str):
        raise PrpmiError(f'Name a table, here or as table = "FILE" in {CONFIG_FILE}.')
    if not named:
        refuse_untrusted(tree)
    assignments = _pairs(given.pop("assignments", ()), "--set KEY=VALUE", str.partition)
    if "kinds" in given:
        given["kinds"] = _pairs(given["kinds"], "--kind COL=KIND", str.rpartition)
    session = Session.open(build_settings(tree, assignments, given, saved=saved))
    if not named:
        only_found = set(normalised(tree)["plugins"]) - set(normalised(given)["plugins"])
        for name, retriever in session.retrievers.items():
            if retriever.remote and name in only_found:
                raise untrusted(f"the remote source {name!r}")
    if not saved:
        warn_unread(session, *unread)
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
