"""Turn a command's options and the settings file into a table and a session."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prpmi.cli.settings_file import CONFIG_FILE, read_config, refuse_untrusted, untrusted
from prpmi.config import build_settings, normalised
from prpmi.pipeline.session import Session
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.unread import Unread, warn_unread


@dataclass(frozen=True)
class Job:
    """A table, and what the user asked for."""

    table: Path
    session: Session


def open_job(options: dict[str, Any], *unread: Unread, saved: Settings | None = None) -> Job:
    """Merge the settings file with the command line. Other `options` are settings by name.

    `unread` are the settings that this command does not read, and `saved` those of its model.
    """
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
    return Job(Path(table or in_file), session)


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
