"""The options that the commands share, and the session that they describe."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from prpmi.shared.errors import PrpmiError

if TYPE_CHECKING:
    from prpmi.pipeline.session import Session
    from prpmi.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
PATH = click.Path(allow_dash=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _many(name: str, *names: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, *names, multiple=True, metavar=metavar, help=text)


_SHARED: tuple[Callable[[Any], Any], ...] = (
    click.argument("table", type=PATH, required=False),
    _many("--fill", metavar="COL", text="Fill only this column. Repeat it for more."),
    _many("--leave", metavar="COL", text="Read this column, but do not fill it."),
    _many("--ignore", metavar="COL", text="Neither read nor fill this column."),
    _many("--kind", "kinds", metavar="COL=KIND", text="Override a column's inferred kind."),
    _many("--missing", metavar="[COL=]TEXT", text="Treat this text as a gap."),
    click.option("--lake", metavar="DIR", help="Look values up in this folder of tables."),
    click.option("--docs", metavar="PATH_OR_URL", help="Look values up in these documents."),
    _many("--plugin", "plugins", metavar="NAME", text="Use this retriever, or this .py file."),
    _many("--set", "assignments", metavar="KEY=VALUE", text="Any setting, also a plugin's."),
    click.option(
        "--preset",
        type=click.Choice(["fast", "default", "paper"]),
        help="fast needs no language model; paper is the published recipe.",
    ),
    click.option("--device", metavar="NAME", help="cpu, cuda or mps.  [default: the best present]"),
    click.option("--seed", type=int, metavar="N", help="Seed of all random choices."),
    click.option("--config", type=FILE, help="Settings to trust, in place of ./prpmi.toml."),
)


def table_options(command: F) -> F:
    """Add the table and the options that shape a fit."""
    for option in reversed(_SHARED):
        command = option(command)
    return command


@dataclass(frozen=True)
class Job:
    """A table, and what the user asked for."""

    table: Path
    session: Session


def open_job(options: dict[str, Any], saved: Settings | None = None) -> Job:
    """Merge the settings file with the command line. Other `options` are settings by name."""
    from prpmi.config import CONFIG_FILE, build_settings, read_config, refuse_untrusted, untrusted
    from prpmi.pipeline.session import Session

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
        for name in set(session.retrievers) & set(build_settings(tree).plugins):
            if session.retrievers[name].remote and name not in (*given, *given.get("plugins", ())):
                raise untrusted(f"the remote source {name!r}")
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
