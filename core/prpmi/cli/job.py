"""Turn a command's options and the settings file into a table and a session."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prpmi.config import SOURCES, Tree, build_settings, leaves, normalised, sources_of
from prpmi.engines.partitions import open_partitions
from prpmi.io.databases import is_database
from prpmi.io.opening import open_table, split_part
from prpmi.io.table import Table, TableFile
from prpmi.pipeline.session import Session
from prpmi.plugins.registry import is_plugin_file
from prpmi.settings import Settings
from prpmi.shared.errors import PrpmiError
from prpmi.shared.options import Options, as_list, validated
from prpmi.store.folder import saved_settings

if TYPE_CHECKING:
    from prpmi.io.sql.database import Database

CONFIG_FILE = Path("prpmi.toml")
_ADDRESS_WORDS = ("endpoint", "url", "host", "address")
_FILE_URL = re.compile(r"^(?:sqlite|duckdb)[\w+]*:///([^?]*).*")
_SWITCHES = ("in_place", "overwrite")
_JOB_KEYS = ("source", "database", "table", *_SWITCHES)


def _read_config(path: Path) -> Tree:
    """A settings file, with its paths read from the file's own folder."""
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PrpmiError(f"Cannot read {path}: {error}") from error

    def located(text: Any) -> Any:
        if isinstance(text, list):
            return list(map(located, text))
        if isinstance(text, dict):
            return text | {key: located(text[key]) for key in {"source", "table"} & text.keys()}
        is_path = isinstance(text, str) and text and "://" not in text
        return str(path.parent / expanduser(text)) if is_path else text  # noqa: PTH111 (never raises)

    if dictated := normalised(tree).get("lookup"):
        lookups = validated(Settings, {"lookup": dictated}).lookup
        tree["lookup"] = located([vars(lookup) for lookup in lookups])
    for key in {"database" if "database" in tree else "table", "decisions", *SOURCES} & tree.keys():
        tree[key] = located(tree[key])
    plugins = as_list(tree.get("plugins", ()))
    tree["plugins"] = [located(name) if is_plugin_file(str(name)) else name for name in plugins]
    return tree


def _refuse_untrusted(tree: Mapping[str, Any]) -> None:
    """Stop if a file that the user did not name could run code, replace data or send rows."""
    settings = normalised(tree)
    for plugin in settings["plugins"]:
        if is_plugin_file(str(plugin)):
            raise _untrusted(f"the plugin file {plugin}")
    for key, value in leaves(settings):
        addresses = "://" in str(value) or key.lower().endswith(_ADDRESS_WORDS)
        redirects = addresses and not key.startswith(("kinds.", "gaps.", "missing"))
        destroys = key in _SWITCHES and value is not False
        if redirects or destroys or key.startswith(("chat.", "retrieval.")):
            raise _untrusted(f"the setting {key}")


def _untrusted(what: str) -> PrpmiError:
    """The error for something that a found `prpmi.toml` may not ask for."""
    return PrpmiError(
        f"{CONFIG_FILE} asks for {what}. A file that is merely found here may come from a "
        "stranger, so it cannot name remote sources, shape what is sent to them, replace data or "
        f"run code. If you trust it, add --config {CONFIG_FILE}."
    )


class _JobOptions(Options):
    """The settings that say which table it is, and what may be replaced."""

    source: str | None = None
    table: str = ""
    in_place: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Job:
    """A table, and what the user asked for."""

    table: Path
    session: Session
    model: Path | None = None
    files: tuple[Path, ...] = ()
    """The other files that the command line names for reading."""
    database: "Database | None" = None
    table_name: str = ""
    """The table in `database`. `table` is then its file, or a name for outputs to go by."""
    in_place: bool = False
    overwrite: bool = False

    @property
    def is_folder(self) -> bool:
        return not self.database and self.table.is_dir()

    @property
    def origin(self) -> Path:
        """What tells the table apart among the sources, of which it is none."""
        return self.database.origin(self.table_name) if self.database else self.table

    def open(self) -> AbstractContextManager[TableFile]:
        """Open a table that may be written again."""
        if not self.database:
            return open_table(self.table, self.session.settings.file)
        from prpmi.io.sql.table import DatabaseTable

        return nullcontext(DatabaseTable(self.database, self.table_name))

    def read(self) -> AbstractContextManager[Table]:
        """Open a table, or a folder of them."""
        settings = self.session.settings
        return nullcontext(open_partitions(self.table, settings)) if self.is_folder else self.open()

    @property
    def inputs(self) -> list[Path]:
        """Every file and folder that may be read."""
        settings = self.session.settings
        named = [value for _, value in leaves(settings.plugin_settings) if isinstance(value, str)]
        named += (str(one) for own in settings.plugin_settings.values() for one in sources_of(own))
        named += (split_part(str(lookup.table))[0] for lookup in settings.lookup)
        named += map(str, settings.decisions)
        named += filter(is_plugin_file, settings.plugins)
        named += [expanduser(_FILE_URL.sub(r"\1", one)) for one in named]  # noqa: PTH111 (never raises)
        paths = [self.table, self.model, *self.files, settings.relevance.file, *named]
        return [Path(path) for path in paths if path and os.path.exists(path)]  # noqa: PTH110 (never raises)


def open_job(
    options: dict[str, Any],
    adapt: Callable[[Session], Session] = Session.checked,
    model: Path | None = None,
    writes: bool = False,
) -> Job:
    """Merge the settings file with the command line. Other `options` are settings by name.

    `adapt` turns a new fit's session into that of the command, which `writes` if a database is
    to get its outputs.
    """
    config, tree = _config(options)
    in_file = {key: tree[key] for key in _JOB_KEYS if key in tree}
    in_file["source"] = in_file.get("database") or in_file.pop("table", None)
    given = {key: options[key] for key in _JOB_KEYS if options.get(key) is not None}
    job = validated(_JobOptions, {k: v for k, v in (in_file | given).items() if k != "database"})
    if not job.source:
        raise PrpmiError(f'Name a table, here or as table = "FILE" in {CONFIG_FILE}.')
    session = open_session(options, model)
    files, path = (config,) if config else (), Path(job.source)
    opened = Job(path, session if model else adapt(session), model, files, overwrite=job.overwrite)
    if not (is_database(job.source) or "table" in given):
        if job.in_place:
            raise PrpmiError("--in-place takes a database. A file is never changed.")
        return opened
    if "table" not in options:
        raise PrpmiError("This command takes a file, and no database.")
    from prpmi.io.sql.database import Database

    database = Database(job.source, writes)
    name = database.table_name(job.table)
    path = database.path or Path(f"{Path(name).name}.table")
    return replace(opened, table=path, database=database, table_name=name, in_place=job.in_place)


def open_session(options: dict[str, Any], model: Path | None) -> Session:
    """The session that the settings file and the command line describe, on top of `model`."""
    saved, named = saved_settings(model) if model else None, options.get("config")
    tree, given = (
        {k: v for k, v in layer.items() if k not in (*_JOB_KEYS, "config") and v not in (None, ())}
        for layer in (_config(options)[1], options)
    )
    assignments = _pairs(given.pop("assignments", ()), "--set KEY=VALUE", str.partition)
    if "kinds" in given:
        given["kinds"] = _pairs(given["kinds"], "--kind COL=KIND", str.rpartition)
    session = Session.open(build_settings(tree, assignments, given, saved=saved))
    if not named:
        only_found = set(normalised(tree)["plugins"]) - set(normalised(given)["plugins"])
        remote = {*session.outside, *(n for n, one in session.retrievers.items() if one.remote)}
        if remote & only_found:
            raise _untrusted(f"the remote source {min(remote & only_found)!r}")
    return session


def _config(options: Mapping[str, Any]) -> tuple[Path | None, Tree]:
    """The settings file that was named or found, and its contents."""
    if named := options.get("config"):
        return named, _read_config(named)
    if not CONFIG_FILE.is_file():
        return None, {}
    _refuse_untrusted(tree := _read_config(CONFIG_FILE))
    return CONFIG_FILE, tree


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
